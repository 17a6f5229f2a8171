// Works out what a waiting record waits for. Where there are several causes, it gives the one that must end first.
import * as Effect from "effect/Effect";
import { detailOf, type EventView, eventViewOf, type IntentDetail } from "../../domain/admin/Views.js";
import { hasMessage, type InboxRecord } from "../../domain/inbox/InboxRecord.js";
import { quietPeriod } from "../../domain/inbox/Merging.js";
import { type DurableSendIntent, isFinished } from "../../domain/intent/Intent.js";
import { priorityOf } from "../../domain/intent/Priority.js";
import type { WaitingFor } from "../../domain/WaitingFor.js";
import { Accounts } from "../account/Accounts.js";
import { AccountStore } from "../ports/store/AccountStore.js";
import { Inbox } from "../ports/store/Inbox.js";
import { IntentStore } from "../ports/store/IntentStore.js";
import type { LaneIndex } from "../ports/store/LaneIndex.js";
import { currentClockWatch } from "../runtime/ClockWatch.js";
import { isCrashSuspect } from "../turn/CrashIsolation.js";
import { configuredAccounts, runningAccounts } from "./AccountLookup.js";
import type { AdminEffect, AdminReturn } from "./AdminContext.js";

type Intent = DurableSendIntent;
type Queued = Pick<Intent, "id" | "accountId" | "conversation" | "nextAttemptAt" | "updatedAt">;

/** What the records of one answer share, so that a page of them costs few queries. */
interface Lookups {
  readonly ofAccount: (accountId: string) => WaitingFor | undefined;
  readonly ahead: (store: LaneIndex<Queued>, record: Queued) => AdminEffect<WaitingFor | undefined>;
  /** When the record's backoff ends, if it has not. */
  readonly retryAt: (record: Queued) => number | undefined;
}

const lookups: AdminEffect<Lookups> = Effect.gen(function* () {
  const running = yield* runningAccounts;
  const statuses = new Map(running?.map((status) => [status.id, status]));
  const configured = yield* configuredAccounts;
  const paused = new Set(yield* (yield* AccountStore).paused);
  const [clock, clockWatch] = [yield* Effect.clock, yield* currentClockWatch];
  const heads = new Map<string, string | undefined>();
  return {
    ofAccount: (id) => {
      const { state, reason } = statuses.get(id) ?? {};
      const cause = reason === undefined ? "" : `: ${reason}`;
      if (!configured.has(id)) return { reason: "account_removed", message: `account ${id}, which is not configured` };
      if (paused.has(id)) return { reason: "paused", message: `account ${id} to be resumed` };
      if (running === undefined) return { reason: "gateway", message: "a gateway to be started" };
      if (state === "parked") return { reason: "parked", message: `account ${id}, which is parked${cause}` };
      return state === "connected" ? undefined : { reason: "connection", message: `account ${id} to connect${cause}` };
    },
    ahead: Effect.fnUntraced(function* (store, { id, accountId, conversation }) {
      const lane = `${accountId} ${conversation}`;
      if (!heads.has(lane)) heads.set(lane, (yield* store.waiting(accountId, conversation, 1))[0]?.id);
      const head = heads.get(lane) ?? id;
      if (head === id) return undefined;
      return { reason: "record_ahead", id: head, message: `${head}, which is first in its conversation` };
    }),
    retryAt: ({ nextAttemptAt, updatedAt }) => {
      const at = nextAttemptAt === undefined ? 0 : nextAttemptAt + clockWatch.stepSince(updatedAt);
      return at > clock.unsafeCurrentTimeMillis() ? at : undefined;
    },
  };
});

const OPERATOR: WaitingFor = { reason: "operator", message: "an operator" };

const sendWaits = (intent: Intent): boolean =>
  !isFinished(intent) && intent.status !== "sending" && intent.status !== "committing";

const eventWaits = ({ status }: InboxRecord): boolean => ["pending", "running", "held"].includes(status);

