// What is stored for each callback receiver, by its name.
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { CallbackDelivery, ReceiverHealth } from "../../../domain/admin/Callbacks.js";
import type { Change } from "../../ports/store/Change.js";
import { EventLog } from "../../ports/store/EventLog.js";
import type { StoreError } from "../../ports/store/StoreError.js";
import { Values } from "../../ports/store/Values.js";
import { timeKey, type ValueTable, valueTable } from "../../ports/store/ValueTable.js";

const StoredDelivery = Schema.Struct({
  ...CallbackDelivery.fields,
  /** Sorts as the event log does. */
  order: Schema.String,
  body: Schema.String,
  /** When its backoff began. */
  failedAt: Schema.optional(Schema.Number),
  traceparent: Schema.optional(Schema.String),
});
export type StoredDelivery = typeof StoredDelivery.Type;

/** How far the event log has been queued. While a replay reads it again, events before `since` are passed over. */
const Position = Schema.Struct({ cursor: Schema.String, since: Schema.optional(Schema.Number) });

export const Positions = valueTable(["callbacks", "position"], Position);
export const Health = valueTable(["callbacks", "health"], ReceiverHealth);
/** An operator's request to read the log again from a time. */
export const Rewinds = valueTable(["callbacks", "rewind"], Schema.Number);

export const pendingOf = (receiver: string): ValueTable<StoredDelivery> =>
  valueTable(["callbacks", "pending", receiver], StoredDelivery);
export const failedOf = (receiver: string): ValueTable<StoredDelivery> =>
  valueTable(["callbacks", "failed", receiver], StoredDelivery);

const DAY_MS = 24 * 60 * 60 * 1000;
export const RETRY_FOR_MS = DAY_MS;
/** Also clears away what a receiver leaves when it is taken out of the config. */
const KEPT_MS = 30 * DAY_MS;

export const queueAt = (pending: ValueTable<StoredDelivery>, delivery: StoredDelivery, at: number): Change =>
  pending.put(timeKey(at, delivery.order), { ...delivery, nextAttemptAt: at }, at + KEPT_MS);

export const giveUp = (failed: ValueTable<StoredDelivery>, delivery: StoredDelivery, now: number): Change =>
  failed.put(delivery.order, { ...delivery, nextAttemptAt: undefined }, now + KEPT_MS);

/** A new receiver hears of what happens from now on. One that is known keeps its place. */
export const registerReceiver = Effect.fnUntraced(function* (
  receiver: string,
): Effect.fn.Return<void, StoreError, Values | EventLog> {
  const values = yield* Values;
  if (yield* Positions.get(values, receiver)) return;
  const cursor = yield* (yield* EventLog).latest;
  const claim = Positions.claim(receiver, { cursor }, yield* Clock.currentTimeMillis, Number.MAX_SAFE_INTEGER);
  yield* Effect.catchTag(values.commit([claim]), "Conflict", () => Effect.void);
});
