import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type { AccountStatus } from "../../domain/AccountStatus.js";
import type { SendPriority } from "../../domain/intent/Priority.js";
import { NotFound } from "../../domain/intent/SendRequest.js";
import { suggestion } from "../../domain/Problems.js";
import type { ChannelSetupError } from "../ports/Channel.js";
import type { LaneKind, SignalKind } from "../ports/Placement.js";
import type { WebhookHandler } from "../ports/Receive.js";
import type { StoreError } from "../ports/store/StoreError.js";
import type { Account } from "./Account.js";
import type { RuntimeConfig } from "./RuntimeConfig.js";

/** How other services reach an account. Any node accepts its sends and webhooks; the node that runs it does the rest. */
export interface AccountHandle {
  readonly account: Account;
  readonly webhook: WebhookHandler;
  readonly wake: (kind: SignalKind, conversation: string, priority?: SendPriority) => void;
  /** Has the account look through the store for work that no lane knows of. */
  readonly sweep: (lane: LaneKind) => void;
}

export interface AccountsService {
  /** Starts, restarts and stops accounts to match. If any cannot be built, nothing changes. */
  readonly apply: (runtimeConfig: RuntimeConfig) => Effect.Effect<void, StoreError | ChannelSetupError>;
  readonly find: (id: string) => AccountHandle | undefined;
  readonly get: (id: string) => Effect.Effect<AccountHandle, NotFound>;
  /** Each account's status on the node that runs it. */
  readonly statuses: () => ReadonlyArray<AccountStatus>;
  /** A paused account still accepts work, and starts none. It stays so across restarts. */
  readonly setPaused: (id: string, paused: boolean) => Effect.Effect<void, NotFound | StoreError>;
  /** Applies pauses that another node has stored. */
  readonly syncPaused: Effect.Effect<void, StoreError>;
}

export const noSuchAccount = (id: string, known: Iterable<string>): NotFound =>
  new NotFound({ message: `There is no account "${id.slice(0, 100)}". ${suggestion(id, [...known])}` });

export class Accounts extends Context.Tag("waybill/Accounts")<Accounts, AccountsService>() {}
