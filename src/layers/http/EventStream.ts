// GET /v1/events: what happens, as server-sent events. The store is the record, so nothing is replayed.
import type { ServerResponse } from "node:http";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { decodeStrictly, problemsInWords } from "../../domain/Problems.js";
import { Choice, Text } from "../../domain/settings/Setting.js";
import { Events, type GatewayEvent } from "../../services/runtime/Events.js";
import { requireKnownAccount } from "./api/admin/Shared.js";
import { detailOf, eventViewOf } from "./api/admin/Views.js";
import { type ApiError, type ApiServices, asApiError } from "./api/Operation.js";
import { invalid } from "./Body.js";

export const EventFilter = Schema.Struct({
  account: Schema.optional(Text),
  type: Schema.optional(Choice("intent", "inbox", "account")),
});

/** A client that is this far behind is cut off, so that it can hold no memory and delay no send. */
const MAX_UNREAD_BYTES = 4 * 1024 * 1024;
const HEARTBEAT = "20 seconds";

const accountOf = (event: GatewayEvent): string =>
  event.type === "intent" ? event.intent.accountId : event.type === "inbox" ? event.record.accountId : event.status.id;

const dataOf = (event: GatewayEvent): unknown =>
  event.type === "intent" ? detailOf(event.intent) : event.type === "inbox" ? eventViewOf(event.record) : event.status;

/** Runs until the client leaves. */
export const streamEvents = (
  query: URLSearchParams,
  response: ServerResponse,
): Effect.Effect<never, ApiError, ApiServices> =>
  Effect.gen(function* () {
    const { account, type } = yield* Effect.mapError(
      decodeStrictly(EventFilter, Object.fromEntries(query)),
      (problems) => invalid(problemsInWords(problems)),
    );
    if (account !== undefined) yield* Effect.mapError(requireKnownAccount(account), asApiError);
    const write = (text: string): void => {
      if (response.writableLength > MAX_UNREAD_BYTES) response.destroy();
      else response.write(text);
    };
    yield* (yield* Events).follow((event) => {
      if (event.type === (type ?? event.type) && accountOf(event) === (account ?? accountOf(event)))
        write(`event: ${event.type}\ndata: ${JSON.stringify(dataOf(event))}\n\n`);
    });
    response.writeHead(200, {
      "content-type": "text/event-stream",
      "cache-control": "no-store",
      "x-accel-buffering": "no",
    });
    return yield* Effect.sync(() => write(":\n\n")).pipe(Effect.zipRight(Effect.sleep(HEARTBEAT)), Effect.forever);
  }).pipe(Effect.scoped);
