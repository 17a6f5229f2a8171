// Slack's events as Waybill's events.
import * as Schema from "effect/Schema";
import {
  asEdit,
  decodeEvent,
  deletionEvent,
  emojiNamed,
  type InboundEvent,
  ignoredEvent,
  lenient,
} from "../../sdk/index.js";
import { showMention } from "./blocks.js";
import { contentOf, isSpeech, Post, senderOf } from "./content.js";
import { isDirect, targetOf } from "./target.js";

const { Struct, optional } = Schema;
const Text = optional(Schema.String);

/** Slack's clients split a paste of over 4,000 characters, at a break near that length. */
const SHORTEST_PIECE = 3500;
/** Holds the place of the bot's own mention, so that the space after it can be removed too. */
const OWN_MENTION = "\uE000";

const MessageEvent = Struct({
  ...Post.fields,
  channel: Schema.String,
  message: optional(Post),
  previous_message: lenient(Post),
  deleted_ts: Text,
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

const isMessage = Schema.is(Struct({ type: Schema.Literal("message", "app_mention") }));

export interface InboundOptions {
  /** The bot's user id. */
  readonly self: string;
  readonly replyInThread: boolean;
}

/** The first message of a thread names itself as the thread, but is shown in the conversation. */
const threadOf = ({ ts, thread_ts }: Pick<Post, "ts" | "thread_ts">): string | undefined =>
  thread_ts === ts ? undefined : thread_ts;

/** A mention comes twice, as `message` and as `app_mention`, under two event ids. So the key is the message's own. */
export const fromPost = (
  channel: string,
  post: Post,
  teamId: string | undefined,
  { self, replyInThread }: InboundOptions,
): InboundEvent => {
  const { ts, user } = post;
  const key = `${channel}:${ts}`;
  const sender = senderOf(post, self);
  if (!isSpeech(post)) return ignoredEvent(key, "a notice from Slack");
  if (sender === undefined) return ignoredEvent(key, "a message with no sender");
  const mentions = new Set<string>();
  const {
    text: marked,
    attachments,
    forwards,
  } = contentOf(post, self, (id, label) => {
    mentions.add(id);
    return id === self ? OWN_MENTION : showMention(id, label);
  });
  const named = mentions.delete(self) || post.text?.includes(`<@${self}>`) === true;
  const text = named ? marked.replaceAll(OWN_MENTION, showMention(self)) : marked;
  const startsThread = replyInThread && named && !isDirect(channel);
  const team = post.user_team ?? post.team ?? teamId;
  return {
    kind: "message",
    key,
    message: {
      id: ts,
      target: targetOf(channel, threadOf(post) ?? (startsThread ? ts : undefined)),
      sender,
      text,
      textForAgent: (named && marked.replaceAll(`${OWN_MENTION} `, "").replaceAll(OWN_MENTION, "").trim()) || undefined,
      timestamp: Math.floor(Number(ts) * 1000),
      mentioned: named || post.parent_user_id === self,
      mentionsOthers: mentions.size > 0 || undefined,
      attachments,
      forwards,
      unreadable: text || attachments || forwards ? undefined : "a kind of Slack message that is not supported",
      mayContinue: (post.text?.length ?? 0) >= SHORTEST_PIECE || undefined,
      metadata: post.metadata?.event_payload,
      replyContext: user && team ? { user, team } : undefined,
    },
  };
};

const fromMessageEvent = (
  event: typeof MessageEvent.Type,
  teamId: string | undefined,
  options: InboundOptions,
): InboundEvent => {
  const { channel, subtype, message, previous_message: before } = event;
  // A deleted message that has replies is changed to a tombstone.
  const deleted = message?.subtype === "tombstone" ? message.ts : event.deleted_ts;
  if (deleted) return deletionEvent([deleted], channel);
  if (subtype !== "message_changed" || message === undefined) return fromPost(channel, event, teamId, options);

  const key = `${channel}:${message.ts}:edited:${event.ts}`;
  if (message.user === options.self) return ignoredEvent(key, "an edit of the bot's own message");
  // Slack also reports a change when a message gets a reply.
  const shown = (post: Post): string => JSON.stringify(contentOf(post, options.self));
  if (before && shown(before) === shown(message)) return ignoredEvent(key, "a change that is not to its content");
  return asEdit(fromPost(channel, message, teamId, options), key);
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
  const { event, team_id } = payload;
  const key = payload.event_id ?? payload.trigger_id;
  if (isMessage(event)) {
    return [decodeEvent(MessageEvent, key ?? event.type, event, (it) => fromMessageEvent(it, team_id, listener))];
  }
  if (isReaction(event)) {
    return [decodeEvent(Reaction, key ?? event.type, event, (added) => fromReaction(added, listener.self))];
  }
  return key === undefined ? [] : [ignoredEvent(key, "an event that is not a new message")];
};
