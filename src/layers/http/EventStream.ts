// GET /v1/events: the event log as server-sent events.
import type { ServerResponse } from "node:http";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import * as Stream from "effect/Stream";
import { decodeStrictly, problemsInWords } from "../../domain/Problems.js";
import { Choice, Text } from "../../domain/settings/Setting.js";
import { Admin } from "../../services/admin/Admin.js";
import type { EventLog, LogPage, LogReadError } from "../../services/ports/store/EventLog.js";
import { type FollowOptions, openEventFeed } from "../../services/runtime/EventFeed.js";
import type { Events } from "../../services/runtime/Events.js";
import { type ApiError, type ApiServices, asApiError } from "./api/Operation.js";
import { invalid } from "./Body.js";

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

export const EventFilter = Schema.Struct({
  account: Schema.optional(Text),
  type: Schema.optional(Choice("intent", "inbox", "account")),
  after: Schema.optional(Text),
});

/** Runs until the client leaves. */
export const streamEvents = (
  query: URLSearchParams,
  response: ServerResponse,
): Effect.Effect<never, ApiError, ApiServices> =>
  Effect.gen(function* () {
    const { account, type, after } = yield* Effect.mapError(
      decodeStrictly(EventFilter, Object.fromEntries(query)),
      (problems) => invalid(problemsInWords(problems)),
    );
    if (account !== undefined) yield* Effect.mapError((yield* Admin).checkAccount({ id: account }), asApiError);
    const body = yield* eventStream({
      after: response.req.headers["last-event-id"]?.toString() || after,
      accounts: account === undefined ? undefined : [account],
      type,
    }).pipe(Effect.mapError((error) => (error._tag === "StoreError" ? asApiError(error) : invalid(error.message))));
    response.writeHead(200, {
      "content-type": "text/event-stream",
      "cache-control": "no-store",
      "x-accel-buffering": "no",
    });
    yield* Stream.runForEach(body, (text) =>
      Effect.async((resume) => void response.write(text, () => resume(Effect.void))),
    );
    response.destroy();
    return yield* Effect.never;
  });
