// Cheaper forms of `Effect.onExit`, which takes a dozen effects, and which each message needs many times.
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import type * as Fiber from "effect/Fiber";
import { mapEager } from "./Eager.js";
import { asyncOnce, uninterruptibleMask } from "./Regions.js";

/** For a clean-up that is synchronous and does not throw, in a region that is uninterruptible. Anywhere else, an interruption would skip the clean-up. */
export const afterExit = <A, E, R>(
  work: Effect.Effect<A, E, R>,
  cleanUp: (exit: Exit.Exit<A, E>) => void,
): Effect.Effect<A, E, R> => {
  const end = (exit: Exit.Exit<A, E>): Exit.Exit<A, E> => {
    cleanUp(exit);
    return exit;
  };
  return Effect.matchCauseEffect(work, {
    onSuccess: (value) => end(Exit.succeed(value)),
    onFailure: (cause) => end(Exit.failCause(cause)),
  });
};

/**
 * Calls `start`, runs its effect, and then calls `cleanUp` once, unless `start` threw. If the fiber is interrupted, `cleanUp` is called when
 * the fiber has ended, so the fiber's own finalizers must not wait for it.
 */
export const withCleanUp = <A, E, R>(
  start: () => Effect.Effect<A, E, R>,
  cleanUp: (exit: Exit.Exit<unknown, unknown>) => void,
): Effect.Effect<A, E, R> =>
  Effect.withFiberRuntime<A, E, R>((fiber) => {
    const work = start();
    const end = (exit: Exit.Exit<unknown, unknown>): void => {
      fiber.removeObserver(end);
      cleanUp(exit);
    };
    fiber.addObserver(end);
    return afterExit(work, end);
  });

/** `Effect.async`, for a callback that is given up by calling the function that `register` returns. See `withCleanUp`. */
export const awaitCallback = <A, E = never>(
  register: (
    resume: (result: Effect.Effect<A, E>) => void,
    fiber: Fiber.RuntimeFiber<A, E>,
  ) => (() => void) | undefined,
): Effect.Effect<A, E> =>
  Effect.withFiberRuntime<A, E>((fiber) => {
    let cancel: (() => void) | undefined;
    const onInterrupt = (): void => cancel?.();
    fiber.addObserver(onInterrupt);
    return asyncOnce((resume) => {
      cancel = register((result) => {
        fiber.removeObserver(onInterrupt);
        resume(result);
      }, fiber);
    });
  });

/** `Effect.onExit`, which takes fewer steps after a success whose clean-up has nothing to do and gives `Effect.void`. */
export const onExit = <A, E, R, R2>(
  work: Effect.Effect<A, E, R>,
  cleanUp: (exit: Exit.Exit<A, E>) => Effect.Effect<unknown, never, R2>,
): Effect.Effect<A, E, R | R2> =>
  uninterruptibleMask((restore) =>
    Effect.matchCauseEffect(restore(work), {
      onSuccess: (value) => mapEager(cleanUp(Exit.succeed(value)), () => value),
      onFailure: (cause) => Effect.onExit(Exit.failCause(cause), cleanUp),
    }),
  );
