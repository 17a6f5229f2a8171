import * as Schema from "effect/Schema";
import {
  contentKey,
  decodeEvent,
  type InboundEvent,
  lenient,
  Md,
  type MessageAttachment,
  maybe,
} from "../../sdk/index.js";
import { ThreadType } from "./library.js";

export const GROUP_PREFIX = "group:";

const Text = maybe(Schema.String);
const Id = Schema.Union(Schema.String, Schema.Int);

const Words = lenient(Schema.String);
const Value = lenient(Schema.Union(Schema.String, Schema.Number));

const Attached = Schema.Struct({
  title: Words,
  description: Words,
  href: Words,
  params: lenient(Schema.parseJson(Schema.Struct({ latitude: Value, longitude: Value, group_layout_id: Value }))),
});

const Message = Schema.Struct({
  type: Schema.Number,
  threadId: Schema.String,
  isSelf: Schema.Boolean,
  data: Schema.Struct({
    msgId: Id,
    cliMsgId: Id,
    msgType: Schema.String,
    uidFrom: Schema.String,
    dName: Text,
    ts: Id,
    ttl: Schema.optional(Schema.Number),
    propertyExt: Schema.optional(Schema.Unknown),
    content: Schema.Union(Schema.String, Attached),
    mentions: maybe(Schema.Array(Schema.Struct({ uid: Schema.String, pos: Schema.Int, len: Schema.Int }))),
    quote: maybe(
      Schema.Struct({
        ownerId: Schema.String,
        globalMsgId: Id,
        msg: Text,
        fromD: Text,
        attach: lenient(Schema.parseJson(Attached)),
      }),
    ),
  }),
});

const FILES = new Map<string, MessageAttachment["kind"]>([
  ["chat.photo", "image"],
  ["chat.gif", "image"],
  ["chat.voice", "voice"],
  ["chat.video.msg", "video"],
  ["share.file", "file"],
]);

const describe = (type: string, { title, description, href, params }: typeof Attached.Type): string => {
  if (type === "share.file") return "";
  if (FILES.has(type)) return title ?? "";
  if (type === "chat.sticker") return Md.describe("Sticker");
  if (type.startsWith("chat.location")) return Md.location({ ...params, name: title, address: description });
  return Md.lines(title, description, !title?.includes(href ?? "") && href);
};

const Undo = Schema.Struct({
  threadId: Schema.String,
  isGroup: Schema.Boolean,
  data: Schema.Struct({ uidFrom: Schema.String, content: Schema.Struct({ globalMsgId: Id }) }),
});

export const toDeletion = (value: unknown): InboundEvent =>
  decodeEvent(Undo, contentKey(value), value, ({ threadId, isGroup, data: { uidFrom, content } }) => {
    const chatId = isGroup ? GROUP_PREFIX + threadId : threadId;
    const id = String(content.globalMsgId);
    return { kind: "delete", key: `${chatId}/${id}:${uidFrom}:undone`, chatId, senderId: uidFrom, messageIds: [id] };
  });

export const toEvent = (value: unknown, me: string): InboundEvent =>
  decodeEvent(Message, contentKey(value), value, ({ type, threadId, isSelf, data }) => {
    const { msgId, cliMsgId, msgType, uidFrom, ts, ttl, propertyExt, content, quote } = data;
    const inGroup = type === ThreadType.group;
    const target = { kind: inGroup ? "group" : "direct", id: inGroup ? GROUP_PREFIX + threadId : threadId } as const;
    const key = `${target.id}/${msgId}`;
    const isText = typeof content === "string";
    const text = isText ? content : describe(msgType, content);
    const kind = FILES.get(msgType);
    const file =
      !isText && kind && content.href
        ? { kind, name: kind === "file" ? content.title : undefined, ref: content.href }
        : undefined;
    const quotedLink = quote?.attach?.href;
    const mention = data.mentions?.find(({ uid }) => uid === me);
    return {
      kind: "message",
      key,
      message: {
        id: String(msgId),
        target,
        sender: { id: uidFrom, name: data.dName, isSelf },
        text,
        textForAgent: mention && (text.slice(0, mention.pos) + text.slice(mention.pos + mention.len)).trim(),
        mentioned: mention !== undefined || quote?.ownerId === me,
        timestamp: Number(ts) || undefined,
        attachments: file && [file],
        unreadable: text || file ? undefined : `a Zalo message of the type ${msgType}`,
        albumId: (!isText && content.params?.group_layout_id && String(content.params.group_layout_id)) || undefined,
        quote: quote && {
          messageId: String(quote.globalMsgId),
          text: Md.lines(quote.msg, quotedLink),
          isExcerpt: true,
          sender: { id: quote.ownerId, name: quote.fromD, isSelf: quote.ownerId === me },
        },
        // Zalo wants the whole original back in order to quote it.
        replyContext: isText ? { msgId, cliMsgId, msgType, uidFrom, ts, ttl, propertyExt, content } : undefined,
      },
    };
  });
