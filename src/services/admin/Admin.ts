import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type { AccountStatus } from "../../domain/AccountStatus.js";
import type { ApiKey, ApiKeyChanges, ApiKeyList, CreatedApiKey, NewApiKey } from "../../domain/access/ApiKey.js";
import type { Pairing } from "../../domain/access/Pairing.js";
import type { AccountDetail, AccountPage, ListAccounts, PutAccount } from "../../domain/admin/AccountRequests.js";
import type * as Callbacks from "../../domain/admin/Callbacks.js";
import type * as Conversations from "../../domain/admin/Conversations.js";
import type { Erase, Erased } from "../../domain/admin/Erase.js";
import type { Forbidden, InvalidRequest, InvalidState, NotRunning } from "../../domain/admin/Errors.js";
import type * as Requests from "../../domain/admin/Requests.js";
import type * as Results from "../../domain/admin/Results.js";
import type { SecretsDiscarded, SecretsRotated } from "../../domain/admin/SecretResults.js";
import type { GetSummary, Summary } from "../../domain/admin/Summary.js";
import type { Verification, VerifyAccount } from "../../domain/admin/Verification.js";
import type { EventView, IntentDetail } from "../../domain/admin/Views.js";
import type { IntentView } from "../../domain/intent/IntentView.js";
import type { SendError } from "../outbound/Outbox.js";

export type AdminError = InvalidRequest | InvalidState | NotRunning | Forbidden | SendError;

type Result<A> = Effect.Effect<A, AdminError>;
type ById = typeof Requests.ById.Type;

/** Each method checks its input. Durations are in milliseconds. */
export interface AdminOperations {
  /** Each account's health and backlog, and whatever needs an operator. */
  readonly getStatus: () => Result<Results.Status>;
  /** Status as totals, with its problems grouped by kind. Its size does not grow with the number of accounts. */
  readonly getSummary: (input?: typeof GetSummary.Type) => Result<Summary>;
  /** Throughput and delay over the last window, in steps, oldest first. The last step is still filling. */
  readonly getSeries: (input?: typeof Requests.GetSeries.Type) => Result<Results.Series>;
  /** The history of an intent, an inbound event or a platform's message id. One platform id can have several. */
  readonly trace: (input: typeof Requests.Trace.Type) => Result<Results.Stories>;
  /** The accounts of the gateway that runs on this store, here or on another machine. `undefined` if none does. */
  readonly runningAccounts: () => Result<ReadonlyArray<AccountStatus> | undefined>;
  /** Fails with `NotFound` unless the account is configured, or has left records behind. */
  readonly checkAccount: (input: ById) => Result<void>;

  /** A page of sends, newest first. */
  readonly listIntents: (input?: typeof Requests.ListIntents.Type) => Result<Results.Page<IntentDetail>>;
  readonly showIntent: (input: typeof Requests.ShowIntent.Type) => Result<IntentDetail>;
  /** Sends a failed, cancelled or held intent after all. Parts that have a receipt are not sent again. */
  readonly retryIntent: (input: ById) => Result<IntentDetail>;
  readonly cancelIntent: (input: ById) => Result<IntentDetail>;
  /** Says of a held send that its part in doubt was sent, or has that part sent again. */
  readonly resolveIntent: (input: typeof Requests.ResolveIntent.Type) => Result<IntentDetail>;
  /** The plural methods change one page of matches, oldest first. */
  readonly retryIntents: (input: typeof Requests.RetryIntents.Type) => Result<Results.Bulk>;
  readonly cancelIntents: (input: typeof Requests.CancelIntents.Type) => Result<Results.Bulk>;
  readonly resolveIntents: (input: typeof Requests.ResolveIntents.Type) => Result<Results.Bulk>;
  readonly editMessage: (input: typeof Requests.EditMessage.Type) => Result<IntentView>;
  readonly deleteMessage: (input: typeof Requests.DeleteMessage.Type) => Result<IntentView>;

  /** A page of inbound events, newest first. */
  readonly listInbox: (input?: typeof Requests.ListInbox.Type) => Result<Results.Page<EventView>>;
  /** Runs the turn of a failed, dead or held event again. */
  readonly retryInboxEvent: (input: ById) => Result<EventView>;
  readonly retryInboxEvents: (input: typeof Requests.RetryInboxEvents.Type) => Result<Results.Bulk>;
  /** Withdraws an event that has not been answered, and stops its turn if that is running. */
  readonly cancelInboxEvent: (input: ById) => Result<EventView>;
  readonly cancelInboxEvents: (input: typeof Requests.CancelInboxEvents.Type) => Result<Results.Bulk>;

