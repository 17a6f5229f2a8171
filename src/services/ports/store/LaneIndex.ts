import type * as Effect from "effect/Effect";
import type { StoreError } from "./StoreError.js";

/** How lanes find their work in the store. No query here reads more than it returns. */
export interface LaneIndex<Item> {
  readonly accountsWithWork: Effect.Effect<ReadonlyArray<string>, StoreError>;
  /** A page of the account's conversations that have work, in the order of their keys. */
  readonly conversationsWithWork: (
    accountId: string,
    after: string,
    limit: number,
  ) => Effect.Effect<ReadonlyArray<string>, StoreError>;
  /** A conversation's work, oldest first. */
  readonly waiting: (
    accountId: string,
    conversation: string,
    limit: number,
  ) => Effect.Effect<ReadonlyArray<Item>, StoreError>;
}
