// What the admin operations run on: the gateway's services, its config, and the accounts that the caller may see.

import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import type { AccountStatus } from "../../domain/AccountStatus.js";
import { InvalidState } from "../../domain/admin/Errors.js";
import type { BackupMade, Check, Reloaded } from "../../domain/admin/Results.js";
import type { SecretsDiscarded, SecretsRotated } from "../../domain/admin/SecretResults.js";
import { DEFAULT_RETENTION_MS } from "../../domain/Limits.js";
import type { CallbackSettings } from "../../domain/settings/CallbackSettings.js";
import type { Accounts } from "../account/Accounts.js";
import type { Outbox } from "../outbound/Outbox.js";
import { type AccountFilter, Queries, type QueriesService } from "../ports/store/Queries.js";
import type { Storage } from "../ports/store/Storage.js";
import type { StoreError } from "../ports/store/StoreError.js";
import { canSeeAccount, VisibleAccounts } from "../runtime/Caller.js";
import type { Events } from "../runtime/Events.js";
import type { Supervisor } from "../runtime/Supervisor.js";
import type { AdminError } from "./Admin.js";

export type AdminServices = Accounts | Outbox | Events | Supervisor | Storage;
export type AdminEffect<A> = Effect.Effect<A, AdminError, AdminServices>;
export type AdminReturn<A> = Effect.fn.Return<A, AdminError, AdminServices>;

export interface ConfiguredAccount {
  readonly channel: string;
  readonly maxEventAge: number;
  readonly expiresIn: number;
}

export interface AdminHostService {
  /** A command that only repairs the store builds no accounts, and knows them from the config alone. */
  readonly configuredAccounts: (only?: Iterable<string>) => ReadonlyMap<string, ConfiguredAccount>;
  readonly retentionMs: () => number;
  readonly callbacks: () => Readonly<Record<string, CallbackSettings>>;
  /** False in a command that has opened the store for itself. */
  readonly running: boolean;
  /** The accounts of gateways on other machines that share the store, or `undefined` if none is running. */
  readonly accountsElsewhere: Effect.Effect<ReadonlyArray<AccountStatus> | undefined, StoreError>;
  /** The disk, and the proxies that the environment sets. */
  readonly checkMachine: Effect.Effect<ReadonlyArray<Check>>;
  /** Deletes the folder in which the account's channel keeps files. */
  readonly removeAccountFiles: (account: string) => Effect.Effect<void, StoreError>;
  /** Deletes a file that a channel's client saved. One that is already gone is no error. */
  readonly removeFile: (path: string) => Effect.Effect<void, StoreError>;
  readonly backup: Effect.Effect<BackupMade, AdminError>;
  readonly reload: Effect.Effect<Reloaded, AdminError>;
  readonly rotateSecrets: Effect.Effect<SecretsRotated, AdminError>;
  readonly discardSecrets: Effect.Effect<SecretsDiscarded, AdminError>;
}

const needsConfig = Effect.suspend(() => new InvalidState({ message: "This gateway was built without a config" }));

/** The parts of the operations that depend on a config and a data folder. The default is a gateway that has neither. */
export class AdminHost extends Context.Reference<AdminHost>()("waybill/AdminHost", {
  defaultValue: (): AdminHostService => ({
    configuredAccounts: () => new Map(),
    retentionMs: () => DEFAULT_RETENTION_MS,
    callbacks: () => ({}),
    running: true,
    accountsElsewhere: Effect.succeed(undefined),
    checkMachine: Effect.succeed([]),
    removeAccountFiles: () => Effect.void,
    removeFile: () => Effect.void,
    backup: needsConfig,
    reload: needsConfig,
    rotateSecrets: needsConfig,
    discardSecrets: needsConfig,
  }),
}) {}

export { canSeeAccount, VisibleAccounts };

/** The visible accounts, narrowed to one if the request names it. */
export const accountFilter = (only?: string): Effect.Effect<AccountFilter> =>
  Effect.map(VisibleAccounts, (visible) =>
    only === undefined ? visible && [...visible] : [only].filter((id) => visible?.has(id) ?? true),
  );

/** A custom store may leave `Queries` out. Operations on a single record still work then. */
export const requireQueries: Effect.Effect<QueriesService, InvalidState> = Effect.flatMap(
  Effect.serviceOption(Queries),
  Effect.mapError(
    () => new InvalidState({ message: "This needs the Queries service, which the gateway's storage does not provide" }),
  ),
);