  /** The latest conversations, or those that match a person or a chat. */
  readonly listConversations: (
    input?: typeof Conversations.ListConversations.Type,
  ) => Result<Conversations.ConversationList>;
  /** A page of one chat's inbound events and sends together, newest first. */
  readonly showConversation: (
    input: typeof Conversations.ShowConversation.Type,
  ) => Result<Conversations.ConversationPage>;
  /** The questions that turns are waiting on. */
  readonly listQuestions: (input?: typeof Conversations.ListQuestions.Type) => Result<Conversations.QuestionList>;
  /** The conversations that are with staff. */
  readonly listHandoffs: (input?: typeof Conversations.ListHandoffs.Type) => Result<Conversations.HandoffList>;
  /** Gives a conversation back to its agent, and tells both sides. */
  readonly releaseHandoff: (
    input: typeof Conversations.ReleaseHandoff.Type,
  ) => Result<Results.Resolved & { readonly account: string }>;

  /** A page of accounts, those with problems first. */
  readonly listAccounts: (input?: ListAccounts) => Result<AccountPage>;
  readonly getAccount: (input: ById) => Result<AccountDetail>;
  /** Adds or replaces an account that is not in the config file. It logs in first, unless `check` is false. */
  readonly putAccount: (input: PutAccount) => Result<AccountDetail>;
  /** Stops such an account, and deletes its config and its login. Its records stay. */
  readonly removeAccount: (input: ById) => Result<Results.Resolved>;
  /** Sends test messages to a chat, and waits for a reply there, to prove the account against its platform. */
  readonly verifyAccount: (input: VerifyAccount) => Result<Verification>;
  /** Disconnects an account until it is resumed, across restarts too. It still accepts sends. */
  readonly pauseAccount: (input: ById) => Result<Results.Pause>;
  readonly resumeAccount: (input: ById) => Result<Results.Pause>;
  readonly listPairings: (input?: typeof Requests.ListPairings.Type) => Result<Results.PairingList>;
  readonly approvePairing: (input: typeof Requests.ApprovePairing.Type) => Result<Pairing>;
  readonly revokePairing: (input: typeof Requests.RevokePairing.Type) => Result<Results.PairingList>;

  /** Makes an API key. Only this result holds its secret, as `key`. */
  readonly createKey: (input: NewApiKey) => Result<CreatedApiKey>;
  readonly listKeys: () => Result<ApiKeyList>;
  readonly changeKey: (input: ApiKeyChanges) => Result<ApiKey>;
  readonly revokeKey: (input: ById) => Result<ApiKey>;

  /** Each callback receiver, its backlog and its last error. */
  readonly listCallbacks: () => Result<Callbacks.CallbackReceivers>;
  /** What a receiver has not taken: failed callbacks first, then pending ones. */
  readonly listCallbackDeliveries: (
    input: typeof Callbacks.ListCallbackDeliveries.Type,
  ) => Result<Callbacks.CallbackDeliveries>;
  /** Posts a receiver's failed and pending callbacks now. With `since`, it also repeats what was delivered. */
  readonly replayCallbacks: (input: typeof Callbacks.ReplayCallbacks.Type) => Result<Callbacks.CallbacksChanged>;
  /** Deletes a receiver's failed callbacks. */
  readonly discardCallbacks: (input: ById) => Result<Callbacks.CallbacksChanged>;

  /** The newest 1,000 stored rows that could not be decoded. Queues and lists skip them. */
  readonly listQuarantined: () => Result<Results.QuarantineList>;
  /** Queues a row's work again, once it has been repaired or Waybill has been upgraded. */
  readonly restoreQuarantined: (input: ById) => Result<Results.Resolved>;
  /** Deletes a row for good. */
  readonly discardQuarantined: (input: ById) => Result<Results.Resolved>;

  /** Deletes finished records past their retention or `olderThan`, and failed or held work if asked. */
  readonly prune: (input?: typeof Requests.Prune.Type) => Result<Results.Pruned>;
  /** Deletes for good what is stored about one sender or one account, and says what that was. */
  readonly erase: (input: Erase) => Result<Erased>;
  /** Copies the SQLite store and its attachments to a new folder under `backups` in the data folder. */
  readonly backup: () => Result<Results.BackupMade>;
  /** Reads the config file again. A broken file changes nothing. */
  readonly reload: () => Result<Results.Reloaded>;
  /** Encrypts every stored secret again, under the environment's first key or else under a new key in the key file. */
  readonly rotateSecrets: () => Result<SecretsRotated>;
  /** Deletes the stored secrets whose key is missing. */
  readonly discardSecrets: () => Result<SecretsDiscarded>;
  /** Checks the store, the disk, and each account's credentials and scopes. */
  readonly doctor: () => Result<Results.Diagnosis>;
}

export interface AdminService extends AdminOperations {
  /**
   * The same operations, limited to these accounts. Other accounts and their records are `NotFound`, and `prune`,
   * `backup`, `reload`, `doctor`, API keys, secrets and changes to the quarantine are `Forbidden`.
   */
  readonly forAccounts: (accounts: Iterable<string>) => AdminOperations;
}

/** Search, repair, health, trace and retention. The HTTP API, the CLI and metrics all call this. */
export class Admin extends Context.Tag("waybill/Admin")<Admin, AdminService>() {}
