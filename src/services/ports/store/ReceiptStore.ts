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
  /** The change that registers a platform message, to commit with its intent. */
  readonly record: (entry: ReceiptEntry) => Change;
  /** Up to 100 matches: some platforms number messages chat by chat. */
  readonly find: (query: ReceiptQuery) => Effect.Effect<ReadonlyArray<ReceiptEntry>, StoreError>;
}

/** The way from a platform's message id back to the intent that made it. */
export class ReceiptStore extends Context.Tag("waybill/ReceiptStore")<ReceiptStore, ReceiptStoreService>() {}
