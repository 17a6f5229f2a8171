import * as Effect from "effect/Effect";
import type * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import {
  decodeWebhookBody,
  epochMillis,
  type InboundEvent,
  ignoredEvent,
  type MessageReceiveAdapter,
  type MessageTarget,
  verifySecret,
} from "../../sdk/index.js";

const Id = Schema.Union(Schema.NonEmptyString, Schema.Int);
const Signed = Schema.Struct({ token: Schema.optional(Schema.String) });
const Post = Schema.Struct({
  post_id: Id,
  user_id: Id,
  text: Schema.optionalWith(Schema.String, { default: () => "" }),
  username: Schema.optional(Schema.String),
  channel_id: Schema.optional(Schema.Union(Schema.String, Schema.Int)),
  channel_name: Schema.optional(Schema.String),
  timestamp: Schema.optional(Schema.Union(Schema.String, Schema.Number)),
  file_name: Schema.optional(Schema.String),
  trigger_word: Schema.optional(Schema.String),
});
type Post = typeof Post.Type;

export interface ReceiveOptions {
  readonly secret: Redacted.Redacted<string>;
  readonly isBot: boolean;
  readonly channelId: string | undefined;
}

/** A trigger word fires in every public channel, but answers can go to only one. Returns a string to skip the post. */
const targetOf = (post: Post, { isBot, channelId }: ReceiveOptions): MessageTarget | string => {
  if (isBot) {
    // An outgoing webhook may number users otherwise than a bot does.
    return post.trigger_word
      ? "an outgoing webhook's post, which a bot cannot answer"
      : { kind: "direct", id: String(post.user_id) };
  }
  return channelId !== undefined && String(post.channel_id) === channelId
    ? { kind: "channel", id: channelId, label: post.channel_name }
    : `said in channel ${post.channel_id}, which is not the account's channelId`;
};

const toEvent = (post: Post, listening: ReceiveOptions): InboundEvent => {
  const { text, username, trigger_word: trigger } = post;
  const id = String(post.post_id);
  const target = targetOf(post, listening);
  if (typeof target === "string") return ignoredEvent(id, target);
  const file = post.file_name && `the file ${post.file_name}`;
  return {
    kind: "message",
    key: id,
    message: {
      id,
      target,
      sender: { id: String(post.user_id), name: username, username },
      text,
      textForAgent: trigger && text.startsWith(trigger) ? text.slice(trigger.length).trim() : undefined,
      mentioned: Boolean(trigger),
      unreadable: file || (text.trim() === "" ? "a post with no text, such as a file or a sticker" : undefined),
      timestamp: epochMillis(Number(post.timestamp)),
    },
  };
};

export const makeReceive = (listening: ReceiveOptions): MessageReceiveAdapter => ({
  webhook: Effect.fnUntraced(function* (request, receiver) {
    const { token } = yield* Effect.orElseSucceed(decodeWebhookBody(request, Signed), () => ({ token: undefined }));
    yield* verifySecret(token, listening.secret);
    yield* receiver.accept([toEvent(yield* decodeWebhookBody(request, Post), listening)]);
    // Chat would post any response body as a message.
    return { status: 204 };
  }),
});
