// Moves fallback chains on. Every node runs this: each commit is guarded by the versions that it read, so only one wins.

import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { advanceChain } from "../../domain/intent/ChainPolicy.js";
import { isQueued } from "../../domain/intent/Intent.js";
import { priorityOf } from "../../domain/intent/Priority.js";
import { Accounts } from "../account/Accounts.js";
import { ChainTimers, readLinked, readSteps } from "../outbound/ChainTimers.js";
import { makeIntentWriter } from "../outbound/IntentWriter.js";
import { IntentStore } from "../ports/store/IntentStore.js";
import type { Storage } from "../ports/store/Storage.js";
import { Values } from "../ports/store/Values.js";
import { currentClockWatch } from "../runtime/ClockWatch.js";
import { Events } from "../runtime/Events.js";
import { reportFailure, supervise } from "../runtime/Supervisor.js";

const PAGE = 128;
/** A change on this node wakes the worker at once. This finds what a crash or another node left behind. */
const POLL_MS = 3000;

export const startChainWorker: Effect.Effect<void, never, Accounts | Storage | Events | Scope.Scope> = Effect.gen(
  function* () {
    const accounts = yield* Accounts;
    const intents = yield* IntentStore;
    const values = yield* Values;
    const intentWriter = yield* makeIntentWriter();
    const changed = yield* Effect.makeLatch(false);
    yield* (yield* Events).observe((event) => {
      if (event.type === "intent" && (event.intent.step || event.intent.chain)) changed.unsafeOpen();
    });

    const advance = Effect.fnUntraced(function* (id: string, timers: ReadonlyArray<string>) {
      const head = yield* readLinked(intents, id);
      const updates = head ? advanceChain(head, yield* readSteps(intents, head), yield* Clock.currentTimeMillis) : [];
      const staged = yield* intentWriter.stage(updates);
      yield* values.commit([...staged.changes, ...timers.map(ChainTimers.remove)]);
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
      const now = Math.min(yield* Clock.currentTimeMillis, (yield* currentClockWatch).settled());
      const due = new Map<string, Array<string>>();
      for (const { key, value } of timers)
        if (value.at <= now) due.set(value.head, [...(due.get(value.head) ?? []), key]);
      const advanceOne = ([id, keys]: readonly [string, ReadonlyArray<string>]) =>
        Effect.catchTags(advance(id, keys), {
          // Its timers are still stored, so the next round decides again.
          Conflict: () => Effect.void,
          IllegalTransition: Effect.die,
        }).pipe(
          Effect.tapDefect((cause) => reportFailure(`fallback chain ${id}`, cause)),
          Effect.sandbox,
        );
      const [, advanced] = yield* Effect.partition(due, advanceOne, { concurrency: "unbounded" });
      if (advanced.length > 0) return 0;
      return Math.min(POLL_MS, (timers.find(({ value }) => value.at > now)?.value.at ?? Infinity) - now);
    });

    // A store that is down is reported by the lanes, so here the next round simply tries again.
    const roundAndWait = Effect.flatMap(
      Effect.orElseSucceed(round, () => POLL_MS),
      (waitMs) => (waitMs === 0 ? Effect.void : Effect.timeoutOption(changed.await, waitMs)),
    );
    yield* supervise("fallback worker", Effect.forever(roundAndWait));
  },
);
