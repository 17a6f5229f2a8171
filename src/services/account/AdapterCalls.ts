import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as FiberId from "effect/FiberId";
import * as FiberSet from "effect/FiberSet";
import * as Predicate from "effect/Predicate";
import * as Runtime from "effect/Runtime";
import * as Scope from "effect/Scope";
import { quickIs } from "../../domain/JsonGuard.js";
import { DeliveryError, DeliveryFailure, failureOf, maybeSent, notSent } from "../../domain/message/Failure.js";
import type { AdapterError } from "../ports/Adapter.js";
import type { Deadlines } from "../runtime/Deadlines.js";
import { awaitCallback } from "../runtime/Finally.js";
import { isolate, thenClose } from "../runtime/Isolate.js";
import { withScope } from "../runtime/ScopedContext.js";

/** Calls into an adapter. Each runs on its own fiber and in its own scope. */
export interface AdapterCalls {
  /** Any error, defect or throw comes back as a valid DeliveryError with no secret in it. */
  readonly call: <A, R>(
    call: () => Effect.Effect<A, AdapterError, R>,
  ) => Effect.Effect<A, DeliveryError, Exclude<R, Scope.Scope>>;
  /** The same, with a time-out. It does not wait for a call that is slow to stop. */
  readonly callWithin: <A>(ms: number, call: () => Effect.Effect<A, AdapterError>) => Effect.Effect<A, DeliveryError>;
}

const isFailure = quickIs(DeliveryFailure);

const classify = (cause: Cause.Cause<unknown>, scrub: (text: string) => string): DeliveryError => {
  if (Cause.isInterruptedOnly(cause)) return maybeSent("The call was cut short");
  const error = Cause.squash(cause);
  if (Predicate.isTagged(error, "StoreError")) return notSent("transient", (error as AdapterError).message);
  if (!Predicate.isTagged(error, "DeliveryError")) return maybeSent(scrub(`The channel failed: ${error}`), "unknown");
  const given = error as DeliveryError;
  const failure = { ...failureOf(given), message: scrub(String(given.message)) };
  // The failure is stored with its send, so one that does not match the schema could not be written.
  return isFailure(failure)
    ? new DeliveryError(failure)
    : maybeSent(`The channel gave a malformed error: ${scrub(String(given.message))}`, "unknown");
};

export const makeAdapterCalls = Effect.fnUntraced(function* (
  scrub: (text: string) => string,
  deadlines: Deadlines,
): Effect.fn.Return<AdapterCalls, never, Scope.Scope> {
  const fibers = yield* FiberSet.make();
  const { context, fiberRefs, runtimeFlags } = yield* Effect.uninterruptible(Effect.runtime<never>());
  let isOpen = true;
  yield* Effect.addFinalizer(() =>
    Effect.sync(() => {
      isOpen = false;
    }),
  );

  const callIn = <A>(
    scope: Scope.CloseableScope,
    ms: number,
    run: () => Effect.Effect<A, AdapterError>,
  ): Effect.Effect<A, DeliveryError> =>
    awaitCallback((resume, { currentSpan }) => {
      const call = thenClose(isOpen ? Effect.suspend(run) : Effect.interrupt, scope);
      const runtime = Runtime.make({ context: withScope(context, scope), fiberRefs, runtimeFlags });
      const fiber = Runtime.runFork(runtime, currentSpan ? Effect.withParentSpan(call, currentSpan) : call);
      const answer = (ended: Exit.Exit<Exit.Exit<A, AdapterError>>): undefined => {
        const exit = Exit.flatten(ended);
        resume(Exit.isSuccess(exit) ? Effect.succeed(exit.value) : Effect.suspend(() => classify(exit.cause, scrub)));
      };
      const ended = fiber.unsafePoll();
      if (ended) return answer(ended);
      FiberSet.unsafeAdd(fibers, fiber);
      const interrupt = (): void => fiber.unsafeInterruptAsFork(FiberId.none);
      const cancelTimer = deadlines.after(ms, () => {
        resume(maybeSent(`No answer within ${Math.round(ms / 100) / 10} s`));
        interrupt();
      });
      fiber.addObserver((ended) => {
        cancelTimer();
        answer(ended);
      });
      return interrupt;
    });

  return {
    call: (run) => Effect.catchAllCause(isolate(run), (cause) => classify(cause, scrub)),
    callWithin: (ms, run) => Effect.flatMap(Scope.make(), (scope) => callIn(scope, ms, run)),
  };
});
