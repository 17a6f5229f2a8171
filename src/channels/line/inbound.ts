// LINE's webhook events as Waybill's.
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Schema from "effect/Schema";
import {
  type AttachmentKind,
  decodeQuietly,
  type InboundEvent,
  type InboundMessage,
  ignoredEvent,
  Md,
  maybe,
  shortKey,
} from "../../sdk/index.js";
import type { Quotes } from "./quotes.js";
import { type ReplyToken, TOKEN_LIFE_MS } from "./replies.js";

const Text = maybe(Schema.String);

const Mentionee = Schema.Struct({ index: Schema.Int, length: Schema.Int, isSelf: maybe(Schema.Boolean) });

const Content = Schema.Struct({
  id: Schema.String,
  type: Schema.String,
  text: Text,
  quoteToken: Text,
  quotedMessageId: Text,
  mention: maybe(Schema.Struct({ mentionees: Schema.Array(Mentionee) })),
  contentProvider: maybe(Schema.Struct({ type: Schema.String, originalContentUrl: Text })),
  imageSet: maybe(Schema.Struct({ id: Schema.String })),
  fileName: Text,
  fileSize: maybe(Schema.Number),
  title: Text,
  address: Text,
  latitude: maybe(Schema.Number),
  longitude: maybe(Schema.Number),
  keywords: maybe(Schema.Array(Schema.String)),
});
type Content = typeof Content.Type;

export const Event = Schema.Struct({
  type: Schema.String,
  mode: Text,
  timestamp: Schema.Number,
  source: maybe(Schema.Struct({ userId: Text, groupId: Text, roomId: Text })),
  replyToken: Text,
  message: maybe(Content),
  unsend: maybe(Schema.Struct({ messageId: Schema.String })),
  postback: maybe(Schema.Struct({ data: Schema.String })),
});

const hasId = Schema.is(Schema.Struct({ webhookEventId: Schema.String }));

const KINDS = new Map<string, AttachmentKind>([
  ["image", "image"],
  ["video", "video"],
  ["audio", "voice"],
  ["file", "file"],
]);

const textOf = (content: Content): string => {
  const { type, text, title, keywords = [], contentProvider } = content;
  if (type === "location") return Md.location({ ...content, name: title });
  if (type === "sticker") return Md.describe("Sticker", text ?? keywords[0]);
  if (contentProvider?.type === "external") return Md.describe(`External ${type}`, contentProvider.originalContentUrl);
  return text ?? "";
};

/** Starts the sender id of group members whom LINE does not identify. They share one for each group. */
export const ANONYMOUS = "anonymous:";

const said = (content: Content, quotesUs: boolean): Omit<InboundMessage, "target" | "sender"> => {
  const { id, fileName: name, fileSize: size } = content;
  const text = textOf(content);
  const own = content.mention?.mentionees.find(({ isSelf }) => isSelf);
  // LINE holds no bytes for media that is hosted elsewhere.
  const kind = content.contentProvider?.type === "external" ? undefined : KINDS.get(content.type);
  return {
    id,
    text,
    textForAgent: own && (text.slice(0, own.index) + text.slice(own.index + own.length)).trim(),
    mentioned: own !== undefined || quotesUs,
    attachments: kind && [{ kind, name, size, ref: id }],
    unreadable: text || kind ? undefined : `a LINE message of the type ${content.type}`,
    albumId: content.imageSet?.id,
    quote: content.quotedMessageId === undefined ? undefined : { messageId: content.quotedMessageId, text: "" },
  };
};

export const toEvent = Effect.fnUntraced(function* (
  raw: unknown,
  now: number,
  quotes: Quotes,
): Effect.fn.Return<InboundEvent> {
  const key = hasId(raw) ? raw.webhookEventId : shortKey(JSON.stringify(raw), 32);
  const decoded = decodeQuietly(Event, raw);
  if (Either.isLeft(decoded)) return ignoredEvent(key, `unreadable: ${decoded.left}`);
  const { type, mode, timestamp, source, replyToken: token, message, postback, unsend } = decoded.right;
  if (mode === "standby") return ignoredEvent(key, "another module has this chat");
  if (unsend) return { kind: "delete", key, messageIds: [unsend.messageId] };
  const room = source?.groupId ?? source?.roomId;
  const chatId = room ?? source?.userId;
  if (chatId === undefined) return ignoredEvent(key, "an event with no known sender");

  const replyContext: ReplyToken | undefined =
    token === undefined ? undefined : { token, expiresAt: Math.min(timestamp, now) + TOKEN_LIFE_MS };
  const common = {
    target: { kind: room === undefined ? "direct" : "group", id: chatId },
    sender: { id: source?.userId ?? ANONYMOUS + chatId },
    timestamp,
    replyContext,
  } as const;
  if (type === "postback" && postback) {
    return {
      kind: "interaction",
      key,
      message: { ...common, id: key, text: postback.data, press: { token: postback.data }, mentioned: true },
    };
  }
  if (type !== "message" || message === undefined) return ignoredEvent(key, "a kind of event that starts nothing");

  if (message.quoteToken) yield* quotes.keep(chatId, message.id, { token: message.quoteToken, own: false });
  const content = said(message, (yield* quotes.find(chatId, message.quotedMessageId))?.own === true);
  return { kind: "message", key, message: { ...common, ...content } };
});
