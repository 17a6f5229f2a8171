// Feishu's events as Waybill's.
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Schema from "effect/Schema";
import {
  type ApiClient,
  type AttachmentKind,
  type DeliveryError,
  decodeEvent,
  decodeQuietly,
  type InboundEvent,
  ignoredEvent,
  type MessageAttachment,
  maybe,
  parseJson,
  path,
  shortKey,
} from "../../sdk/index.js";
import { CommentNotice, readComment } from "./comments.js";

const Text = maybe(Schema.String);

const Element = Schema.Struct({ tag: Text, text: Text, href: Text, user_id: Text, image_key: Text });
const Content = Schema.Struct({
  text: Text,
  title: Text,
  content: maybe(Schema.Array(Schema.Array(Element))),
  image_key: Text,
  file_key: Text,
  file_name: Text,
});
type Content = typeof Content.Type;

const Received = Schema.Struct({
  sender: Schema.Struct({
    sender_type: Schema.String,
    sender_id: Schema.Struct({ open_id: Schema.String, union_id: Text }),
  }),
  message: Schema.Struct({
    message_id: Schema.String,
    root_id: Text,
    thread_id: Text,
    create_time: Schema.String,
    chat_id: Schema.String,
    chat_type: Schema.String,
    message_type: Schema.String,
    content: Schema.parseJson(Content),
    mentions: maybe(
      Schema.Array(Schema.Struct({ key: Schema.String, name: Schema.String, id: Schema.Struct({ open_id: Text }) })),
    ),
  }),
});

const Press = Schema.Struct({
  operator: Schema.Struct({ open_id: Schema.String, union_id: Text }),
  context: Schema.Struct({ open_message_id: Schema.String, open_chat_id: Schema.String }),
  action: Schema.Struct({
    option: Text,
    value: Schema.Struct({ choice: Text, direct: Schema.Boolean, threadId: maybe(Schema.String) }),
  }),
});

const isEnvelope = Schema.is(
  Schema.Struct({
    header: Schema.Struct({ event_id: Schema.String, event_type: Schema.String }),
    event: Schema.Unknown,
  }),
);

const FILES = new Map<string, AttachmentKind>([
  ["file", "file"],
  ["audio", "voice"],
  ["media", "video"],
]);

const textOf = ({ text, title, content = [] }: Content): string => {
  const rows = content.map((row) =>
    row
      .map((one) => (one.tag === "at" ? one.user_id : one.href ? `${one.text} (${one.href})` : one.text) ?? "")
      .join(""),
  );
  return text ?? [title, ...rows].join("\n").trim();
};

const attachmentsOf = (messageId: string, type: string, content: Content): ReadonlyArray<MessageAttachment> => {
  const ref = (key: string, as: string): string => path`${messageId}/resources/${key}?type=${as}`;
  const kind = FILES.get(type);
  if (kind && content.file_key) return [{ kind, name: content.file_name, ref: ref(content.file_key, "file") }];
  return [content, ...(content.content?.flat() ?? [])].flatMap(({ image_key }) =>
    image_key ? [{ kind: "image", ref: ref(image_key, "image") } as const] : [],
  );
};

const fromMessage = ({ sender, message }: typeof Received.Type, botId: string): InboundEvent => {
  // One message can come again under a new event id.
  const { message_id: id, content } = message;
  const words = textOf(content);
  const attachments = attachmentsOf(id, message.message_type, content);
  if (words === "" && attachments.length === 0) return ignoredEvent(id, "content that is not read");
  const mentions = message.mentions ?? [];
  const named = (hidden?: string): string =>
    words.replace(/@_user_\d+/g, (key) => {
      const mention = mentions.find((one) => one.key === key);
      return mention === undefined ? key : hidden && mention.id.open_id === hidden ? "" : `@${mention.name}`;
    });
  const mentioned = mentions.some((one) => one.id.open_id === botId);
  const { open_id, union_id } = sender.sender_id;
  return {
    kind: "message",
    key: id,
    message: {
      id,
      target: {
        kind: message.chat_type === "p2p" ? "direct" : "group",
        id: message.chat_id,
        // To post in a topic, reply to its first message. A plain reply chain has no thread id.
        threadId: message.thread_id ? message.root_id || id : undefined,
      },
      sender: {
        id: open_id,
        aliases: union_id ? [union_id] : undefined,
        isBot: sender.sender_type !== "user",
        isSelf: open_id === botId,
      },
      text: named(),
      textForAgent: mentioned ? named(botId).trim() : undefined,
      timestamp: Number(message.create_time) || undefined,
      mentioned,
      attachments,
    },
  };
};

const fromPress = ({ operator, context, action: { value, option } }: typeof Press.Type, key: string): InboundEvent => ({
  kind: "interaction",
  key,
  message: {
    id: context.open_message_id,
    target: { kind: value.direct ? "direct" : "group", id: context.open_chat_id, threadId: value.threadId },
    sender: { id: operator.open_id, aliases: operator.union_id ? [operator.union_id] : undefined },
    text: value.choice ?? option ?? "",
    press: { token: value.choice ?? option ?? "", messageId: context.open_message_id },
    mentioned: true,
  },
});

export const toEvent = (call: ApiClient, json: string, botId: string): Effect.Effect<InboundEvent, DeliveryError> => {
  const envelope = parseJson(json);
  if (!isEnvelope(envelope))
    return Effect.succeed(ignoredEvent(shortKey(json, 32), "unreadable: it is no version 2 event"));
  const {
    event,
    header: { event_id: key, event_type: type },
  } = envelope;
  switch (type) {
    case "im.message.receive_v1":
      return Effect.succeed(decodeEvent(Received, key, event, (received) => fromMessage(received, botId)));
    case "card.action.trigger":
      return Effect.succeed(decodeEvent(Press, key, event, (press) => fromPress(press, key)));
    case "drive.notice.comment_add_v1":
      return Either.match(decodeQuietly(CommentNotice, event), {
        onLeft: (why) => Effect.succeed(ignoredEvent(key, `unreadable: ${why}`)),
        onRight: (notice) => readComment(call, notice, botId),
      });
    default:
      return Effect.succeed(ignoredEvent(key, "a kind of event that starts nothing"));
  }
};
