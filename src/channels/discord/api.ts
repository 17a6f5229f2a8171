import * as Effect from "effect/Effect";
import * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import {
  type ApiClient,
  beforeSend,
  type DeliveryError,
  type Http,
  type MessageTarget,
  makeApiClient,
  memoizeByKey,
  path,
} from "../../sdk/index.js";
import type { DiscordConfig } from "./config.js";
import { classify } from "./errors.js";
import { oldestFirst, Snowflake } from "./snowflake.js";
import { userIn } from "./target.js";

export interface Bot {
  readonly id: string;
  /** Without the Message Content intent, a server's messages have text only if they mention the bot. */
  readonly readsContent: boolean;
}

export interface Rest {
  readonly call: ApiClient;
  readonly login: Effect.Effect<Bot, DeliveryError>;
  /** The cached result of `login`. It logs in first if there is none. */
  readonly bot: Effect.Effect<Bot, DeliveryError>;
  /** A thread is a channel of its own, and a person's is opened on first use. */
  readonly channelOf: (target: MessageTarget) => Effect.Effect<string, DeliveryError>;
  /** The first page of messages after an id, oldest first. It is empty without the Read Message History permission. */
  readonly messagesAfter: (channel: string, after: string) => Effect.Effect<ReadonlyArray<WithId>, DeliveryError>;
}

export const PAGE_SIZE = 100;

/** Keeps its other fields, which are decoded separately. */
export const WithId = Schema.Struct({ id: Snowflake }, Schema.Record({ key: Schema.String, value: Schema.Unknown }));
export type WithId = typeof WithId.Type;

const Application = Schema.Struct({ flags: Schema.optional(Schema.Int) });
/** One flag is for verified bots and the other for small ones. */
const CONTENT_FLAGS = (1 << 18) | (1 << 19);

export const makeRest = Effect.fnUntraced(function* ({
  apiUrl,
  token,
}: DiscordConfig): Effect.fn.Return<Rest, never, Http> {
  const call = yield* makeApiClient({
    label: "Discord",
    baseUrl: apiUrl,
    headers: { authorization: `Bot ${Redacted.value(token)}`, "user-agent": "DiscordBot (waybill, 1)" },
    classify,
  });
  let known: Bot | undefined;
  const login = Effect.gen(function* () {
    const { id } = yield* call({ method: "GET", path: "/users/@me" }, WithId);
    // Rechecks the Message Content intent only while it is missing, so a health probe is usually one request.
    const { flags = CONTENT_FLAGS } = known?.readsContent
      ? {}
      : yield* call({ method: "GET", path: "/applications/@me" }, Application);
    known = { id, readsContent: (flags & CONTENT_FLAGS) !== 0 };
    return known;
  });
  const openDirect = memoizeByKey((recipient_id) =>
    Effect.mapBoth(call({ method: "POST", path: "/users/@me/channels", body: { json: { recipient_id } } }, WithId), {
      onFailure: beforeSend,
      onSuccess: ({ id }) => id,
    }),
  );
  return {
    call,
    login,
    bot: Effect.suspend(() => (known ? Effect.succeed(known) : login)),
    channelOf: ({ id, threadId }) => {
      const user = userIn(id);
      return user === undefined ? Effect.succeed(threadId ?? id) : openDirect(user);
    },
    messagesAfter: (channel, after) =>
      Effect.map(
        call(
          { method: "GET", path: path`/channels/${channel}/messages`, query: { after, limit: PAGE_SIZE } },
          Schema.Array(WithId),
        ),
        (page) => page.toSorted(oldestFirst),
      ),
  };
});
