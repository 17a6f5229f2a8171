import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { StoreError } from "../ports/store/StoreError.js";
import { scopeOf, Values } from "../ports/store/Values.js";

export const SCHEDULE_CURSORS: string = scopeOf("schedule", "mark");
const MAX_LISTED = 100_000;

/** Forgets how far every other schedule had got, so that one which is put back does not fire for the time between. */
export const keepCursorsOf = Effect.fnUntraced(function* (
  names: ReadonlyArray<string>,
): Effect.fn.Return<void, StoreError, Values> {
  const values = yield* Values;
  for (const { scope, key } of yield* values.list(SCHEDULE_CURSORS, Schema.Unknown, MAX_LISTED)) {
    if (!names.includes(key)) yield* values.remove({ scope, key });
  }
});
