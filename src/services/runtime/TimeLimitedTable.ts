// A value table for time limits, such as how long an approval stays open. The store expires values by the system clock,
// so setting that back would extend them. These values also record when they were set, and end when their time has passed.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { Change } from "../ports/store/Change.js";
import type { StoreError } from "../ports/store/StoreError.js";
import type { ValuesService } from "../ports/store/Values.js";
import { type ValueTable, valueTable } from "../ports/store/ValueTable.js";
import { ClockStamp, type ClockWatch, currentClockWatch } from "./ClockWatch.js";

export interface TimeLimitedTable<A> extends Pick<ValueTable<A>, "get" | "list" | "delete" | "remove"> {
  readonly partition: (...names: ReadonlyArray<string>) => TimeLimitedTable<A>;
  readonly set: (values: ValuesService, key: string, value: A, lifeMs: number) => Effect.Effect<void, StoreError>;
  readonly put: (watch: ClockWatch, key: string, value: A, lifeMs: number) => Change;
  /** Call `get` first, which removes a value that only the store still counts as live. */
  readonly claim: (watch: ClockWatch, key: string, value: A, lifeMs: number) => Change;
}

interface Limited<A> {
  readonly limited: A;
  readonly set: ClockStamp;
  readonly lifeMs: number;
}

export const timeLimitedTable = <A>(
  name: string | ReadonlyArray<string>,
  schema: Schema.Schema<A>,
): TimeLimitedTable<A> => {
  const Limited = Schema.Struct({ limited: schema, set: ClockStamp, lifeMs: Schema.Number });
  // Version 0.1.0 stored the value alone.
  const Stored = Schema.Union(Limited, schema) as Schema.Schema<Limited<A> | A>;
  const isLimited = (stored: Limited<A> | A): stored is Limited<A> =>
    typeof stored === "object" && stored !== null && "limited" in stored;
  const unwrap = (stored: Limited<A> | A): A => (isLimited(stored) ? stored.limited : stored);
  const isOver = (watch: ClockWatch, stored: Limited<A> | A): boolean =>
    isLimited(stored) && watch.ageOf(stored.set) >= stored.lifeMs;
  const wrap = (watch: ClockWatch, limited: A, lifeMs: number): Limited<A> => ({ limited, set: watch.stamp(), lifeMs });

  const over = (table: ValueTable<Limited<A> | A>): TimeLimitedTable<A> => ({
    partition: (...names) => over(table.partition(...names)),
    get: (values, key) =>
      Effect.flatMap(table.get(values, key), (stored) =>
        stored === undefined
          ? Effect.succeed(undefined)
          : Effect.flatMap(currentClockWatch, (watch) =>
              isOver(watch, stored) ? Effect.as(table.delete(values, key), undefined) : Effect.succeed(unwrap(stored)),
            ),
      ),
    list: Effect.fnUntraced(function* (values, limit, range) {
      const watch = yield* currentClockWatch;
      for (;;) {
        const page = yield* table.list(values, limit, range);
        const ended = page.filter(({ value }) => isOver(watch, value));
        if (ended.length === 0) return page.map((one) => ({ ...one, value: unwrap(one.value) }));
        yield* Effect.forEach(ended, values.remove, { concurrency: "unbounded" });
      }
    }),
    set: (values, key, value, lifeMs) =>
      Effect.flatMap(currentClockWatch, (watch) => {
        const stored = wrap(watch, value, lifeMs);
        return table.set(values, key, stored, stored.set.at + lifeMs);
      }),
    put: (watch, key, value, lifeMs) => {
      const stored = wrap(watch, value, lifeMs);
      return table.put(key, stored, stored.set.at + lifeMs);
    },
    claim: (watch, key, value, lifeMs) => {
      const stored = wrap(watch, value, lifeMs);
      return table.claim(key, stored, stored.set.at, stored.set.at + lifeMs);
    },
    delete: table.delete,
    remove: table.remove,
  });
  return over(valueTable(name, Stored));
};
