import type * as Effect from "effect/Effect";
import type * as Schema from "effect/Schema";
import type { ChannelMessage } from "../../domain/message/Message.js";
import type { StoreError } from "./store/StoreError.js";

/** Small durable values. A write has been synced by the time it succeeds. */
export interface KeyValues {
  readonly get: <A, I>(key: string, schema: Schema.Schema<A, I>) => Effect.Effect<A | undefined, StoreError>;
  /** `value` must be JSON. If it holds a sent message's content, give that as `copyOf`: retention and erasure then delete it. */
  readonly set: (
    key: string,
    value: unknown,
    ttlMs?: number,
    copyOf?: ChannelMessage,
  ) => Effect.Effect<void, StoreError>;
  readonly remove: (key: string) => Effect.Effect<void, StoreError>;
  /** Removes every value. It can take several commits. */
  readonly clear: Effect.Effect<void, StoreError>;
}
