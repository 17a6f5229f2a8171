// Work that an adapter runs beside its main flow. A defect in either kind is never silent.
import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";

/**
 * Sends `ping` at an interval while `reader` runs. A failed ping is ignored, because the reader or the stall watchdog
 * reports a dead connection. A defect in `ping` fails the reader, and the core then restarts the source.
 */
export const withPings = <A, E, R>(
  intervalMs: number,
  ping: Effect.Effect<unknown, unknown>,
  reader: Effect.Effect<A, E, R>,
): Effect.Effect<A, E, R> =>
  Effect.raceFirst(reader, Effect.catchAll(ping, () => Effect.void).pipe(Effect.delay(intervalMs), Effect.forever));

/** The message is left out, because it can quote a secret or a message body. */
const describeDefect = (defect: unknown): string =>
  defect instanceof Error
    ? [defect.name, ...(defect.stack ?? "").split("\n").filter((line) => /^\s+at .*:\d+:\d+\)?$/.test(line))].join("\n")
    : typeof defect;

/** Starts a short task that nothing waits for, until `scope` closes. Its errors are ignored, and a defect is logged. */
export const runInBackground = (
  name: string,
  task: Effect.Effect<unknown, unknown>,
  scope: Scope.Scope,
): Effect.Effect<void> =>
  task.pipe(
    Effect.catchAllCause((cause) =>
      Effect.forEach(Cause.defects(cause), (defect) => Effect.logError(`${name} failed: ${describeDefect(defect)}`)),
    ),
    Effect.interruptible,
    Effect.forkIn(scope),
    Effect.asVoid,
  );
