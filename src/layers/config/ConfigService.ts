import * as Context from "effect/Context";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import type { Reloaded } from "../../domain/admin/Results.js";
import { Accounts } from "../../services/account/Accounts.js";
import { buildVersionOf, fingerprint } from "../../services/account/RuntimeConfig.js";
import type { StoreError } from "../../services/ports/store/StoreError.js";
import type { Http } from "../../services/ports/transport/Http.js";
import { makeMutex } from "../../services/runtime/Mutex.js";
import { addressesIn, checkAddresses } from "./Addresses.js";
import type { Config } from "./Config.js";
import { ConfigError } from "./decode.js";
import { inFile, loadConfig } from "./File.js";
import { resolveRuntimeConfig } from "./ResolveConfig.js";

export interface ConfigServiceShape {
  /** The config in force. */
  readonly config: () => Config;
  /** Waits until this config is no longer the one in force. */
  readonly replaced: (config: Config) => Effect.Effect<void>;
  /** False in a command that has opened the store for itself. */
  readonly running: boolean;
  /** Reads the file again. If anything in it is wrong, nothing changes. */
  readonly reload: Effect.Effect<Reloaded, ConfigError | StoreError>;
}

/** A gateway's config. One that was put together from `Gateway.layerCore` has none. */
export class ConfigService extends Context.Tag("waybill/ConfigService")<ConfigService, ConfigServiceShape>() {}

const READ_AT_START: ReadonlyArray<string> = ["data", "database", "cluster", "http", "log"];

const startKeysOf = (config: Config): Readonly<Record<string, unknown>> =>
  Object.fromEntries(READ_AT_START.map((key) => [key, config[key as keyof Config]]));

export const configService = (first: Config, running: boolean): Layer.Layer<ConfigService, never, Accounts | Http> =>
  Layer.effect(
    ConfigService,
    Effect.gen(function* () {
      const accounts = yield* Accounts;
      const context = yield* Effect.context<Http>();
      const oneAtATime = makeMutex();
      let current = first;
      let nextReload = yield* Deferred.make<void>();
      const replaced: ConfigServiceShape["replaced"] = (config) =>
        Effect.suspend(() => (config === current ? Deferred.await(nextReload) : Effect.void));

      const reload = Effect.gen(function* () {
        if (first.file === undefined)
          return yield* new ConfigError({ message: "The gateway was started without a config file" });
        const next = yield* loadConfig(first.file);
        // A half-written file, or one that a full disk has emptied, looks like this.
        if (current.namesAccounts && !next.namesAccounts)
          return yield* new ConfigError({
            message: `${first.file}: it names no accounts. To stop them all, write accounts: {}`,
          });
        const runtimeConfig = yield* Effect.mapError(resolveRuntimeConfig(next, next.folder), inFile(first.file));
        const before = new Set(Object.keys(current.accounts));
        for (const { id } of accounts.statuses()) {
          const agent = accounts.settingsOf(id)?.agent ?? "";
          if (before.has(id) || Object.hasOwn(next.accounts, id) || runtimeConfig.agents.has(agent)) continue;
          const message = `${first.file}: agents.${agent} is needed by account ${id}, which was added at run time`;
          return yield* new ConfigError({ message });
        }
        const addresses = addressesIn(next);
        // New and restarted accounts check their addresses when they are built.
        const checks = runtimeConfig.accounts.flatMap((spec) => {
          const running = accounts.find(spec.id)?.account;
          const adapter = running?.buildVersion === buildVersionOf(spec) && running.adapter;
          return adapter ? [checkAddresses(spec, adapter, addresses)] : [];
        });
        const rebuilt = yield* Effect.all(checks).pipe(
          Effect.zipRight(accounts.apply(runtimeConfig)),
          Effect.catchTag("ChannelSetupError", ({ message }) => new ConfigError({ message })),
        );
        const [kept, wanted] = [startKeysOf(first), startKeysOf(next)];
        const reloaded = nextReload;
        [current, nextReload] = [{ ...next, ...kept }, yield* Deferred.make<void>()];
        yield* Deferred.succeed(reloaded, undefined);
        const ids = runtimeConfig.accounts.map(({ id }) => id);
        return {
          started: ids.filter((id) => !before.has(id)),
          restarted: rebuilt.filter((id) => before.has(id)),
          stopped: [...before].filter((id) => !Object.hasOwn(next.accounts, id)),
          needsRestart: READ_AT_START.filter((key) => fingerprint(kept[key]) !== fingerprint(wanted[key])),
        };
      }).pipe(
        Effect.tapBoth({
          onFailure: ({ message }) => Effect.logError(`The config was not reloaded, and nothing changed: ${message}`),
          onSuccess: ({ needsRestart }) =>
            needsRestart.length === 0
              ? Effect.logInfo("The config was reloaded")
              : Effect.logWarning(`The config was reloaded. These keys need a restart: ${needsRestart.join(", ")}`),
        }),
        Effect.uninterruptible,
        oneAtATime,
        Effect.provide(context),
      );
      return { config: () => current, replaced, running, reload };
    }),
  );
