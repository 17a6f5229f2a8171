// A part is stored in every form that it may need: plain in `text`, and as Markdown and post rows in `data`.
import {
  type MarkdownDocument,
  type MessageButton,
  type MessageRenderAdapter,
  type MessageTarget,
  type OutboundPart,
  type StyledSpan,
  toCommonMark,
  toPlainText,
  toStyledText,
} from "../../sdk/index.js";
import type { FeishuConfig } from "./config.js";
import { isSpoken } from "./media.js";
import { documentOf } from "./target.js";

/** A request for a post or a card may be 30 KB, with its content encoded twice over. */
export const MAX_CONTENT_BYTES = 26_000;
const MAX_COMMENT_LENGTH = 1000;
export const ANSWER_ELEMENT = "answer";

type TextType = "text" | "post" | "interactive";
type Row = Array<object>;

interface Forms {
  readonly markdown: string;
  readonly rows?: ReadonlyArray<Row>;
}

const GAP = "\u200b";
const STYLES: Partial<Record<StyledSpan["style"], string>> = {
  bold: "bold",
  italic: "italic",
  strike: "lineThrough",
  quote: "italic",
};

const withoutMentions = (text: string): string => text.replace(/<(?=\/?(?:at|person)\b)/gi, `<${GAP}`);

/** Feishu parses some tags and Markdown links even in a text message, so they are broken up. */
export const neutralizeTags = (text: string): string =>
  withoutMentions(text)
    .replace(/<(?=\/?[bius]>)/gi, `<${GAP}`)
    .replaceAll("](", `]${GAP}(`);

const postRows = (document: MarkdownDocument): ReadonlyArray<Row> => {
  const { text, spans } = toStyledText(document);
  const edges = [...new Set([0, text.length, ...spans.flatMap(({ offset, length }) => [offset, offset + length])])];
  const rows: Array<Row> = [[]];
  let open: ReadonlyArray<StyledSpan> = [];
  let next = 0;
  for (const [index, from] of edges
    .sort((a, b) => a - b)
    .slice(0, -1)
    .entries()) {
    const begun = next;
    while (spans[next]?.offset === from) next++;
    open = [...open.filter(({ offset, length }) => offset + length > from), ...spans.slice(begun, next)];
    const run = withoutMentions(text.slice(from, edges[index + 1]));
    const code = open.find(({ style }) => style === "pre");
    if (code) {
      if (rows.at(-1)?.length) rows.push([]);
      rows.at(-1)?.push({ tag: "code_block", language: code.language?.toUpperCase(), text: run });
      continue;
    }
    const href = open.find(({ url }) => url !== undefined)?.url;
    const style = [...new Set(open.flatMap((span) => STYLES[span.style] ?? []))];
    for (const [number, line] of run.split("\n").entries()) {
      if (number > 0) rows.push([]);
      if (line)
        rows.at(-1)?.push({ tag: href ? "a" : "text", text: line, href, style: style.length ? style : undefined });
    }
  }
  return rows.map((row) => (row.length > 0 ? row : [{ tag: "text", text: "" }]));
};

const wireBytes = (value: unknown): number => Buffer.byteLength(JSON.stringify(JSON.stringify(value ?? "")));

export const makeRender = ({ render }: FeishuConfig): MessageRenderAdapter => ({
  format: (document) => ({
    text: toPlainText(document),
    data: {
      markdown: withoutMentions(toCommonMark(document)),
      rows: render === "post" ? postRows(document) : undefined,
    } satisfies Forms,
  }),
  measure: ({ text, data }, target) => {
    if (documentOf(target.id)) return (text.length / MAX_COMMENT_LENGTH) * MAX_CONTENT_BYTES;
    const { markdown, rows } = data as Forms;
    return Math.max(wireBytes(neutralizeTags(text)), wireBytes(markdown), wireBytes(rows));
  },
  decorate: (document, message) => (isSpoken(message) ? [] : document),
});

const formsOf = ({ data }: OutboundPart): Forms => data as Forms;
export const markdownOf = (part: OutboundPart): string => formsOf(part).markdown;

/** A press reports only the chat, so the button's value carries the chat kind and thread. */
const toButton = (button: MessageButton, { kind, threadId }: MessageTarget): object => ({
  tag: "button",
  text: { tag: "plain_text", content: button.label },
  behaviors: [
    "url" in button
      ? { type: "open_url", default_url: button.url }
      : { type: "callback", value: { choice: button.value, direct: kind === "direct", threadId } },
  ],
});

export const cardOf = (part: OutboundPart, streaming = false): string =>
  JSON.stringify({
    schema: "2.0",
    config: { update_multi: true, streaming_mode: streaming, enable_forward: part.buttons === undefined },
    body: {
      elements: [
        { tag: "markdown", element_id: ANSWER_ELEMENT, content: markdownOf(part) },
        ...(part.buttons ?? []).map((button) => toButton(button, part.target)),
      ],
    },
  });

/** A draft keeps the account's type even while it is plain, because an edit cannot change that. */
export const typeFor = (part: OutboundPart, render: FeishuConfig["render"]): TextType => {
  if (part.buttons) return "interactive";
  if (part.plain && part.kind !== "preview") return "text";
  return render === "card" ? "interactive" : render;
};

export const contentOf = (part: OutboundPart, type: TextType): string => {
  if (type === "interactive") return cardOf(part);
  const text = neutralizeTags(part.text);
  return JSON.stringify(
    type === "text" ? { text } : { zh_cn: { content: formsOf(part).rows ?? [[{ tag: "text", text }]] } },
  );
};
