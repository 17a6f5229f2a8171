import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as FiberHandle from "effect/FiberHandle";
import { constVoid } from "effect/Function";
import type * as Scope from "effect/Scope";
import { monotonicMillis } from "./MonotonicTime.js";

/**
 * Time-outs that are nearly always cancelled before they expire. They share one timer, because `Effect.timeout` starts
 * two fibers for each, which adds about a fifth to the CPU of a send.
 */
export interface Deadlines {
  /** Calls `onExpiry`, which must not throw, after `ms`. Returns a function that cancels the timer. */
  readonly after: (ms: number, onExpiry: () => void) => () => void;
}

/** A real timer cannot be longer than about 24 days. */
const LONGEST_SLEEP_MS = 2 ** 30;

export const makeDeadlines: Effect.Effect<Deadlines, never, Scope.Scope> = Effect.gen(function* () {
  const clock = yield* Effect.clock;
  const replaceTimer = yield* Effect.interruptible(FiberHandle.makeRuntime<never, never, void>());
  const deadlines = new Set<{ readonly at: number; onExpiry: () => void }>();
  let wakeAt = Number.POSITIVE_INFINITY;

  const wakeBy = (at: number): void => {
    if (at >= wakeAt) return;
    wakeAt = at;
    const wait = Math.min(Math.max(1, at - monotonicMillis(clock)), LONGEST_SLEEP_MS);
    replaceTimer(clock.sleep(Duration.millis(wait))).addObserver((exit) => exit._tag === "Success" && expireDue());
  };

  const expireDue = (): void => {
    const now = monotonicMillis(clock);
    let next = Number.POSITIVE_INFINITY;
    wakeAt = next;
    for (const deadline of deadlines) {
      if (deadline.at > now) next = Math.min(next, deadline.at);
      else if (deadlines.delete(deadline)) deadline.onExpiry();
    }
    wakeBy(next);
  };

  return {
    after: (ms, onExpiry) => {
      const deadline = { at: monotonicMillis(clock) + ms, onExpiry };
      deadlines.add(deadline);
      wakeBy(deadline.at);
      return () => {
        deadlines.delete(deadline);
        // V8 keeps a Set's old tables until a full collection, and through them everything that this callback holds.
        deadline.onExpiry = constVoid;
      };
    },
  };
});
