// Encrypts the store's secrets under the keyring, and rotates its keys.
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Layer from "effect/Layer";
import type { SecretsDiscarded, SecretsRotated } from "../../domain/admin/SecretResults.js";
import { Secrets, type SecretsService } from "../../services/ports/Secrets.js";
import { StoreError } from "../../services/ports/store/StoreError.js";
import { makeMutex } from "../../services/runtime/Mutex.js";
import type { Config } from "../config/Config.js";
import { Database, type DatabaseService } from "../storage/Database.js";
import { keyIdOf, type SecretKey, seal, unseal } from "./Cipher.js";
import { addKeyToFile, HOW_TO_MAKE_A_KEY, KEY_VARIABLE, type Keyring, keyFileIn, readKeyring } from "./Keyring.js";
import { deleteSecrets, keyIdsInUse, rewriteSecrets, UNENCRYPTED } from "./SecretRows.js";

export interface SecretMaintenanceService {
  /** Encrypts every secret again, under the environment's first key or else under a new key in the file. */
  readonly rotate: Effect.Effect<SecretsRotated, StoreError>;
  /** Deletes the secrets whose key is missing. */
  readonly discard: Effect.Effect<SecretsDiscarded, StoreError>;
}

export class SecretMaintenance extends Context.Tag("waybill/SecretMaintenance")<
  SecretMaintenance,
  SecretMaintenanceService
>() {}

const find = ({ environment, file }: Keyring, id: string): SecretKey | undefined =>
  [...environment, ...file].find((key) => key.id === id);

const decryptWith = (
  key: SecretKey,
  ...[at, sealed]: Parameters<SecretsService["decrypt"]>
): Either.Either<unknown, StoreError> =>
  Either.mapLeft(
    unseal(key, at, sealed),
    () => new StoreError({ message: `The secret "${at.key}" in ${at.scope} is damaged, and cannot be decrypted` }),
  );

const make = Effect.fnUntraced(function* (
  { data, database: url, cluster }: Config,
  database: DatabaseService,
  running: boolean,
): Effect.fn.Return<Context.Context<Secrets | SecretMaintenance>, StoreError> {
  const file = keyFileIn(data);
  const oneAtATime = makeMutex();
  let keyring = yield* readKeyring(file);
  const reread = Effect.map(readKeyring(file), (read) => {
    keyring = read;
  });

  const missing = (ids: ReadonlyArray<string>): StoreError =>
    new StoreError({
      message:
        `The store has secrets that were encrypted under the key ${ids.join(" and ")}, which is neither in ` +
        `${KEY_VARIABLE} nor in ${file}. Nothing was changed. Put the key back or, if it is lost, run: waybill secrets discard`,
    });
  const withoutKey = (ids: ReadonlyArray<string>): ReadonlyArray<string> =>
    ids.filter((id) => id !== UNENCRYPTED && !find(keyring, id));
  const requireKeysInUse = Effect.filterOrFail(
    keyIdsInUse(database),
    (ids) => withoutKey(ids).length === 0,
    (ids) => missing(withoutKey(ids)),
  );

  const current = (): SecretKey | undefined => keyring.environment[0] ?? (cluster ? undefined : keyring.file[0]);
  // A command may run on another machine than its gateway, which would never see a key that was made here.
  const mayMakeFile = cluster === undefined && (running || url === undefined);
  const check = Effect.suspend(() => {
    const why = cluster ? "to the same value on every node" : "here and for the gateway";
    return current() || mayMakeFile
      ? Effect.void
      : new StoreError({ message: `To store a secret, set ${KEY_VARIABLE} ${why}. ${HOW_TO_MAKE_A_KEY}` });
  });
  const addKey = Effect.all([check, requireKeysInUse, addKeyToFile(file), reread], { discard: true });
  const keyForWriting: Effect.Effect<SecretKey, StoreError> = Effect.suspend(() => {
    const key = current();
    if (key) return Effect.succeed(key);
    return Effect.zipRight(oneAtATime(Effect.unless(addKey, () => current() !== undefined)), keyForWriting);
  });

  const secrets: SecretsService = {
    check,
    encrypt: (at, value) => Effect.map(keyForWriting, (key) => seal(key, at, value)),
    decrypt: Effect.fnUntraced(function* (at, sealed) {
      const id = keyIdOf(sealed);
      // A command may have rotated the file's key since it was read.
      if (!find(keyring, id)) yield* reread;
      return yield* decryptWith(find(keyring, id) ?? (yield* missing([id])), at, sealed);
    }),
  };

  const encryptAgain = (keyId: string): Effect.Effect<number, StoreError> =>
    rewriteSecrets(database, keyId, (at, content) => {
      const stored = Either.try(() => JSON.parse(content));
      // A row that is not JSON is left for the quarantine.
      if (Either.isLeft(stored)) return Effect.succeed(content);
      const value = keyId === UNENCRYPTED ? Effect.succeed(stored.right) : secrets.decrypt(at, stored.right);
      return Effect.map(
        Effect.flatMap(value, (plain) => secrets.encrypt(at, plain)),
        (sealed) => JSON.stringify(sealed),
      );
    });

  const maintenance: SecretMaintenanceService = {
    rotate: Effect.gen(function* () {
      if (keyring.environment.length === 0) yield* oneAtATime(addKey);
      const { id } = yield* keyForWriting;
      const older = (yield* requireKeysInUse).filter((one) => one !== id);
      const counts = yield* Effect.forEach(older, encryptAgain);
      const source = keyring.environment.length === 0 ? file : KEY_VARIABLE;
      return { keyId: id, source, encrypted: counts.reduce((sum, count) => sum + count, 0) };
    }),
    discard: Effect.gen(function* () {
      const keyIds = withoutKey(yield* Effect.zipRight(reread, keyIdsInUse(database)));
      const counts = yield* Effect.forEach(keyIds, (id) => deleteSecrets(database, id));
      return { keyIds, discarded: counts.reduce((sum, count) => sum + count, 0) };
    }),
  };

  // Without its key a gateway would refuse its accounts' webhooks and let their sends expire, so it does not start.
  if (running && (yield* requireKeysInUse).includes(UNENCRYPTED)) yield* encryptAgain(UNENCRYPTED);
  return Context.add(Context.make(Secrets, secrets), SecretMaintenance, maintenance);
});

export const secretsLayer = (config: Config, running: boolean): Layer.Layer<SecretMaintenance, StoreError, Database> =>
  Layer.effectContext(Effect.flatMap(Database, (database) => make(config, database, running)));

/** For a store that the program provides. It has no data folder, so its secrets are encrypted only if a key is set. */
export const SecretsFromEnvironment: Layer.Layer<never, StoreError> = Layer.effectContext(
  Effect.map(readKeyring(undefined), (keyring) => {
    const [first] = keyring.environment;
    if (first === undefined) return Context.empty();
    return Context.make(Secrets, {
      check: Effect.void,
      encrypt: (at, value) => Effect.sync(() => seal(first, at, value)),
      decrypt: (at, sealed) => {
        const key = find(keyring, keyIdOf(sealed));
        const message = `A stored secret needs the key ${keyIdOf(sealed)}, which is not in ${KEY_VARIABLE}`;
        return key ? decryptWith(key, at, sealed) : new StoreError({ message });
      },
    });
  }),
);