/** A wait that the intent itself shows, outside its conversation's queue. */
const outsideQueue = ({ held, sendAt, chain, step }: Intent): WaitingFor | undefined => {
  const until = sendAt ?? chain?.sendAt;
  if (held) return OPERATOR;
  if (until !== undefined) return { reason: "schedule", message: "its scheduled time", until };
  if (step?.standby) return { reason: "fallback", message: `the earlier steps of ${step.of} to fail`, id: step.of };
  const id = chain?.steps[Math.max(0, chain.started - 1)]?.id;
  return id === undefined ? undefined : { reason: "fallback", message: `its current step, ${id}`, id };
};

const ofSend = Effect.fnUntraced(function* (known: Lookups, intent: Intent): AdminReturn<WaitingFor> {
  const outer = outsideQueue(intent) ?? known.ofAccount(intent.accountId);
  const blocker = outer ?? (yield* known.ahead(yield* IntentStore, intent));
  if (blocker) return blocker;
  const { failure, doubt, message } = intent;
  const limiter = (yield* Accounts).find(intent.accountId)?.account.rateLimiter;
  const retryAt = known.retryAt(intent);
  const limitedUntil = limiter?.blockedUntil(message.target) || (failure?.kind === "rate_limit" ? retryAt : undefined);
  if (limitedUntil) return { reason: "rate_limit", message: "the platform's rate limit to end", until: limitedUntil };
  if (retryAt !== undefined) {
    const what = doubt ? "the next try at learning whether it was sent" : "its next attempt";
    return { reason: "retry", message: failure ? `${what}, after: ${failure.message}` : what, until: retryAt };
  }
  const turn = `its turn at ${priorityOf(intent)} priority`;
  return limiter?.isPaced(message.target)
    ? { reason: "pacing", message: `${turn}, within the platform's sending rate` }
    : { reason: "queue", message: turn };
});

const ofEvent = Effect.fnUntraced(function* (known: Lookups, record: InboxRecord): AdminReturn<WaitingFor | undefined> {
  if (record.status === "held") return OPERATOR;
  const account = known.ofAccount(record.accountId);
  const handle = (yield* Accounts).find(record.accountId);
  const message = handle?.turnWaitOf(record);
  if (record.status === "running") return message === undefined ? undefined : { reason: "turn", message };
  // Turns run while the account reconnects. Only their answers wait.
  const outer = account?.reason === "connection" ? undefined : account;
  const blocker = outer ?? (yield* known.ahead(yield* Inbox, record));
  const until = known.retryAt(record);
  if (blocker) return blocker;
  if (until !== undefined) return { reason: "retry", message: "its next attempt", until };
  if (message !== undefined) return { reason: "queue", message };
  if (isCrashSuspect(record)) return { reason: "queue", message: "other turns that crashes interrupted to be cleared" };
  const expectsMore = handle && hasMessage(record) && quietPeriod(record, handle.account.settings) > 0;
  return { reason: "queue", message: expectsMore ? "more from its sender, for a moment" : "a turn slot" };
});

const describeAll =
  <Item, View>(
    waits: (item: Item) => boolean,
    explain: (known: Lookups, item: Item) => AdminEffect<WaitingFor | undefined>,
    viewOf: (item: Item, bodies?: boolean) => View,
  ) =>
  (items: ReadonlyArray<Item>, bodies?: boolean): AdminEffect<ReadonlyArray<View>> =>
    items.some(waits)
      ? Effect.flatMap(lookups, (known) =>
          Effect.forEach(items, (item) =>
            waits(item)
              ? Effect.map(explain(known, item), (waitingFor): View => ({ ...viewOf(item, bodies), waitingFor }))
              : Effect.succeed(viewOf(item, bodies)),
          ),
        )
      : Effect.succeed(items.map((item) => viewOf(item, bodies)));

type Describe<Item, View> = (items: ReadonlyArray<Item>, bodies?: boolean) => AdminEffect<ReadonlyArray<View>>;

/** Views of records, with `waitingFor` on those that wait. */
export const describeIntents: Describe<Intent, IntentDetail> = describeAll(sendWaits, ofSend, detailOf);
export const describeEvents: Describe<InboxRecord, EventView> = describeAll(eventWaits, ofEvent, eventViewOf);
