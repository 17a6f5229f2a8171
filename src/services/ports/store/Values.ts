import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type * as Schema from "effect/Schema";
import type { Changes, ValueKey } from "./Change.js";
import type { Conflict, StoreError } from "./StoreError.js";

export interface StoredValue<A> extends ValueKey {
  readonly value: A;
}

/** Both bounds are exclusive. */
export interface KeyRange<Key = string> {
  readonly after?: Key;
  readonly before?: Key;
  readonly descending?: boolean;
}

export interface ValuesService {
  readonly get: <A, I>(at: ValueKey, schema: Schema.Schema<A, I>) => Effect.Effect<A | undefined, StoreError>;
  /** The scope's values in the order of their keys. */
  readonly list: <A, I>(
    scope: string,
    schema: Schema.Schema<A, I>,
    limit: number,
    range?: KeyRange,
  ) => Effect.Effect<ReadonlyArray<StoredValue<A>>, StoreError>;
  readonly put: (at: ValueKey, value: unknown, expiresAt?: number) => Effect.Effect<void, StoreError>;
  readonly remove: (at: ValueKey) => Effect.Effect<void, StoreError>;
  readonly commit: (changes: Changes) => Effect.Effect<void, StoreError | Conflict>;
}

/** Small durable values, which may expire: cursors, pairings, throttles, adapters' state. */
export class Values extends Context.Tag("waybill/Values")<Values, ValuesService>() {}

export const scopeOf = (...names: ReadonlyArray<string>): string => JSON.stringify(names);
