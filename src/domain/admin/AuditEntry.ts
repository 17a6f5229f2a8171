import * as Schema from "effect/Schema";

/** One change that was made through the API or a command, and who made it. */
export const AuditEntry = Schema.Struct({
  at: Schema.Number,
  /** Its `operationId`. */
  operation: Schema.String,
  by: Schema.Struct({ id: Schema.String, name: Schema.String }),
  account: Schema.optional(Schema.String),
  /** The id of what was changed, if it was one thing. */
  target: Schema.optional(Schema.String),
  /** The request was cut short, as by a crash, so the change may or may not have been made. */
  interrupted: Schema.optional(Schema.Boolean),
});
export type AuditEntry = typeof AuditEntry.Type;
