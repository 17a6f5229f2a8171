import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Fiber from "effect/Fiber";
import * as FiberRef from "effect/FiberRef";
import * as Scope from "effect/Scope";

/**
 * `Effect.scoped` for the whole work of a new fiber. It does not put the fiber's old context back afterwards, which is
 * more than half of what `Effect.scoped` costs. A throw becomes a defect.
 */
export const inFiberScope = <A, E, R>(
  work: () => Effect.Effect<A, E, R>,
): Effect.Effect<A, E, Exclude<R, Scope.Scope>> =>
  Effect.scopedWith((scope) =>
    Effect.flatMap(
      FiberRef.update(FiberRef.currentContext, (context) => Context.add(context, Scope.Scope, scope)),
      () => work() as Effect.Effect<A, E, Exclude<R, Scope.Scope>>,
    ),
  );

/**
 * Runs foreign code (an adapter, an agent, a hook) on its own fiber and in its own scope. The FiberRefs that it sets
 * stay with it, and the fibers and resources that it starts end with it. A throw becomes a defect.
 */
export const isolate = <A, E, R>(foreign: () => Effect.Effect<A, E, R>): Effect.Effect<A, E, Exclude<R, Scope.Scope>> =>
  Effect.uninterruptibleMask((restore) =>
    // `exit` keeps Effect from logging the failure as unhandled, since it may hold a secret.
    Effect.flatMap(Effect.fork(Effect.interruptible(Effect.exit(inFiberScope(foreign)))), (fiber) =>
      // `join` would copy the fiber's FiberRefs to the caller, and `await` does not.
      Effect.matchCauseEffect(restore(Fiber.await(fiber)), {
        onSuccess: Exit.flatten,
        onFailure: (interrupted) => Effect.zipRight(Fiber.interrupt(fiber), Effect.failCause(interrupted)),
      }),
    ),
  );
