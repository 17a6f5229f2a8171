// What an operator can do to intents and inbound events. None of it needs the account to be running.

import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import { InvalidState } from "../../domain/admin/Errors.js";
import type { Bulk, Page } from "../../domain/admin/Results.js";
import type { IllegalTransition } from "../../domain/IllegalTransition.js";
import { type InboxEvent, transition } from "../../domain/inbox/InboxMachine.js";
import type { InboxRecord } from "../../domain/inbox/InboxRecord.js";
import { type DurableSendIntent, isFinished } from "../../domain/intent/Intent.js";
import type { IntentEvent } from "../../domain/intent/IntentEvent.js";
import { priorityOf } from "../../domain/intent/Priority.js";
import { AccountSettings } from "../../domain/settings/Settings.js";
import { Accounts } from "../account/Accounts.js";
import { lastLogin } from "../account/Identity.js";
import { AccountsWithHooks } from "../outbound/AccountsWithHooks.js";
import { readLinked, sendersOf } from "../outbound/ChainTimers.js";
import { hasHooks } from "../outbound/FailureHandling.js";
import { makeIntentWriter } from "../outbound/IntentWriter.js";
import { inBackground } from "../ports/store/BackgroundReads.js";
import { Inbox } from "../ports/store/Inbox.js";
import { IntentStore } from "../ports/store/IntentStore.js";
import type { Conflict, StoreError } from "../ports/store/StoreError.js";
import { Values } from "../ports/store/Values.js";
import { callerName } from "../runtime/Caller.js";
import { Events } from "../runtime/Events.js";
import { requireConfiguredAccount } from "./AccountLookup.js";
import type { AdminError } from "./Admin.js";
import { type AdminEffect, AdminHost, type AdminReturn, type AdminServices, canSeeAccount } from "./AdminContext.js";

type Intent = DurableSendIntent;

export type RepairAction =
  { readonly type: "retry" | "resend" | "cancel" } | { readonly type: "sent"; readonly platformMessageId?: string };

const DEFAULT_LIFE_MS = AccountSettings.make().expiresIn;
const MAX_CONFLICTS = 5;

/** The gateway may change the record between our read and our write. It is then read again, and the change repeated. */
const retryOnConflict = <A extends { readonly id: string }>(
  found: A,
  read: (id: string) => Effect.Effect<A | undefined, StoreError>,
  change: (record: A) => Effect.Effect<A, AdminError | IllegalTransition | Conflict, AdminServices>,
  triesLeft = MAX_CONFLICTS,
): AdminEffect<A> =>
  Effect.catchTags(change(found), {
    IllegalTransition: ({ message }) => new InvalidState({ message }),
    Conflict: () =>
      Effect.flatMap(read(found.id), (fresh) =>
        fresh && triesLeft > 0
          ? retryOnConflict(fresh, read, change, triesLeft - 1)
          : new InvalidState({ message: `${found.id} was changed by the gateway meanwhile` }),
      ),
  });

const currentIdentity = Effect.fnUntraced(function* ({
  accountId,
  identity,
}: Intent | InboxRecord): AdminReturn<string> {
  return (yield* Accounts).find(accountId)?.account.identity.binding() ?? (yield* lastLogin(accountId)) ?? identity;
});

/** An account that has left the config will never run them. */
const hasHooksWhenLoaded = Effect.fnUntraced(function* (accountId: string): AdminReturn<boolean> {
  const known = yield* AccountsWithHooks.get(yield* Values, accountId);
  return known !== undefined && (yield* Effect.isSuccess(requireConfiguredAccount(accountId)));
});

const eventFor = Effect.fnUntraced(function* (intent: Intent, action: RepairAction): AdminReturn<IntentEvent> {
  const by = yield* callerName;
  if (action.type === "cancel") return { type: "cancelled", reason: `cancelled by ${by}` };
  if (action.type !== "retry" && !intent.held) {
    const message = `Intent ${intent.id} cannot be resolved: it is ${intent.status}, and not held`;
    return yield* new InvalidState({ message });
  }
  const account = (yield* Accounts).find(intent.accountId)?.account;
  if (action.type === "sent") {
    const receipt = { platformMessageId: action.platformMessageId };
    const hooks = account ? hasHooks(account) : yield* hasHooksWhenLoaded(intent.accountId);
    return { type: "delivered", receipt, by, hooks };
  }
  const settings = account?.settings ?? (yield* AdminHost).configuredAccounts([intent.accountId]).get(intent.accountId);
  const expiresAt = (yield* Clock.currentTimeMillis) + (settings?.expiresIn ?? DEFAULT_LIFE_MS);
  return { type: "retried", expiresAt, identity: yield* currentIdentity(intent), by };
});

