// Picks each conversation's next stored message, claims it, and stops a running turn when a newer message says so.

import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Queue from "effect/Queue";
import { type InboxEvent, transitionOrThrow } from "../../domain/inbox/InboxMachine.js";
import { hasMessage, type InboxRecord, type MessageRecord } from "../../domain/inbox/InboxRecord.js";
import type { Account } from "../account/Account.js";
import type { SendQueue } from "../outbound/SendQueue.js";
import { Placement } from "../ports/Placement.js";
import { Inbox } from "../ports/store/Inbox.js";
import type { Storage } from "../ports/store/Storage.js";
import type { Conflict, StoreError } from "../ports/store/StoreError.js";
import { Events } from "../runtime/Events.js";
import { type LaneStep, type Lanes, makeLanes } from "../runtime/Lanes.js";
import type { Mutex } from "../runtime/Mutex.js";
import { makeTurnSignals, type TurnSignals } from "./AgentRun.js";
import { MAX_TURN_ATTEMPTS, makeTurnRunner, type RunResult, type TurnRunner } from "./TurnRunner.js";

/** An album is whole once this long has passed without another item. */
const ALBUM_QUIET_MS = 1500;
const MAX_MERGED = 50;
const SUSPECT_AFTER_INTERRUPTIONS = 2;

/** Turns that may be what keeps killing the process rerun one at a time, in the whole gateway. */
export class Quarantine extends Context.Tag("waybill/Quarantine")<Quarantine, Mutex>() {}

