// A card as a Flex bubble, and buttons alone as quick replies. No text in either is parsed.
import {
  type CardTable,
  callbackData,
  cardSummary,
  clip,
  controlsFit,
  hexColor,
  type PartPayload,
  parseMarkdown,
  type RenderedButton,
  toPlainText,
} from "../../sdk/index.js";

const MAX_BUBBLE_BYTES = 29_000;
const MAX_ALT_TEXT = 400;

const actionOf = (button: RenderedButton): object =>
  "url" in button
    ? { type: "uri", label: button.label, uri: button.url }
    : { type: "postback", label: button.label, data: callbackData(button), displayText: button.label };

export const quickReplyOf = (buttons: ReadonlyArray<RenderedButton>): object => ({
  items: buttons.map((button) => ({ type: "action", action: actionOf(button) })),
});

/** A text component cannot be empty. */
const words = (text: string, style?: object): object => ({ type: "text", text: text || " ", wrap: true, ...style });
const box = (layout: string, contents: ReadonlyArray<object>): object => ({
  type: "box",
  layout,
  spacing: "sm",
  contents,
});

const tableRows = ({ header, rows }: CardTable): ReadonlyArray<object> =>
  [header, ...rows].map((row, index) =>
    box(
      "horizontal",
      row.map((cell) => words(cell, { size: "sm", flex: 1, weight: index === 0 ? "bold" : undefined })),
    ),
  );

const buttonOf = (button: RenderedButton): object => {
  const style = "url" in button ? "link" : button.style ? "primary" : "secondary";
  const color = !("url" in button) && button.style === "danger" ? hexColor("danger") : undefined;
  return { type: "button", style, color, height: "sm", action: actionOf(button) };
};

export const flexOf = (payload: PartPayload): object => {
  const { text, card = {}, buttons } = payload;
  const { title, fields = [], table, image, color } = card;
  const paragraphs = [toPlainText(parseMarkdown(card.text ?? "")), image?.alt].flatMap((part) =>
    part ? words(part) : [],
  );
  const contents = [
    ...(text ? [words(text)] : []),
    ...(title ? [words(title, { weight: "bold", size: "lg", color: color && hexColor(color) })] : []),
    ...paragraphs,
    ...fields.map(({ label, value }) =>
      box("horizontal", [words(label, { size: "sm", weight: "bold", flex: 2 }), words(value, { size: "sm", flex: 3 })]),
    ),
    ...(table ? tableRows(table) : []),
  ];
  const bubble = {
    type: "bubble",
    hero: image && { type: "image", url: image.url, size: "full", aspectRatio: "20:13", aspectMode: "fit" },
    body: contents.length > 0 ? box("vertical", contents) : undefined,
    footer: buttons && box("vertical", buttons.map(buttonOf)),
  };
  return {
    type: "flex",
    altText: text ? clip(text, MAX_ALT_TEXT) : cardSummary(payload, MAX_ALT_TEXT),
    contents: bubble,
  };
};

/** A bubble can mention nobody, so a text with mentions goes before it. */
export const fits = (payload: PartPayload): boolean => {
  const { card, mentions } = payload;
  if (card === undefined) return controlsFit(payload, { buttons: 13, buttonLabel: 20, url: 1000 });
  return (
    mentions === undefined &&
    card.image?.url.startsWith("http:") !== true &&
    controlsFit(payload, { buttons: 13, buttonLabel: 40, url: 1000 }) &&
    Buffer.byteLength(JSON.stringify(flexOf(payload))) <= MAX_BUBBLE_BYTES
  );
};
