import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import { isWork } from "../../domain/inbox/InboxRecord.js";
import { isSettled } from "../../domain/intent/Intent.js";
import { Accounts } from "../account/Accounts.js";
import { makeIntentWriter } from "../outbound/IntentWriter.js";
import { Inbox } from "../ports/store/Inbox.js";
import { IntentStore } from "../ports/store/IntentStore.js";
import type { Storage } from "../ports/store/Storage.js";
import { Events } from "../runtime/Events.js";

const TICK_MS = 1000;
const TICKS_PER_SWEEP = 3;
const TIMER_PAGE = 256;

/**
 * The gateway's one timer. It releases scheduled intents, expires stale ones, and points accounts at stored work,
 * which makes a lost signal harmless. An idle gateway pays a few index probes for it, however many accounts it has.
 */
export const sweepForever: Effect.Effect<never, never, Accounts | Storage | Events> = Effect.gen(function* () {
  const accounts = yield* Accounts;
  const intents = yield* IntentStore;
  const inbox = yield* Inbox;
  const events = yield* Events;
  const intentWriter = yield* makeIntentWriter();
  let rechecked = 0;

  const fireTimers = Effect.gen(function* () {
    const due = yield* intents.due(yield* Clock.currentTimeMillis, TIMER_PAGE);
    const [, fired] = yield* Effect.partition(
      due,
      (intent) =>
        intentWriter
          .apply(intent, [
            intent.sendAt === undefined ? { type: "cancelled", reason: "expired" } : { type: "released" },
          ])
          .pipe(Effect.tap(() => accounts.find(intent.accountId)?.wake("send", intent.conversation))),
      { concurrency: "unbounded" },
    );
    return due.length === TIMER_PAGE && fired.length > 0;
  });

  // A commit that reports failure may have landed all the same, and then nobody has announced it.
  const recheckAwaited = Effect.gen(function* () {
    const awaited = events.awaited();
    const from = rechecked < awaited.length ? rechecked : 0;
    rechecked = from + TIMER_PAGE;
    for (const id of awaited.slice(from, rechecked)) {
      const intent = yield* intents.get(id);
      const record = intent ? undefined : yield* inbox.get(id);
      if (intent && isSettled(intent)) events.publish({ type: "intent", intent });
      if (record && !isWork(record)) events.publish({ type: "inbox", record });
    }
  });

  const pointAtWork = Effect.gen(function* () {
    yield* accounts.syncPaused;
    for (const id of yield* intents.accountsWithWork) accounts.find(id)?.sweep("send");
    for (const id of yield* inbox.accountsWithWork) accounts.find(id)?.sweep("turn");
    yield* recheckAwaited;
  });

  // Lanes report a store that is down. Here the next tick simply tries again.
  for (let tick = 1; ; tick++) {
    yield* Effect.sleep(TICK_MS);
    while (yield* Effect.orElseSucceed(fireTimers, () => false));
    if (tick % TICKS_PER_SWEEP === 0) yield* Effect.ignore(pointAtWork);
  }
});
