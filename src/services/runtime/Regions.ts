// Effect's `async`, `interruptible` and `uninterruptibleMask`, for a message's path. Each of Effect's own assigns a closure
// to a property. Until that code is optimised, V8 puts such a closure in its old generation, where it keeps the whole
// message alive, and V8 then allocates later messages there too. These let go of the work as it starts.
import * as Effect from "effect/Effect";
import { identity } from "effect/Function";
import * as RuntimeFlags from "effect/RuntimeFlags";

type Restore = <A, E, R>(work: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>;

const callOnce = <X, Y>(given: (input: X) => Y): ((input: X) => Y) => {
  let held: typeof given | undefined = given;
  return (input) => {
    const call = held;
    if (call === undefined) throw new Error("This effect can run only once");
    held = undefined;
    return call(input);
  };
};

/** The effect can run only once, so make it inside a running effect. */
export const asyncOnce = <A, E = never, R = never>(
  register: (resume: (result: Effect.Effect<A, E, R>) => void) => void,
): Effect.Effect<A, E, R> => Effect.async(callOnce(register));

/** The effect can run only once. */
export const interruptibleOnce: Restore = (work) =>
  Effect.interruptible(Effect.suspend(callOnce<void, typeof work>(() => work)));

/** What `restore` gives can run only once. Inside another uninterruptible region, this takes a single step. */
export const uninterruptibleMask = <A, E, R>(
  work: (restore: Restore) => Effect.Effect<A, E, R>,
): Effect.Effect<A, E, R> =>
  Effect.withFiberRuntime<A, E, R>((_, { runtimeFlags }) =>
    RuntimeFlags.interruption(runtimeFlags)
      ? Effect.uninterruptible(Effect.suspend(callOnce<void, Effect.Effect<A, E, R>>(() => work(interruptibleOnce))))
      : work(identity),
  );
