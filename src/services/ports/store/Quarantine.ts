import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type { QuarantinedRow } from "../../../domain/admin/QuarantinedRow.js";
import type { StoreError } from "./StoreError.js";

export interface QuarantineService {
  /** Newest first. */
  readonly list: (limit: number) => Effect.Effect<ReadonlyArray<QuarantinedRow>, StoreError>;
  readonly count: Effect.Effect<number, StoreError>;
  /**
   * Takes a row off the list after a repair or an upgrade, and queues its work again. Fails with `UnreadableRecord` if
   * an intent or an event still cannot be decoded. Returns false if the id is not listed.
   */
  readonly restore: (id: string) => Effect.Effect<boolean, StoreError>;
  /** Deletes the row, unless it has been repaired meanwhile: then it is restored. Returns false if the id is not listed. */
  readonly discard: (id: string) => Effect.Effect<boolean, StoreError>;
}

export class Quarantine extends Context.Tag("waybill/Quarantine")<Quarantine, QuarantineService>() {}