export const makeTurnQueue = Effect.fnUntraced(function* (
  account: Account,
  sendQueue: SendQueue,
): Effect.fn.Return<Lanes<InboxRecord>, never, Storage | Events | Placement | Quarantine> {
  const { settings, now } = account;
  const inbox = yield* Inbox;
  const events = yield* Events;
  const placement = yield* Placement;
  const alone = yield* Quarantine;
  const runner: TurnRunner = yield* makeTurnRunner(account, sendQueue, (work) => lanes.critical(work));
  const running = new Map<string, { readonly records: ReadonlyArray<MessageRecord>; readonly signals: TurnSignals }>();

  /** Every write here is fenced, so a node that has lost the account cannot spend or interrupt the new owner's turns. */
  const apply = <R extends InboxRecord>(before: R, event: InboxEvent): Effect.Effect<R, StoreError | Conflict> =>
    Effect.suspend(() => {
      const after = transitionOrThrow(before, event, now()) as R;
      return Effect.map(inbox.update(before, after, account.connection.fence()), () => {
        events.publish({ type: "inbox", record: after });
        return after;
      });
    });

  /** Reads the store, because another node may have received the newer message. */
  const stopIfSuperseded = (key: string): Effect.Effect<void> =>
    Effect.gen(function* () {
      const turn = running.get(key);
      if (turn === undefined) return;
      const stop = (reason: string): Effect.Effect<boolean> => Queue.offer(turn.signals, { type: "stopped", reason });
      if (yield* inbox.pendingStop(account.id, key)) return yield* stop("stopped");
      if (settings.queue !== "interrupt") return;
      const waiting = yield* inbox.waiting(account.id, key, turn.records.length + MAX_MERGED);
      const newer = waiting.find(({ id, trigger }) => !trigger && !turn.records.some((own) => own.id === id));
      // Messages that were already waiting when the turn began, and did not fit in it, do not interrupt it.
      if (newer && turn.records.length < MAX_MERGED && newer.receivedAt >= (turn.records[0]?.updatedAt ?? 0))
        yield* stop("interrupted");
    }).pipe(Effect.ignore);

  const run = (
    key: string,
    claimed: MessageRecord,
    merged: ReadonlyArray<MessageRecord>,
  ): Effect.Effect<RunResult, Conflict> =>
    Effect.flatMap(makeTurnSignals, (signals) => {
      running.set(key, { records: [claimed, ...merged], signals });
      const turn = runner.run(claimed, merged, signals);
      return Effect.ensuring(
        lanes.isDirty(key) ? Effect.zipRight(stopIfSuperseded(key), turn) : turn,
        Effect.sync(() => running.delete(key)),
      );
    });

  const canMerge = (head: MessageRecord, other: MessageRecord): boolean => {
    if (head.command || other.command || other.identity !== head.identity || other.agent !== head.agent) return false;
    if (head.trigger || other.trigger || other.message.sender.id !== head.message.sender.id) return false;
    return (
      settings.queue !== "queue" ||
      (head.message.albumId !== undefined && other.message.albumId === head.message.albumId)
    );
  };

  const mergedInto = (head: MessageRecord): Effect.Effect<ReadonlyArray<MessageRecord>, StoreError> => {
    if (settings.queue === "queue" && head.message.albumId === undefined) return Effect.succeed([]);
    return Effect.map(inbox.waiting(account.id, head.conversation, MAX_MERGED), (waiting) => {
      const later = waiting.filter(hasMessage).filter(({ id }) => id !== head.id);
      // Other people's messages can fall between an album's items. Anything else merges only while it is unbroken.
      if (settings.queue === "queue") return later.filter((other) => canMerge(head, other));
      const end = later.findIndex((other) => !canMerge(head, other));
      return end === -1 ? later : later.slice(0, end);
    });
  };

  const runNext = Effect.fnUntraced(function* (key: string): Effect.fn.Return<LaneStep, StoreError | Conflict> {
    const [head] = account.identity.current() === undefined ? [] : yield* inbox.waiting(account.id, key, 1);
    if (head === undefined) return "idle";
    const then = (
      work: Effect.Effect<unknown, StoreError | Conflict>,
    ): Effect.Effect<LaneStep, StoreError | Conflict> => Effect.as(work, "more");
    if (!hasMessage(head)) return yield* then(apply(head, { type: "dropped", reason: "it has no content" }));
    if (!account.identity.owns(head.identity)) {
      const reason = "It came while the account was someone else on the platform";
      return yield* then(apply(head, { type: "held", reason }));
    }
    if (head.command !== "stop" && (yield* inbox.pendingStop(account.id, key))) {
      return yield* then(runner.abandon(head, "dropped", "stopped"));
    }
    if (head.status === "running") return yield* then(apply(head, { type: "interrupted" }));
    if (head.attempts >= MAX_TURN_ATTEMPTS) {
      return yield* then(runner.abandon(head, "dead", `It did not finish in ${MAX_TURN_ATTEMPTS} attempts`));
    }
    if ((head.nextAttemptAt ?? 0) > now()) return head.nextAttemptAt ?? "more";

    const merged = yield* mergedInto(head);
    const newest = merged.at(-1) ?? head;
    // After a restart the rest of an album may still be with the platform.
    const wholeAt = Math.max(newest.receivedAt, account.connection.status().since) + ALBUM_QUIET_MS;
    if (newest.message.albumId !== undefined && wholeAt > now()) return wholeAt;

    const turn = Effect.flatMap(apply(head, { type: "claimed" }), (claimed) => run(key, claimed, merged));
    return yield* then((head.interruptions ?? 0) >= SUSPECT_AFTER_INTERRUPTIONS ? alone(turn) : turn);
  });

  const runClaimed = (key: string, claimed: MessageRecord): Effect.Effect<LaneStep, Conflict> =>
    Effect.map(run(key, claimed, []), (result) => (result === "ended" ? "idle" : "more"));

  const afterConflict = ({ change }: Conflict): Effect.Effect<LaneStep> =>
    change === "Fence" ? Effect.as(account.connection.deposed, "idle") : Effect.succeed("more");

  const lanes: Lanes<InboxRecord> = makeLanes({
    name: "turn lane",
    accountId: account.id,
    capacity: settings.maxConcurrentTurns,
    elsewhere: (key) => placement.signal(account.id, "turn", key),
    onNudge: stopIfSuperseded,
    drain: (key, claimed) =>
      Effect.catchTag(
        claimed && hasMessage(claimed) ? runClaimed(key, claimed) : runNext(key),
        "Conflict",
        afterConflict,
      ),
  });
  return lanes;
});
