import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import { DeliveryError, failureOf, maybeSent, notSent } from "../../domain/message/Failure.js";
import type { AdapterError } from "../ports/Adapter.js";
import type { Deadlines } from "../runtime/Deadlines.js";
import type { Workers } from "../runtime/Workers.js";

/** Calls into an adapter. */
export interface AdapterCalls {
  /** Whatever goes wrong comes back as a DeliveryError with no secret in it. */
  readonly call: <A, R>(call: () => Effect.Effect<A, AdapterError, R>) => Effect.Effect<A, DeliveryError, R>;
  /** The same, and given up after a time. */
  readonly callWithin: <A>(ms: number, call: () => Effect.Effect<A, AdapterError>) => Effect.Effect<A, DeliveryError>;
}

const isAdapterError = (error: unknown): error is AdapterError => {
  const tag = (error as { readonly _tag?: unknown } | undefined)?._tag;
  return tag === "DeliveryError" || tag === "StoreError";
};

export const makeAdapterCalls = (
  scrub: (text: string) => string,
  workers: Workers,
  deadlines: Deadlines,
): AdapterCalls => {
  const classified = (cause: Cause.Cause<unknown>): DeliveryError => {
    if (Cause.isInterruptedOnly(cause)) return maybeSent("The call was cut short");
    const error = Cause.squash(cause);
    if (!isAdapterError(error)) return maybeSent(scrub(`The channel failed: ${error}`), "unknown");
    return error._tag === "StoreError"
      ? notSent("transient", error.message)
      : new DeliveryError({ ...failureOf(error), message: scrub(String(error.message)) });
  };
  return {
    call: (run) => Effect.catchAllCause(Effect.suspend(run), classified),
    callWithin: (ms, run) =>
      Effect.withFiberRuntime(({ currentSpan }) =>
        Effect.async((resume) => {
          const callOff = deadlines.after(ms, () => {
            abandon();
            resume(maybeSent(`No answer within ${Math.round(ms / 100) / 10} s`));
          });
          const abandon = workers.start(
            Effect.suspend(run),
            (exit) => {
              callOff();
              resume(Exit.isSuccess(exit) ? Effect.succeed(exit.value) : classified(exit.cause));
            },
            currentSpan,
          );
          return Effect.sync(() => {
            callOff();
            abandon();
          });
        }),
      ),
  };
};
