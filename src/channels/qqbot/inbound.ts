// QQ's dispatches as Waybill's events.
import type * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import {
  attachmentKind,
  decodeEvent,
  type InboundEvent,
  ignoredEvent,
  lenient,
  Md,
  type MessageAttachment,
  type MessageQuote,
  maybe,
  nonEmpty,
  ONLY_FORWARDED,
  parseJson,
  shortKey,
} from "../../sdk/index.js";
import { toGuildEvent } from "./guild.js";
import { sealedLinkTo } from "./links.js";
import type { ReplyWindow } from "./replies.js";

const Text = maybe(Schema.String);

/** What the socket and the webhook both carry. */
export const Payload = Schema.Struct({
  op: Schema.Number,
  id: Text,
  t: maybe(Schema.String),
  s: maybe(Schema.Number),
  d: maybe(Schema.Unknown),
});
export type Payload = typeof Payload.Type;

export const DISPATCH = 0;

const REPLY_WINDOW_MS = { direct: 60 * 60_000, group: 5 * 60_000 };

const Attachment = Schema.Struct({
  url: Schema.String,
  content_type: Schema.String,
  filename: Text,
  size: maybe(Schema.Number),
  voice_wav_url: Text,
  asr_refer_text: Text,
});

const Bot = maybe(Schema.Boolean);
const content = {
  content: Text,
  attachments: maybe(Schema.Array(Attachment)),
  ark_data: lenient(Schema.Struct({ ark_name: Text, prompt: Text, fields: maybe(Schema.Unknown) })),
};

/** A quoted message, or one in a forwarded chat history. */
const Element = Schema.Struct({
  ...content,
  author: maybe(Schema.Struct({ member_openid: Text, user_openid: Text, username: Text, bot: Bot })),
});
type Element = typeof Element.Type;

const QUOTE = 103;
const CHAT_HISTORY = 102;

const common = {
  ...content,
  id: Schema.String,
  timestamp: Schema.String,
  message_type: maybe(Schema.Number),
  msg_elements: lenient(Schema.Array(Element)),
  mentions: maybe(Schema.Array(Schema.Struct({ member_openid: Text, username: Text, is_you: maybe(Schema.Boolean) }))),
};
const Message = Schema.Union(
  Schema.Struct({
    ...common,
    group_openid: Schema.String,
    author: Schema.Struct({ member_openid: Schema.String, username: Text, bot: Bot }),
  }),
  Schema.Struct({ ...common, author: Schema.Struct({ user_openid: Schema.String, username: Text, bot: Bot }) }),
);

/** QQ's own emoji come as a tag, with their name in base64 JSON. */
const faceOf = (tag: string): string => {
  const ext = parseJson(Buffer.from(/ext="([^"]*)"/.exec(tag)?.[1] ?? "", "base64"));
  return `[${Md.join(": ", ["emoji", Md.textsIn(ext, ["text"])])}]`;
};

const textOf = ({ content = "", ark_data: card, attachments = [] }: Omit<Element, "author">): string =>
  Md.lines(
    content.replace(/<faceType=[^<>]*>/g, faceOf).trim() || attachments[0]?.asr_refer_text,
    card && Md.describe("Card", card.ark_name, card.prompt),
    Md.textsIn(card?.fields, ["title", "desc", "address", "nickname", "jump_url"]),
  );

const toAttachment = (file: typeof Attachment.Type, secret: Redacted.Redacted<string>): MessageAttachment => {
  const { content_type: type, filename: name, size, voice_wav_url: wav } = file;
  const ref = sealedLinkTo(wav || file.url, secret);
  if (type === "voice") return { kind: "voice", mimeType: wav ? "audio/wav" : "audio/silk", ref };
  return { kind: attachmentKind(type), name, size, mimeType: type.includes("/") ? type : undefined, ref };
};

const asQuote = (element: Element, secret: Redacted.Redacted<string>): MessageQuote => {
  const { author, attachments = [] } = element;
  return {
    text: textOf(element),
    sender: author && {
      id: author.member_openid ?? author.user_openid ?? "",
      name: author.username,
      isBot: author.bot,
    },
    attachments: nonEmpty(attachments.map((file) => toAttachment(file, secret))),
  };
};

/** Whether each event type implies that the bot was mentioned. A group's owner can switch to the last type. */
const IMPLIES_MENTION = new Map([
  ["C2C_MESSAGE_CREATE", false],
  ["GROUP_AT_MESSAGE_CREATE", true],
  ["GROUP_MESSAGE_CREATE", false],
]);

const fromMessage = (
  message: typeof Message.Type,
  named: boolean,
  now: number,
  secret: Redacted.Redacted<string>,
): InboundEvent => {
  const { id, message_type: type, attachments = [], mentions = [], msg_elements: elements = [] } = message;
  const [kind, chat, sender] =
    "group_openid" in message
      ? (["group", `group:${message.group_openid}`, message.author.member_openid] as const)
      : (["direct", `user:${message.author.user_openid}`, message.author.user_openid] as const);
  const own = mentions.find(({ is_you }) => is_you);
  const words = mentions.reduce(
    (text, { member_openid: who, username, is_you }) =>
      username && !is_you ? text.replaceAll(`<@${who}>`, () => `@${username}`) : text,
    textOf(message),
  );
  const others = elements.map((element) => asQuote(element, secret));
  // Without elements, a chat history's own text is the forwarded messages.
  const forwards =
    type === CHAT_HISTORY && others.length === 0 && words
      ? [{ text: words }]
      : type === QUOTE
        ? undefined
        : nonEmpty(others);
  const text = type === CHAT_HISTORY && forwards ? ONLY_FORWARDED : words;
  const timestamp = Date.parse(message.timestamp) || now;
  return {
    kind: "message",
    key: id,
    message: {
      id,
      target: { kind, id: chat },
      sender: { id: sender, name: message.author.username || undefined, isBot: message.author.bot },
      text,
      timestamp,
      textForAgent: own && (text.replace(`<@${own.member_openid}>`, "").trim() || text),
      mentioned: named || own !== undefined,
      attachments: attachments.map((file) => toAttachment(file, secret)),
      unreadable:
        text || attachments.length > 0 || others.length > 0
          ? undefined
          : named
            ? "a mention with nothing else that QQ passes on"
            : "a kind of QQ message that bots are not shown",
      quote: type === QUOTE ? others[0] : undefined,
      forwards,
      replyContext: { messageId: id, closesAt: Math.min(timestamp, now) + REPLY_WINDOW_MS[kind] } satisfies ReplyWindow,
    },
  };
};

/** `secret` encrypts the links of a message's files. */
export const toEvent = ({ id, t, d }: Payload, now: number, secret: Redacted.Redacted<string>): InboundEvent => {
  const key = id ?? shortKey(JSON.stringify([t, d]), 32);
  const named = IMPLIES_MENTION.get(t ?? "");
  return named === undefined
    ? (toGuildEvent(t, key, d, now, secret) ?? ignoredEvent(key, "a kind of event that starts nothing"))
    : decodeEvent(Message, key, d, (message) => fromMessage(message, named, now, secret));
};
