import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { StoreError } from "../ports/store/StoreError.js";
import { Values } from "../ports/store/Values.js";
import { type ValueTable, valueTable } from "../ports/store/ValueTable.js";

const ScheduleCursor = Schema.Struct({
  version: Schema.String,
  since: Schema.Number,
  /** Every firing up to this time has been made or skipped. */
  through: Schema.Number,
  /** How often `through` was moved back with the clock. It keeps idempotency keys unique when a time comes twice. */
  rewinds: Schema.optional(Schema.Number),
  /** What `through` was before the clock went back a little. The firing that was made then is not made again. */
  rewoundFrom: Schema.optional(Schema.Number),
  /** When the store was restored from a backup. A firing that was due by then may have been made. */
  restoredAt: Schema.optional(Schema.Number),
  /** The idempotency key of the latest firing's intent or event, and where that was sent. */
  last: Schema.optional(Schema.Struct({ key: Schema.String, account: Schema.String, identity: Schema.String })),
});
export type ScheduleCursor = typeof ScheduleCursor.Type;

/** How far each schedule has got, by its name. */
export const ScheduleCursors: ValueTable<ScheduleCursor> = valueTable(["schedule", "mark"], ScheduleCursor);
const MAX_LISTED = 100_000;

/** Deletes the cursors of all other schedules, so that one which is added back does not fire for the time between. */
export const keepCursorsOf = Effect.fnUntraced(function* (
  names: ReadonlyArray<string>,
): Effect.fn.Return<void, StoreError, Values> {
  const values = yield* Values;
  for (const { key } of yield* ScheduleCursors.list(values, MAX_LISTED)) {
    if (!names.includes(key)) yield* ScheduleCursors.delete(values, key);
  }
});

export const markCursorsRestored = Effect.fnUntraced(function* (
  restoredAt: number,
): Effect.fn.Return<void, StoreError, Values> {
  const values = yield* Values;
  for (const { key, value } of yield* ScheduleCursors.list(values, MAX_LISTED))
    yield* ScheduleCursors.set(values, key, { ...value, restoredAt });
});
