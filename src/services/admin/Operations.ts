// Binds each Admin method to its input Schema and its implementation.

import type * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Schema from "effect/Schema";
import { ApiKeyChanges, NewApiKey } from "../../domain/access/ApiKey.js";
import { ListAccounts, PutAccount } from "../../domain/admin/AccountRequests.js";
import { ListCallbackDeliveries, ReplayCallbacks } from "../../domain/admin/Callbacks.js";
import * as Conversations from "../../domain/admin/Conversations.js";
import { Erase } from "../../domain/admin/Erase.js";
import { Forbidden, InvalidRequest, NotRunning } from "../../domain/admin/Errors.js";
import * as Requests from "../../domain/admin/Requests.js";
import type { Bulk, Reloaded } from "../../domain/admin/Results.js";
import { GetSummary } from "../../domain/admin/Summary.js";
import { VerifyAccount } from "../../domain/admin/Verification.js";
import { detailOf, eventViewOf, type IntentDetail } from "../../domain/admin/Views.js";
import { decodeStrictly, problemsInWords } from "../../domain/Problems.js";
import { approvePairing, listPairings, revokePairing, setPaused } from "./AccountControl.js";
import { getAccount, listAccounts, putAccount, removeAccount } from "./AccountList.js";
import { requireKnownAccount, runningAccounts } from "./AccountLookup.js";
import type { AdminError, AdminOperations } from "./Admin.js";
import { type AdminEffect, AdminHost, type AdminServices, VisibleAccounts } from "./AdminContext.js";
import { describeWithAnswers } from "./Answers.js";
import { changeKey, createKey, listKeys, revokeKey } from "./ApiKeys.js";
import { discardCallbacks, listCallbackDeliveries, listCallbacks, replayCallbacks } from "./Callbacks.js";
import { cancelEvent } from "./CancelEvent.js";
import { listConversations, showConversation } from "./Conversations.js";
import { doctor } from "./Doctor.js";
import { erase } from "./Erase.js";
import { listHandoffs, listQuestions, releaseHandoff } from "./People.js";
import { listQuarantined, resolveQuarantined } from "./QuarantinedRows.js";
import { BULK_PAGE, type RepairAction, repairAll, repairIntent, retryEvent } from "./Repair.js";
import { prune } from "./Retention.js";
import { getEvent, getIntent, searchByKey, searchEvents, searchIntents } from "./Search.js";
import { changeMessage } from "./SentMessages.js";
import { getSeries, getStatus } from "./Status.js";
import { getSummary } from "./Summary.js";
import { trace } from "./Trace.js";
import { verifyAccount } from "./verify/Verify.js";
import { describeIntents } from "./WaitingFor.js";

const DEFAULT_LIMIT = 50;

/** Bounds such as a page's size are checked when decoding from text, so a value is encoded and decoded again. */
const validate = <A, I>(schema: Schema.Schema<A, I>, input: unknown): Either.Either<A, InvalidRequest> =>
  decodeStrictly(Schema.typeSchema(schema), input).pipe(
    Either.flatMap((typed) => decodeStrictly(schema, Schema.encodeSync(schema)(typed))),
    Either.mapLeft((problems) => new InvalidRequest({ message: problemsInWords(problems) })),
  );

const wholeGateway = <A>(operation: AdminEffect<A>): AdminEffect<A> =>
  Effect.flatMap(VisibleAccounts, (visible) =>
    visible
      ? new Forbidden({ message: "This affects the whole gateway, and needs access to every account" })
      : operation,
  );

const repairOne = (id: string, action: RepairAction): AdminEffect<IntentDetail> =>
  Effect.map(
    Effect.flatMap(getIntent(id), (intent) => repairIntent(intent, action)),
    detailOf,
  );

const repairMany = (given: Parameters<typeof searchIntents>[0], action: RepairAction): AdminEffect<Bulk> =>
  Effect.flatMap(searchIntents(given, BULK_PAGE), (page) => repairAll(page, (intent) => repairIntent(intent, action)));

const reload: AdminEffect<Reloaded> = Effect.gen(function* () {
  const host = yield* AdminHost;
  if (host.running) return yield* host.reload;
  const message = (yield* runningAccounts)
    ? "The gateway runs elsewhere, and reads its own file. Reload it there."
    : "No gateway is running";
  return yield* new NotRunning({ message });
});

