// Which of a conversation's stored events is next, what merges into it, and what stops it.

import * as Context from "effect/Context";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import { type InboxRecord, reviseRecord } from "../../domain/inbox/InboxRecord.js";
import type { Account } from "../account/Account.js";
import type { SendQueue } from "../outbound/SendQueue.js";
import { Placement } from "../ports/Placement.js";
import { Inbox } from "../ports/store/Inbox.js";
import type { Storage } from "../ports/store/Storage.js";
import type { Conflict, StoreError } from "../ports/store/StoreError.js";
import { Events } from "../runtime/Events.js";
import { type LaneStep, type Lanes, makeLanes } from "../runtime/Lanes.js";
import type { Mutex } from "../runtime/Mutex.js";
import type { Ending } from "./AgentRun.js";
import { MAX_TURN_ATTEMPTS, makeRunner, type Runner } from "./TurnRunner.js";
import type { Work } from "./TurnSession.js";

/** An album is whole once this long has passed without another item. */
const ALBUM_QUIET_MS = 1500;
const MAX_MERGED = 50;
const SUSPECT_AFTER_INTERRUPTIONS = 2;

const isMessage = (record: InboxRecord): record is Work => record.message !== undefined;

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
  const runner: Runner = yield* makeRunner(account, sendQueue, (work) => lanes.critical(work));
  const running = new Map<string, { readonly works: ReadonlyArray<Work>; readonly ended: Deferred.Deferred<Ending> }>();

  const revise = <R extends InboxRecord>(
    before: R,
    patch: Partial<InboxRecord>,
    step: string,
  ): Effect.Effect<R, StoreError | Conflict> =>
    Effect.suspend(() => {
      const after = reviseRecord(before, patch, now(), step) as R;
      return Effect.map(inbox.update(before, after, []), () => {
        events.publish({ type: "inbox", record: after });
        return after;
      });
    });

  /** Asks the store, not the signal, so that it works whichever node took the newer event. */
  const stopIfOverruled = (key: string): Effect.Effect<void> =>
    Effect.gen(function* () {
      const turn = running.get(key);
      if (turn === undefined) return;
      const stop = (reason: string): Effect.Effect<boolean> =>
        Deferred.succeed(turn.ended, { type: "stopped", reason });
      if (yield* inbox.pendingStop(account.id, key)) return yield* stop("stopped");
      if (settings.queue !== "interrupt") return;
      const waiting = yield* inbox.waiting(account.id, key, turn.works.length + MAX_MERGED);
      const newer = waiting.find(({ id, trigger }) => !trigger && !turn.works.some((work) => work.id === id));
      // A turn's own backlog, past what it could merge, does not interrupt it.
      if (newer && turn.works.length < MAX_MERGED && newer.receivedAt >= (turn.works[0]?.updatedAt ?? 0))
        yield* stop("interrupted");
    }).pipe(Effect.ignore);

  const run = (key: string, claimed: Work, merged: ReadonlyArray<Work>): Effect.Effect<boolean, Conflict> =>
    Effect.flatMap(Deferred.make<Ending>(), (ended) => {
      running.set(key, { works: [claimed, ...merged], ended });
      const turn = runner.run(claimed, merged, ended);
      return Effect.ensuring(
        lanes.isDirty(key) ? Effect.zipRight(stopIfOverruled(key), turn) : turn,
        Effect.sync(() => running.delete(key)),
      );
    });

  const joins = (head: Work, other: Work): boolean => {
    if (head.command || other.command || other.identity !== head.identity || other.agent !== head.agent) return false;
    if (head.trigger || other.trigger || other.message.sender.id !== head.message.sender.id) return false;
    return (
      settings.queue !== "queue" ||
      (head.message.albumId !== undefined && other.message.albumId === head.message.albumId)
    );
  };

  const mergedInto = (head: Work): Effect.Effect<ReadonlyArray<Work>, StoreError> => {
    if (settings.queue === "queue" && head.message.albumId === undefined) return Effect.succeed([]);
    return Effect.map(inbox.waiting(account.id, head.conversation, MAX_MERGED), (waiting) => {
      const later = waiting.filter(isMessage).filter(({ id }) => id !== head.id);
      // Other people's messages can fall between an album's items. Anything else merges only while it is unbroken.
      if (settings.queue === "queue") return later.filter((other) => joins(head, other));
      const end = later.findIndex((other) => !joins(head, other));
      return end === -1 ? later : later.slice(0, end);
    });
  };

  const next = Effect.fnUntraced(function* (key: string): Effect.fn.Return<LaneStep, StoreError | Conflict> {
    const [head] = account.identity.current() === undefined ? [] : yield* inbox.waiting(account.id, key, 1);
    if (head === undefined) return "idle";
    const then = (
      work: Effect.Effect<unknown, StoreError | Conflict>,
    ): Effect.Effect<LaneStep, StoreError | Conflict> => Effect.as(work, "more");
    if (!isMessage(head))
      return yield* then(revise(head, { status: "dropped", reason: "it has no content" }, "dropped"));
    if (!account.identity.owns(head.identity)) {
      const reason = "It came while the account was someone else on the platform";
      return yield* then(revise(head, { status: "held", reason }, "held"));
    }
    if (head.command !== "stop" && (yield* inbox.pendingStop(account.id, key))) {
      return yield* then(runner.abandon(head, "dropped", "stopped"));
    }
    if (head.status === "running") {
      const patch = { status: "pending", interruptions: (head.interruptions ?? 0) + 1 } as const;
      return yield* then(revise(head, patch, "interrupted"));
    }
    if (head.attempts >= MAX_TURN_ATTEMPTS) {
      return yield* then(runner.abandon(head, "dead", `It did not finish in ${MAX_TURN_ATTEMPTS} attempts`));
    }
    if ((head.nextAttemptAt ?? 0) > now()) return head.nextAttemptAt ?? "more";

    const merged = yield* mergedInto(head);
    const newest = merged.at(-1) ?? head;
    // After a restart the rest of an album may still be with the platform.
    const wholeAt = Math.max(newest.receivedAt, account.connection.status().since) + ALBUM_QUIET_MS;
    if (newest.message.albumId !== undefined && wholeAt > now()) return wholeAt;

    const claim = {
      status: "running",
      attempts: head.attempts + 1,
      nextAttemptAt: undefined,
      reason: undefined,
    } as const;
    const turn = Effect.flatMap(revise(head, claim, "claimed"), (claimed) => run(key, claimed, merged));
    return yield* then((head.interruptions ?? 0) >= SUSPECT_AFTER_INTERRUPTIONS ? alone(turn) : turn);
  });

  const first = (key: string, claimed: Work): Effect.Effect<LaneStep, Conflict> =>
    Effect.map(run(key, claimed, []), (finished) => (finished ? "idle" : "more"));

  const lanes: Lanes<InboxRecord> = makeLanes({
    name: "turn lane",
    accountId: account.id,
    capacity: settings.maxConcurrentTurns,
    elsewhere: (key) => placement.signal(account.id, "turn", key),
    onNudge: stopIfOverruled,
    drain: (key, claimed) =>
      Effect.catchTag(claimed && isMessage(claimed) ? first(key, claimed) : next(key), "Conflict", () =>
        Effect.succeed("more" as const),
      ),
  });
  return lanes;
});
