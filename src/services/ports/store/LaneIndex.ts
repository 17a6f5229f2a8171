import type * as Effect from "effect/Effect";
import type { StoreError } from "./StoreError.js";

/** A lane is one conversation's queue. These queries run often, so their cost must not grow with the backlog. */
export interface LaneIndex<Item> {
  readonly accountsWithWork: Effect.Effect<ReadonlyArray<string>, StoreError>;
  /** A page of the account's conversations that have queued records, sorted by key, starting after `after`. */
  readonly conversationsWithWork: (
    accountId: string,
    after: string,
    limit: number,
  ) => Effect.Effect<ReadonlyArray<string>, StoreError>;
  /** The front of a conversation's queue, including the record that is being worked on. */
  readonly waiting: (
    accountId: string,
    conversation: string,
    limit: number,
  ) => Effect.Effect<ReadonlyArray<Item>, StoreError>;
}
