import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type { Change, ReceiptEntry } from "./Change.js";
import type { StoreError } from "./StoreError.js";

export interface ReceiptQuery {
  readonly platformMessageId: string;
  readonly channel?: string;
  readonly accountId?: string;
  readonly targetId?: string;
}

export interface ReceiptStoreService {
  /** Returns a change, so that the receipt can be committed with its intent's update. */
  readonly record: (entry: ReceiptEntry) => Change;
  /** Up to 100 matches, newest intent first. On some platforms a message id is unique only within its chat. */
  readonly find: (query: ReceiptQuery) => Effect.Effect<ReadonlyArray<ReceiptEntry>, StoreError>;
}

/** Finds the intent that sent a message, given the platform's id for it. */
export class ReceiptStore extends Context.Tag("waybill/ReceiptStore")<ReceiptStore, ReceiptStoreService>() {}
