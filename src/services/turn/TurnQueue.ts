// Picks each conversation's next stored message, gets it a turn slot, and claims it.
import * as Effect from "effect/Effect";
import * as FiberRef from "effect/FiberRef";
import { type InboxEvent, transitionOrThrow } from "../../domain/inbox/InboxMachine.js";
import { hasMessage, type InboxRecord, type MessageRecord } from "../../domain/inbox/InboxRecord.js";
import { MAX_MERGED, mergedWith, quietPeriod } from "../../domain/inbox/Merging.js";
import type { Account } from "../account/Account.js";
import type { SendQueue } from "../outbound/SendQueue.js";
import { Placement } from "../ports/Placement.js";
import { inBackground } from "../ports/store/BackgroundReads.js";
import { Inbox } from "../ports/store/Inbox.js";
import type { Conflict, StoreError } from "../ports/store/StoreError.js";
import { Values } from "../ports/store/Values.js";
import { Events } from "../runtime/Events.js";
import { withCleanUp } from "../runtime/Finally.js";
import { type LaneStep, type Lanes, makeLanes } from "../runtime/Lanes.js";
import { monotonicMillis } from "../runtime/MonotonicTime.js";
import { makeTurnSignals } from "./AgentRun.js";
import { makeApplyAmendment } from "./Amendments.js";
import { CrashIsolation, hasNoAttemptsLeft } from "./CrashIsolation.js";
import { ACCESS_REVOKED, type RunningTurn, stopIfNeeded } from "./RunningTurns.js";
import { isRevoked } from "./SenderAccess.js";
import { makeTurnRunner, type RunResult, type TurnRunner, type TurnRunnerNeeds } from "./TurnRunner.js";
import { makeTurnSlots } from "./TurnSlots.js";
import { currentTurnWaits, makeTurnWaits } from "./Waiting.js";

/** Turns that wait, and so hold no slot, still hold memory. */
const MAX_WAITING_TURNS = 10_000;
/** Past this many, conversations that need a slot stay in the store until the sweep finds them. */
const MAX_QUEUED_FOR_SLOT = 2000;
/** A lane is woken when its wait ends. It looks again after this long in case that wake-up was lost. */
const RECHECK_MS = 10_000;
const CHECK_RUNNING_EVERY_MS = 3000;

export interface TurnQueue extends Lanes<InboxRecord> {
  /** Takes a slot for a message that can start its turn as it is stored. Call it only from `enter`'s `mayClaim`. */
  readonly startsAtOnce: (record: InboxRecord) => boolean;
  /** What the record at the front of its conversation waits for, where only this node's memory knows. */
  readonly waitOf: (record: InboxRecord) => string | undefined;
}

type Step = Effect.Effect<LaneStep, StoreError | Conflict>;

