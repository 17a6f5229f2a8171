import * as Schema from "effect/Schema";

export const Pairing = Schema.Struct({
  status: Schema.Literal("requested", "approved"),
  account: Schema.String,
  sender: Schema.String,
  /** As the sender chose it. Show it as text. */
  name: Schema.optional(Schema.String),
  code: Schema.String,
  at: Schema.Number,
});
export type Pairing = typeof Pairing.Type;
