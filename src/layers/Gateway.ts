import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Option from "effect/Option";
import type { StoredAccounts } from "../services/account/StoredAccounts.js";
import type { Admin } from "../services/admin/Admin.js";
import type { ChannelSetupError } from "../services/ports/Channel.js";
import type { EventLog } from "../services/ports/store/EventLog.js";
import type { Storage } from "../services/ports/store/Storage.js";
import type { StoreError } from "../services/ports/store/StoreError.js";
import type { Transports } from "../services/ports/transport/Transports.js";
import { logUncommittedEvents } from "../services/runtime/EventFeed.js";
import { Events, makeEvents } from "../services/runtime/Events.js";
import { startWhenBuilt } from "../services/runtime/StartGate.js";
import { Supervisor } from "../services/runtime/Supervisor.js";
import { storedAccountsLayer } from "./accounts/StoredAccountsLayer.js";
import { AdminLive } from "./admin/AdminLayer.js";
import { type CoreServices, coreLayer } from "./Core.js";
import { addressOf, type Config, decodeConfig, type GatewayOptions } from "./config/Config.js";
import { type ConfigService, configService } from "./config/ConfigService.js";
import type { ConfigError } from "./config/decode.js";
import { inFile, loadConfig } from "./config/File.js";
import { resolveRuntimeConfig } from "./config/ResolveConfig.js";
import { httpServer, type ListenError, type Listening } from "./http/Server.js";
import { Jobs } from "./Jobs.js";
import { recovery } from "./Recovery.js";
import { SecretsFromEnvironment, secretsLayer } from "./secrets/SecretsLayer.js";
import { type SqlServices, type StoreLocked, sqliteStorage } from "./storage/Sqlite.js";
import { TransportsLive } from "./transport/index.js";

export type GatewayServices = CoreServices | Admin | SqlServices | Transports | ConfigService | StoredAccounts;
export type GatewayError = ConfigError | StoreError | StoreLocked | ChannelSetupError | ListenError;

/** A CLI `command` uses the store but runs no accounts, so on Postgres it takes no lock and joins no cluster. */
type Opener = "gateway" | "command" | /** A command that builds no accounts, and so needs no credentials. */ "store";

const storageFor = ({ database, cluster, data }: Config, opener: Opener): Layer.Layer<SqlServices, GatewayError> => {
  if (database === undefined) return sqliteStorage(data);
  return Layer.unwrapEffect(
    Effect.promise(async (): Promise<Layer.Layer<SqlServices, GatewayError>> => {
      if (cluster && opener === "gateway") {
        const { clusterNode } = await import("./cluster/Cluster.js");
        return clusterNode(database, cluster, data);
      }
      const { postgresStorage } = await import("./storage/postgres/Postgres.js");
      return postgresStorage(database, { as: opener === "gateway" ? "sole" : "guest" }, data);
    }),
  );
};

const presenceFor = (
  { database, cluster }: Config,
  opener: Opener,
): Layer.Layer<never, StoreError, CoreServices | SqlServices> =>
  database === undefined || opener !== "gateway"
    ? Layer.empty
    : Layer.unwrapEffect(
        Effect.promise(async () =>
          (await import("./storage/postgres/Presence.js")).presence(cluster && addressOf(cluster)),
        ),
      );

/** Built before the accounts and closed after them, so that their first and last states are logged. */
const eventsFor = (opener: Opener): Layer.Layer<Events, never, EventLog> =>
  Layer.scoped(
    Events,
    Effect.serviceOption(Events).pipe(
      Effect.map(Option.getOrElse(makeEvents)),
      Effect.tap((events) =>
        opener === "gateway" ? Effect.provideService(logUncommittedEvents, Events, events) : Effect.void,
      ),
    ),
  );

/** The store and the accounts, with no server. The whole config is checked before the store is opened. */
export const openGateway = (config: Config, opener: Opener = "gateway"): Layer.Layer<GatewayServices, GatewayError> =>
  Layer.unwrapEffect(
    Effect.mapBoth(resolveRuntimeConfig(opener === "store" ? { ...config, accounts: {} } : config, config.folder), {
      onFailure: inFile(config.file),
      onSuccess: (runtimeConfig) =>
        Layer.mergeAll(Jobs, AdminLive, presenceFor(config, opener), recovery(config, opener === "gateway")).pipe(
          Layer.provideMerge(storedAccountsLayer(opener !== "store")),
          Layer.provideMerge(configService(config, opener === "gateway")),
          Layer.provideMerge(coreLayer(runtimeConfig, { directory: config.data })),
          Layer.provideMerge(eventsFor(opener)),
          Layer.provideMerge(secretsLayer(config, opener === "gateway")),
          Layer.provideMerge(storageFor(config, opener)),
        ),
    }),
  ).pipe(Layer.provideMerge(TransportsLive), Layer.provide(Supervisor.layer), startWhenBuilt);

const withServer = (config: Config): Layer.Layer<GatewayServices, GatewayError> =>
  config.http && config.listens
    ? startWhenBuilt(Layer.provideMerge(httpServer(config, config.http), openGateway(config)))
    : openGateway(config);

const decodeOptions = (options: GatewayOptions): Effect.Effect<Config, ConfigError> =>
  Effect.suspend(() => decodeConfig(options, process.cwd()));

type WithHttp = GatewayOptions & {
  readonly http:
    | { readonly listen: true }
    | ({ readonly listen?: undefined } & (
        | { readonly basePath?: undefined; readonly token?: unknown }
        | { readonly port: unknown }
        | { readonly host: unknown }
      ));
};

function layer(options: WithHttp): Layer.Layer<GatewayServices | Listening, GatewayError>;
function layer(options?: GatewayOptions): Layer.Layer<GatewayServices, GatewayError>;
function layer(options: GatewayOptions = {}): Layer.Layer<GatewayServices, GatewayError> {
  return Layer.unwrapEffect(Effect.map(decodeOptions(options), withServer));
}

export const Gateway = {
  /** A whole gateway, which runs for as long as the layer does. It listens if `http` says so. */
  layer,

  /** The same, from a config file. */
  layerFromFile: (path: string): Layer.Layer<GatewayServices, GatewayError> =>
    Layer.unwrapEffect(Effect.map(loadConfig(path), withServer)),

  /** The accounts alone, on the storage and transports that are provided to it. */
  layerCore: (
    options: Pick<GatewayOptions, "accounts" | "agents" | "routes">,
  ): Layer.Layer<CoreServices | Admin, GatewayError, Storage | Transports> =>
    decodeOptions(options).pipe(
      Effect.flatMap((config) => resolveRuntimeConfig(config, config.folder)),
      Effect.map((runtimeConfig) =>
        Layer.provideMerge(AdminLive, Layer.provide(coreLayer(runtimeConfig), SecretsFromEnvironment)),
      ),
      Layer.unwrapEffect,
    ),
} as const;
