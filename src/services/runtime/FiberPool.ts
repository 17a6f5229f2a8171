// Runs short jobs on fibers that are kept for the next job. A new fiber costs as much as twenty effects, and Effect's set
// of all fibers keeps each from being collected young: together, a fifth of the CPU of a send.
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import type * as Fiber from "effect/Fiber";
import * as FiberId from "effect/FiberId";
import * as FiberSet from "effect/FiberSet";
import type * as Scope from "effect/Scope";
import { asyncOnce } from "./Regions.js";

/**
 * Starts a job after those given before it, and returns a function that interrupts it. `onExit` is called once, and must
 * not throw. A job must not leave a FiberRef changed or a child fiber running, so foreign code needs `isolate`.
 */
export type RunInPool<R> = <A, E>(job: Effect.Effect<A, E, R>, onExit: (exit: Exit.Exit<A, E>) => void) => () => void;

const MAX_IDLE = 128;

interface Worker<R> {
  fiber?: Fiber.RuntimeFiber<void>;
  /** These two are set while it has a job. */
  work?: Effect.Effect<void, never, R>;
  onExit?: (exit: Exit.Exit<never, never>) => void;
  resume?: (next: Effect.Effect<void, never, R>) => void;
  isInterrupted: boolean;
}

/** When the scope closes, running jobs are interrupted, and later ones exit as interrupted without being run. */
export const makeFiberPool = Effect.fnUntraced(function* <R = never>(): Effect.fn.Return<
  RunInPool<R>,
  never,
  R | Scope.Scope
> {
  const fork = yield* Effect.interruptible(FiberSet.makeRuntime<R, void, never>());
  const idle: Array<Worker<R>> = [];
  let isOpen = true;
  yield* Effect.addFinalizer(() =>
    Effect.sync(() => {
      isOpen = false;
    }),
  );

  const report = (worker: Worker<R>, exit: Exit.Exit<unknown, unknown>): void => {
    const { onExit } = worker;
    worker.work = undefined;
    worker.onExit = undefined;
    onExit?.(exit as Exit.Exit<never, never>);
  };

  const afterJob = (worker: Worker<R>, exit: Exit.Exit<unknown, unknown>): Effect.Effect<void, never, R> => {
    if (worker.isInterrupted || idle.length >= MAX_IDLE) return Effect.sync(() => report(worker, exit));
    return asyncOnce((resume) => {
      worker.resume = resume;
      idle.push(worker);
      report(worker, exit);
    });
  };

  return (job, onExit) => {
    const worker: Worker<R> = (isOpen ? idle.pop() : undefined) ?? { isInterrupted: false };
    const work = Effect.matchCauseEffect(job, {
      onSuccess: (value) => afterJob(worker, Exit.succeed(value)),
      onFailure: (cause) => afterJob(worker, Exit.failCause(cause)),
    });
    worker.work = work;
    worker.onExit = onExit;
    if (worker.resume) worker.resume(work);
    else {
      // Like a resumed fiber, it waits for its turn, so that jobs start in order.
      worker.fiber = fork(work, { immediate: false });
      worker.fiber.addObserver((exit) => report(worker, exit));
    }
    return () => {
      if (worker.work !== work) return;
      worker.isInterrupted = true;
      worker.fiber?.unsafeInterruptAsFork(FiberId.none);
    };
  };
});
