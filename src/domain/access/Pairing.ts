import * as Schema from "effect/Schema";

export const Pairing = Schema.Struct({
  status: Schema.Literal("requested", "approved"),
  account: Schema.String,
  sender: Schema.String,
  /** As the sender chose it. Show it as text. */
  name: Schema.optional(Schema.String),
  code: Schema.String,
  /** Too many strangers wrote at once for this one to be sent their code. It can be approved all the same. */
  codeUnsent: Schema.optional(Schema.Boolean),
  at: Schema.Number,
});
export type Pairing = typeof Pairing.Type;