export const makeAdmin = (context: Context.Context<AdminServices>): AdminOperations => {
  const method =
    <A, I, Output>(schema: Schema.Schema<A, I>, run: (input: A) => AdminEffect<Output>) =>
    (input?: A): Effect.Effect<Output, AdminError> =>
      Effect.suspend(() => Effect.provide(Effect.flatMap(validate(schema, input ?? {}), run), context));

  return {
    getStatus: method(Requests.NoInput, () => getStatus),
    getSummary: method(GetSummary, getSummary),
    getSeries: method(Requests.GetSeries, getSeries),
    trace: method(Requests.Trace, trace),
    runningAccounts: method(Requests.NoInput, () => runningAccounts),
    checkAccount: method(Requests.ById, ({ id }) => requireKnownAccount(id)),

    listIntents: method(Requests.ListIntents, ({ limit = DEFAULT_LIMIT, bodies, idempotencyKey: key, ...given }) =>
      Effect.flatMap(
        key === undefined ? searchIntents(given, { order: "newest", limit }) : searchByKey(key, given),
        ({ items, next }) => Effect.map(describeIntents(items, bodies), (items) => ({ items, next })),
      ),
    ),
    showIntent: method(Requests.ShowIntent, ({ id, bodies }) =>
      Effect.flatMap(getIntent(id), (intent) =>
        Effect.map(describeIntents([intent], bodies), ([detail]) => detail as IntentDetail),
      ),
    ),
    retryIntent: method(Requests.ById, ({ id }) => repairOne(id, { type: "retry" })),
    cancelIntent: method(Requests.ById, ({ id }) => repairOne(id, { type: "cancel" })),
    resolveIntent: method(Requests.ResolveIntent, ({ id, as, platformMessageId }) =>
      as === "resend" && platformMessageId !== undefined
        ? new InvalidRequest({ message: '"platformMessageId" is for a part that was sent' })
        : repairOne(id, { type: as, platformMessageId }),
    ),
    retryIntents: method(Requests.RetryIntents, (given) => repairMany(given, { type: "retry" })),
    cancelIntents: method(Requests.CancelIntents, (given) => repairMany(given, { type: "cancel" })),
    resolveIntents: method(Requests.ResolveIntents, ({ as, ...given }) => repairMany(given, { type: as })),
    editMessage: method(Requests.EditMessage, ({ id, account, to, wait, ...content }) =>
      changeMessage("edit", { id, account, to, wait }, content),
    ),
    deleteMessage: method(Requests.DeleteMessage, (which) => changeMessage("delete", which)),

    listInbox: method(Requests.ListInbox, ({ limit = DEFAULT_LIMIT, bodies, ...given }) =>
      Effect.flatMap(searchEvents(given, { order: "newest", limit }), ({ items, next }) =>
        Effect.map(describeWithAnswers(items, bodies), (items) => ({ items, next })),
      ),
    ),
    retryInboxEvent: method(Requests.ById, ({ id }) =>
      Effect.map(Effect.flatMap(getEvent(id), retryEvent), eventViewOf),
    ),
    retryInboxEvents: method(Requests.RetryInboxEvents, (given) =>
      Effect.flatMap(searchEvents(given, BULK_PAGE), (page) => repairAll(page, retryEvent)),
    ),
    cancelInboxEvent: method(Requests.ById, ({ id }) =>
      Effect.map(Effect.flatMap(getEvent(id), cancelEvent), eventViewOf),
    ),
    cancelInboxEvents: method(Requests.CancelInboxEvents, (given) =>
      Effect.flatMap(searchEvents(given, BULK_PAGE), (page) => repairAll(page, cancelEvent)),
    ),

    listConversations: method(Conversations.ListConversations, listConversations),
    showConversation: method(Conversations.ShowConversation, showConversation),
    listQuestions: method(Conversations.ListQuestions, listQuestions),
    listHandoffs: method(Conversations.ListHandoffs, listHandoffs),
    releaseHandoff: method(Conversations.ReleaseHandoff, releaseHandoff),

    listAccounts: method(ListAccounts, listAccounts),
    getAccount: method(Requests.ById, ({ id }) => getAccount(id)),
    putAccount: method(PutAccount, putAccount),
    removeAccount: method(Requests.ById, ({ id }) => removeAccount(id)),
    verifyAccount: method(VerifyAccount, (given) => wholeGateway(verifyAccount(given))),
    pauseAccount: method(Requests.ById, ({ id }) => setPaused(id, true)),
    resumeAccount: method(Requests.ById, ({ id }) => setPaused(id, false)),
    listPairings: method(Requests.ListPairings, listPairings),
    approvePairing: method(Requests.ApprovePairing, ({ code }) => approvePairing(code)),
    revokePairing: method(Requests.RevokePairing, revokePairing),

    createKey: method(NewApiKey, (given) => wholeGateway(createKey(given))),
    listKeys: method(Requests.NoInput, () => wholeGateway(listKeys)),
    changeKey: method(ApiKeyChanges, (changes) => wholeGateway(changeKey(changes))),
    revokeKey: method(Requests.ById, ({ id }) => wholeGateway(revokeKey(id))),

    listCallbacks: method(Requests.NoInput, () => wholeGateway(listCallbacks)),
    listCallbackDeliveries: method(ListCallbackDeliveries, (given) => wholeGateway(listCallbackDeliveries(given))),
    replayCallbacks: method(ReplayCallbacks, (given) => wholeGateway(replayCallbacks(given))),
    discardCallbacks: method(Requests.ById, ({ id }) => wholeGateway(discardCallbacks(id))),

    listQuarantined: method(Requests.NoInput, () => Effect.map(listQuarantined, (items) => ({ items }))),
    restoreQuarantined: method(Requests.ById, ({ id }) => wholeGateway(resolveQuarantined("restore", id))),
    discardQuarantined: method(Requests.ById, ({ id }) => wholeGateway(resolveQuarantined("discard", id))),

    prune: method(Requests.Prune, (request) => wholeGateway(prune(request))),
    erase: method(Erase, erase),
    backup: method(Requests.NoInput, () => wholeGateway(Effect.flatMap(AdminHost, (host) => host.backup))),
    reload: method(Requests.NoInput, () => wholeGateway(reload)),
    rotateSecrets: method(Requests.NoInput, () =>
      wholeGateway(Effect.flatMap(AdminHost, (host) => host.rotateSecrets)),
    ),
    discardSecrets: method(Requests.NoInput, () =>
      wholeGateway(Effect.flatMap(AdminHost, (host) => host.discardSecrets)),
    ),
    doctor: method(Requests.NoInput, () => wholeGateway(doctor)),
  };
};
