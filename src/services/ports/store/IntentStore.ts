import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type { DurableSendIntent } from "../../../domain/intent/Intent.js";
import type { SendPriority } from "../../../domain/intent/Priority.js";
import type { Changes } from "./Change.js";
import type { LaneIndex } from "./LaneIndex.js";
import type { Conflict, StoreError } from "./StoreError.js";

type Intent = DurableSendIntent;

export interface LaneFront {
  readonly intents: ReadonlyArray<Intent>;
  /** The stored size of the intent after these, if it was left out for being too large. */
  readonly nextBytes?: number;
}

/** Queries that let send lanes keep to priorities and to a memory limit. A store without them still works. */
export interface SendLaneIndex {
  /** Like `waiting`, but it stops before the first intent whose stored message is larger than `maxBytes`. */
  readonly front: (
    accountId: string,
    conversation: string,
    limit: number,
    maxBytes: number,
  ) => Effect.Effect<LaneFront, StoreError>;
  /** Like `conversationsWithWork`, for those with a queued intent of this priority. */
  readonly conversationsAt: (
    accountId: string,
    priority: SendPriority,
    after: string,
    limit: number,
  ) => Effect.Effect<ReadonlyArray<string>, StoreError>;
  /** Among the conversation's queued intents. It is `low` if there are none. */
  readonly highestPriority: (accountId: string, conversation: string) => Effect.Effect<SendPriority, StoreError>;
}

export interface IntentStoreService extends LaneIndex<Intent>, SendLaneIndex {
  /** Returns what was stored: `claimed` if it was given and the conversation's queue was empty, or else `intent`. */
  readonly insert: (
    intent: Intent,
    claimed: Intent | undefined,
    inSameCommit: Changes,
  ) => Effect.Effect<Intent, StoreError | Conflict>;
  readonly update: (before: Intent, after: Intent, inSameCommit: Changes) => Effect.Effect<void, StoreError | Conflict>;
  readonly get: (id: string) => Effect.Effect<Intent | undefined, StoreError>;
  readonly findByKey: (idempotencyKey: string) => Effect.Effect<Intent | undefined, StoreError>;
  /**
   * Pending intents, not held, whose `sendAt` (or without one, `expiresAt`) has passed. Earliest first. A store may give
   * fewer than `limit` if they are large, and may leave out those that expire after `expiredBy`.
   */
  readonly due: (now: number, limit: number, expiredBy?: number) => Effect.Effect<ReadonlyArray<Intent>, StoreError>;
}

/** Outbound messages, stored before they are sent. */
export class IntentStore extends Context.Tag("waybill/IntentStore")<IntentStore, IntentStoreService>() {}
