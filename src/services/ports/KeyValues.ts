import type * as Effect from "effect/Effect";
import type * as Schema from "effect/Schema";
import type { StoreError } from "./store/StoreError.js";

/** Small durable values. A write has been synced by the time it succeeds. */
export interface KeyValues {
  readonly get: <A, I>(key: string, schema: Schema.Schema<A, I>) => Effect.Effect<A | undefined, StoreError>;
  /** `value` must be JSON. */
  readonly set: (key: string, value: unknown, ttlMs?: number) => Effect.Effect<void, StoreError>;
  readonly remove: (key: string) => Effect.Effect<void, StoreError>;
  /** Removes every value. It can take several commits. */
  readonly clear: Effect.Effect<void, StoreError>;
}
