import { describe, expect, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Fiber from "effect/Fiber";
import * as Scope from "effect/Scope";
import { makeFiberPool } from "../../src/services/runtime/FiberPool.js";
import { awaitCallback, withCleanUp } from "../../src/services/runtime/Finally.js";

const exitOf = (run, job) => Effect.async((resume) => void run(job, (exit) => resume(Effect.succeed(exit))));
const afterOtherFibers = Effect.yieldNow({ priority: 1 });

describe("a fiber pool", () => {
  it.scoped("reuses a fiber, also after a failure or a defect", () =>
    Effect.gen(function* () {
      const run = yield* makeFiberPool();
      const first = yield* exitOf(run, Effect.fiberId);
      expect(yield* exitOf(run, Effect.fail("no"))).toEqual(Exit.fail("no"));
      expect(yield* exitOf(run, Effect.die("bug"))).toEqual(Exit.die("bug"));
      expect(yield* exitOf(run, Effect.fiberId)).toEqual(first);
    }),
  );

  it.scoped("starts jobs in order, whether they get an idle fiber or a new one", () =>
    Effect.gen(function* () {
      const run = yield* makeFiberPool();
      yield* exitOf(run, Effect.void);
      const started = [];
      const job = (n) => Effect.sync(() => started.push(n));
      for (const n of [1, 2, 3]) run(job(n), () => {});
      yield* exitOf(run, job(4));
      expect(started).toEqual([1, 2, 3, 4]);
    }),
  );

  it.scoped("interrupts a job, and never the one that has its fiber afterwards", () =>
    Effect.gen(function* () {
      const run = yield* makeFiberPool();
      const exits = [];
      const interruptEnded = run(Effect.void, () => {});
      yield* afterOtherFibers;
      const interrupt = run(Effect.never, (exit) => exits.push(exit));
      interruptEnded();
      yield* afterOtherFibers;
      expect(exits).toEqual([]);
      interrupt();
      expect(yield* exitOf(run, Effect.succeed("next"))).toEqual(Exit.succeed("next"));
      expect(exits.map(Exit.isInterrupted)).toEqual([true]);
    }),
  );

  it.effect("interrupts its jobs when it closes, and runs none afterwards", () =>
    Effect.gen(function* () {
      const scope = yield* Scope.make();
      const run = yield* Scope.extend(makeFiberPool(), scope);
      const running = yield* Effect.fork(exitOf(run, Effect.never));
      yield* afterOtherFibers;
      yield* exitOf(run, Effect.void);
      yield* Scope.close(scope, Exit.void);
      expect([yield* Fiber.join(running), yield* exitOf(run, Effect.void)].map(Exit.isInterrupted)).toEqual([
        true,
        true,
      ]);
    }),
  );
});

describe("clean-up", () => {
  for (const [ending, work] of Object.entries({
    success: Effect.void,
    failure: Effect.fail("no"),
    interruption: Effect.never,
  })) {
    it.effect(`runs once after ${ending}`, () =>
      Effect.gen(function* () {
        let calls = 0;
        const fiber = yield* Effect.fork(
          withCleanUp(
            () => work,
            () => calls++,
          ),
        );
        yield* afterOtherFibers;
        yield* Fiber.interrupt(fiber);
        expect(calls).toBe(1);
      }),
    );
  }

  it.effect("cancels only a callback that is still awaited", () =>
    Effect.gen(function* () {
      const cancelled = [];
      const answered = awaitCallback((resume) => {
        resume(Effect.void);
        return () => cancelled.push("answered");
      });
      const unanswered = awaitCallback(() => () => cancelled.push("unanswered"));
      const fiber = yield* Effect.fork(Effect.zipRight(answered, unanswered));
      yield* afterOtherFibers;
      yield* Fiber.interrupt(fiber);
      expect(cancelled).toEqual(["unanswered"]);
    }),
  );
});
