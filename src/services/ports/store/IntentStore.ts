import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type { DurableSendIntent } from "../../../domain/intent/Intent.js";
import type { Changes } from "./Change.js";
import type { LaneIndex } from "./LaneIndex.js";
import type { Conflict, StoreError } from "./StoreError.js";

type Intent = DurableSendIntent;

export interface IntentStoreService extends LaneIndex<Intent> {
  /** Returns what was stored: `claimed` if it was given and the conversation's queue was empty, or else `intent`. */
  readonly insert: (
    intent: Intent,
    claimed: Intent | undefined,
    inSameCommit: Changes,
  ) => Effect.Effect<Intent, StoreError | Conflict>;
  readonly update: (before: Intent, after: Intent, inSameCommit: Changes) => Effect.Effect<void, StoreError | Conflict>;
  readonly get: (id: string) => Effect.Effect<Intent | undefined, StoreError>;
  readonly findByKey: (idempotencyKey: string) => Effect.Effect<Intent | undefined, StoreError>;
  /** Pending intents, not held, whose `sendAt` (or without one, `expiresAt`) has passed. Earliest first. */
  readonly due: (now: number, limit: number) => Effect.Effect<ReadonlyArray<Intent>, StoreError>;
}

/** Outbound messages, stored before they are sent. */
export class IntentStore extends Context.Tag("waybill/IntentStore")<IntentStore, IntentStoreService>() {}
