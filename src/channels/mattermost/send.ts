import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  beforeSend,
  type DeliveryError,
  emojiName,
  type MessageLiveAdapter,
  type MessageSendAdapter,
  type OutboundPart,
  type PartReceipt,
  path,
  shortKey,
} from "../../sdk/index.js";
import { type Server, WithId } from "./api.js";

const Uploaded = Schema.Struct({ file_infos: Schema.NonEmptyArray(WithId) });
const isKeyed = Schema.is(
  Schema.Struct({ user_id: Schema.String, props: Schema.Struct({ waybill_key: Schema.String }) }),
);

const receiptOf = ({ target }: OutboundPart, id: string): PartReceipt => ({
  platformMessageId: id,
  threadId: target.threadId,
});

const find = Effect.fnUntraced(function* (
  server: Server,
  part: OutboundPart,
): Effect.fn.Return<PartReceipt | undefined, DeliveryError> {
  const bot = yield* server.bot;
  const posts = yield* server.postsBackTo(
    yield* server.channelOf(part.target),
    server.clock.before(part.firstAttemptAt),
  );
  // Anyone can copy an idempotency key into their own post, so the author is checked too.
  const found = posts.find((post) => isKeyed(post) && post.user_id === bot.id && post.props.waybill_key === part.key);
  return found && receiptOf(part, found.id);
});

const upload = (
  server: Server,
  channel: string,
  content: Blob,
  name = "file",
): Effect.Effect<string, DeliveryError> => {
  const multipart = new FormData();
  multipart.set("channel_id", channel);
  multipart.set("files", content, name);
  return Effect.mapBoth(server.call({ method: "POST", path: "/files", body: { multipart } }, Uploaded), {
    onFailure: beforeSend,
    onSuccess: ({ file_infos: [file] }) => file.id,
  });
};

const post = Effect.fnUntraced(function* (
  server: Server,
  part: OutboundPart,
): Effect.fn.Return<PartReceipt, DeliveryError> {
  // The server deduplicates in memory, so a restart that lost our response may have lost the idempotency key too.
  const earlier = part.inDoubt ? yield* Effect.mapError(find(server, part), beforeSend) : undefined;
  if (earlier) return earlier;
  const bot = yield* server.bot;
  const channel = yield* server.channelOf(part.target);
  const json = {
    channel_id: channel,
    root_id: part.target.threadId,
    message: part.text,
    file_ids: part.content && [yield* upload(server, channel, part.content, part.attachment?.name)],
    // All of a server's users share one cache of these.
    pending_post_id: `${bot.id}:${shortKey(part.key, 32)}`,
    props: { waybill_key: part.key, waybill_origin: part.metadata },
  };
  const { id } = yield* server.call({ method: "POST", path: "/posts", body: { json } }, WithId);
  return receiptOf(part, id);
});

const routeOf = ({ platformMessageId = "" }: PartReceipt): string => path`/posts/${platformMessageId}`;

export const makeSend = (server: Server): MessageSendAdapter => ({
  // Short, so that a retry fits in the idempotency key's 30-second window.
  timeoutMs: 12_000,
  send: (part) => post(server, part),
  // A patch without `props` leaves them as they are.
  edit: ({ text: message }, of) =>
    Effect.as(
      server.call({ method: "PUT", path: `${routeOf(of)}/patch`, body: { json: { message } } }, Schema.Unknown),
      of,
    ),
  delete: (_, of) => server.call({ method: "DELETE", path: routeOf(of) }, Schema.Unknown),
  react: Effect.fnUntraced(function* (_, { messageId, emoji }) {
    const json = { user_id: (yield* server.bot).id, post_id: messageId, emoji_name: yield* emojiName(emoji) };
    yield* server.call({ method: "POST", path: "/reactions", body: { json } }, Schema.Unknown);
  }),
  reconcileUnknownSend: (part) =>
    Effect.map(find(server, part), (receipt) => (receipt ? { status: "sent", receipt } : { status: "not_sent" })),
});

export const makeLive = (server: Server): MessageLiveAdapter => ({
  typing: ({ target }) =>
    Effect.flatMap(server.channelOf(target), (channel_id) =>
      server.call(
        { method: "POST", path: "/users/me/typing", body: { json: { channel_id, parent_id: target.threadId } } },
        Schema.Unknown,
      ),
    ),
});
