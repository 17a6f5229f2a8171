// Mattermost's posts as Waybill's events.
import * as Schema from "effect/Schema";
import {
  attachmentKind,
  decodeEvent,
  emojiNamed,
  type InboundEvent,
  ignoredEvent,
  type MessageTarget,
} from "../../sdk/index.js";
import type { Bot, RawPost } from "./api.js";

const { Struct, optional } = Schema;
const Text = optional(Schema.String);
const Anything = optional(Schema.Unknown);

const File = Struct({ id: Schema.String, name: Text, mime_type: Text, size: optional(Schema.Number) });

const Post = Struct({
  channel_id: Schema.String,
  user_id: Schema.String,
  root_id: Text,
  type: Text,
  message: Schema.String,
  props: optional(Schema.NullOr(Struct({ from_bot: Anything, from_webhook: Anything, waybill_origin: Anything }))),
  metadata: optional(Struct({ files: optional(Schema.Array(File)) })),
});

export const Reaction = Struct({
  user_id: Schema.String,
  post_id: Schema.String,
  emoji_name: Schema.String,
  create_at: Schema.Number,
});

/** Facts about a post that come from its WebSocket event or its channel. */
export interface PostContext {
  readonly channelType: string;
  readonly channelName?: string;
  readonly senderName?: string;
}

export interface InboundOptions {
  readonly bot: Bot;
  readonly replyInThread: boolean;
}

const KINDS: Readonly<Record<string, MessageTarget["kind"]>> = { D: "direct", G: "group" };

/** A username may hold dots and dashes, so trailing ones count as punctuation only when no name character follows. */
const withoutName = (text: string, username: string): string =>
  text.replace(/(?<![\p{L}\p{N}])@([\w.-]*\w) ?/gu, (mention, name: string) =>
    name.toLowerCase() === username ? "" : mention,
  );

export const toEvent = (raw: RawPost, postContext: PostContext, { bot, replyInThread }: InboundOptions): InboundEvent =>
  decodeEvent(Post, raw.id, raw, (post) => {
    const { id } = raw;
    const { message: text, props } = post;
    if (post.type?.startsWith("system_")) return ignoredEvent(id, "a notice from Mattermost");
    const kind = KINDS[postContext.channelType] ?? "channel";
    const unaddressed = withoutName(text, bot.username);
    const mentioned = unaddressed !== text;
    const byWebhook = String(props?.from_webhook) === "true";
    const startsThread = replyInThread && mentioned && kind !== "direct";
    return {
      kind: "message",
      key: id,
      message: {
        id,
        target: {
          kind,
          id: post.channel_id,
          label: postContext.channelName || undefined,
          threadId: post.root_id || (startsThread ? id : undefined),
        },
        sender: {
          // A webhook posts under the id of the person who made it, for anyone who has its address.
          id: byWebhook ? `webhook:${post.user_id}` : post.user_id,
          username: postContext.senderName?.replace(/^@/, ""),
          isBot: String(props?.from_bot) === "true" || byWebhook,
          isSelf: post.user_id === bot.id,
        },
        text,
        textForAgent: (mentioned && unaddressed.trim()) || undefined,
        timestamp: raw.create_at,
        mentioned,
        attachments: post.metadata?.files?.map(({ id: ref, name, mime_type: mimeType, size }) => ({
          kind: attachmentKind(mimeType),
          name,
          mimeType,
          size,
          ref,
        })),
        metadata: props?.waybill_origin,
      },
    };
  });

/** The event does not give the channel's type. That is harmless, since a reaction starts no turn. */
export const toReaction = (reaction: typeof Reaction.Type, channel: string, { bot }: InboundOptions): InboundEvent => {
  const { user_id, post_id, emoji_name, create_at } = reaction;
  return {
    kind: "reaction",
    key: `${post_id}:${user_id}:${emoji_name}:${create_at}`,
    message: {
      id: post_id,
      target: { kind: "channel", id: channel },
      sender: { id: user_id, isSelf: user_id === bot.id },
      text: emojiNamed(emoji_name),
      timestamp: create_at,
    },
  };
};
