import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { ValueKey } from "./store/Change.js";
import { StoreError } from "./store/StoreError.js";
import type { ValuesService } from "./store/Values.js";

/** An encrypted value, as `sealed:<key id>:<ciphertext>`. */
const Sealed = Schema.String.pipe(Schema.pattern(/^sealed:[\da-f]{8}:/));
const isSealed = Schema.is(Sealed);

export interface SecretsService {
  /** Fails if nothing could be encrypted here, so that a login stops before it has new secrets to lose. */
  readonly check: Effect.Effect<void, StoreError>;
  /** What to store for this JSON value. It decrypts only at the same place. */
  readonly encrypt: (at: ValueKey, value: unknown) => Effect.Effect<unknown, StoreError>;
  readonly decrypt: (at: ValueKey, sealed: string) => Effect.Effect<unknown, StoreError>;
}

/** Encrypts secrets for the store. The default is for a store that has no data folder and no key, and encrypts nothing. */
export class Secrets extends Context.Reference<Secrets>()("waybill/Secrets", {
  defaultValue: (): SecretsService => ({
    check: Effect.void,
    encrypt: (_, value) => Effect.succeed(value),
    decrypt: () => new StoreError({ message: "A stored secret is encrypted. Set WAYBILL_SECRET_KEY to its key" }),
  }),
}) {}

/** A value that an earlier version stored unencrypted is read as it is. */
export const readSecret = Effect.fnUntraced(function* <A, I>(
  secrets: SecretsService,
  values: ValuesService,
  at: ValueKey,
  schema: Schema.Schema<A, I>,
): Effect.fn.Return<A | undefined, StoreError> {
  const stored = yield* values.get(at, Schema.Union(Sealed, schema));
  if (!isSealed(stored)) return stored as A | undefined;
  // The parser's own message would quote the secret.
  return yield* Effect.mapError(
    Schema.decodeUnknownEither(schema)(yield* secrets.decrypt(at, stored)),
    () => new StoreError({ message: `The secret "${at.key}" in ${at.scope} does not have the expected form` }),
  );
});
