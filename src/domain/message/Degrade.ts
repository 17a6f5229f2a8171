// Text fallbacks for content that a channel cannot show natively.

import { toCommonMark } from "../markdown/commonMark.js";
import { type Block, type MarkdownDocument, paragraphOf, type TableRow, textOf } from "../markdown/Document.js";
import { parseMarkdown } from "../markdown/parse.js";
import { notice, type Wording } from "../settings/Notices.js";
import type { CardContent, CardTable } from "./Card.js";
import type { Content } from "./Content.js";
import { type Controls, choicesOf, isChoice, type RenderedChoice } from "./Controls.js";
import type { MessageAttachment, MessagePoll } from "./Message.js";
import { areNumbered } from "./TypedChoice.js";

const rowOf = (cells: ReadonlyArray<string>): TableRow => cells.map((cell) => (cell === "" ? [] : [textOf(cell)]));

export const tableAsBlock = ({ header, rows }: CardTable): Block => ({
  type: "table",
  header: rowOf(header),
  rows: rows.map(rowOf),
});

/** All of a card's content as a document, which any channel can format and split. */
export const cardAsDocument = ({ title, text, fields = [], table, image }: CardContent): MarkdownDocument => {
  const lines = fields.flatMap(({ label, value }, index) => [
    ...(index > 0 ? [textOf("\n")] : []),
    { type: "bold" as const, children: [textOf(label)] },
    textOf(`: ${value}`),
  ]);
  return [
    ...(title ? [paragraphOf([{ type: "bold", children: [textOf(title)] }])] : []),
    ...(text ? parseMarkdown(text) : []),
    ...(lines.length > 0 ? [paragraphOf(lines)] : []),
    ...(table ? [tableAsBlock(table)] : []),
    ...(image ? [paragraphOf([textOf(image.alt ? `${image.alt}: ${image.url}` : image.url)])] : []),
  ];
};

/** Links, then choices numbered in the order of `choicesOf`. A value that is a command is shown, since it can be typed at any time. */
export const controlsAsText = ({ selects = [], buttons = [] }: Controls, wording?: Wording): string => {
  const withNumbers = areNumbered(choicesOf({ selects, buttons }));
  let count = 0;
  const marker = (): string => (++count && withNumbers ? `${count}.` : "•");
  const numbered = ({ label, value }: RenderedChoice): string =>
    `${marker()} ${label}${/^\/\w[^\n]{0,60}$/.test(value) && value !== label ? ` (${value})` : ""}`;
  const sections = [
    buttons.flatMap((button) => (isChoice(button) ? [] : `${button.label}: ${button.url}`)),
    ...selects.map(({ label, options }) => [label, ...options.map(numbered)]),
    buttons.filter(isChoice).map(numbered),
  ];
  const text = sections
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.join("\n"))
    .join("\n\n");
  return count === 0 ? text : `${text}\n${notice(wording, withNumbers ? "chooseOne" : "chooseByLabel")}`;
};

/** What a message showed, for its session's transcript, so that the agent knows what a later message refers to. */
export const contentAsText = ({ text = "", card, form }: Content): string =>
  card || form ? [text, card && toCommonMark(cardAsDocument(card)), form?.title].filter(Boolean).join("\n\n") : text;

export const pollAsText = ({ question, options, multiple }: MessagePoll, wording?: Wording): string =>
  [
    question,
    ...options.map((option, index) => `${index + 1}. ${option}`),
    notice(wording, multiple ? "pollMultiple" : "pollSingle"),
  ].join("\n");

export const attachmentAsText = ({ name, url }: MessageAttachment, wording?: Wording): string => {
  if (url === undefined) return notice(wording, "fileNotAttached", { name: name ?? notice(wording, "unnamedFile") });
  return name === undefined ? url : `${name}: ${url}`;
};
