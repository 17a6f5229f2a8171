// A chat's changes as server-sent events.
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import type * as Scope from "effect/Scope";
import * as Stream from "effect/Stream";
import type { ChatEntry, StoreError, WebhookResponse } from "../../sdk/index.js";
import { type ChatEvents, type ChatItem, isTyping, toWire } from "./protocol.js";
import type { ChatSession } from "./session.js";

/** Below the 30 s after which some proxies close a quiet connection. */
const HEARTBEAT_MS = 25_000;
const PAGE = 20;

const event = <Type extends keyof ChatEvents>(type: Type, data: ChatEvents[Type], id?: number): string =>
  `event: ${type}\ndata: ${JSON.stringify(data)}\n${id === undefined ? "" : `id: ${id}\n`}\n`;

const eventFor = (entry: ChatEntry<ChatItem>, now: number): string => {
  const { value, revision } = entry;
  return isTyping(value)
    ? event("typing", { ms: Math.max(0, value.typingUntil - now) }, revision)
    : event("message", toWire({ ...entry, value }), revision);
};

/**
 * It reads the log only as fast as the client reads the stream, so a slow client holds no backlog in memory. It also reads
 * at each heartbeat, in case a notification from another node was lost.
 */
const openEvents = Effect.fnUntraced(function* (
  session: ChatSession,
  after: number,
): Effect.fn.Return<Effect.Effect<Uint8Array, Option.Option<StoreError>>, never, Scope.Scope> {
  const changed = yield* Effect.makeLatch(true);
  const wake = (): void => changed.unsafeOpen();
  yield* session.watch(wake);
  // A plain timer, because `Effect.timeout` would keep two more fibers for each connected visitor.
  const heartbeat = setInterval(wake, HEARTBEAT_MS);
  yield* Effect.addFinalizer(() => Effect.sync(() => clearInterval(heartbeat)));
  let cursor = after;
  let paused: boolean | undefined;

  const read = Effect.fnUntraced(function* () {
    changed.unsafeClose();
    const now = yield* Clock.currentTimeMillis;
    if (!session.isOpen(now)) return yield* Effect.fail(Option.none());
    const entries = yield* Effect.asSomeError(session.log.read({ after: cursor }, PAGE));
    if (entries.length === PAGE) changed.unsafeOpen();
    cursor = entries.at(-1)?.revision ?? cursor;
    const wasPaused = paused;
    paused = session.isPaused();
    const status = paused === wasPaused ? "" : event("status", { paused });
    return Buffer.from(status + entries.map((entry) => eventFor(entry, now)).join("") || ":\n\n");
  });
  return Effect.flatMap(changed.await, read);
});

export const chatEvents = (session: ChatSession, after: number): Pick<WebhookResponse, "stream" | "pull"> => {
  const pull = openEvents(session, after);
  return { pull, stream: Stream.unwrapScoped(Effect.map(pull, Stream.repeatEffectOption)) };
};
