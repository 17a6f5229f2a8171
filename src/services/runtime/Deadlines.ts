import type * as Clock from "effect/Clock";
import * as Duration from "effect/Duration";
import * as Exit from "effect/Exit";
import { constVoid } from "effect/Function";
import { monotonicMillis } from "./MonotonicTime.js";
import type { Workers } from "./Workers.js";

/** Deadlines, nearly all of which are called off in time. They share one timer, so setting one costs next to nothing. */
export interface Deadlines {
  /** The result calls it off. */
  readonly after: (ms: number, ring: () => void) => () => void;
}

/** A real timer cannot be longer than about 24 days. */
const LONGEST_SLEEP_MS = 2 ** 30;

export const makeDeadlines = (workers: Workers, clock: Clock.Clock): Deadlines => {
  const deadlines = new Set<{ readonly at: number; ring: () => void }>();
  let wakeAt = Number.POSITIVE_INFINITY;
  let stopSleeping = constVoid;

  const wakeBy = (at: number): void => {
    if (at >= wakeAt) return;
    stopSleeping();
    wakeAt = at;
    const wait = Math.min(Math.max(0, at - monotonicMillis(clock)), LONGEST_SLEEP_MS);
    stopSleeping = workers.start(clock.sleep(Duration.millis(wait)), (exit) => Exit.isSuccess(exit) && ringDue());
  };

  const ringDue = (): void => {
    const now = monotonicMillis(clock);
    let next = Number.POSITIVE_INFINITY;
    wakeAt = next;
    for (const deadline of deadlines) {
      if (deadline.at > now) next = Math.min(next, deadline.at);
      else if (deadlines.delete(deadline)) deadline.ring();
    }
    wakeBy(next);
  };

  return {
    after: (ms, ring) => {
      const deadline = { at: monotonicMillis(clock) + ms, ring };
      deadlines.add(deadline);
      wakeBy(deadline.at);
      return () => {
        deadlines.delete(deadline);
        // A set's outgrown tables still hold it, and would keep the whole caller from the young collector.
        deadline.ring = constVoid;
      };
    },
  };
};
