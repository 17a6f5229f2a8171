import * as Chunk from "effect/Chunk";
import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Schedule from "effect/Schedule";
import { isStoreOutage, StoreError } from "../ports/store/StoreError.js";

export type Backoff = Schedule.Schedule<unknown>;

export const backoff = (first: Duration.DurationInput, longest: Duration.DurationInput): Backoff =>
  Schedule.exponential(first).pipe(Schedule.union(Schedule.spaced(longest)), Schedule.jittered);

export const sendBackoff: Backoff = backoff("500 millis", "1 minute");
export const turnBackoff: Backoff = backoff("1 second", "1 minute");
export const connectionBackoff: Backoff = backoff("250 millis", "20 seconds");
export const restartBackoff: Backoff = backoff("250 millis", "30 seconds");
export const callbackBackoff: Backoff = backoff("1 second", "15 minutes");
const storeBackoff: Backoff = backoff("50 millis", "2 seconds");

/** Every backoff has reached its longest wait by this step. */
const LAST_STEP = 12;

/** A schedule's wait after so many failures, for waits that are stored and so outlive any one run of it. */
export const delayAfter = (schedule: Backoff, failures: number): Effect.Effect<number> =>
  Schedule.run(Schedule.delays(schedule), 0, Array.from({ length: Math.min(Math.max(failures, 1), LAST_STEP) })).pipe(
    Effect.map((delays) => Math.round(Duration.toMillis(Chunk.unsafeLast(delays)))),
  );

/**
 * For work that is already accepted: retries for as long as the store is down. A record that cannot be stored or read
 * would fail for ever, so that becomes a defect, unless the caller handles it inside `work`.
 */
export const untilStored = <A, E extends { readonly _tag: string; readonly message: string }, R>(
  work: Effect.Effect<A, E, R>,
): Effect.Effect<A, Exclude<E, StoreError>, R> =>
  Effect.catchAll(work, (first) => {
    const outcome: Effect.Effect<A, E, R> = isStoreOutage(first)
      ? Effect.zipRight(
          Effect.logError(`${first.message}. Accepted work is retried until it recovers.`),
          Effect.retry(work, { while: isStoreOutage, schedule: storeBackoff }),
        )
      : Effect.fail(first);
    return Effect.catchAll(outcome, (error) => (error instanceof StoreError ? Effect.die(error) : Effect.fail(error)));
  }) as Effect.Effect<A, Exclude<E, StoreError>, R>;
