// Connects the admin operations to the config, the data folder and the SQL store, where the gateway has them.

import { rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import * as Clock from "effect/Clock";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as Predicate from "effect/Predicate";
import * as Schema from "effect/Schema";
import { InvalidRequest, InvalidState } from "../../domain/admin/Errors.js";
import { AccountSettings } from "../../domain/settings/Settings.js";
import { StoredAccounts } from "../../services/account/StoredAccounts.js";
import {
  AdminHost,
  type AdminHostService,
  type AdminServices,
  type ConfiguredAccount,
} from "../../services/admin/AdminContext.js";
import { Eraser } from "../../services/admin/Erase.js";
import { Queries } from "../../services/ports/store/Queries.js";
import { StoreError } from "../../services/ports/store/StoreError.js";
import type { Values } from "../../services/ports/store/Values.js";
import { ConfigService, type ConfigServiceShape } from "../config/ConfigService.js";
import { SecretMaintenance } from "../secrets/SecretsLayer.js";
import { Database } from "../storage/Database.js";
import { makeSqlQueries } from "../storage/queries/SqlQueries.js";
import { checkDisk } from "./CheckDisk.js";
import { checkProxyVariables } from "./CheckProxies.js";

const decodeAge = Schema.decodeUnknownOption(AccountSettings.pick("maxEventAge"));
const decodeExpiry = Schema.decodeUnknownOption(AccountSettings.pick("expiresIn"));

const configuredAccount = (keys: unknown): ConfiguredAccount => ({
  channel: String(Predicate.hasProperty(keys, "channel") ? keys.channel : ""),
  maxEventAge: Option.getOrElse(decodeAge(keys), () => AccountSettings.make()).maxEventAge,
  expiresIn: Option.getOrElse(decodeExpiry(keys), () => AccountSettings.make()).expiresIn,
});

const hostOf = (
  { config, running, reload }: ConfigServiceShape,
  store: Context.Context<Database | Values>,
): AdminHostService => ({
  running,
  configuredAccounts: (only) => {
    const [inFile, stored] = [config().accounts, Context.unsafeGet(store, StoredAccounts).all()];
    const found = new Map<string, ConfiguredAccount>();
    for (const id of only ?? [...Object.keys(inFile), ...stored.keys()]) {
      const account = Object.hasOwn(inFile, id) ? configuredAccount(inFile[id]) : stored.get(id);
      if (account) found.set(id, account);
    }
    return found;
  },
  retentionMs: () => config().retention,
  callbacks: () => config().callbacks,
  accountsElsewhere:
    config().database === undefined
      ? Effect.succeed(undefined)
      : Effect.flatMap(
          Effect.promise(() => import("../storage/postgres/Presence.js")),
          ({ accountsElsewhere }) => Effect.provide(accountsElsewhere, store),
        ),
  checkMachine: Effect.map(Effect.all([checkDisk(config().data), checkProxyVariables]), (checks) => checks.flat()),
  removeAccountFiles: (account) =>
    Effect.tryPromise({
      try: async () => {
        const folder = join(config().data, "accounts");
        // A name such as ".." must not lead out of the folder.
        const own = join(folder, encodeURIComponent(account));
        if (dirname(own) === folder) await rm(own, { recursive: true, force: true });
      },
      catch: (cause) => new StoreError({ message: `The account's files cannot be removed: ${cause}` }),
    }),
  removeFile: (path) =>
    Effect.tryPromise({
      try: () => rm(path, { force: true }),
      catch: (cause) => new StoreError({ message: `A received file cannot be deleted: ${cause}` }),
    }),
  backup: Effect.gen(function* () {
    const { backUp } = yield* Effect.promise(() => import("../storage/queries/Backup.js"));
    const name = new Date(yield* Clock.currentTimeMillis).toISOString().replaceAll(":", "-");
    const made = backUp(config(), join(config().data, "backups", name));
    return yield* Effect.mapError(made, ({ message }) => new InvalidState({ message }));
  }),
  rotateSecrets: Context.unsafeGet(store, SecretMaintenance).rotate,
  discardSecrets: Context.unsafeGet(store, SecretMaintenance).discard,
  reload: Effect.catchTag(reload, "ConfigError", ({ message }) => new InvalidRequest({ message })),
});

/** Adds the SQL `Queries`, unless the storage provides its own, and the `AdminHost` of a gateway that has a config. */
export const withAdminServices = Effect.fnUntraced(function* (
  given: Context.Context<AdminServices>,
): Effect.fn.Return<Context.Context<AdminServices>> {
  const database = Option.getOrUndefined(Context.getOption(given, Database));
  if (database === undefined) return given;
  const queries = Option.getOrUndefined(Context.getOption(given, Queries)) ?? (yield* makeSqlQueries(database));
  const context = given.pipe(
    Context.add(Database, database),
    Context.add(Queries, queries),
    Context.add(Eraser, (erasure) =>
      Effect.flatMap(
        Effect.promise(() => import("./erase/SqlEraser.js")),
        ({ eraseFromSql }) => eraseFromSql(database, erasure),
      ),
    ),
  );
  return Option.match(Context.getOption(given, ConfigService), {
    onNone: () => context,
    onSome: (config) => Context.add(context, AdminHost, hostOf(config, context)),
  });
});
