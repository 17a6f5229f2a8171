// Reads the event log as it grows, and writes to it the events that no commit carries.
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import type * as Scope from "effect/Scope";
import * as Stream from "effect/Stream";
import { detailOf } from "../../domain/admin/Views.js";
import { isSettled } from "../../domain/intent/Intent.js";
import {
  accountOf,
  EventLog,
  type LogEvent,
  type LoggedEvent,
  type LogPage,
  type LogReadError,
} from "../ports/store/EventLog.js";
import { Events, type GatewayEvent } from "./Events.js";
import { untilStored } from "./Retry.js";
import { supervise } from "./Supervisor.js";

export interface FollowOptions {
  /** The id of the last event that was handled, or `start` for all that are kept. Left out, only new events come. */
  readonly after?: string;
  readonly accounts?: ReadonlyArray<string>;
  /** Left out, it is every type but `audit`. */
  readonly type?: LogEvent["type"];
}

/** A signal from another node can be lost, so the log is also read this often. */
const POLL_MS = 1000;
/** Lets the commits of a burst share one read. */
const BATCH_MS = 10;

/**
 * The log's pages, for ever. The first is read before this returns, so a bad cursor fails here and not in the stream.
 * A page may be empty: its cursor has still passed the events that were filtered out.
 */
export const openEventFeed = Effect.fnUntraced(function* ({
  after,
  accounts,
  type,
}: FollowOptions): Effect.fn.Return<Stream.Stream<LogPage, LogReadError>, LogReadError, EventLog | Events> {
  const log = yield* EventLog;
  const events = yield* Events;
  const wanted = accounts && new Set<string | undefined>(accounts);
  const matches = (event: LogEvent): boolean =>
    (type === undefined ? event.type !== "audit" : event.type === type) && (wanted?.has(accountOf(event)) ?? true);
  const first = yield* log.read(after === "start" ? yield* log.oldest : (after ?? (yield* log.latest)));

  const nextPage = Effect.fnUntraced(function* (
    grown: Effect.Latch,
    cursor: string,
  ): Effect.fn.Return<LogPage, LogReadError> {
    while (true) {
      grown.unsafeClose();
      const page = yield* log.read(cursor);
      if (page.cursor !== cursor) return page;
      yield* Effect.timeoutOption(grown.await, POLL_MS);
      yield* Effect.sleep(BATCH_MS);
    }
  });
  const rest = Effect.map(events.watchLog, (grown) =>
    Stream.unfoldEffect(first.cursor, (cursor) =>
      Effect.map(nextPage(grown, cursor), (page) => Option.some([page, page.cursor] as const)),
    ),
  );
  return Stream.map(Stream.concat(Stream.succeed(first), Stream.unwrapScoped(rest)), (page) => ({
    cursor: page.cursor,
    events: page.events.filter(matches),
  }));
});

/** Every node's events, from the durable log. Keep the last `id`, and give it as `after` to resume. */
export const followEvents = (
  options: FollowOptions = {},
): Stream.Stream<LoggedEvent, LogReadError, EventLog | Events> =>
  Stream.mapConcat(Stream.unwrap(openEventFeed(options)), (page) => page.events);

const uncommitted = (event: GatewayEvent): LogEvent | undefined => {
  if (event.type === "account") return { type: "account", data: event.status };
  const ended = event.type === "intent" && event.unstored && isSettled(event.intent);
  return ended ? { type: "intent", data: detailOf(event.intent) } : undefined;
};

/** How much is kept for the log while the store is down. */
const MAX_WAITING_BYTES = 16 * 2 ** 20;
const EVENTS_PER_APPEND = 512;
/** When thousands of accounts start, their states then share a few commits. */
const BETWEEN_APPENDS_MS = 50;
const LAST_FLUSH_WITHIN = "1 second";

/** Logs account states, and the endings of sends that were not stored. A crash can lose the newest of these. */
export const logUncommittedEvents: Effect.Effect<void, never, EventLog | Events | Scope.Scope> = Effect.gen(
  function* () {
    const log = yield* EventLog;
    const events = yield* Events;
    const due = yield* Effect.makeLatch(false);
    const waiting: Array<{ readonly event: LogEvent; readonly bytes: number }> = [];
    let waitingBytes = 0;
    const keep = (event: LogEvent): void => {
      const bytes = JSON.stringify(event).length;
      waiting.push({ event, bytes });
      waitingBytes += bytes;
      // The oldest go first, so that an account's present state is the last to be lost.
      while (waitingBytes > MAX_WAITING_BYTES) waitingBytes -= waiting.shift()?.bytes ?? 0;
      due.unsafeOpen();
    };
    const flush = Effect.gen(function* () {
      due.unsafeClose();
      while (waiting.length > 0) {
        const batch = waiting.splice(0, EVENTS_PER_APPEND);
        for (const { bytes } of batch) waitingBytes -= bytes;
        yield* untilStored(log.append(batch.map(({ event }) => event)));
        events.signalLog();
      }
    });
    yield* Effect.addFinalizer(() => Effect.timeoutOption(Effect.interruptible(flush), LAST_FLUSH_WITHIN));
    yield* events.observe((published) => {
      const event = uncommitted(published);
      if (event) keep(event);
    });
    yield* supervise(
      "event log writer",
      Effect.forever(Effect.all([due.await, flush, Effect.sleep(BETWEEN_APPENDS_MS)])),
    );
  },
);
