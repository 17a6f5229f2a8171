// A card's content and controls as the elements of a Feishu card.
import {
  type CardContent,
  type CardTable,
  callbackData,
  cardAsDocument,
  type MarkdownDocument,
  type MessageTarget,
  type PartPayload,
  type RenderedButton,
  type RenderedSelect,
} from "../../sdk/index.js";

const TEMPLATES: Readonly<Record<string, string>> = {
  info: "blue",
  success: "green",
  warning: "orange",
  danger: "red",
};

const plain = (content: string): object => ({ tag: "plain_text", content });

/** Feishu has only named colours, on a header. */
export const headerOf = ({ title, color }: CardContent = {}): object | undefined =>
  title === undefined ? undefined : { title: plain(title), template: color && (TEMPLATES[color] ?? "grey") };

const tableOf = ({ header, rows }: CardTable): object => ({
  tag: "table",
  page_size: 10,
  columns: header.map((name, index) => ({ name: `c${index}`, display_name: name, data_type: "text" })),
  rows: rows.map((row) => Object.fromEntries(row.map((cell, index) => [`c${index}`, cell]))),
});

/** An image must be uploaded to be shown, and Waybill fetches no URL, so it goes as a link. */
export const contentElements = (
  { text, fields, table, image }: CardContent,
  toMarkdown: (document: MarkdownDocument) => string,
): ReadonlyArray<object> => {
  const markdown = (content: CardContent): ReadonlyArray<object> => {
    const written = toMarkdown(cardAsDocument(content));
    return written === "" ? [] : [{ tag: "markdown", content: written }];
  };
  return [...markdown({ text, fields }), ...(table ? [tableOf(table)] : []), ...markdown({ image })];
};

/** A press reports only the chat, so the control's value carries the chat kind and thread. */
const callback = ({ kind, threadId }: MessageTarget, choice?: string): ReadonlyArray<object> => [
  { type: "callback", value: { choice, direct: kind === "direct", threadId } },
];

const buttonOf = (button: RenderedButton, target: MessageTarget): object => ({
  tag: "button",
  text: plain(button.label),
  ...("url" in button
    ? { behaviors: [{ type: "open_url", default_url: button.url }] }
    : { type: button.style, behaviors: callback(target, callbackData(button)) }),
});

const selectOf = ({ label, options }: RenderedSelect, target: MessageTarget): object => ({
  tag: "select_static",
  placeholder: plain(label),
  options: options.map((option) => ({ text: plain(option.label), value: callbackData(option) })),
  behaviors: callback(target),
});

export const controlElements = (
  { selects = [], buttons = [] }: PartPayload,
  target: MessageTarget,
): ReadonlyArray<object> => [
  ...selects.map((select) => selectOf(select, target)),
  ...buttons.map((button) => buttonOf(button, target)),
];
