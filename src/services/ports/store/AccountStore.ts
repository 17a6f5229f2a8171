import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type { StoreError } from "./StoreError.js";

export interface AccountStoreService {
  /** Makes this process the account's owner, and returns the new epoch for its `Fence` changes. */
  readonly takeOver: (accountId: string) => Effect.Effect<number, StoreError>;
  readonly setPaused: (accountId: string, paused: boolean) => Effect.Effect<void, StoreError>;
  readonly paused: Effect.Effect<ReadonlyArray<string>, StoreError>;
}

export class AccountStore extends Context.Tag("waybill/AccountStore")<AccountStore, AccountStoreService>() {}
