// Every long-lived fiber runs under one of the functions here, so that none of them can stop unnoticed.

import * as Cause from "effect/Cause";
import * as Clock from "effect/Clock";
import * as Context from "effect/Context";
import * as Data from "effect/Data";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Option from "effect/Option";
import type * as Scope from "effect/Scope";
import { delayAfter, restartBackoff } from "./Retry.js";

/** A part that cannot be restarted safely has stopped. Stored work is intact, and goes on at the next start. */
export class GatewayFailed extends Data.TaggedError("GatewayFailed")<{ readonly message: string }> {}

export interface TaskFailure {
  readonly name: string;
  readonly account: string | undefined;
  /** The message of the latest failure. The log has its stack. */
  readonly cause: string;
  /** How many times in a row it has failed and been restarted. */
  readonly restarts: number;
  readonly at: number;
}

export interface SupervisorService {
  /** Tasks that have failed within the last minute. */
  readonly failures: () => ReadonlyArray<TaskFailure>;
  /** Set once the gateway can no longer work. */
  readonly fatal: () => GatewayFailed | undefined;
  /** Fails when `fatal` is set. Until then it waits. */
  readonly awaitFatal: Effect.Effect<never, GatewayFailed>;
  readonly recordFailure: (name: string, account: string | undefined, cause: string) => void;
  readonly recordFatal: (error: GatewayFailed) => void;
}

/** A task that runs this long without failing has recovered. It is longer than the longest backoff. */
const RECOVERED_AFTER_MS = 60_000;

export const makeSupervisor: Effect.Effect<SupervisorService> = Effect.gen(function* () {
  const clock = yield* Effect.clock;
  const failed = yield* Deferred.make<never, GatewayFailed>();
  const failures = new Map<string, TaskFailure>();
  const isRecent = ({ at }: TaskFailure): boolean => clock.unsafeCurrentTimeMillis() - at < RECOVERED_AFTER_MS;
  let fatal: GatewayFailed | undefined;
  return {
    failures: () => {
      for (const [key, failure] of failures) if (!isRecent(failure)) failures.delete(key);
      return [...failures.values()];
    },
    fatal: () => fatal,
    awaitFatal: Deferred.await(failed),
    recordFailure: (name, account, cause) => {
      const key = JSON.stringify([name, account]);
      const last = failures.get(key);
      const restarts = last && isRecent(last) ? last.restarts + 1 : 1;
      failures.set(key, { name, account, cause, restarts, at: clock.unsafeCurrentTimeMillis() });
    },
    recordFatal: (error) => {
      fatal ??= error;
      Deferred.unsafeDone(failed, Effect.fail(fatal));
    },
  };
});

/** The health of the gateway's background tasks. */
export class Supervisor extends Context.Tag("waybill/Supervisor")<Supervisor, SupervisorService>() {
  /** Layers are memoized, so a store and a core that each provide this one share a single supervisor. */
  static readonly layer: Layer.Layer<Supervisor> = Layer.effect(Supervisor, makeSupervisor);
}

/** The service is optional so that a store, which is built before the gateway, has no requirement in its type. */
const record = (write: (supervisor: SupervisorService) => void): Effect.Effect<void> =>
  Effect.map(Effect.serviceOption(Supervisor), Option.match({ onNone: () => {}, onSome: write }));

const messageOf = (cause: Cause.Cause<unknown>): string =>
  Cause.isInterruptedOnly(cause) ? "It was interrupted" : (Cause.prettyErrors(cause)[0]?.message ?? "Unknown cause");

/** Logs a failure and shows it in status, for a caller that starts the work again by itself. */
export const reportFailure = (name: string, cause: Cause.Cause<unknown>, account?: string): Effect.Effect<void> =>
  Effect.zipRight(
    record((supervisor) => supervisor.recordFailure(name, account, messageOf(cause))),
    Effect.logError(`The ${name}${account ? ` of account ${account}` : ""} failed, and will restart`, cause),
  );

/** Runs a task until it succeeds or is interrupted. After an error or a defect it is restarted with jittered backoff. */
export const restartOnFailure = <A, E, R>(
  name: string,
  task: Effect.Effect<A, E, R>,
  account?: string,
): Effect.Effect<A, never, R> => {
  const attempt = (earlierFailures: number): Effect.Effect<A, never, R> =>
    Effect.flatMap(Clock.currentTimeMillis, (startedAt) =>
      Effect.catchAllCause(task, (cause) =>
        Effect.flatMap(Effect.zipRight(reportFailure(name, cause, account), Clock.currentTimeMillis), (now) => {
          const failures = now - startedAt < RECOVERED_AFTER_MS ? earlierFailures + 1 : 1;
          const backOff = Effect.flatMap(delayAfter(restartBackoff, failures), Effect.sleep);
          return Effect.zipRight(backOff, attempt(failures));
        }),
      ),
    );
  return Effect.interruptible(attempt(0));
};

/** Runs a task in the background, under `restartOnFailure`, until the scope closes. */
export const supervise = <E, R>(
  name: string,
  task: Effect.Effect<unknown, E, R>,
  account?: string,
): Effect.Effect<void, never, R | Scope.Scope> =>
  Effect.asVoid(Effect.forkScoped(restartOnFailure(name, task, account)));

/** For a task that cannot be restarted safely: if it fails, the whole gateway is marked as failed. The caller forks it. */
export const fatalOnFailure = <E, R>(name: string, task: Effect.Effect<unknown, E, R>): Effect.Effect<void, never, R> =>
  Effect.catchAllCause(Effect.asVoid(task), (cause) => {
    if (Cause.isInterruptedOnly(cause)) return Effect.interrupt;
    const error = new GatewayFailed({ message: `The ${name} failed, and cannot be restarted: ${messageOf(cause)}` });
    return Effect.zipRight(
      Effect.logFatal(error.message, cause),
      record((supervisor) => supervisor.recordFatal(error)),
    );
  });
