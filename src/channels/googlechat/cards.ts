// Cards and controls as Chat's cards, whose text is a small subset of HTML.
import {
  type CardContent,
  callbackData,
  controlsFit,
  type Dialect,
  escapeHtml,
  hexColor,
  type PartPayload,
  parseMarkdown,
  type RenderedButton,
  type RenderedSelect,
  tableAsBlock,
  toMarkup,
} from "../../sdk/index.js";

/** A whole message may be 32,000 bytes, and a card may have 100 widgets. */
const MAX_BYTES = 31_000;

const tag =
  (name: string) =>
  (content: string): string =>
    `<${name}>${content}</${name}>`;

const HTML: Dialect = {
  escape: escapeHtml,
  bold: tag("b"),
  italic: tag("i"),
  strike: tag("s"),
  code: (code) => tag("code")(escapeHtml(code)),
  codeBlock: (code) => tag("pre")(escapeHtml(code)),
  link: (label, url) => `<a href="${escapeHtml(url)}">${label}</a>`,
  quote: (content) => content.replace(/^/gm, "&gt; "),
};

const paragraph = (html: string): ReadonlyArray<object> =>
  html === "" ? [] : [{ textParagraph: { text: html.replaceAll("\n", "<br>") } }];

/** A header cannot have a colour, so a coloured title is the first paragraph. */
const contentWidgets = ({ title, text = "", fields = [], table, image, color }: CardContent): ReadonlyArray<object> => [
  ...(title && color ? paragraph(`<font color="${hexColor(color)}"><b>${escapeHtml(title)}</b></font>`) : []),
  ...paragraph(toMarkup(parseMarkdown(text), HTML)),
  ...fields.map(({ label, value }) => ({
    decoratedText: { topLabel: escapeHtml(label), text: escapeHtml(value), wrapText: true },
  })),
  ...paragraph(table ? toMarkup([tableAsBlock(table)], HTML) : ""),
  ...(image ? [{ image: { imageUrl: image.url, altText: image.alt } }] : []),
];

const actionOf = (pressFunction: string, key: "value" | "select", value: string): object => ({
  function: pressFunction,
  parameters: [{ key, value }],
});

const buttonOf = (button: RenderedButton, pressFunction: string): object =>
  "url" in button
    ? { text: button.label, onClick: { openLink: { url: button.url } } }
    : {
        text: button.label,
        type: button.style && "FILLED",
        onClick: { action: actionOf(pressFunction, "value", callbackData(button)) },
      };

/** A dropdown shows its first item as chosen, so that one is a placeholder with no value. */
const selectOf = ({ label, options }: RenderedSelect, name: string, pressFunction: string): object => ({
  selectionInput: {
    name,
    label,
    type: "DROPDOWN",
    items: [
      { text: "…", value: "", selected: true },
      ...options.map((option) => ({ text: option.label, value: callbackData(option) })),
    ],
    onChangeAction: actionOf(pressFunction, "select", name),
  },
});

/** `pressFunction` is what a control calls. A private message cannot have accessory widgets, so its buttons go in a card. */
export const widgetsOf = (
  { card, buttons, selects }: PartPayload,
  pressFunction: string,
  isPrivate: boolean,
): object => {
  const buttonList = buttons && [{ buttonList: { buttons: buttons.map((button) => buttonOf(button, pressFunction)) } }];
  if (!card && !selects && !(isPrivate && buttons)) return { accessoryWidgets: buttonList };
  const widgets = [
    ...contentWidgets(card ?? {}),
    ...(selects ?? []).map((select, index) => selectOf(select, `select${index}`, pressFunction)),
    ...(buttonList ?? []),
  ];
  const header = card?.title && !card.color ? { title: escapeHtml(card.title) } : undefined;
  return { cardsV2: [{ cardId: "card", card: { header, sections: widgets.length > 0 ? [{ widgets }] : undefined } }] };
};

export const fits = (payload: PartPayload, pressFunction: string): boolean =>
  controlsFit(payload, { buttons: 50, buttonLabel: 150, options: 99 }) &&
  payload.card?.image?.url.startsWith("http:") !== true &&
  Buffer.byteLength(JSON.stringify([payload.text, widgetsOf(payload, pressFunction, true)])) <= MAX_BYTES;
