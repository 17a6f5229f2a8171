import * as Schema from "effect/Schema";

export const SecretsRotated = Schema.Struct({
  /** The key that every secret is now under. */
  keyId: Schema.String,
  /** The variable or the file that holds it. */
  source: Schema.String,
  encrypted: Schema.Number,
});
export type SecretsRotated = typeof SecretsRotated.Type;

export const SecretsDiscarded = Schema.Struct({ keyIds: Schema.Array(Schema.String), discarded: Schema.Number });
export type SecretsDiscarded = typeof SecretsDiscarded.Type;
