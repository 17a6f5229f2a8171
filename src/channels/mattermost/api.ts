import * as Effect from "effect/Effect";
import * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import {
  type ApiClient,
  beforeSend,
  type Connection,
  cacheLast,
  type DeliveryError,
  type Downloaded,
  Http,
  type MessageAttachment,
  type MessageTarget,
  makeApiClient,
  makeServerClock,
  memoizeByKey,
  path,
  type ServerClock,
  Sockets,
  streamDownload,
} from "../../sdk/index.js";
import type { MattermostConfig } from "./config.js";
import { classify } from "./errors.js";
import { userIn } from "./target.js";

const Bot = Schema.Struct({ id: Schema.String, username: Schema.String });
export type Bot = typeof Bot.Type;

export const WithId = Schema.Struct({ id: Schema.String });

/** Keeps its other fields, which are decoded separately. */
export const RawPost = Schema.Struct(
  { id: Schema.String, create_at: Schema.Number },
  Schema.Record({ key: Schema.String, value: Schema.Unknown }),
);
export type RawPost = typeof RawPost.Type;

export const PostList = Schema.Struct({
  order: Schema.Array(Schema.String),
  posts: Schema.Record({ key: Schema.String, value: RawPost }),
});
const PAGE_SIZE = 200;

export interface Server {
  readonly call: ApiClient;
  readonly clock: ServerClock;
  readonly login: Effect.Effect<Bot, DeliveryError>;
  /** The cached result of `login`. It logs in first if there is none. */
  readonly bot: Effect.Effect<Bot, DeliveryError>;
  /** A person's channel is opened on first use. */
  readonly channelOf: (target: MessageTarget) => Effect.Effect<string, DeliveryError>;
  /** A channel's posts and replies, newest first, by whole pages until one reaches back to `time`. */
  readonly postsBackTo: (channel: string, time: number) => Effect.Effect<ReadonlyArray<RawPost>, DeliveryError>;
  readonly connect: Effect.Effect<Connection, DeliveryError, Scope.Scope>;
  readonly download: (attachment: MessageAttachment) => Effect.Effect<Downloaded, DeliveryError>;
}

export const makeServer = Effect.fnUntraced(function* ({
  apiUrl,
  token,
}: MattermostConfig): Effect.fn.Return<Server, never, Http | Sockets> {
  const http = yield* Http;
  const sockets = yield* Sockets;
  const baseUrl = `${apiUrl.replace(/\/api\/v4$/, "")}/api/v4`;
  const headers = { authorization: `Bearer ${Redacted.value(token)}` };
  const clock = yield* makeServerClock;
  const call = yield* makeApiClient({
    label: "Mattermost",
    baseUrl,
    headers,
    classify: (answer) => {
      clock.observe(answer);
      return classify(answer);
    },
  });

  const { ask: login, last: bot } = cacheLast(call({ method: "GET", path: "/users/me" }, Bot));
  const openDirect = memoizeByKey((user) =>
    bot.pipe(
      Effect.flatMap(({ id }) =>
        call({ method: "POST", path: "/channels/direct", body: { json: [id, user] } }, WithId),
      ),
      Effect.mapBoth({ onFailure: beforeSend, onSuccess: ({ id }) => id }),
    ),
  );

  return {
    call,
    clock,
    login,
    bot,
    channelOf: ({ id }) => {
      const user = userIn(id);
      return user === undefined ? Effect.succeed(id) : openDirect(user);
    },
    // The `since` parameter would be one request, but it stops at 1,000 posts and does not say which it left out.
    postsBackTo: Effect.fnUntraced(function* (channel, time) {
      const found: Array<RawPost> = [];
      for (let page = 0; ; page++) {
        const query = { page, per_page: PAGE_SIZE };
        const { order, posts } = yield* call(
          { method: "GET", path: path`/channels/${channel}/posts`, query },
          PostList,
        );
        found.push(...order.flatMap((id) => posts[id] ?? []));
        if (order.length < PAGE_SIZE || (found.at(-1)?.create_at ?? time) <= time) return found;
      }
    }),
    connect: sockets.webSocket({ url: `${baseUrl.replace(/^http/i, "ws")}/websocket`, headers }),
    download: ({ ref = "" }) => streamDownload(http, { url: baseUrl + path`/files/${ref}`, headers }),
  };
});
