// Each connection first reads from history what was posted since the cursor, a time on the server's clock. This covers
// any gap. The server's own replay holds only 128 events, and is lost when it restarts.
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as Schema from "effect/Schema";
import {
  type AdapterError,
  asEdit,
  type DeliveryError,
  deletionEvent,
  type InboundEvent,
  isFinal,
  jsonSocket,
  type MessageReceiveAdapter,
  path,
  type SourceContext,
  withPings,
} from "../../sdk/index.js";
import { PostList, RawPost, type Server } from "./api.js";
import { makeContext } from "./context.js";
import { type InboundOptions, type PostContext, Reaction, toEvent, toReaction } from "./inbound.js";

const PING_INTERVAL_MS = 30_000;
/** Posts are not announced in the order of their times. */
const OVERLAP_MS = 60_000;
const LONGEST_GAP_MS = 24 * 60 * 60_000;

/** A deletion does not mark its channel, so each that was active within the default retention is asked for its changes. */
const LOOK_BACK_MS = 14 * 24 * 60 * 60_000;

const Text = Schema.optional(Schema.String);
const Channels = Schema.Array(
  Schema.Struct({ id: Schema.String, type: Schema.String, display_name: Text, last_post_at: Schema.Number }),
);
const isHello = Schema.is(Schema.Struct({ event: Schema.Literal("hello") }));
const decodePosted = Schema.decodeUnknownOption(
  Schema.Struct({
    event: Schema.Literal("posted"),
    data: Schema.Struct({
      post: Schema.parseJson(RawPost),
      channel_type: Schema.String,
      channel_display_name: Text,
      sender_name: Text,
    }),
  }),
);

const decodeReacted = Schema.decodeUnknownOption(
  Schema.Struct({
    event: Schema.Literal("reaction_added"),
    data: Schema.Struct({ reaction: Schema.parseJson(Reaction) }),
    broadcast: Schema.Struct({ channel_id: Schema.String }),
  }),
);

const decodeChanged = Schema.decodeUnknownOption(
  Schema.Struct({
    event: Schema.Literal("post_edited", "post_deleted"),
    data: Schema.Struct({ post: Schema.parseJson(RawPost) }),
  }),
);
const Channel = Schema.Struct({ type: Schema.String, display_name: Text });

const deletionOf = ({ id }: RawPost): InboundEvent => deletionEvent([id]);

const editOf = (post: RawPost, postContext: PostContext, options: InboundOptions): InboundEvent =>
  asEdit(toEvent(post, postContext, options), `${post.id}:${post.edit_at}`);

/** What was edited or deleted in a channel. The server lists up to 1,000 changed posts. */
const changesSince = (
  server: Server,
  channel: string,
  since: number,
  postContext: PostContext,
  options: InboundOptions,
): Effect.Effect<ReadonlyArray<InboundEvent>, DeliveryError> =>
  Effect.map(
    server.call({ method: "GET", path: path`/channels/${channel}/posts`, query: { since } }, PostList),
    ({ posts }) =>
      Object.values(posts)
        // An edit leaves the earlier text as a deleted post of its own, which has an `original_id`.
        .filter((post) => post.user_id !== options.bot.id && !post.original_id)
        .flatMap((post) => {
          if (Number(post.delete_at) > 0) return [deletionOf(post)];
          return Number(post.edit_at) > since ? [editOf(post, postContext, options)] : [];
        }),
  );

const orNone = <A>(
  read: Effect.Effect<ReadonlyArray<A>, DeliveryError>,
): Effect.Effect<ReadonlyArray<A>, DeliveryError> =>
  Effect.catchIf(
    read,
    ({ kind }) => kind === "permission" || kind === "not_found",
    () => Effect.succeed([]),
  );

