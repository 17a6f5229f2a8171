import * as Effect from "effect/Effect";
import type * as Schema from "effect/Schema";
import type { Change } from "./Change.js";
import type { StoreError } from "./StoreError.js";
import { type KeyRange, type StoredValue, scopeOf, type ValuesService } from "./Values.js";

/** A named, typed part of the `Values` store. Its name is stored with each value, so it must never change. */
export interface ValueTable<A> {
  /** A part of this table with keys of its own, such as one account's. */
  readonly partition: (...names: ReadonlyArray<string>) => ValueTable<A>;
  readonly get: (values: ValuesService, key: string) => Effect.Effect<A | undefined, StoreError>;
  /** In the order of their keys. */
  readonly list: (
    values: ValuesService,
    limit: number,
    range?: KeyRange,
  ) => Effect.Effect<ReadonlyArray<StoredValue<A>>, StoreError>;
  readonly set: (values: ValuesService, key: string, value: A, expiresAt?: number) => Effect.Effect<void, StoreError>;
  readonly delete: (values: ValuesService, key: string) => Effect.Effect<void, StoreError>;
  /** `put`, `claim` and `remove` only describe a change, so that it can commit together with others. */
  readonly put: (key: string, value: A, expiresAt?: number) => Change;
  /** Its commit fails with `Conflict` while the key has a value that has not expired. */
  readonly claim: (key: string, value: A, now: number, expiresAt: number) => Change;
  readonly remove: (key: string) => Change;
}

/** Values are stored as JSON without being encoded, so the schema must not transform them. */
export const valueTable = <A>(name: string | ReadonlyArray<string>, schema: Schema.Schema<A>): ValueTable<A> => {
  const path = [name].flat();
  const scope = scopeOf(...path);
  return {
    partition: (...names) => valueTable([...path, ...names], schema),
    get: (values, key) => values.get({ scope, key }, schema),
    list: (values, limit, range) => values.list(scope, schema, limit, range),
    set: (values, key, value, expiresAt) => values.put({ scope, key }, value, expiresAt),
    delete: (values, key) => values.remove({ scope, key }),
    put: (key, value, expiresAt) => ({ _tag: "PutValue", scope, key, value, expiresAt }),
    claim: (key, value, now, expiresAt) => ({ _tag: "ClaimValue", scope, key, value, now, expiresAt }),
    remove: (key) => ({ _tag: "RemoveValue", scope, key }),
  };
};

/** Goes through a table a page at a time, so that other work goes on meanwhile. `readAfter` lists what follows a key. */
export const forEachPage = Effect.fnUntraced(function* <A, E, R, E2, R2>(
  readAfter: (key: string | undefined) => Effect.Effect<ReadonlyArray<StoredValue<A>>, E, R>,
  use: (page: ReadonlyArray<StoredValue<A>>) => Effect.Effect<unknown, E2, R2>,
): Effect.fn.Return<void, E | E2, R | R2> {
  let after: string | undefined;
  while (true) {
    const page: ReadonlyArray<StoredValue<A>> = yield* readAfter(after);
    const last = page.at(-1)?.key;
    // A custom store that ignores the range gives the same page again.
    if (last === undefined || last === after) return;
    yield* use(page);
    after = last;
  }
});

/** A key that sorts by time, so that `list` gives the earliest entries first. */
export const timeKey = (at: number, name: string): string => `${String(Math.ceil(at)).padStart(16, "0")}:${name}`;
