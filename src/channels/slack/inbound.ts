// Slack's events and button presses as Waybill's events.
import * as Schema from "effect/Schema";
import {
  attachmentKind,
  decodeEvent,
  emojiNamed,
  type InboundEvent,
  ignoredEvent,
  type MessageAttachment,
  type MessageQuote,
} from "../../sdk/index.js";
import { isDirect, targetOf } from "./target.js";

const { Struct, optional } = Schema;
const Text = optional(Schema.String);

const File = Struct({
  name: Text,
  mimetype: Text,
  subtype: Text,
  size: optional(Schema.Number),
  url_private: Text,
  url_private_download: Text,
});

const Message = Struct({
  channel: Schema.String,
  ts: Schema.String,
  thread_ts: Text,
  text: Text,
  user: Text,
  bot_id: Text,
  username: Text,
  team: Text,
  user_team: Text,
  parent_user_id: Text,
  user_profile: optional(Struct({ real_name: Text, name: Text })),
  files: optional(Schema.Array(File)),
  attachments: optional(Schema.Array(Struct({ is_share: optional(Schema.Boolean), author_id: Text, text: Text }))),
  metadata: optional(Struct({ event_payload: optional(Schema.Unknown) })),
});
type Message = typeof Message.Type;

const Press = Struct({
  user: Struct({ id: Schema.String, username: Text, team_id: Text }),
  channel: Struct({ id: Schema.String }),
  message: Struct({ ts: Schema.String, thread_ts: Text }),
  actions: Schema.NonEmptyArray(Struct({ value: Text, action_ts: Schema.String })),
});

const Reaction = Struct({
  user: Schema.String,
  reaction: Schema.String,
  item: Struct({ channel: Schema.String, ts: Schema.String }),
  event_ts: Schema.String,
});
const isReaction = Schema.is(Struct({ type: Schema.Literal("reaction_added") }));

/** What the Events API posts and Socket Mode wraps. The rest is decoded once its type is known. */
export const Payload = Schema.Struct(
  { type: Text, event_id: Text, trigger_id: Text, team_id: Text, challenge: Text, event: optional(Schema.Unknown) },
  Schema.Record({ key: Schema.String, value: Schema.Unknown }),
);
export type Payload = typeof Payload.Type;

const isSpeech = Schema.is(
  Struct({
    type: Schema.Literal("message", "app_mention"),
    subtype: optional(Schema.Literal("bot_message", "file_share", "me_message", "thread_broadcast")),
  }),
);

export interface InboundOptions {
  /** The bot's user id. */
  readonly self: string;
  readonly replyInThread: boolean;
}

const ENTITIES: Readonly<Record<string, string>> = { "&amp;": "&", "&lt;": "<", "&gt;": ">" };

