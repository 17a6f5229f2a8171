import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type { InboxRecord } from "../../../domain/inbox/InboxRecord.js";
import type { Changes } from "./Change.js";
import type { LaneIndex } from "./LaneIndex.js";
import type { Conflict, StoreError } from "./StoreError.js";

export interface Arrival {
  readonly record: InboxRecord;
  /** The same record marked `running`. It is stored instead if its conversation's queue is empty. */
  readonly claimed?: InboxRecord;
}

type Found = Effect.Effect<InboxRecord | undefined, StoreError>;

export interface InboxService extends LaneIndex<InboxRecord> {
  /** Returns each event as it was stored, or `undefined` for a duplicate. */
  readonly record: (
    arrivals: ReadonlyArray<Arrival>,
    inSameCommit: Changes,
  ) => Effect.Effect<ReadonlyArray<InboxRecord | undefined>, StoreError | Conflict>;
  readonly update: (
    before: InboxRecord,
    after: InboxRecord,
    inSameCommit: Changes,
  ) => Effect.Effect<void, StoreError | Conflict>;
  readonly get: (id: string) => Found;
  readonly findByKey: (accountId: string, identity: string, key: string) => Found;
  /**
   * Up to 100 of the account's newest events about this platform message id, in any chat, oldest first. A store without
   * it applies no edits or deletions.
   */
  readonly findByMessageId?: (
    accountId: string,
    messageId: string,
  ) => Effect.Effect<ReadonlyArray<InboxRecord>, StoreError>;
  /**
   * The last `limit` events about a message whose keys lie between `from` and `to`, inclusive, sorted by key. A store
   * without it recovers no edits or deletions from a gap on Slack or Discord.
   */
  readonly findByKeyRange?: (
    accountId: string,
    identity: string,
    range: { readonly from: string; readonly to: string; readonly limit: number },
  ) => Effect.Effect<ReadonlyArray<InboxRecord>, StoreError>;
  /** The conversation's oldest unhandled /stop, however far back in the queue it is. */
  readonly pendingStop: (accountId: string, conversation: string) => Found;
  /** The conversation's oldest 100 queued events that have an `amendment`. A store without it applies them in order. */
  readonly pendingAmendments?: (
    accountId: string,
    conversation: string,
  ) => Effect.Effect<ReadonlyArray<InboxRecord>, StoreError>;
  /** The conversation's newest `context` events, oldest first. */
  readonly history: (
    accountId: string,
    conversation: string,
    limit: number,
  ) => Effect.Effect<ReadonlyArray<InboxRecord>, StoreError>;
}

/** Inbound events, stored before they are acknowledged. */
export class Inbox extends Context.Tag("waybill/Inbox")<Inbox, InboxService>() {}