export const makeTurnQueue = Effect.fnUntraced(function* (
  account: Account,
  sendQueue: SendQueue,
): Effect.fn.Return<TurnQueue, never, TurnRunnerNeeds | Placement | CrashIsolation> {
  const { settings, now, deadlines } = account;
  const [inbox, values, events] = [yield* Inbox, yield* Values, yield* Events];
  const [placement, isolation, clock] = [yield* Placement, yield* CrashIsolation, yield* Effect.clock];
  const services = { account, inbox, values };
  const runner: TurnRunner = yield* makeTurnRunner(account, sendQueue, (work) => lanes.critical(work));
  const applyAmendment = yield* makeApplyAmendment(account, runner);
  const slots = makeTurnSlots(() => settings.maxConcurrentTurns);
  const running = new Map<string, RunningTurn>();
  const isolated = new Map<string, (cleared: boolean) => void>();
  const leaveIsolation = (key: string, cleared: boolean): void => {
    isolated.get(key)?.(cleared);
    isolated.delete(key);
  };
  let checkedAt = 0;
  const elapsed = (): number => monotonicMillis(clock);

  /** Every write here is fenced, so a node that has lost the account cannot spend or interrupt the new owner's turns. */
  const apply = <R extends InboxRecord>(before: R, event: InboxEvent): Effect.Effect<R, StoreError | Conflict> =>
    Effect.suspend(() => {
      const after = transitionOrThrow(before, event, now()) as R;
      return Effect.map(inbox.update(before, after, account.connection.fence()), () => {
        events.publish({ type: "inbox", record: after });
        return after;
      });
    });

  const checkRunning = (key: string): Effect.Effect<void> =>
    Effect.suspend(() => {
      const turn = running.get(key);
      turn?.waits.nudge();
      return turn ? stopIfNeeded(services, turn) : Effect.void;
    });

  const run = (record: MessageRecord, merged: ReadonlyArray<MessageRecord>): Effect.Effect<RunResult, Conflict> =>
    Effect.suspend(() => {
      const { conversation, message } = record;
      const onWait = (): void => leaveIsolation(conversation, true);
      const waits = makeTurnWaits({ slots, conversation, message, deadlines, elapsed, onWait });
      const turn = { record, merged, signals: makeTurnSignals(), waits };
      // This need not be undone: the fiber's next turn sets it again, and `waits` does nothing once its turn is over.
      const work = Effect.zipRight(FiberRef.set(currentTurnWaits, waits), runner.run(record, merged, turn));
      return withCleanUp(
        () => {
          running.set(conversation, turn);
          return lanes.isDirty(conversation) ? Effect.zipRight(checkRunning(conversation), work) : work;
        },
        () => running.delete(conversation),
      );
    });

  const then = (work: Effect.Effect<unknown, StoreError | Conflict>): Step => Effect.as(work, "more");

  const giveUp = (head: MessageRecord): Step =>
    then(runner.abandon(head, "dead", `It did not finish in ${head.attempts} attempts`));

  const afterCrash = (head: MessageRecord): Step =>
    Effect.map(apply(head, { type: "interrupted" }), (after) => {
      if (after.interruptions !== head.interruptions) isolation.interrupted(after, elapsed());
      return "more";
    });

  /** Claims and runs a turn if there is room for it. Otherwise its lane sleeps, holding nothing, until there is. */
  const start = (head: MessageRecord, merged: ReadonlyArray<MessageRecord>): Step => {
    const { conversation, message, command } = head;
    const wake = (): void => lanes.wake(conversation);
    const decision = isolation.decide(head, elapsed(), deadlines, wake);
    if (decision.type === "dead") return giveUp(head);
    if (decision.type === "wait") return Effect.succeed(now() + (decision.ms ?? RECHECK_MS));
    isolated.set(conversation, decision.leave);
    const needsAgent = command !== "stop" && command !== "new";
    if (needsAgent && !slots.tryAcquire(conversation, message)) {
      if (slots.queueLength() >= MAX_QUEUED_FOR_SLOT && !slots.isQueued(conversation)) return Effect.succeed("idle");
      slots.enqueue(conversation, message, wake);
      return Effect.succeed(now() + RECHECK_MS);
    }
    const claim: InboxEvent = {
      type: "claimed",
      merged: merged.length || undefined,
      lastAttempt: decision.lastAttempt,
    };
    const ran = Effect.flatMap(apply(head, claim), (claimed) => run(claimed, merged));
    return then(Effect.tap(ran, () => leaveIsolation(conversation, true)));
  };

  const readMerged = (head: MessageRecord): Effect.Effect<ReadonlyArray<MessageRecord>, StoreError> =>
    Effect.map(inbox.waiting(account.id, head.conversation, MAX_MERGED), (waiting) =>
      mergedWith(
        head,
        waiting.filter(hasMessage).filter(({ id }) => id !== head.id),
        settings,
      ),
    );

  const runNext = Effect.fnUntraced(function* (key: string): Effect.fn.Return<LaneStep, StoreError | Conflict> {
    const [head, second] = account.identity.current() === undefined ? [] : yield* inbox.waiting(account.id, key, 2);
    if (head === undefined) return "idle";
    const [passing] = second && inbox.pendingAmendments ? yield* inbox.pendingAmendments(account.id, key) : [];
    const next = passing ?? head;
    if (next.amendment) return yield* then(applyAmendment(next, next.amendment));
    if (!hasMessage(head)) return yield* then(apply(head, { type: "dropped", reason: "it has no content" }));
    if (!account.identity.owns(head.identity)) {
      const reason = "It came while the account was someone else on the platform";
      return yield* then(apply(head, { type: "held", reason }));
    }
    if (second && head.command !== "stop" && (yield* inbox.pendingStop(account.id, key))) {
      return yield* then(runner.abandon(head, "dropped", "stopped"));
    }
    if (yield* isRevoked(account, values, head)) return yield* then(runner.abandon(head, "dropped", ACCESS_REVOKED));
    if (head.status === "running") return yield* afterCrash(head);
    if (hasNoAttemptsLeft(head)) return yield* giveUp(head);
    const retryAt = head.nextAttemptAt ? head.nextAttemptAt + account.clockWatch.stepSince(head.updatedAt) : 0;
    if (retryAt > now()) return retryAt;

    // In a long queue of ordinary messages, the second record is enough to show that nothing merges.
    const mayMerge =
      second !== undefined &&
      (quietPeriod(head, settings) > 0 || (hasMessage(second) && mergedWith(head, [second], settings).length > 0));
    const merged = mayMerge ? yield* readMerged(head) : [];
    const newest = merged.at(-1) ?? head;
    const quiet = merged.length + 1 < MAX_MERGED ? quietPeriod(newest, settings, merged.length > 0) : 0;
    // After a restart the next part may still be with the platform. A start in the future is from a wrong clock.
    const { since } = account.connection.status();
    const wholeAt = Math.max(newest.receivedAt, since > now() ? 0 : since) + quiet;
    // A wait longer than the quiet period means that the clock was set back.
    if (wholeAt > now() && wholeAt <= now() + quiet) return wholeAt;
    return yield* start(head, merged);
  });

  const runClaimed = (claimed: MessageRecord): Step =>
    Effect.map(run(claimed, []), (result) => (result === "ended" ? "idle" : "more"));

  const afterConflict = ({ change }: Conflict): Effect.Effect<LaneStep> =>
    change === "Fence" ? Effect.as(account.connection.deposed, "idle") : Effect.succeed("more");

  const drain = (key: string, claimed: InboxRecord | undefined): Effect.Effect<LaneStep, StoreError> =>
    withCleanUp(
      () =>
        Effect.catchTag(claimed && hasMessage(claimed) ? runClaimed(claimed) : runNext(key), "Conflict", afterConflict),
      (exit) => {
        const keepsPlace = exit._tag === "Success" && typeof exit.value === "number" && slots.isQueued(key);
        leaveIsolation(key, false);
        if (!keepsPlace) slots.release(key);
      },
    );

  const lanes: Lanes<InboxRecord> = makeLanes({
    name: "turn lane",
    accountId: account.id,
    capacity: settings.maxConcurrentTurns + MAX_WAITING_TURNS,
    elsewhere: (key) => placement.signal(account.id, "turn", key),
    // A sweep or a bulk cancellation has every running turn checked at once.
    onNudge: (key) => inBackground(checkRunning(key)),
    drain,
  });

  return {
    ...lanes,
    open: (graceMs) => Effect.zipRight(Effect.sync(slots.clear), lanes.open(graceMs)),
    hasRoom: (priority, onRoom) => {
      if (slots.queueLength() < MAX_QUEUED_FOR_SLOT / 2) return lanes.hasRoom(priority, onRoom);
      deadlines.after(50, onRoom);
      // The finder is what has running turns checked for a revocation, and it is being held back.
      if (elapsed() - checkedAt >= CHECK_RUNNING_EVERY_MS) {
        checkedAt = elapsed();
        for (const key of running.keys()) lanes.offer(key, priority);
      }
      return false;
    },
    waitOf: ({ id, conversation }) => {
      const turn = running.get(conversation);
      if (turn?.record.id === id) return turn.waits.reason();
      return slots.isQueued(conversation) ? "a turn slot" : undefined;
    },
    startsAtOnce: (record) =>
      hasMessage(record) &&
      quietPeriod(record, settings) === 0 &&
      slots.tryAcquire(record.conversation, record.message),
  };
});
