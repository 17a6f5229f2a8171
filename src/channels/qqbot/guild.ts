// A guild's channels and direct messages, whose events and requests differ from those of groups.
import type * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import {
  type ApiRequest,
  attachmentKind,
  decodeEvent,
  deletionEvent,
  type InboundEvent,
  maybe,
  nonEmpty,
  type OutboundPart,
} from "../../sdk/index.js";
import { sealedLinkTo } from "./links.js";
import type { ReplyWindow } from "./replies.js";

const { Struct } = Schema;
const Text = maybe(Schema.String);
const User = Struct({ id: Schema.String, username: Text, bot: maybe(Schema.Boolean) });
const Message = Struct({
  id: Schema.String,
  guild_id: Schema.String,
  channel_id: Schema.String,
  content: Text,
  timestamp: Schema.String,
  author: User,
  member: maybe(Struct({ nick: Text })),
  mentions: maybe(Schema.Array(User)),
  attachments: maybe(Schema.Array(Struct({ url: Schema.String, content_type: Text, filename: Text }))),
  message_reference: maybe(Struct({ message_id: Schema.String })),
});
type Message = typeof Message.Type;
const Deletion = Struct({ message: Struct({ id: Schema.String }) });

const REPLY_WINDOW_MS = 5 * 60_000;
const ENTITIES: Readonly<Record<string, string>> = { amp: "&", lt: "<", gt: ">" };

/** QQ sends a channel's message only if it is for this bot, so the mention of a bot is left out. */
const textOf = ({ content = "", mentions = [] }: Message): string =>
  content
    .replace(/<@!?(\w+)>/g, (tag, id: string) => {
      const user = mentions.find((mentioned) => mentioned.id === id);
      return user?.bot ? "" : user?.username ? `@${user.username}` : tag;
    })
    .replace(/<emoji:\d+>/g, "[emoji]")
    .replace(/&(amp|lt|gt);/g, (entity, name: string) => ENTITIES[name] ?? entity)
    .trim();

const fromMessage = (
  message: Message,
  isDirect: boolean,
  now: number,
  secret: Redacted.Redacted<string>,
): InboundEvent => {
  const { id, author, guild_id: guild, attachments = [], message_reference: replied } = message;
  const text = textOf(message);
  const timestamp = Date.parse(message.timestamp) || now;
  return {
    kind: "message",
    key: id,
    message: {
      id,
      // Each direct chat has a guild id of its own.
      target: isDirect
        ? { kind: "direct", id: `dm:${guild}` }
        : { kind: "channel", id: `channel:${message.channel_id}`, parentId: `guild:${guild}` },
      sender: { id: author.id, name: message.member?.nick || author.username, isBot: author.bot },
      text,
      timestamp,
      mentioned: !isDirect,
      attachments: nonEmpty(
        attachments.map(({ url, content_type: mimeType, filename: name }) => ({
          kind: attachmentKind(mimeType),
          name,
          mimeType,
          ref: sealedLinkTo(url, secret),
        })),
      ),
      unreadable: text || attachments.length > 0 ? undefined : "a message with nothing that QQ passes on",
      quote: replied && { messageId: replied.message_id, text: "" },
      replyContext: { messageId: id, closesAt: Math.min(timestamp, now) + REPLY_WINDOW_MS } satisfies ReplyWindow,
    },
  };
};

/** Undefined for an event of any other type. */
export const toGuildEvent = (
  type: string | undefined,
  key: string,
  data: unknown,
  now: number,
  secret: Redacted.Redacted<string>,
): InboundEvent | undefined => {
  if (type === "AT_MESSAGE_CREATE" || type === "DIRECT_MESSAGE_CREATE")
    return decodeEvent(Message, key, data, (message) =>
      fromMessage(message, type === "DIRECT_MESSAGE_CREATE", now, secret),
    );
  if (type !== "PUBLIC_MESSAGE_DELETE" && type !== "DIRECT_MESSAGE_DELETE") return undefined;
  return decodeEvent(Deletion, key, data, ({ message: { id } }) => deletionEvent([id]));
};

/** Plain text or one picture. `replyTo` makes it a reply, which QQ does not ration. */
export const guildBody = (
  { text, data: plainText, attachment, content }: OutboundPart,
  replyTo: string | undefined,
): ApiRequest["body"] => {
  if (attachment && content) {
    const multipart = new FormData();
    if (replyTo !== undefined) multipart.set("msg_id", replyTo);
    multipart.set("file_image", content, attachment.name ?? "image");
    return { multipart };
  }
  // QQ would turn a literal `&lt;` into `<`.
  const words = String(plainText ?? text).replace(/&(?=(amp|lt|gt);)/g, "&amp;");
  return { json: { ...(attachment ? { image: attachment.url } : { content: words }), msg_id: replyTo } };
};
