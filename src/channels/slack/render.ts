// Slack's mrkdwn has no way to escape a star, so a message is shown from a rich text block, which is never parsed.
// The mrkdwn beside it is for notifications and for other programs.
import * as Schema from "effect/Schema";
import {
  type ChannelMessage,
  cardSummary,
  type Dialect,
  hexColor,
  type MarkdownDocument,
  type MessageRenderAdapter,
  type OutboundPart,
  type StyledText,
  toCommonMark,
  toMarkup,
  toStyledText,
} from "../../sdk/index.js";
import type { Params } from "./api.js";
import { cardBlocks, controlBlocks, fits, fitsForm } from "./cards.js";
import { blocksWithTable, isMentionable, richText } from "./richText.js";

/** The most that an edit takes. Slack does not say in which unit, and bytes are safe in any. */
export const MAX_TEXT_BYTES = 4000;

interface Rendered extends StyledText {
  /** Only where the message could be streamed. */
  readonly markdown?: string;
  /** Only where the text has a table. */
  readonly blocks?: ReadonlyArray<Params>;
}

/** An inbound message's `replyContext`: whom a stream is for. */
const Recipient = Schema.Struct({ user: Schema.String, team: Schema.String });
const isRecipient = Schema.is(Recipient);

/** Slack streams only in a thread, and only in answer to someone. */
export const streamRecipient = ({ target, relation }: ChannelMessage): typeof Recipient.Type | undefined =>
  target.threadId !== undefined && relation?.kind === "reply" && isRecipient(relation.context)
    ? relation.context
    : undefined;

export const escapeText = (text: string): string =>
  text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

const MRKDWN: Dialect = {
  escape: escapeText,
  mention: (id) => (isMentionable(id) ? `<${id.startsWith("S") ? "!subteam^" : "@"}${id}>` : undefined),
  bold: "*",
  italic: "_",
  strike: "~",
  code: "`",
  codeBlock: (code) => `\`\`\`\n${escapeText(code)}\n\`\`\``,
  link: (label, url) => `<${escapeText(url).replaceAll("|", "%7C")}|${label}>`,
};

/** A zero-width space after `<` or `@` leaves nothing that could be taken for a mention. */
const streamable = (document: MarkdownDocument): string =>
  toCommonMark(document).replace(/<(?=[!@#])|(?<![\w/])@/g, "$&\u200b");

export const render: MessageRenderAdapter = {
  format: (document, message) => {
    const data: Rendered = {
      ...toStyledText(document),
      markdown: streamRecipient(message) && streamable(document),
      blocks: blocksWithTable(document),
    };
    return { text: toMarkup(document, MRKDWN), data };
  },
  fits,
  fitsForm,
};

export const markdownOf = ({ data }: OutboundPart): string => (data as Rendered).markdown ?? "";

const hasTable = (blocks: ReadonlyArray<Params>): boolean => blocks.some(({ type }) => type === "table");

const wordBlocks = ({ data, plain }: OutboundPart, mayHaveTable: boolean): ReadonlyArray<Params> => {
  const styled = data as Rendered | undefined;
  if (styled === undefined) return [];
  const literal = { type: "rich_text_section", elements: [{ type: "text", text: styled.text }] };
  if (plain) return [{ type: "rich_text", elements: [literal] }];
  return (mayHaveTable ? styled.blocks : undefined) ?? [richText(styled)];
};

/** The arguments that say what a message shows, for a post or an edit. */
export const contentOf = (part: OutboundPart): Params => {
  const { card } = part;
  const shown = card ? cardBlocks(card) : [];
  const [words, rest] = [wordBlocks(part, !hasTable(shown)), [...shown, ...controlBlocks(part)]];
  const text = part.text || escapeText(cardSummary(part, 500));
  if (card?.color === undefined) return { text, blocks: [...words, ...rest], parse: "none" };
  // Only an attachment has a colour. Beside one, `text` is shown unless there are blocks.
  const attachments = [{ color: hexColor(card.color), fallback: text, blocks: rest }];
  return { text: part.text, blocks: words, attachments, parse: "none" };
};