const reference = (address: string, label: string | undefined): string => {
  if (address.startsWith("!")) return label ?? `@${address.slice(1)}`;
  if (/^[@#]/.test(address)) return label ? address.charAt(0) + label : address;
  // Slack makes a link of a bare domain or address by itself, and labels it with what was typed.
  if (label === undefined || address.replace(/^(https?:\/\/|mailto:|tel:)/, "") === label) return label ?? address;
  return label === address ? label : `${label} (${address})`;
};

/** The text as it was typed, without Slack's escapes and angle brackets. */
export const readable = (text: string): string =>
  text
    .replace(/<([^<>|]+)(?:\|([^<>]*))?>/g, (_, address: string, label?: string) => reference(address, label))
    .replace(/&(?:amp|lt|gt);/g, (entity) => ENTITIES[entity] ?? entity);

const attachmentOf = (file: typeof File.Type): MessageAttachment => ({
  kind: file.subtype === "slack_audio" ? "voice" : attachmentKind(file.mimetype),
  name: file.name,
  mimeType: file.mimetype,
  size: file.size,
  ref: file.url_private_download ?? file.url_private,
});

const forwardedIn = ({ attachments }: Message, self: string): MessageQuote | undefined => {
  const shared = attachments?.find(({ is_share }) => is_share);
  if (shared === undefined) return undefined;
  const id = shared.author_id;
  return { text: readable(shared.text ?? ""), sender: id === undefined ? undefined : { id, isSelf: id === self } };
};

/** The first message of a thread names itself as the thread, but is shown in the conversation. */
const threadOf = ({ ts, thread_ts }: Pick<Message, "ts" | "thread_ts">): string | undefined =>
  thread_ts === ts ? undefined : thread_ts;

const fromMessage = (
  message: Message,
  teamId: string | undefined,
  { self, replyInThread }: InboundOptions,
): InboundEvent => {
  const { channel, ts, text = "", user, bot_id } = message;
  // A mention comes twice, as `message` and as `app_mention`, under two event ids.
  const key = `${channel}:${ts}`;
  const id = user ?? bot_id;
  if (id === undefined) return ignoredEvent(key, "a message with no sender");
  const unaddressed = text.replace(/<@(\w+)(?:\|[^<>]*)?> ?/g, (mention, named) => (named === self ? "" : mention));
  const named = unaddressed !== text;
  const startsThread = replyInThread && named && !isDirect(channel);
  const team = message.user_team ?? message.team ?? teamId;
  return {
    kind: "message",
    key,
    message: {
      id: ts,
      target: targetOf(channel, threadOf(message) ?? (startsThread ? ts : undefined)),
      sender: {
        id,
        name: message.user_profile?.real_name ?? message.username,
        username: message.user_profile?.name,
        isBot: bot_id !== undefined || id === "USLACKBOT",
        isSelf: id === self,
      },
      text: readable(text),
      textForAgent: (named && readable(unaddressed).trim()) || undefined,
      timestamp: Math.floor(Number(ts) * 1000),
      mentioned: named || message.parent_user_id === self,
      attachments: message.files?.map(attachmentOf),
      forwarded: forwardedIn(message, self),
      metadata: message.metadata?.event_payload,
      replyContext: user && team ? { user, team } : undefined,
    },
  };
};

const fromPress = ({ user, channel, message, actions: [action] }: typeof Press.Type): InboundEvent => {
  const key = `${channel.id}:${message.ts}:${user.id}:${action.action_ts}`;
  if (action.value === undefined) return ignoredEvent(key, "a button that only opens a link");
  return {
    kind: "interaction",
    key,
    message: {
      id: message.ts,
      target: targetOf(channel.id, threadOf(message)),
      sender: { id: user.id, username: user.username },
      text: action.value,
      replyContext: user.team_id ? { user: user.id, team: user.team_id } : undefined,
    },
  };
};

const fromReaction = ({ user, reaction, item, event_ts }: typeof Reaction.Type, self: string): InboundEvent => ({
  kind: "reaction",
  key: `${item.channel}:${item.ts}:${user}:${reaction}:${event_ts}`,
  message: {
    id: item.ts,
    target: targetOf(item.channel, undefined),
    sender: { id: user, isSelf: user === self },
    text: emojiNamed(reaction),
    timestamp: Math.floor(Number(event_ts) * 1000),
  },
});

/** Nothing for a notice that has no id, such as `app_rate_limited`. */
export const toEvents = (payload: Payload, listener: InboundOptions): ReadonlyArray<InboundEvent> => {
  const { type, event, team_id } = payload;
  const key = payload.event_id ?? payload.trigger_id;
  if (type === "block_actions") return [decodeEvent(Press, key ?? type, payload, fromPress)];
  if (isSpeech(event)) {
    return [decodeEvent(Message, key ?? event.type, event, (message) => fromMessage(message, team_id, listener))];
  }
  if (isReaction(event)) {
    return [decodeEvent(Reaction, key ?? event.type, event, (added) => fromReaction(added, listener.self))];
  }
  return key === undefined ? [] : [ignoredEvent(key, "an event that is not a new message")];
};
