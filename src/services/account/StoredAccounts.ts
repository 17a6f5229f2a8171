import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { Installation } from "../../domain/admin/AccountRequests.js";
import type { Forbidden, InvalidRequest, InvalidState, NotRunning } from "../../domain/admin/Errors.js";
import type { NotFound } from "../../domain/intent/SendRequest.js";
import type { StoreError } from "../ports/store/StoreError.js";

/** What is stored unencrypted about an account that was added at run time. Its config is stored apart. */
export const StoredAccount = Schema.Struct({
  channel: Schema.String,
  /** Random, and new with each change. */
  revision: Schema.String,
  maxEventAge: Schema.Number,
  expiresIn: Schema.Number,
  agent: Schema.String,
  /** The account that holds its staff chat, if it has one. */
  staffAccount: Schema.optional(Schema.String),
  /** It has no connection to hold and no files to prune, so it need not run until it is used. */
  canBeIdle: Schema.Boolean,
  updatedAt: Schema.Number,
  updatedBy: Schema.String,
  installation: Schema.optional(Installation),
});
export type StoredAccount = typeof StoredAccount.Type;

export type AccountKeys = Readonly<Record<string, unknown>>;

export interface PutOptions {
  /** Log in before anything is stored. */
  readonly check: boolean;
  /** The keys are an installation's tokens. They replace the stored tokens, and leave the account's settings. */
  readonly installation?: Installation;
}

export type AccountChangeError = InvalidRequest | InvalidState | Forbidden | NotFound | NotRunning | StoreError;

export interface StoredAccountsService {
  /** As this node last read them, without those that the config file also names. */
  readonly all: () => ReadonlyMap<string, StoredAccount>;
  /** Why each account that cannot be built is not running. */
  readonly failures: () => ReadonlyMap<string, string>;
  /** The state of an account that is left to be built later: at its first use, or in the background. */
  readonly stateBeforeBuild: (id: string) => "idle" | "starting" | undefined;
  readonly buildAll: Effect.Effect<void, StoreError>;
  /** Applies what other nodes have stored. */
  readonly sync: Effect.Effect<void, StoreError>;
  /** With `<redacted>` for secrets, and for what the `Caller` may not set. */
  readonly redactedConfig: (id: string) => Effect.Effect<AccountKeys | undefined>;
  /** Adds or replaces an account for the `Caller`. If it fails, nothing has changed. */
  readonly put: (id: string, keys: AccountKeys, options: PutOptions) => Effect.Effect<void, AccountChangeError>;
  /** Stops it, and deletes its config and its login. Its records stay. */
  readonly remove: (id: string) => Effect.Effect<void, AccountChangeError>;
}

/** The accounts that were added at run time. A gateway that was put together from `Gateway.layerCore` has none. */
export class StoredAccounts extends Context.Tag("waybill/StoredAccounts")<StoredAccounts, StoredAccountsService>() {}
