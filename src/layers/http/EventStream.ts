// GET /v1/events: the event log as server-sent events.
import { isDeepStrictEqual } from "node:util";
import * as Effect from "effect/Effect";
import * as Predicate from "effect/Predicate";
import * as Stream from "effect/Stream";
import { principalOf } from "../../domain/access/ApiKey.js";
import { isRoot, type Principal } from "../../domain/access/Principal.js";
import { findKey } from "../../services/admin/ApiKeys.js";
import type { EventLog, LogPage, LogReadError } from "../../services/ports/store/EventLog.js";
import { Values } from "../../services/ports/store/Values.js";
import { Caller } from "../../services/runtime/Caller.js";
import { type FollowOptions, openEventFeed } from "../../services/runtime/EventFeed.js";
import type { Events } from "../../services/runtime/Events.js";

const HEARTBEAT = "20 seconds";
const KEY_CHECK = "1 second";

/** An `id` with no data moves a client's Last-Event-ID, so that a quiet or filtered stream does not expire. */
const textOf = ({ events, cursor }: LogPage): string =>
  events.map(({ id, type, data }) => `event: ${type}\ndata: ${JSON.stringify(data)}\nid: ${id}\n\n`).join("") +
  (events.at(-1)?.id === cursor ? "" : `id: ${cursor}\n\n`);

/** Ends the stream once the key is revoked or its access changes, before anything more is sent. */
const whileKeyUnchanged = (caller: Principal, stream: Stream.Stream<string>): Stream.Stream<string, never, Values> => {
  const isUnchanged = Effect.match(findKey(caller.id), {
    onSuccess: (key) => key !== undefined && isDeepStrictEqual(principalOf(key), caller),
    onFailure: () => false,
  });
  return Stream.merge(stream, Stream.as(Stream.tick(KEY_CHECK), ""), { haltStrategy: "left" }).pipe(
    Stream.mapEffect((text) => Effect.map(isUnchanged, (unchanged) => (unchanged ? text : undefined))),
    Stream.takeWhile(Predicate.isString),
    Stream.filter((text) => text !== ""),
  );
};

/**
 * The body of the response. It reads the log only as fast as it is pulled, so a slow client holds no backlog in memory.
 * If the log cannot be read later, the stream ends: the client reconnects, and is then told why.
 */
export const eventStream = Effect.fnUntraced(function* (
  options: FollowOptions,
): Effect.fn.Return<Stream.Stream<string>, LogReadError, EventLog | Events | Values> {
  const text = Stream.catchAll(Stream.map(yield* openEventFeed(options), textOf), () => Stream.empty);
  const stream = Stream.merge(text, Stream.as(Stream.tick(HEARTBEAT), ":\n\n"), { haltStrategy: "left" });
  const caller = yield* Caller;
  return isRoot(caller) ? stream : Stream.provideService(whileKeyUnchanged(caller, stream), Values, yield* Values);
});
