// Styled text as Slack's rich text blocks and tables, in which nothing is parsed.
import { type Block, type MarkdownDocument, type StyledSpan, type StyledText, toStyledText } from "../../sdk/index.js";
import type { Params } from "./api.js";

const CONTAINERS = { pre: "rich_text_preformatted", quote: "rich_text_quote" } as const;
const MARKS: ReadonlyArray<StyledSpan["style"]> = ["bold", "italic", "strike", "code"];
const BARE_URL = /(https?:\/\/[^\s<>]*[^\s<>.,;:!?'")\]])/;

/** A person or a user group. Slack refuses a whole message for a mention of anything else. */
export const isMentionable = (id: string): boolean => /^[UWS][A-Z0-9]{2,30}$/.test(id);

const mentionOf = (id: string): Params =>
  id.startsWith("S") ? { type: "usergroup", usergroup_id: id } : { type: "user", user_id: id };

/** The elements for a stretch of text that lies inside all of these spans. */
const elementsOf = (text: string, around: ReadonlyArray<StyledSpan>): Array<Params> => {
  const marks = around.filter(({ style }) => MARKS.includes(style));
  const style = marks.length === 0 ? undefined : Object.fromEntries(marks.map((mark) => [mark.style, true]));
  const url = around.find((span) => span.style === "link")?.url;
  if (url !== undefined) return [{ type: "link", url, text, style }];
  if (around.some((span) => span.style === "code" || span.style === "pre")) return [{ type: "text", text, style }];
  return text.split(BARE_URL).flatMap((piece, index): Array<Params> => {
    if (index % 2 === 1) return [{ type: "link", url: piece, style }];
    return piece === "" ? [] : [{ type: "text", text: piece, style }];
  });
};

export const richText = ({ text, spans, mentions = [] }: StyledText): Params => {
  const people = mentions.filter(({ userId }) => isMentionable(userId));
  const edges = [...spans, ...people].flatMap(({ offset, length }) => [offset, offset + length]);
  const cuts = [...new Set([0, text.length, ...edges])].sort((a, b) => a - b);
  const sections: Array<{ readonly type: string; readonly elements: Array<Params> }> = [];
  for (const [index, start] of cuts.slice(0, -1).entries()) {
    const around = spans.filter(({ offset, length }) => offset <= start && start < offset + length);
    const container = (["pre", "quote"] as const).find((name) => around.some(({ style }) => style === name));
    const type = container ? CONTAINERS[container] : "rich_text_section";
    if (sections.at(-1)?.type !== type) sections.push({ type, elements: [] });
    const person = people.find(({ offset }) => offset === start);
    sections
      .at(-1)
      ?.elements.push(
        ...(person ? [mentionOf(person.userId)] : elementsOf(text.slice(start, cuts[index + 1]), around)),
      );
  }
  return { type: "rich_text", elements: sections };
};

type Table = Extract<Block, { readonly type: "table" }>;

const MAX_ROWS = 100;
const MAX_COLUMNS = 20;
const MAX_TABLE_LENGTH = 10_000;

/** Nothing for a table that is past Slack's limits. */
const tableBlock = ({ header, rows }: Table): Params | undefined => {
  if (header.length > MAX_COLUMNS || rows.length >= MAX_ROWS) return undefined;
  const cells = [header, ...rows].map((row) => row.map((children) => toStyledText([{ type: "paragraph", children }])));
  if (cells.flat().reduce((length, { text }) => length + text.length, 0) > MAX_TABLE_LENGTH) return undefined;
  // A cell cannot be empty.
  const cellOf = (cell: StyledText): Params =>
    cell.spans.length > 0 ? richText(cell) : { type: "raw_text", text: cell.text || " " };
  return {
    type: "table",
    rows: cells.map((row) => row.map(cellOf)),
    column_settings: header.map(() => ({ is_wrapped: true })),
  };
};

export const textBlocks = (document: MarkdownDocument): Array<Params> => {
  const styled = toStyledText(document);
  return styled.text === "" ? [] : [richText(styled)];
};

/** A message can have one table block, so only the first table gets it. Nothing if there is none that fits. */
export const blocksWithTable = (document: MarkdownDocument): Array<Params> | undefined => {
  const at = document.findIndex(({ type }) => type === "table");
  const found = document[at];
  const table = found?.type === "table" ? tableBlock(found) : undefined;
  return table && [...textBlocks(document.slice(0, at)), table, ...textBlocks(document.slice(at + 1))];
};
