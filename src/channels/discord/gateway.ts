// One connection to Discord's gateway: a resumed session where there is one, and otherwise a new one.
import type * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import {
  type AdapterError,
  jsonSocket,
  type MessageReceiveAdapter,
  makeEventQueue,
  makeHeartbeat,
  notSent,
  type SocketsService,
} from "../../sdk/index.js";
import { type DispatcherParts, makeDispatcher } from "./dispatch.js";
import { classifyClose, endsSession } from "./errors.js";
import { askToIdentify } from "./identify.js";
import { Frame, Hello } from "./payloads.js";

const OP = { dispatch: 0, heartbeat: 1, identify: 2, resume: 6, reconnect: 7, invalidSession: 9, hello: 10, ack: 11 };
/** Servers, and the messages and reactions in servers and in direct chats. */
const INTENTS = (1 << 0) | (1 << 9) | (1 << 10) | (1 << 12) | (1 << 13);
const CONTENT_INTENT = 1 << 15;
const RESUMES_BEFORE_IDENTIFY = 3;

const isFrame = Schema.is(Frame);
const isHello = Schema.is(Hello);

export const makeSource = (
  token: Redacted.Redacted<string>,
  sockets: SocketsService,
  parts: DispatcherParts,
): NonNullable<MessageReceiveAdapter["source"]> => {
  const { rest, state } = parts;
  let failedResumes = 0;

  return Effect.fnUntraced(function* (context) {
    const dispatcher = yield* makeDispatcher(parts, context);
    // Every fourth failed resume tries a new session. The old one is kept until replaced, in case only the network was
    // down.
    const startsNewSession = failedResumes++ % (RESUMES_BEFORE_IDENTIFY + 1) === RESUMES_BEFORE_IDENTIFY;
    const session = startsNewSession ? undefined : dispatcher.session();
    const entry = session ?? (yield* askToIdentify(rest, state));
    const { readsContent } = yield* rest.bot;

    let sessionEnded = false;
    let seq = session?.seq ?? null;
    const connection = yield* sockets.webSocket({ url: `${entry.url}?v=10&encoding=json` });
    const socket = jsonSocket(connection, (closed) => {
      sessionEnded = endsSession(closed);
      return classifyClose(closed);
    });
    const heartbeat = yield* makeHeartbeat;
    const beat = Effect.suspend(() => socket.send({ op: OP.heartbeat, d: seq }));

    // Events are handled on another fiber than the reader, so heartbeats are answered during a long backfill. A
    // connection failure is queued behind them, so every event before it is stored.
    const work = makeEventQueue<Frame | (() => Effect.Effect<never, AdapterError>)>();
    const endWith = (cause: Cause.Cause<AdapterError>): Effect.Effect<unknown> =>
      work.offer(() => Effect.zipRight(sessionEnded ? dispatcher.forgetSession : Effect.void, Effect.failCause(cause)));
    const forkLoop = (
      loop: Effect.Effect<never, AdapterError, Scope.Scope>,
    ): Effect.Effect<unknown, never, Scope.Scope> => Effect.forkScoped(Effect.catchAllCause(loop, endWith));

    const greeting: Effect.Effect<void, AdapterError> =
      "spend" in entry
        ? Effect.zipRight(
            entry.spend,
            socket.send({
              op: OP.identify,
              d: {
                token: Redacted.value(token),
                intents: readsContent ? INTENTS | CONTENT_INTENT : INTENTS,
                properties: { os: process.platform, browser: "waybill", device: "waybill" },
              },
            }),
          )
        : socket.send({ op: OP.resume, d: { token: Redacted.value(token), session_id: entry.id, seq } });

    const onFrame = (frame: Frame): Effect.Effect<unknown, AdapterError, Scope.Scope> => {
      switch (frame.op) {
        case OP.dispatch:
          failedResumes = 0;
          seq = frame.s ?? seq;
          return work.offer(frame);
        case OP.hello:
          if (!isHello(frame.d)) return notSent("transient", "Discord's greeting could not be read");
          return Effect.zipRight(forkLoop(heartbeat.run(frame.d.heartbeat_interval, beat)), greeting);
        case OP.heartbeat:
          return beat;
        case OP.ack:
          return heartbeat.acknowledge;
        case OP.reconnect:
          return notSent("transient", "Discord asked for a new connection");
        case OP.invalidSession:
          sessionEnded = frame.d !== true;
          return notSent("transient", "Discord says that the session is not valid", { retryAfterMs: 1000 });
        default:
          return Effect.void;
      }
    };

    yield* forkLoop(dispatcher.finishGapInBackground);
    yield* forkLoop(
      socket.run((frame) => Effect.zipRight(context.alive, isFrame(frame) ? onFrame(frame) : Effect.void)),
    );
    return yield* Effect.forever(
      Effect.flatMap(work.take, (next) => (typeof next === "function" ? next() : dispatcher.handle(next))),
    );
  });
};
