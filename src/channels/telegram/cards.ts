// Cards and tables go as rich messages, which are written in a subset of HTML.
import {
  type Block,
  type CardContent,
  cardAsDocument,
  controlsFit,
  literalDocument,
  type MarkdownDocument,
  type PartPayload,
  setBounded,
  toHtml,
} from "../../sdk/index.js";

const MAX_RICH_LENGTH = 32_768;
const MAX_BLOCKS = 500;
const MAX_COLUMNS = 20;

export const isUserId = (id: string): boolean => /^[1-9]\d{0,15}$/.test(id);

export const richHtml = (document: MarkdownDocument): string =>
  toHtml(document, (id) => (isUserId(id) ? `tg://user?id=${id}` : undefined)).replace(/<\/?t(?:head|body)>/g, "");

export const isNativeTable = (block: Block): boolean => block.type === "table" && block.header.length <= MAX_COLUMNS;

const toCardHtml = ({ title, image, ...rest }: CardContent): string => {
  const heading: MarkdownDocument = title
    ? [{ type: "heading", level: 3, children: [{ type: "text", text: title }] }]
    : [];
  const source = image?.url.replace(/["<>]/g, encodeURIComponent).replaceAll("&", "&amp;");
  const picture = image ? `<img src="${source}"/>${richHtml(literalDocument(image.alt ?? ""))}` : "";
  return richHtml([...heading, ...cardAsDocument(rest)]) + picture;
};

/**
 * A card is written to see whether it fits, and again to send it. Short ones are kept by their JSON, since a card that
 * waits is read anew from the store.
 */
const written = new Map<string, string>();
const MAX_CARDS_KEPT = 500;
const LONGEST_KEPT = 4000;

export const cardHtml = (card: CardContent): string => {
  const json = JSON.stringify(card);
  const html = written.get(json) ?? toCardHtml(card);
  if (json.length + html.length <= LONGEST_KEPT) setBounded(written, json, html, MAX_CARDS_KEPT);
  return html;
};

export const fitsRichMessage = (html: string): boolean =>
  html.length <= MAX_RICH_LENGTH &&
  (html.match(/<(?:p|li|tr|h\d|pre|blockquote|[uo]l|table|hr)\b/g)?.length ?? 0) <= MAX_BLOCKS;

export const keyboardFits = (payload: PartPayload): boolean => controlsFit(payload, { buttons: 100, buttonLabel: 150 });
