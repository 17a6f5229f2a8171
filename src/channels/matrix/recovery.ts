// Resolves an ambiguous send: first by its transaction id, then from the room's history.
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { DeliveryError, KeyValues, OutboundPart, Reconciliation, StoreError } from "../../sdk/index.js";
import type { Self } from "./api.js";
import { isRoomEvent, KEY_FIELD } from "./events.js";
import { receiptOf, transactionId } from "./send.js";
import type { Session } from "./session.js";

/** The spec names no window. Synapse keeps ids for a day, but switching to the lookup sooner costs little. */
export const KEY_WINDOW_MS = 20 * 60_000;

/** How far the homeserver's clock may be behind ours. */
const CLOCK_SKEW_MS = 60 * 60_000;
const MAX_PAGES = 50;

const Device = Schema.Struct({ id: Schema.optional(Schema.String), since: Schema.Number });

/** When this device replaced another. Transaction ids are per device, so older ones deduplicate nothing. */
export const deviceSince = Effect.fnUntraced(function* (
  state: KeyValues,
  { deviceId }: Self,
): Effect.fn.Return<number, StoreError> {
  const stored = yield* state.get("device", Device);
  if (stored && stored.id === deviceId) return stored.since;
  const since = stored ? yield* Clock.currentTimeMillis : 0;
  return yield* Effect.as(state.set("device", { id: deviceId, since }), since);
});

export const lookUp = Effect.fnUntraced(function* (
  { api, self }: Session,
  part: OutboundPart,
): Effect.fn.Return<Reconciliation, DeliveryError> {
  const mark = transactionId("send", part.key);
  const filter = { senders: [self.userId], types: ["m.room.message", "m.room.encrypted"] };
  const earliest = part.firstAttemptAt - CLOCK_SKEW_MS;
  let erased = false;
  let from: string | undefined;
  for (let page = 0; page < MAX_PAGES; page++) {
    const { chunk, end } = yield* api.history(part.target.id, filter, from);
    const own = chunk.filter(isRoomEvent).filter(({ sender }) => sender === self.userId);
    const found = own.find(({ content }) => content[KEY_FIELD] === mark);
    if (found) return { status: "sent", receipt: receiptOf(part, found.event_id) };
    // Redaction removes our marker field, so a message that a moderator deleted could be this part.
    erased ||= own.some(
      ({ origin_server_ts, unsigned }) =>
        origin_server_ts >= earliest && unsigned?.redacted_because && unsigned.redacted_because.sender !== self.userId,
    );
    if (end === undefined || end === from || own.some(({ origin_server_ts }) => origin_server_ts < earliest)) {
      return { status: erased ? "unresolved" : "not_sent" };
    }
    from = end;
  }
  return { status: "unresolved" };
});
