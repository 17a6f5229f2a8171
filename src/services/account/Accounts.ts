import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type { AccountStatus } from "../../domain/AccountStatus.js";
import type { InboxRecord } from "../../domain/inbox/InboxRecord.js";
import type { SendPriority } from "../../domain/intent/Priority.js";
import { NotFound } from "../../domain/intent/SendRequest.js";
import { suggestion } from "../../domain/Problems.js";
import type { AccountSettings } from "../../domain/settings/Settings.js";
import type { ChannelSetupError } from "../ports/Channel.js";
import type { LaneKind, SignalKind } from "../ports/Placement.js";
import type { WebhookHandler } from "../ports/Receive.js";
import type { StoreError } from "../ports/store/StoreError.js";
import type { Account } from "./Account.js";
import type { AccountSpec, RuntimeConfig } from "./RuntimeConfig.js";

/** How other services reach an account. Any node accepts its sends and webhooks; the node that runs it does the rest. */
export interface AccountHandle {
  readonly account: Account;
  readonly webhook: WebhookHandler;
  readonly wake: (kind: SignalKind, conversation: string, priority?: SendPriority) => void;
  /** Has the account look through the store for work that no lane knows of. */
  readonly sweep: (lane: LaneKind) => void;
  /** What an event's turn waits for on this node, such as a turn slot or a person's answer. */
  readonly turnWaitOf: (record: InboxRecord) => string | undefined;
}

export interface AccountsService {
  /** Starts, restarts and stops accounts to match. If any cannot be built, nothing changes. Gives those that it built. */
  readonly apply: (
    runtimeConfig: RuntimeConfig,
  ) => Effect.Effect<ReadonlyArray<string>, StoreError | ChannelSetupError>;
  /**
   * Starts or changes an account that is not in the config. `confirm` runs first, with the account as it was built, or
   * with nothing if only its settings change. If that fails, nothing changes.
   */
  readonly put: <E>(
    spec: AccountSpec,
    confirm: (built: Account | undefined) => Effect.Effect<void, E>,
  ) => Effect.Effect<void, E | StoreError | ChannelSetupError>;
  /** Stops an account that is not in the config. */
  readonly remove: (id: string) => Effect.Effect<void>;
  /** Sets what `load` runs for an unknown name, which another node may have just added. */
  readonly whenMissing: (lookFor: (id: string) => Effect.Effect<void, StoreError>) => void;
  readonly agentNames: () => ReadonlySet<string>;
  /** Also of an account that is idle and not built. */
  readonly settingsOf: (id: string) => AccountSettings | undefined;
  /** Unloads the accounts that have not been used for a while. Call it only when stored work has just been swept. */
  readonly unloadUnused: () => void;
  /** `find` and `load` give any account, whoever the `Caller` is. Only `load` builds one that is idle. */
  readonly find: (id: string) => AccountHandle | undefined;
  readonly load: (id: string) => Effect.Effect<AccountHandle | undefined, StoreError>;
  /** An account that the `Caller` may not use looks the same as one that does not exist. */
  readonly get: (id: string) => Effect.Effect<AccountHandle, NotFound | StoreError>;
  /** Each account's status on the node that runs it, or only those of these accounts. */
  readonly statuses: (only?: Iterable<string>) => ReadonlyArray<AccountStatus>;
  /** A paused account still accepts work, and starts none. It stays so across restarts. */
  readonly setPaused: (id: string, paused: boolean) => Effect.Effect<void, NotFound | StoreError>;
  /** Applies pauses that another node has stored. */
  readonly syncPaused: Effect.Effect<void, StoreError>;
}

export const noSuchAccount = (id: string, known: Iterable<string>): NotFound =>
  new NotFound({ message: `There is no account "${id.slice(0, 100)}". ${suggestion(id, [...known])}` });

export class Accounts extends Context.Tag("waybill/Accounts")<Accounts, AccountsService>() {}
