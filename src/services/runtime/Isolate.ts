import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Fiber from "effect/Fiber";
import * as FiberRef from "effect/FiberRef";
import * as Scope from "effect/Scope";
import { asyncOnce, interruptibleOnce, uninterruptibleMask } from "./Regions.js";
import { withScope } from "./ScopedContext.js";

/**
 * The whole work of a new fiber, which closes `scope` after it. The fiber must start uninterruptible, and `work` is made
 * interruptible. It gives an `Exit`, so that Effect does not log a failure, which may hold a secret, as unhandled.
 */
export const thenClose = <A, E, R>(
  work: Effect.Effect<A, E, R>,
  scope: Scope.CloseableScope,
): Effect.Effect<Exit.Exit<A, E>, never, R> => {
  const close = (exit: Exit.Exit<A, E>): Effect.Effect<Exit.Exit<A, E>> =>
    Effect.matchCauseEffect(Scope.close(scope, exit), {
      onSuccess: () => Effect.succeed(exit),
      onFailure: (cause) => Effect.succeed(Exit.zipRight(exit, Exit.failCause(cause))),
    });
  return Effect.matchCauseEffect(interruptibleOnce(work), {
    onSuccess: (value) => close(Exit.succeed(value)),
    onFailure: (cause) => close(Exit.failCause(cause)),
  });
};

/** The same, in a new scope. Unlike `Effect.scoped`, it does not put the old context back, which is most of what that costs. */
export const inFiberScope = <A, E, R>(
  work: () => Effect.Effect<A, E, R>,
): Effect.Effect<Exit.Exit<A, E>, never, Exclude<R, Scope.Scope>> =>
  Effect.flatMap(Scope.make(), (scope) => {
    const addScope = FiberRef.update(FiberRef.currentContext, (context) => withScope(context, scope));
    return thenClose(Effect.flatMap(addScope, work) as Effect.Effect<A, E, Exclude<R, Scope.Scope>>, scope);
  });

/**
 * Runs foreign code (an adapter, an agent, a hook) on its own fiber and in its own scope. The FiberRefs that it sets
 * stay with it, and the fibers and resources that it starts end with it. A throw becomes a defect.
 */
export const isolate = <A, E, R>(foreign: () => Effect.Effect<A, E, R>): Effect.Effect<A, E, Exclude<R, Scope.Scope>> =>
  uninterruptibleMask((restore) =>
    Effect.flatMap(Effect.fork(inFiberScope(foreign)), (fiber) => {
      // `Fiber.join` would copy the fiber's FiberRefs to the caller.
      const ended = asyncOnce<Exit.Exit<Exit.Exit<A, E>>>((resume) => {
        fiber.addObserver((exit) => resume(Effect.succeed(exit)));
      });
      return Effect.matchCauseEffect(restore(ended), {
        onSuccess: Exit.flatten,
        onFailure: (interrupted) => Effect.zipRight(Fiber.interrupt(fiber), Effect.failCause(interrupted)),
      });
    }),
  );
