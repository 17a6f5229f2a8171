import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type { StoreError } from "./StoreError.js";

export interface BlobsService {
  /** Succeeds once the bytes are durable. */
  readonly put: (id: string, content: Blob) => Effect.Effect<void, StoreError>;
  /** The Blob may read its bytes lazily. */
  readonly open: (id: string) => Effect.Effect<Blob | undefined, StoreError>;
  readonly remove: (id: string) => Effect.Effect<void, StoreError>;
  readonly list: Effect.Effect<ReadonlyArray<{ readonly id: string; readonly storedAt: number }>, StoreError>;
}

/** Waybill's own copies of attachments. An id is its intent's id, a dot and a number. */
export class Blobs extends Context.Tag("waybill/Blobs")<Blobs, BlobsService>() {}