/** Cancels a chain's head and its steps in one commit, so that no step starts in between. */
const cancelChain = Effect.fnUntraced(function* (found: Intent): AdminReturn<Intent> {
  const intents = yield* IntentStore;
  const cancel = Effect.fnUntraced(function* (head: Intent) {
    const unfinished = (yield* sendersOf(intents, head)).filter((step) => !isFinished(step));
    const events = [yield* eventFor(head, { type: "cancel" })];
    const staged = yield* (yield* makeIntentWriter()).stage(
      [head, ...unfinished].map((intent) => ({ intent, events })),
    );
    yield* (yield* Values).commit(staged.changes);
    yield* staged.announce;
    for (const { accountId, conversation } of unfinished) (yield* Accounts).find(accountId)?.wake("send", conversation);
    return staged.intents[0] ?? head;
  });
  return yield* retryOnConflict(found, intents.get, cancel);
});

/** In a chain, a cancellation is for the head, and what is done to a held head is for its held step. */
const subjectOf = Effect.fnUntraced(function* (intent: Intent, action: RepairAction): AdminReturn<Intent> {
  const intents = yield* IntentStore;
  if (action.type === "cancel") {
    const head = intent.step && !isFinished(intent) ? yield* readLinked(intents, intent.step.of) : undefined;
    return head && !isFinished(head) && (yield* canSeeAccount)(head.accountId) ? head : intent;
  }
  const step = intent.held ? (yield* sendersOf(intents, intent)).find(({ held }) => held) : undefined;
  return step ?? intent;
});

export const repairIntent = Effect.fnUntraced(function* (given: Intent, action: RepairAction): AdminReturn<Intent> {
  const found = yield* subjectOf(given, action);
  if (found.chain && action.type === "cancel") return yield* cancelChain(found);
  // A send that is queued for an account that no longer exists would only expire.
  if (action.type === "retry" || action.type === "resend") yield* requireConfiguredAccount(found.accountId);
  const intentWriter = yield* makeIntentWriter();
  const repaired = yield* retryOnConflict(found, (yield* IntentStore).get, (intent) =>
    Effect.flatMap(eventFor(intent, action), (event) => intentWriter.apply(intent, [event])),
  );
  (yield* Accounts).find(repaired.accountId)?.wake("send", repaired.conversation, priorityOf(repaired));
  return repaired;
});

export const repairEvent = Effect.fnUntraced(function* (
  found: InboxRecord,
  event: InboxEvent,
): AdminReturn<InboxRecord> {
  const inbox = yield* Inbox;
  const record = yield* retryOnConflict(found, inbox.get, (before) =>
    Clock.currentTimeMillis.pipe(
      Effect.flatMap((now) => transition(before, event, now)),
      Effect.tap((after) => inbox.update(before, after, [])),
    ),
  );
  (yield* Events).publish({ type: "inbox", record });
  (yield* Accounts).find(record.accountId)?.wake("turn", record.conversation);
  return record;
});

/** The turn runs again under the same id, with all its attempts, and does not repeat what it has already sent. */
export const retryEvent = Effect.fnUntraced(function* (found: InboxRecord): AdminReturn<InboxRecord> {
  yield* requireConfiguredAccount(found.accountId);
  return yield* repairEvent(found, { type: "retried", identity: yield* currentIdentity(found), by: yield* callerName });
});

export const clearEvent = (found: InboxRecord): AdminEffect<InboxRecord> =>
  Effect.flatMap(callerName, (by) => repairEvent(found, { type: "cleared", reason: `cleared by ${by}` }));

/** Oldest first, so that retried records keep their order. */
export const BULK_PAGE = { order: "oldest", limit: 200 } as const;

/** Changes the records concurrently, so that they share a commit. One that is refused does not stop the others. */
export const repairAll = Effect.fnUntraced(function* <Item extends { readonly id: string }>(
  { items, next }: Page<Item>,
  repair: (item: Item) => AdminEffect<unknown>,
): AdminReturn<Bulk> {
  const refusalOf = (item: Item): AdminEffect<Bulk["refused"]> =>
    Effect.catchIf(
      Effect.as(repair(item), []),
      ({ _tag }) => _tag !== "StoreError",
      ({ message }) => Effect.succeed([{ id: item.id, message }]),
    );
  const refused = (yield* inBackground(Effect.forEach(items, refusalOf, { concurrency: "unbounded" }))).flat();
  return { changed: items.length - refused.length, refused, next };
});
