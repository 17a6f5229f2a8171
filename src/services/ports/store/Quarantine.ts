import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { StoreError } from "./StoreError.js";

/** A stored row that cannot be decoded. It stays in its table, and queues and lists skip it. */
export const QuarantinedRow = Schema.Struct({
  /** For an intent or an event, its own id. */
  id: Schema.String,
  kind: Schema.Literal("intent", "event", "transcript", "value"),
  account: Schema.NullOr(Schema.String),
  /** Names the field that is wrong, and never quotes it. */
  reason: Schema.String,
  foundAt: Schema.Number,
});
export type QuarantinedRow = typeof QuarantinedRow.Type;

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
