import {
  type MarkdownDocument,
  type MessageRenderAdapter,
  type OutboundPart,
  toHtml,
  toPlainText,
} from "../../sdk/index.js";
import { type Content, DRAFT_FIELD, ORIGIN_FIELD } from "./events.js";

/** An event holds 65,536 bytes. An edit carries both bodies twice, and encryption adds a third. */
export const MAX_TEXT_BYTES = 22_000;

const isUnstyled = (document: MarkdownDocument): boolean =>
  document.every((block) => block.type === "paragraph" && block.children.every(({ type }) => type === "text"));

const isUserId = (id: string): boolean => /^@[!-~]+:[!-~]+$/.test(id);
const pill = (id: string): string | undefined =>
  isUserId(id) ? `https://matrix.to/#/${encodeURIComponent(id)}` : undefined;

const jsonBytes = (value: unknown): number => (value === undefined ? 0 : Buffer.byteLength(JSON.stringify(value)) - 2);

export const render: MessageRenderAdapter = {
  format: (document, { body }) => ({
    text: toPlainText(document),
    data: isUnstyled(document) && !body.mentions ? undefined : toHtml(document, pill),
  }),
  measure: ({ text, data }) => jsonBytes(text) + jsonBytes(data),
};

export const textContent = ({ text, data, plain, kind, message, metadata, mentions }: OutboundPart): Content => ({
  // A notice notifies nobody.
  msgtype: message.silent || kind === "preview" ? "m.notice" : "m.text",
  body: text,
  ...(!plain && data !== undefined && { format: "org.matrix.custom.html", formatted_body: data }),
  // Without this, "@room" or a name in the text would notify.
  "m.mentions": mentions ? { user_ids: mentions.filter(isUserId) } : {},
  [ORIGIN_FIELD]: metadata,
  [DRAFT_FIELD]: kind === "preview" || undefined,
});

export const relationOf = ({ target: { threadId }, replyToId }: OutboundPart): Content | undefined => {
  if (threadId === undefined) return replyToId === undefined ? undefined : { "m.in_reply_to": { event_id: replyToId } };
  return {
    rel_type: "m.thread",
    event_id: threadId,
    is_falling_back: replyToId === undefined,
    "m.in_reply_to": { event_id: replyToId ?? threadId },
  };
};