/** Pinning a post is reported as an edit too, with the `edit_at` that it had. An edit does not name its channel's type. */
const editsIn = (
  server: Server,
  post: RawPost,
  options: InboundOptions,
): Effect.Effect<ReadonlyArray<InboundEvent>, DeliveryError> =>
  !post.edit_at || post.user_id === options.bot.id
    ? Effect.succeed([])
    : server.call({ method: "GET", path: path`/channels/${String(post.channel_id)}` }, Channel).pipe(
        Effect.map(({ type, display_name }) => [
          editOf(post, { channelType: type, channelName: display_name }, options),
        ]),
        Effect.catchIf(isFinal, () => Effect.succeed([])),
      );

/** Gives the new cursor, which is stored only once every channel has been read. */
const catchUp = Effect.fnUntraced(function* (
  server: Server,
  options: InboundOptions,
  context: SourceContext,
): Effect.fn.Return<number, AdapterError> {
  const channels = yield* Effect.catchIf(
    server.call({ method: "GET", path: "/users/me/channels" }, Channels),
    ({ kind }) => kind === "not_found",
    () => Effect.succeed([]),
  );
  const now = yield* Clock.currentTimeMillis;
  const newest = channels.reduce((time, channel) => Math.max(time, channel.last_post_at), 0);
  // A first connection has no backfill: older posts start no turns.
  const earlier = yield* context.cursor;
  const stored = Number(earlier ?? (channels.length === 0 ? now : newest));
  const since = Math.max(stored, now - LONGEST_GAP_MS);
  const active = channels
    .filter((channel) => earlier !== undefined && channel.last_post_at > since - LOOK_BACK_MS)
    .sort((a, b) => b.last_post_at - a.last_post_at);
  for (const { id, type, display_name, last_post_at } of active) {
    const postContext = { channelType: type, channelName: display_name };
    const posts = last_post_at > since ? yield* orNone(server.postsBackTo(id, since)) : [];
    const missed = posts.filter((post) => post.create_at > since).reverse();
    const changes = yield* orNone(changesSince(server, id, since, postContext, options));
    // One batch, so that no missed post is answered before the changes are applied.
    yield* context.accept([...missed.map((post) => toEvent(post, postContext, options)), ...changes]);
  }
  const cursor = Math.max(stored, newest - OVERLAP_MS);
  yield* context.accept([], String(cursor));
  return cursor;
});

export const makeReceive = (server: Server, replyInThread: boolean): MessageReceiveAdapter => ({
  ...makeContext(server),
  download: server.download,
  stallAfterMs: 3 * PING_INTERVAL_MS,
  source: Effect.fnUntraced(function* (context) {
    const options = { bot: yield* server.bot, replyInThread };
    const socket = jsonSocket(yield* server.connect);
    let cursor: number | undefined;
    let seq = 0;
    const ping = Effect.suspend(() => socket.send({ seq: ++seq, action: "ping" }));
    const read = socket.run((frame) =>
      Effect.gen(function* () {
        yield* context.alive;
        // After `hello`, new posts are buffered in the socket while history is read.
        if (isHello(frame)) {
          cursor = yield* catchUp(server, options, context);
          return yield* context.ready;
        }
        const reacted = Option.getOrUndefined(decodeReacted(frame));
        if (reacted) {
          return yield* context.accept([toReaction(reacted.data.reaction, reacted.broadcast.channel_id, options)]);
        }
        const changed = Option.getOrUndefined(decodeChanged(frame));
        if (changed) {
          const { post } = changed.data;
          return yield* context.accept(
            changed.event === "post_deleted" ? [deletionOf(post)] : yield* editsIn(server, post, options),
          );
        }
        const data = Option.getOrUndefined(decodePosted(frame))?.data;
        if (data === undefined) return;
        const postContext = {
          channelType: data.channel_type,
          channelName: data.channel_display_name,
          senderName: data.sender_name,
        };
        if (cursor !== undefined) cursor = Math.max(cursor, data.post.create_at - OVERLAP_MS);
        yield* context.accept([toEvent(data.post, postContext, options)], cursor?.toString());
      }),
    );
    return yield* withPings(PING_INTERVAL_MS, ping, read);
  }),
});
