// Feishu's events as Waybill's.
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Schema from "effect/Schema";
import {
  type ApiClient,
  type DeliveryError,
  decodeEvent,
  decodeQuietly,
  type InboundEvent,
  ignoredEvent,
  maybe,
  parseJson,
  shortKey,
} from "../../sdk/index.js";
import { CommentNotice, readComment } from "./comments.js";
import { readContent, withNames } from "./inboundContent.js";

const Text = maybe(Schema.String);

/** The event of a merged forward has none of the messages in it. */
export const MERGED_FORWARD = "a set of forwarded messages";

const Recalled = Schema.Struct({ message_id: Schema.String });

const Received = Schema.Struct({
  sender: Schema.Struct({
    sender_type: Schema.String,
    sender_id: Schema.Struct({ open_id: Schema.String, union_id: Text }),
  }),
  message: Schema.Struct({
    message_id: Schema.String,
    root_id: Text,
    parent_id: Text,
    thread_id: Text,
    create_time: Schema.String,
    chat_id: Schema.String,
    chat_type: Schema.String,
    message_type: Schema.String,
    content: Schema.String,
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

const fromMessage = ({ sender, message }: typeof Received.Type, botId: string): InboundEvent => {
  // One message can come again under a new event id.
  const { message_id: id, message_type: type, parent_id: parent } = message;
  if (type === "system") return ignoredEvent(id, "a notice from Feishu");
  const { text, attachments } = readContent(id, type, message.content);
  const mentions = (message.mentions ?? []).map(({ key, name, id }) => ({ key, name, openId: id.open_id }));
  const mentioned = mentions.some(({ openId }) => openId === botId);
  const kind = type === "merge_forward" ? MERGED_FORWARD : `a Feishu message of the type ${type}`;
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
      text: withNames(text, mentions),
      textForAgent: mentioned ? withNames(text, mentions, botId).trim() : undefined,
      timestamp: Number(message.create_time) || undefined,
      mentioned,
      mentionsOthers: mentions.some(({ openId }) => openId !== botId) || undefined,
      attachments,
      unreadable: text || attachments ? undefined : kind,
      // Every reply in a topic has the topic's first message as its parent.
      quote: parent && !message.thread_id ? { messageId: parent, text: "" } : undefined,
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
    case "im.message.recalled_v1":
      return Effect.succeed(
        decodeEvent(Recalled, key, event, ({ message_id: id }) => ({
          kind: "delete",
          key: `${id}:recalled`,
          messageIds: [id],
        })),
      );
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
