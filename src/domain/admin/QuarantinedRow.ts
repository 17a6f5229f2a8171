import * as Schema from "effect/Schema";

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
