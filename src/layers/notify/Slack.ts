// The body of a Slack incoming webhook: text, Block Kit blocks and legacy attachments. Its `channel` is ignored.
import * as Either from "effect/Either";
import * as Predicate from "effect/Predicate";
import { unescapeSlack } from "../../channels/slack/entities.js";
import {
  type Inline,
  type Inlines,
  literalDocument,
  type MarkdownDocument,
  textOf,
} from "../../domain/markdown/Document.js";
import { parseMarkdown } from "../../domain/markdown/parse.js";
import { toPlainText } from "../../domain/markdown/plain.js";
import { readMrkdwn, readMrkdwnInlines } from "./Mrkdwn.js";
import {
  bold,
  type CardParts,
  cardOf,
  joined,
  linesOf,
  link,
  type Notification,
  present,
  UnreadablePayload,
  webUrl,
} from "./Notification.js";

/** Senders fill these loosely, and Slack lets them, so a field of the wrong type is read as missing. */
type Node = Readonly<Record<string, unknown>>;

const nodeOf = (value: unknown): Node => (Predicate.isRecord(value) ? value : {});
const nodesOf = (value: unknown): ReadonlyArray<Node> => (Array.isArray(value) ? value.map(nodeOf) : []);
const stringOf = (value: unknown): string =>
  typeof value === "string" || typeof value === "number" ? String(value) : "";

const COLORS: ReadonlyMap<string, string> = new Map([
  ["good", "success"],
  ["warning", "warning"],
  ["danger", "danger"],
]);
const STYLES = ["bold", "italic", "strike"] as const;

const colorOf = (color: string): string | undefined =>
  COLORS.get(color) ?? /^#?([0-9a-f]{6})$/i.exec(color)?.[1]?.replace(/^/, "#");

const textObject = ({ type, text }: Node): MarkdownDocument =>
  type === "plain_text" ? literalDocument(unescapeSlack(stringOf(text))) : readMrkdwn(stringOf(text));

/** Buttons without a URL would call the sender's Slack app, so they are left out. */
const element = (node: Node): Inlines => {
  const label = stringOf(node.text) || stringOf(nodeOf(node.text).text);
  if (node.type === "mrkdwn") return readMrkdwnInlines(label);
  if (node.type === "plain_text") return [textOf(unescapeSlack(label))];
  return webUrl(stringOf(node.url)) ? [link(label || "Open", stringOf(node.url))] : [];
};

const richInline = (node: Node): Inline => {
  const [text, url, style] = [stringOf(node.text), stringOf(node.url), nodeOf(node.style)];
  const named = stringOf(node.user_id ?? node.usergroup_id ?? node.range ?? node.channel_id);
  const words =
    node.type === "emoji"
      ? `:${stringOf(node.name)}:`
      : named
        ? `${node.channel_id ? "#" : "@"}${named}`
        : text || stringOf(node.fallback);
  const plain: Inline = url ? link(text || url, url) : { type: style.code ? "code" : "text", text: words };
  return STYLES.reduce<Inline>((inner, type) => (style[type] ? { type, children: [inner] } : inner), plain);
};

const richText = (node: Node): MarkdownDocument => {
  const paragraph = ({ elements }: Node): MarkdownDocument => linesOf(nodesOf(elements).map(richInline));
  if (node.type === "rich_text_preformatted") return [{ type: "code", text: toPlainText(paragraph(node)) }];
  if (node.type === "rich_text_quote") return [{ type: "quote", blocks: paragraph(node) }];
  if (node.type !== "rich_text_list") return paragraph(node);
  const items = nodesOf(node.elements).map((item, index) => ({
    number: node.style === "ordered" ? index + 1 : undefined,
    blocks: paragraph(item),
  }));
  return items.length === 0 ? [] : [{ type: "list", items }];
};

