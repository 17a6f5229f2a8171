// How fibers run in a runtime that Waybill owns. A program that uses `Gateway.layer` keeps its own settings.
import * as Effect from "effect/Effect";
import * as FiberRef from "effect/FiberRef";
import * as Layer from "effect/Layer";
import * as RuntimeFlags from "effect/RuntimeFlags";
import * as RuntimeFlagsPatch from "effect/RuntimeFlagsPatch";
import * as Scheduler from "effect/Scheduler";

/** Effect's own default. */
const OPERATIONS_BEFORE_YIELD = 2048;
const TASKS_BEFORE_IO = 2048;

/**
 * Runs each task as a microtask, in order, and now and then lets the event loop in. Effect's default does the same, but
 * keeps a queue for each fiber in a WeakMap, which is costly for the garbage collector when fibers are short-lived.
 */
const makeScheduler = (): Scheduler.Scheduler => {
  let ready: Promise<unknown> = Promise.resolve();
  let tasks = 0;
  return Scheduler.make(
    (task) => {
      if (++tasks % TASKS_BEFORE_IO === 0) ready = new Promise((resolve) => setImmediate(resolve));
      void ready.then(task);
    },
    (fiber) => (fiber.currentOpCount > OPERATIONS_BEFORE_YIELD ? 0 : false),
  );
};

export const FiberSettings: Layer.Layer<never> = Layer.scopedDiscard(
  Effect.suspend(() =>
    Effect.zipRight(
      Effect.locallyScoped(FiberRef.currentScheduler, makeScheduler()),
      // Waybill reports none of Effect's counts of fibers.
      Effect.withRuntimeFlagsPatchScoped(RuntimeFlagsPatch.disable(RuntimeFlags.RuntimeMetrics)),
    ),
  ),
);
