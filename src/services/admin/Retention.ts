// Decides what is deleted and when. Held and failed work stays until an operator clears it.

import * as Effect from "effect/Effect";
import { sum } from "effect/Number";
import * as Option from "effect/Option";
import type { Prune } from "../../domain/admin/Requests.js";
import type { Pruned } from "../../domain/admin/Results.js";
import { transition } from "../../domain/inbox/InboxMachine.js";
import type { IntentStatus } from "../../domain/intent/Intent.js";
import { AccountSettings } from "../../domain/settings/Settings.js";
import { Accounts } from "../account/Accounts.js";
import { Blobs } from "../ports/store/Blobs.js";
import { EventLog } from "../ports/store/EventLog.js";
import { Inbox } from "../ports/store/Inbox.js";
import type { FinishedKind } from "../ports/store/Queries.js";
import { StoreFull, skipUnreadable } from "../ports/store/StoreError.js";
import { timeKey } from "../ports/store/ValueTable.js";
import { auditInterrupted } from "../runtime/Audit.js";
import { currentClockWatch } from "../runtime/ClockWatch.js";
import { type AdminEffect, AdminHost, type AdminReturn, type AdminServices, requireQueries } from "./AdminContext.js";
import { fileRemover, removeUnneededFiles } from "./AttachmentFiles.js";
import { deleteChannelCopies } from "./DeleteChannelCopies.js";
import { BULK_PAGE, clearEvent, repairAll, repairIntent } from "./Repair.js";

type Ids = ReadonlyArray<string>;

const STEP = 256;
/** One `prune` call deletes about this many records of a kind, so that its caller can show progress. */
const PRUNED_AT_ONCE = 20_000;
/** A file has no intent while its send is being accepted, and never has one if the caller chose not to store it. */
const ORPHAN_AFTER_MS = 2 * 24 * 60 * 60 * 1000;
const NOTHING_ELSE = { transcripts: 0, values: 0, attachments: 0 };

/** Lists the attachment files once, and gives a function that deletes intents together with theirs. */
const intentRemover = (statuses: ReadonlyArray<IntentStatus>): AdminEffect<(ids: Ids) => AdminEffect<number>> =>
  Effect.zipWith(
    requireQueries,
    fileRemover,
    (queries, removeFiles) => (ids) =>
      queries.deleteIntents(ids, statuses).pipe(
        Effect.tap((deleted) => removeFiles(deleted.map(({ id }) => id))),
        Effect.map(({ length }) => length),
      ),
  );

/** On a full disk, a step that does not fit is split in two. */
const inStepsThatFit = (ids: Ids, remove: (ids: Ids) => AdminEffect<number>): AdminEffect<number> =>
  Effect.catchIf(
    remove(ids),
    (error) => error instanceof StoreFull && ids.length > 1,
    () => {
      const half = ids.length >> 1;
      return Effect.zipWith(inStepsThatFit(ids.slice(0, half), remove), inStepsThatFit(ids.slice(half), remove), sum);
    },
  );

/** Removes an event's content and keeps its dedupe key. False if the event has changed meanwhile. */
const emptyEvent = Effect.fnUntraced(function* (id: string): AdminReturn<boolean> {
  const inbox = yield* Inbox;
  const record = yield* skipUnreadable(inbox.get(id));
  if (record === undefined) return false;
  return yield* transition(record, { type: "emptied" }, record.updatedAt).pipe(
    Effect.flatMap((emptied) => inbox.update(record, emptied, [])),
    Effect.as(true),
    Effect.catchTag("Conflict", "IllegalTransition", () => Effect.succeed(false)),
  );
});

const removeFinished = Effect.fnUntraced(function* (
  kind: FinishedKind,
  before: number,
  most: number,
  remove: (ids: Ids) => AdminEffect<number>,
): AdminReturn<number> {
  const queries = yield* requireQueries;
  let removed = 0;
  let cursor: string | undefined;
  while (removed < most) {
    const ids: Ids = yield* queries.finishedBefore(kind, before, cursor, STEP);
    if (ids.length === 0) break;
    removed += yield* inStepsThatFit(ids, remove);
    cursor = ids.at(-1);
  }
  return removed;
});

/** A dedupe key must last for as long as a redelivery would be answered, however short the retention is. */
const dedupeKeyLifeMs: AdminEffect<number> = Effect.gen(function* () {
  const accounts = yield* Accounts;
  const running = accounts.statuses().map(({ id }) => accounts.find(id)?.account.settings ?? AccountSettings.make());
  const configured = (yield* AdminHost).configuredAccounts().values();
  return [...running, ...configured].reduce((longest, { maxEventAge }) => Math.max(longest, maxEventAge), 0);
});

/** An event whose dedupe key is still needed loses its content now, and is deleted later. */
const pruneEvents = Effect.fnUntraced(function* (before: number, now: number, most: number): AdminReturn<number> {
  const keysBefore = now - (yield* dedupeKeyLifeMs);
  const { deleteEvents } = yield* requireQueries;
  const deleted = yield* removeFinished("events", Math.min(before, keysBefore), most, deleteEvents);
  if (before <= keysBefore) return deleted;
  const emptied = yield* removeFinished("eventsWithContent", before, most - deleted, (ids) =>
    Effect.map(Effect.filter(ids, emptyEvent, { concurrency: "unbounded" }), ({ length }) => length),
  );
  return deleted + emptied;
});

