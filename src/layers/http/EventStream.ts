// GET /v1/events: the event log as server-sent events.
import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import type { EventLog, LogPage, LogReadError } from "../../services/ports/store/EventLog.js";
import { type FollowOptions, openEventFeed } from "../../services/runtime/EventFeed.js";
import type { Events } from "../../services/runtime/Events.js";

const HEARTBEAT = "20 seconds";

/** An `id` with no data moves a client's Last-Event-ID, so that a quiet or filtered stream does not expire. */
const textOf = ({ events, cursor }: LogPage): string =>
  events.map(({ id, type, data }) => `event: ${type}\ndata: ${JSON.stringify(data)}\nid: ${id}\n\n`).join("") +
  (events.at(-1)?.id === cursor ? "" : `id: ${cursor}\n\n`);

/**
 * The body of the response. It reads the log only as fast as it is pulled, so a slow client holds no backlog in memory.
 * If the log cannot be read later, the stream ends: the client reconnects, and is then told why.
 */
export const eventStream = (
  options: FollowOptions,
): Effect.Effect<Stream.Stream<string>, LogReadError, EventLog | Events> =>
  Effect.map(openEventFeed(options), (pages) => {
    const text = Stream.catchAll(Stream.map(pages, textOf), () => Stream.empty);
    return Stream.merge(text, Stream.as(Stream.tick(HEARTBEAT), ":\n\n"), { haltStrategy: "left" });
  });
