// The gateway's periodic look at the store. An idle gateway pays a few index probes for it, however many accounts it has.
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { isWork } from "../../domain/inbox/InboxRecord.js";
import { isSettled } from "../../domain/intent/Intent.js";
import { priorityOf } from "../../domain/intent/Priority.js";
import { type AccountHandle, Accounts } from "../account/Accounts.js";
import { readErasedAccounts } from "../inbound/ErasedKeys.js";
import { makeIntentWriter } from "../outbound/IntentWriter.js";
import { Inbox } from "../ports/store/Inbox.js";
import { IntentStore } from "../ports/store/IntentStore.js";
import type { Storage } from "../ports/store/Storage.js";
import type { StoreError } from "../ports/store/StoreError.js";
import { Values } from "../ports/store/Values.js";
import { currentClockWatch } from "../runtime/ClockWatch.js";
import { Events } from "../runtime/Events.js";
import { supervise } from "../runtime/Supervisor.js";

const TIMERS_EVERY_MS = 1000;
const SWEEP_EVERY_MS = 3000;
const LOAD_WITHIN_MS = 1000;
const PAGE = 256;

/** A store that is down is reported by the lanes, so here the next round simply tries again. */
const every = (ms: number, round: Effect.Effect<unknown, StoreError>): Effect.Effect<never> =>
  Effect.forever(Effect.delay(Effect.ignore(round), ms));

/**
 * Starts two tasks. One releases scheduled sends and expires stale ones. The other has accounts look for stored work,
 * which makes a lost wake-up harmless.
 */
export const startSweep: Effect.Effect<void, never, Accounts | Storage | Events | Scope.Scope> = Effect.gen(
  function* () {
    const accounts = yield* Accounts;
    const intents = yield* IntentStore;
    const inbox = yield* Inbox;
    const values = yield* Values;
    const events = yield* Events;
    const intentWriter = yield* makeIntentWriter();
    const clockWatch = yield* currentClockWatch;
    let rechecked = 0;

    /** It counts as a use of the account. One that cannot be built must not keep the others from being swept. */
    const loaded = (id: string): Effect.Effect<AccountHandle | undefined> =>
      Effect.orElseSucceed(
        Effect.suspend(() =>
          accounts.find(id) ? accounts.load(id) : Effect.timeout(accounts.load(id), LOAD_WITHIN_MS),
        ),
        () => undefined,
      );

    /** Returns true if there may be another page. */
    const fireTimers = Effect.gen(function* () {
      // A clock that has just stepped forward may be wrong, and neither a send nor an expiry can be taken back.
      const now = Math.min(yield* Clock.currentTimeMillis, clockWatch.settled());
      const expiredBy = clockWatch.earliest();
      const page = yield* intents.due(now, PAGE, expiredBy);
      const due = page.filter(({ sendAt, expiresAt }) => sendAt !== undefined || expiresAt <= expiredBy);
      const [, fired] = yield* Effect.partition(
        due,
        (intent) =>
          intentWriter
            .apply(intent, [
              intent.sendAt === undefined ? { type: "cancelled", reason: "expired" } : { type: "released" },
            ])
            .pipe(
              Effect.zipRight(loaded(intent.accountId)),
              Effect.map((account) => account?.wake("send", intent.conversation, priorityOf(intent))),
            ),
        { concurrency: "unbounded" },
      );
      return fired.length > 0;
    });

    // A commit that reported failure may have been applied, and then no event has told its waiters.
    const recheckAwaited = Effect.gen(function* () {
      const awaited = events.awaited();
      const from = rechecked < awaited.length ? rechecked : 0;
      rechecked = from + PAGE;
      for (const id of awaited.slice(from, rechecked)) {
        const intent = yield* intents.get(id);
        const record = intent ? undefined : yield* inbox.get(id);
        if (intent && isSettled(intent)) events.notifyWaiters({ type: "intent", intent });
        if (record && !isWork(record)) events.notifyWaiters({ type: "inbox", record });
      }
    });

    const findWork = Effect.gen(function* () {
      yield* accounts.syncPaused;
      for (const id of yield* intents.accountsWithWork) (yield* loaded(id))?.sweep("send");
      for (const id of yield* inbox.accountsWithWork) (yield* loaded(id))?.sweep("turn");
      accounts.unloadUnused();
      yield* recheckAwaited;
      yield* readErasedAccounts(values);
    });

    const fireAllTimers = Effect.gen(function* () {
      while (yield* fireTimers);
    });
    yield* supervise("send timer", every(TIMERS_EVERY_MS, fireAllTimers));
    yield* supervise("sweep", every(SWEEP_EVERY_MS, findWork));
  },
);