const pruneOrphanFiles = Effect.fnUntraced(function* (before: number): AdminReturn<number> {
  const old = (yield* (yield* Blobs).list).filter(({ storedAt }) => storedAt < before);
  return yield* removeUnneededFiles(old.map(({ id }) => id));
});

/** A channel that cannot do so now is asked again by the next pass. */
const pruneChannelFiles = Effect.fnUntraced(function* (before: number): AdminReturn<void> {
  const accounts = yield* Accounts;
  for (const { id } of accounts.statuses()) {
    const account = accounts.find(id)?.account;
    const forget = account?.adapter.forget;
    if (account && forget) yield* Effect.ignoreLogged(account.call(() => forget({ before })));
  }
});

/** A received file stays for as long as its event has content, since that turn may still run. */
const pruneChannelCopies = (before: number): AdminEffect<unknown> =>
  deleteChannelCopies(
    ({ path, recordId }) =>
      path === undefined
        ? Effect.succeed(true)
        : Effect.flatMap(Inbox, (inbox) => Effect.map(skipUnreadable(inbox.get(recordId)), (event) => !event?.message)),
    timeKey(before, ""),
  ).pipe(Effect.catchAll(({ message }) => Effect.logWarning(`Retention left some of a channel's copies: ${message}`)));

/** Deletes what finished more than `ageMs` ago, up to about `most` records of a kind. */
const pruneFinished = Effect.fnUntraced(function* (ageMs: number, most: number): AdminReturn<Pruned> {
  const queries = yield* requireQueries;
  const now = (yield* currentClockWatch).earliest();
  const before = now - ageMs + 1;
  const intents = yield* removeFinished("intents", before, most, yield* intentRemover(["sent", "cancelled", "failed"]));
  const events = yield* pruneEvents(before, now, most);
  if (Math.max(intents, events) >= most) return { intents, events, ...NOTHING_ELSE, more: true };
  yield* pruneChannelFiles(before);
  yield* pruneChannelCopies(before);
  const eventLog = yield* Effect.serviceOption(EventLog);
  if (Option.isSome(eventLog)) {
    yield* eventLog.value.prune(before);
    yield* Effect.ignore(Effect.provideService(auditInterrupted(now), EventLog, eventLog.value));
  }
  return {
    intents,
    events,
    transcripts: yield* queries.deleteTranscripts(before),
    values: yield* queries.deleteExpiredValues(now),
    attachments: yield* pruneOrphanFiles(now - ORPHAN_AFTER_MS),
    more: false,
  };
});

/** Clears one page each of the failed and the held work that the request asks for. */
const clearUnfinished = Effect.fnUntraced(function* (
  { failed, held }: typeof Prune.Type,
  until: number,
): AdminReturn<Pick<Pruned, "intents" | "events" | "more">> {
  const queries = yield* requireQueries;
  const cleared = { intents: 0, events: 0, more: false };
  const asked = { failed, expired: failed, dead: failed, held };
  for (const status of (["failed", "expired", "held"] as const).filter((status) => asked[status])) {
    const page = yield* queries.findIntents({ accounts: undefined, status, until }, BULK_PAGE);
    // Cancelling first notifies whoever waits for the send, and removes its drafts.
    if (status === "held") yield* repairAll(page, (intent) => repairIntent(intent, { type: "cancel" }));
    const ids = page.items.map(({ id }) => id);
    cleared.intents += yield* inStepsThatFit(ids, yield* intentRemover([status === "failed" ? "failed" : "cancelled"]));
    cleared.more ||= page.next !== undefined;
  }
  for (const status of (["failed", "dead", "held"] as const).filter((status) => asked[status])) {
    const page = yield* queries.findEvents({ accounts: undefined, status, until }, BULK_PAGE);
    cleared.events += (yield* repairAll(page, clearEvent)).changed;
    cleared.more ||= page.next !== undefined;
  }
  return cleared;
});

export const whileDeleting = <A>(work: AdminEffect<A>): AdminEffect<A> =>
  Effect.flatMap(requireQueries, (queries) => queries.whileDeleting(work));

export const prune = Effect.fnUntraced(function* (request: typeof Prune.Type): AdminReturn<Pruned> {
  const now = (yield* currentClockWatch).earliest();
  const cleared = yield* clearUnfinished(request, now - (request.olderThan ?? 0) + 1);
  if (cleared.more) return { ...cleared, ...NOTHING_ELSE };
  const pruned = yield* pruneFinished(request.olderThan ?? (yield* AdminHost).retentionMs(), PRUNED_AT_ONCE);
  if (!pruned.more) yield* (yield* requireQueries).deleteOrphanReceipts(now + 1);
  return { ...pruned, intents: cleared.intents + pruned.intents, events: cleared.events + pruned.events };
}, whileDeleting);

/** The periodic pass. What a failed pass leaves is deleted by the next one. */
export const applyRetention = (retentionMs: number): Effect.Effect<void, never, AdminServices> =>
  Effect.gen(function* () {
    const { more: _, ...removed } = yield* pruneFinished(retentionMs, Number.POSITIVE_INFINITY);
    const before = (yield* currentClockWatch).earliest() - retentionMs + 1;
    if (removed.intents > 0) yield* (yield* requireQueries).deleteOrphanReceipts(before);
    if (Object.values(removed).some(Boolean)) yield* Effect.annotateLogs(Effect.logDebug("Retention ran"), removed);
  }).pipe(
    whileDeleting,
    Effect.catchAll(({ message }) => Effect.logWarning(`Retention could not run: ${message}`)),
  );
