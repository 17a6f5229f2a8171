// A simulated process: the fibers of one gateway, which a kill stops where they are. As after SIGKILL, no finalizer runs.
import type * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import type * as Fiber from "effect/Fiber";
import * as FiberId from "effect/FiberId";
import * as FiberRef from "effect/FiberRef";
import * as FiberRefs from "effect/FiberRefs";
import { globalValue } from "effect/GlobalValue";
import * as Runtime from "effect/Runtime";
import * as Scheduler from "effect/Scheduler";
import { GatewayDown } from "../src/testing/GatewayInstances.js";
import type { TestTime } from "../src/testing/Time.js";

export interface Process {
  /** Runs an effect inside the process, for a caller outside it. */
  readonly run: <A, E, R>(
    services: Context.Context<R>,
    effect: Effect.Effect<A, E, R>,
  ) => Effect.Effect<A, E | GatewayDown>;
  readonly kill: () => void;
  readonly isDead: () => boolean;
  /** Calls `action` once the process has run this many more Effect operations, unless an earlier one is still due. */
  readonly afterOperations: (count: number, action: () => void) => void;
}

/** Effect keeps each fiber without a parent here until it ends. A killed one never ends, and there is no API to drop it. */
const { roots } = globalValue<{ readonly roots: Set<Fiber.RuntimeFiber<unknown, unknown>> }>(
  Symbol.for("effect/FiberScope/Global"),
  () => {
    throw new Error("This version of Effect keeps its root fibers elsewhere");
  },
);

const DOWN = Effect.fail(new GatewayDown());

export const makeProcess = (
  outside: Runtime.Runtime<never>,
  time: TestTime,
  operationsBeforeYield: number,
): Process => {
  const tasks = FiberRefs.getOrDefault(outside.fiberRefs, FiberRef.currentScheduler);
  const callers = new Set<(answer: typeof DOWN) => void>();
  let isDead = false;
  let countdown: { left: number; readonly action: () => void } | undefined;

  // Effect asks `shouldYield` before each operation, so a dead process's fiber stops at once, and is never resumed.
  const scheduler = Scheduler.make(
    (task, priority, fiber) => {
      if (!isDead) tasks.scheduleTask(task, priority, fiber);
    },
    (fiber) => {
      if (countdown && --countdown.left === 0) {
        countdown.action();
        countdown = undefined;
      }
      return isDead || fiber.currentOpCount > operationsBeforeYield ? 0 : false;
    },
  );

  const dropRootFibers = (): void => {
    for (const fiber of roots) if (fiber.currentScheduler === scheduler) roots.delete(fiber);
  };

  return {
    isDead: () => isDead,
    afterOperations: (left, action) => {
      countdown ??= { left, action };
    },
    run: (context, effect) =>
      Effect.async((answer) => {
        if (isDead) return answer(DOWN);
        callers.add(answer);
        const runtime = Runtime.make({ ...outside, context });
        const fiber = Runtime.runFork(runtime, Effect.exit(effect), { scheduler, immediate: false });
        fiber.addObserver((exit) => {
          callers.delete(answer);
          answer(Effect.flatten(exit));
        });
        return Effect.sync(() => fiber.unsafeInterruptAsFork(FiberId.none));
      }),
    kill: () => {
      [isDead, countdown] = [true, undefined];
      time.dropTimersOf(scheduler);
      // The operation that is running can still fork, so this waits for its end.
      tasks.scheduleTask(dropRootFibers, 0);
      for (const answer of callers) answer(DOWN);
    },
  };
};
