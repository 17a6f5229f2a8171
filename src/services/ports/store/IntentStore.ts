import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type { DurableSendIntent } from "../../../domain/intent/Intent.js";
import type { Changes } from "./Change.js";
import type { LaneIndex } from "./LaneIndex.js";
import type { Conflict, StoreError } from "./StoreError.js";

type Intent = DurableSendIntent;

export interface IntentStoreService extends LaneIndex<Intent> {
  /** Gives the intent as stored: `claimed`, if that was offered and its lane had nothing else. */
  readonly insert: (
    intent: Intent,
    claimed: Intent | undefined,
    inSameCommit: Changes,
  ) => Effect.Effect<Intent, StoreError | Conflict>;
  readonly update: (before: Intent, after: Intent, inSameCommit: Changes) => Effect.Effect<void, StoreError | Conflict>;
  readonly get: (id: string) => Effect.Effect<Intent | undefined, StoreError>;
  readonly findByKey: (idempotencyKey: string) => Effect.Effect<Intent | undefined, StoreError>;
  /** Pending intents whose `sendAt` or expiry has come. */
  readonly due: (now: number, limit: number) => Effect.Effect<ReadonlyArray<Intent>, StoreError>;
}

export class IntentStore extends Context.Tag("waybill/IntentStore")<IntentStore, IntentStoreService>() {}
