import * as Schema from "effect/Schema";

export const TranscriptEntry = Schema.Struct({
  role: Schema.Literal("user", "assistant"),
  text: Schema.String,
  /** Who spoke, in a conversation of several people. */
  name: Schema.optional(Schema.String),
  at: Schema.Number,
});
export type TranscriptEntry = typeof TranscriptEntry.Type;
