// A part is stored in every form that it may need: plain in `text`, and as Markdown and post rows in `data`.
import {
  controlsFit,
  formatWithMentions,
  type MarkdownDocument,
  type MessageRenderAdapter,
  type OutboundPart,
  type PartPayload,
  type StyledSpan,
  toCommonMark,
  toPlainText,
  toStyledText,
} from "../../sdk/index.js";
import { contentElements, controlElements, headerOf } from "./cards.js";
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
  /** Only a card can show one. */
  readonly hasTable?: boolean;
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

const toCardMarkdown = (document: MarkdownDocument): string =>
  formatWithMentions(
    (mention) => withoutMentions(toCommonMark(document, { mention })),
    (id) => (/^ou_\w+$/.test(id) ? `<at id=${id}></at>` : undefined),
  );

export const makeRender = ({ render }: FeishuConfig): MessageRenderAdapter => ({
  format: (document) => ({
    text: toPlainText(document),
    data: {
      markdown: toCardMarkdown(document),
      hasTable: (render !== "text" && document.some(({ type }) => type === "table")) || undefined,
      rows: render === "post" ? postRows(document) : undefined,
    } satisfies Forms,
  }),
  measure: ({ text, data }, target) => {
    if (documentOf(target.id)) return (text.length / MAX_COMMENT_LENGTH) * MAX_CONTENT_BYTES;
    const { markdown, rows } = data as Forms;
    return Math.max(wireBytes(neutralizeTags(text)), wireBytes(markdown), wireBytes(rows));
  },
  fits: (payload, { target }) =>
    !documentOf(target.id) &&
    controlsFit(payload, { buttons: 50, buttonLabel: 100, options: 100 }) &&
    Buffer.byteLength(JSON.stringify(cardOf({ ...payload, target }))) <= MAX_CONTENT_BYTES + 2000,
  decorate: (document, message) => (isSpoken(message) ? [] : document),
});

const formsOf = ({ data }: PartPayload): Forms => (data as Forms | undefined) ?? { markdown: "" };
export const markdownOf = (part: PartPayload): string => formsOf(part).markdown;

export const hasControls = ({ buttons, selects }: PartPayload): boolean => Boolean(buttons ?? selects);

export const cardOf = (part: PartPayload & Pick<OutboundPart, "target">, streaming = false): string =>
  JSON.stringify({
    schema: "2.0",
    config: { update_multi: true, streaming_mode: streaming, enable_forward: !hasControls(part) },
    header: headerOf(part.card),
    body: {
      elements: [
        ...(part.card && part.text === ""
          ? []
          : [{ tag: "markdown", element_id: ANSWER_ELEMENT, content: markdownOf(part) }]),
        ...contentElements(part.card ?? {}, toCardMarkdown),
        ...controlElements(part, part.target),
      ],
    },
  });

/** A draft keeps the account's type even while it is plain, because an edit cannot change that. */
export const typeFor = (part: OutboundPart, render: FeishuConfig["render"]): TextType => {
  if (part.card || hasControls(part) || part.mentions || (formsOf(part).hasTable && !part.plain)) return "interactive";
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
