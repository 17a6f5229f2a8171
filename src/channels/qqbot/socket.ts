// The gateway socket. Its session and sequence are the cursor, so after a restart QQ replays what was missed.
import * as Clock from "effect/Clock";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import {
  type AdapterError,
  type ApiClient,
  type DeliveryError,
  jsonSocket,
  type MessageReceiveAdapter,
  makeHeartbeat,
  notSent,
  parseJson,
  type SocketsService,
  type TokenCache,
} from "../../sdk/index.js";
import type { QqConfig } from "./config.js";
import { DISPATCH, Payload, toEvent } from "./inbound.js";

const Op = { heartbeat: 1, identify: 2, resume: 6, reconnect: 7, invalidSession: 9, hello: 10, heartbeatAck: 11 };
const DIRECT_AND_GROUP_MESSAGES = 1 << 25;
const GUILD_MENTIONS = 1 << 30;
const GUILD_DIRECT_MESSAGES = 1 << 12;
const GUILD_INTENTS = { off: 0, channels: GUILD_MENTIONS, all: GUILD_MENTIONS | GUILD_DIRECT_MESSAGES };
const MAX_FAILED_RESUMES = 3;
const HANDSHAKE_MS = 30_000;

const Gateway = Schema.Struct({ url: Schema.String });
const Session = Schema.Struct({
  session_id: Schema.String,
  seq: Schema.Number,
  guilds: Schema.optional(Schema.String),
});
const isSession = Schema.is(Session);
const readPayload = Schema.decodeUnknownOption(Payload);
const isHello = Schema.is(Schema.Struct({ heartbeat_interval: Schema.Positive }));
const isReady = Schema.is(Session.pick("session_id"));

const REFUSALS = new Map([
  [4004, "QQ refused the access token"],
  [
    4014,
    "The bot may not receive direct and group messages, or those that guilds asks for: enable them in its settings",
  ],
  [4914, "The bot is not published, and may connect only to the sandbox: check apiUrl"],
  [4915, "The bot is banned"],
]);

const endsSession = (code = 0): boolean => code === 4006 || code === 4007 || (code >= 4900 && code <= 4913);

export const makeSource = (
  api: ApiClient,
  sockets: SocketsService,
  token: TokenCache<DeliveryError>,
  { appSecret: secret, guilds }: QqConfig,
): MessageReceiveAdapter["source"] => {
  let failedResumes = 0;
  return Effect.fnUntraced(function* (context) {
    const stored = parseJson((yield* context.cursor) ?? "");
    // A session keeps the intents with which it began.
    let session =
      isSession(stored) && (stored.guilds ?? "off") === guilds && failedResumes < MAX_FAILED_RESUMES
        ? stored
        : undefined;
    const { url } = yield* api({ method: "GET", path: "/gateway", timeoutMs: 20_000 }, Gateway);
    const socket = jsonSocket(yield* sockets.webSocket({ url }), ({ code }) => {
      if (endsSession(code)) failedResumes = MAX_FAILED_RESUMES;
      const refusal = REFUSALS.get(code ?? 0);
      return refusal === undefined ? undefined : notSent("auth", refusal);
    });
    const heartbeat = yield* makeHeartbeat;
    const interval = yield* Deferred.make<number>();
    const ready = yield* Deferred.make<void>();

    const greet = Effect.flatMap(token.get, (value) => {
      const credentials = { token: `QQBot ${Redacted.value(value)}` };
      if (session === undefined) {
        return socket.send({
          op: Op.identify,
          d: { ...credentials, intents: DIRECT_AND_GROUP_MESSAGES | GUILD_INTENTS[guilds], shard: [0, 1] },
        });
      }
      failedResumes++;
      return socket.send({ op: Op.resume, d: { ...credentials, session_id: session.session_id, seq: session.seq } });
    });

    const dispatch = Effect.fnUntraced(function* (payload: Payload): Effect.fn.Return<void, AdapterError> {
      const { t, d, s } = payload;
      const opens = t === "READY" || t === "RESUMED";
      if (t === "READY" && isReady(d)) session = { session_id: d.session_id, seq: 0, guilds };
      const next = session && { ...session, seq: Math.max(session.seq, s ?? 0) };
      const events = opens ? [] : [toEvent(payload, yield* Clock.currentTimeMillis, secret)];
      // Whatever fails from here on, the session itself is alive.
      failedResumes = 0;
      yield* context.accept(events, next && JSON.stringify(next));
      session = next;
      if (opens) yield* Effect.zipRight(Deferred.succeed(ready, undefined), context.ready);
    });

    const handle = (value: unknown): Effect.Effect<unknown, AdapterError> => {
      const payload = Option.getOrUndefined(readPayload(value));
      if (payload === undefined) return Effect.void;
      const { op, d } = payload;
      if (op === DISPATCH) return dispatch(payload);
      if (op === Op.hello && isHello(d))
        return Effect.zipRight(Deferred.succeed(interval, d.heartbeat_interval), greet);
      if (op === Op.heartbeatAck) return heartbeat.acknowledge;
      if (op === Op.reconnect) return notSent("transient", "QQ asked for a new connection");
      if (op !== Op.invalidSession) return Effect.void;
      failedResumes = MAX_FAILED_RESUMES;
      return notSent("transient", "QQ has dropped the session");
    };

    const beat = Effect.suspend(() => socket.send({ op: Op.heartbeat, d: session?.seq ?? null }));
    const opened = Effect.timeoutFail(Deferred.await(ready), {
      duration: HANDSHAKE_MS,
      onTimeout: () => notSent("transient", "QQ did not open a session in time"),
    });
    const beating = Effect.flatMap(Deferred.await(interval), (ms) => heartbeat.run(ms, beat));
    yield* Effect.all([socket.run(handle), opened, beating], { concurrency: "unbounded" });
  });
};
