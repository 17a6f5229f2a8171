// Moves fallback chains on. Every node runs this: each commit is guarded by the versions that it read, so only one wins.

import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { advanceChain } from "../../domain/intent/ChainPolicy.js";
import { isQueued } from "../../domain/intent/Intent.js";
import { priorityOf } from "../../domain/intent/Priority.js";
import { Accounts } from "../account/Accounts.js";
import { type ChainTimer, ChainTimers, readLinked, readSteps } from "../outbound/ChainTimers.js";
import { makeIntentWriter } from "../outbound/IntentWriter.js";
import { IntentStore } from "../ports/store/IntentStore.js";
import type { Storage } from "../ports/store/Storage.js";
import { type StoredValue, Values } from "../ports/store/Values.js";
import { currentClockWatch } from "../runtime/ClockWatch.js";
import { Events } from "../runtime/Events.js";
import { reportFailure, supervise } from "../runtime/Supervisor.js";

type Timers = ReadonlyArray<StoredValue<ChainTimer>>;

const PAGE = 128;
/** A change on this node wakes the worker at once. This finds what a crash or another node left behind. */
const POLL_MS = 3000;

export const startChainWorker: Effect.Effect<void, never, Accounts | Storage | Events | Scope.Scope> = Effect.gen(
  function* () {
    const accounts = yield* Accounts;
    const intents = yield* IntentStore;
    const values = yield* Values;
    const intentWriter = yield* makeIntentWriter();
    const clockWatch = yield* currentClockWatch;
    const changed = yield* Effect.makeLatch(false);
    yield* (yield* Events).observe((event) => {
      if (event.type === "intent" && (event.intent.step || event.intent.chain)) changed.unsafeOpen();
    });

    const advance = Effect.fnUntraced(function* (id: string, timers: Timers) {
      const head = yield* readLinked(intents, id);
      const hasWaited = timers.some(({ value }) => value.at === head?.chain?.dueAt);
      const now = yield* Clock.currentTimeMillis;
      const updates = head ? advanceChain(head, yield* readSteps(intents, head), now, hasWaited) : [];
      const staged = yield* intentWriter.stage(updates);
      yield* values.commit([...staged.changes, ...timers.map(({ key }) => ChainTimers.remove(key))]);
      yield* staged.announce;
      for (const intent of staged.intents.filter(isQueued)) {
        accounts.find(intent.accountId)?.wake("send", intent.conversation, priorityOf(intent));
      }
    });

    /** Returns how long to wait before the next round. */
    const round = Effect.gen(function* () {
      changed.unsafeClose();
      const timers = yield* ChainTimers.list(values, PAGE);
      // A clock that has just stepped forward may be wrong, and a fallback cannot be taken back.
      const now = Math.min(yield* Clock.currentTimeMillis, clockWatch.settled());
      // One that has stepped back must not lengthen the wait.
      const waits = timers.map(
        ({ value: { at, setAt } }) => at + Math.min(0, setAt ? clockWatch.stepSince(setAt) : 0) - now,
      );
      const due = new Map<string, Timers>();
      for (const timer of timers.filter((_, index) => (waits[index] ?? 0) <= 0))
        due.set(timer.value.head, [...(due.get(timer.value.head) ?? []), timer]);
      const advanceOne = ([id, own]: readonly [string, Timers]) =>
        Effect.catchTags(advance(id, own), {
          // Its timers are still stored, so the next round decides again.
          Conflict: () => Effect.void,
          IllegalTransition: Effect.die,
        }).pipe(
          Effect.tapDefect((cause) => reportFailure(`fallback chain ${id}`, cause)),
          Effect.sandbox,
        );
      const [, advanced] = yield* Effect.partition(due, advanceOne, { concurrency: "unbounded" });
      if (advanced.length > 0) return 0;
      return Math.min(POLL_MS, ...waits.filter((wait) => wait > 0));
    });

    // A store that is down is reported by the lanes, so here the next round simply tries again.
    const roundAndWait = Effect.flatMap(
      Effect.orElseSucceed(round, () => POLL_MS),
      (waitMs) => (waitMs === 0 ? Effect.void : Effect.timeoutOption(changed.await, waitMs)),
    );
    yield* supervise("fallback worker", Effect.forever(roundAndWait));
  },
);