const block = (node: Node): MarkdownDocument => {
  switch (node.type) {
    case "header":
      return linesOf([bold(unescapeSlack(stringOf(nodeOf(node.text).text)))]);
    case "section":
      return [
        ...[nodeOf(node.text), ...nodesOf(node.fields)].flatMap(textObject),
        ...linesOf(element(nodeOf(node.accessory))),
      ];
    case "context":
    case "actions":
      return linesOf(joined(nodesOf(node.elements).map(element), " · "));
    case "rich_text":
      return nodesOf(node.elements).flatMap(richText);
    case "markdown":
      return parseMarkdown(stringOf(node.text));
    case "divider":
      return [{ type: "rule" }];
    case "image":
      return linesOf([link(stringOf(node.alt_text) || "Image", stringOf(node.image_url))]);
    case "video":
      return linesOf([link(stringOf(nodeOf(node.title).text) || "Video", stringOf(node.title_url ?? node.video_url))]);
    case "table": {
      const cell = (it: Node): Inlines => [
        textOf(stringOf(it.text) || toPlainText(nodesOf(it.elements).flatMap(richText))),
      ];
      const [header, ...rows] = (Array.isArray(node.rows) ? node.rows : []).map((row) => nodesOf(row).map(cell));
      return header?.length ? [{ type: "table", header, rows }] : [];
    }
    default:
      return literalDocument(`[${stringOf(node.type) || "block"}]`);
  }
};

const fieldsOf = (attachment: Node): NonNullable<CardParts["fields"]> =>
  nodesOf(attachment.fields).map(({ title, value, short }) => ({
    label: unescapeSlack(stringOf(title)),
    value: toPlainText(readMrkdwn(stringOf(value))),
    inline: short === true,
  }));

/** The attachment that makes the card has its fields and image shown by the card, and not here. */
const attachmentBody = (node: Node, isCard: boolean): MarkdownDocument => {
  const titled = (name: unknown, url: unknown): Inlines =>
    present([stringOf(name)]).map((it) => link(unescapeSlack(it), stringOf(url)));
  const title = titled(node.title, node.title_link);
  const fields = isCard
    ? []
    : fieldsOf(node).map(({ label, value }) => joined([label ? [bold(label)] : [], [textOf(value)]], ": "));
  const body = [
    ...readMrkdwn(stringOf(node.pretext)),
    ...linesOf(titled(node.author_name, node.author_link), title.length > 0 ? [{ type: "bold", children: title }] : []),
    ...readMrkdwn(stringOf(node.text)),
    ...nodesOf(node.blocks).flatMap(block),
    ...linesOf(...fields, isCard || !node.image_url ? [] : titled("Image", node.image_url)),
    ...linesOf(joined(nodesOf(node.actions).map(element), " · "), readMrkdwnInlines(stringOf(node.footer))),
  ];
  return body.length > 0 || fieldsOf(node).length > 0 ? body : literalDocument(stringOf(node.fallback));
};

export const readSlack = (payload: unknown): Either.Either<ReadonlyArray<Notification>, UnreadablePayload> => {
  const { text, mrkdwn, blocks: givenBlocks, attachments: givenAttachments } = nodeOf(payload);
  const [blocks, attachments] = [nodesOf(givenBlocks), nodesOf(givenAttachments)];
  const header = blocks[0]?.type === "header" ? blocks[0] : undefined;
  const card = attachments.length === 1 ? attachments[0] : undefined;
  // As in Slack, `text` is only the notification's preview when there are blocks.
  const main =
    blocks.length > 0
      ? blocks.slice(header ? 1 : 0).flatMap(block)
      : textObject({ type: mrkdwn === false ? "plain_text" : "mrkdwn", text });
  const content = cardOf({
    title: header && unescapeSlack(stringOf(nodeOf(header.text).text)),
    body: [...main, ...attachments.flatMap((attachment) => attachmentBody(attachment, attachment === card))],
    fields: card && fieldsOf(card),
    color: colorOf(stringOf(attachments[0]?.color)),
    image: stringOf(card?.image_url),
  });
  return content.card || content.text?.trim()
    ? Either.right([{ content }])
    : Either.left(new UnreadablePayload({ message: 'it has no "text", "blocks" or "attachments" to show' }));
};
