// QQ's dispatches as Waybill's events.
import type * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import {
  attachmentKind,
  decodeEvent,
  type InboundEvent,
  ignoredEvent,
  type MessageAttachment,
  maybe,
  sealLink,
  shortKey,
} from "../../sdk/index.js";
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

const common = {
  id: Schema.String,
  content: Text,
  timestamp: Schema.String,
  mentions: maybe(Schema.Array(Schema.Struct({ member_openid: Text, is_you: maybe(Schema.Boolean) }))),
  attachments: maybe(Schema.Array(Attachment)),
};
const Bot = maybe(Schema.Boolean);
const Message = Schema.Union(
  Schema.Struct({
    ...common,
    group_openid: Schema.String,
    author: Schema.Struct({ member_openid: Schema.String, bot: Bot }),
  }),
  Schema.Struct({ ...common, author: Schema.Struct({ user_openid: Schema.String, bot: Bot }) }),
);

const toAttachment = (file: typeof Attachment.Type, secret: Redacted.Redacted<string>): MessageAttachment => {
  const { content_type: type, filename: name, size, voice_wav_url: wav } = file;
  const ref = sealLink((wav || file.url).replace(/^(?!https?:)(\/\/)?/, "https://"), secret);
  if (type === "voice") return { kind: "voice", mimeType: wav ? "audio/wav" : "audio/silk", ref };
  return { kind: attachmentKind(type), name, size, mimeType: type.includes("/") ? type : undefined, ref };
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
  const { id, content = "", attachments = [] } = message;
  const [kind, chat, sender] =
    "group_openid" in message
      ? (["group", `group:${message.group_openid}`, message.author.member_openid] as const)
      : (["direct", `user:${message.author.user_openid}`, message.author.user_openid] as const);
  const text = content.replace(/<faceType=[^<>]*>/g, "[emoji]").trim() || (attachments[0]?.asr_refer_text ?? "");
  if (text === "" && attachments.length === 0) return ignoredEvent(id, "content that is not read");
  const own = message.mentions?.find(({ is_you }) => is_you);
  const timestamp = Date.parse(message.timestamp) || now;
  return {
    kind: "message",
    key: id,
    message: {
      id,
      target: { kind, id: chat },
      sender: { id: sender, isBot: message.author.bot },
      text,
      timestamp,
      textForAgent: own && (text.replace(`<@${own.member_openid}>`, "").trim() || text),
      mentioned: named || own !== undefined,
      attachments: attachments.map((file) => toAttachment(file, secret)),
      replyContext: { messageId: id, closesAt: Math.min(timestamp, now) + REPLY_WINDOW_MS[kind] } satisfies ReplyWindow,
    },
  };
};

/** `secret` encrypts the links of a message's files. */
export const toEvent = ({ id, t, d }: Payload, now: number, secret: Redacted.Redacted<string>): InboundEvent => {
  const key = id ?? shortKey(JSON.stringify([t, d]), 32);
  const named = IMPLIES_MENTION.get(t ?? "");
  return named === undefined
    ? ignoredEvent(key, "a kind of event that starts nothing")
    : decodeEvent(Message, key, d, (message) => fromMessage(message, named, now, secret));
};
