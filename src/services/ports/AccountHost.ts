import * as Context from "effect/Context";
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

export interface AccountHostService {
  readonly accountId: string;
  /** Bound to the account's identity on the platform: under another bot's credentials it starts empty. */
  readonly state: KeyValues;
  /** Bound to the account's name, for what a login itself needs: linked-device keys, a rotated token. */
  readonly loginState: KeyValues;
  /** A private folder for a library that keeps its own files. The adapter makes it. None with in-memory storage. */
  readonly directory: string | undefined;
}

/** The storage that the gateway provides to one account's adapter. */
export class AccountHost extends Context.Tag("waybill/AccountHost")<AccountHost, AccountHostService>() {}
