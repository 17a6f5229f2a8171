import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import type * as Scope from "effect/Scope";

/**
 * Runs foreign code (an adapter, an agent, a hook) on its own fiber and in its own scope. The FiberRefs that it sets
 * stay with it, and the fibers and resources that it starts end with it. A throw becomes a defect.
 */
export const isolate = <A, E, R>(foreign: () => Effect.Effect<A, E, R>): Effect.Effect<A, E, Exclude<R, Scope.Scope>> =>
  Effect.uninterruptibleMask((restore) =>
    // `exit` keeps Effect from logging the failure as unhandled, since it may hold a secret.
    Effect.flatMap(Effect.fork(Effect.interruptible(Effect.exit(Effect.scoped(Effect.suspend(foreign))))), (fiber) =>
      // `join` would copy the fiber's FiberRefs to the caller, and `await` does not.
      Effect.flatten(Effect.flatten(Effect.onInterrupt(restore(Fiber.await(fiber)), () => Fiber.interrupt(fiber)))),
    ),
  );
