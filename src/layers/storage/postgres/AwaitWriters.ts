// Postgres numbers rows as they are inserted, and shows them as they commit, so a lower number can appear after a
// higher one. An INSERT locks its table before it takes a number, so once the present holders of that lock have ended,
// no number below those already visible can appear. Writers never wait for each other, or for a reader.
import * as Effect from "effect/Effect";
import * as Schedule from "effect/Schedule";
import type { StoreError } from "../../../services/ports/store/StoreError.js";
import type { Execute } from "../Database.js";

const WRITERS = `SELECT virtualtransaction AS id FROM pg_locks
  WHERE relation = to_regclass(?) AND mode = 'RowExclusiveLock'
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`;

const recheck = Schedule.union(Schedule.exponential("2 millis"), Schedule.spaced("100 millis"));

export const awaitWriters = (execute: Execute, table: string): Effect.Effect<void, StoreError> => {
  const writers = Effect.map(execute(WRITERS, [table]), (rows) => new Set(rows.map(({ id }) => id)));
  return Effect.flatMap(writers, (first) =>
    first.size === 0
      ? Effect.void
      : Effect.repeat(writers, { schedule: recheck, while: (now) => [...first].some((id) => now.has(id)) }),
  );
};
