// A TestClock that knows when every fiber is waiting. Effect's own finds that out by sleeping for real, several
// milliseconds a timer, and so is neither quick nor the same on every run.
import { setImmediate, setTimeout } from "node:timers/promises";
import * as Chunk from "effect/Chunk";
import * as Clock from "effect/Clock";
import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as FiberRef from "effect/FiberRef";
import * as Scheduler from "effect/Scheduler";
import type * as Scope from "effect/Scope";
import type * as TestClock from "effect/TestClock";

export interface TestTime extends TestClock.TestClock {
  readonly now: () => number;
  /** Lets everything run that can without time passing. */
  readonly settle: Effect.Effect<void>;
  /** Advances the clock timer by timer until `done`, for `within` at most. Returns whether `done` became true. */
  readonly runUntil: (done: () => boolean, within: Duration.DurationInput) => Effect.Effect<boolean>;
  /** Advances the clock in one jump, as after a machine wakes from sleep. */
  readonly leap: (duration: Duration.DurationInput) => Effect.Effect<void>;
  /** Sets the system clock forward, or with a negative number back. No time passes, and no timer fires. */
  readonly stepClock: (ms: number) => void;
  /** Drops the timers of all fibers on this scheduler, which then never wake. */
  readonly dropTimersOf: (scheduler: Scheduler.Scheduler) => void;
}

export interface TimeOptions {
  /** Real time to wait before each clock step, for work outside Effect's scheduler, such as WebCrypto. */
  readonly patienceMs?: number;
}

interface Timer {
  readonly at: number;
  readonly wake: () => void;
  readonly scheduler: Scheduler.Scheduler;
}

const START = Date.UTC(2027, 0, 1);
/** A fiber that never waits must not keep a test's own time-out from firing. */
const TASKS_PER_SLICE = 20_000;

/** File I/O runs outside the test clock, and always ends soon. */
const isUsingDisk = (): boolean => process.getActiveResourcesInfo().some((kind) => /^(FSReq|CloseReq)/.test(kind));

const makeTasks = (): { readonly scheduler: Scheduler.Scheduler; readonly idle: () => Promise<void> } => {
  const urgent: Array<Scheduler.Task> = [];
  const deferred: Array<Scheduler.Task> = [];
  let draining = false;
  let ran = 0;
  const drain = (): void => {
    for (const end = ran + TASKS_PER_SLICE; ran < end; ran++) {
      const task = urgent.shift() ?? deferred.shift();
      draining = task !== undefined;
      if (task === undefined) return;
      task();
    }
    globalThis.setImmediate(drain);
  };
  return {
    scheduler: Scheduler.make((task, priority) => {
      (priority > 0 ? deferred : urgent).push(task);
      if (!draining) queueMicrotask(drain);
      draining = true;
    }),
    idle: async () => {
      do await setImmediate();
      while (draining || isUsingDisk());
    },
  };
};

const makeTime = (idle: () => Promise<void>, { patienceMs = 0 }: TimeOptions): TestTime => {
  /** Soonest last. */
  let timers: Array<Timer> = [];
  let now = START;
  let stepped = 0;

  const drive = (done: () => boolean, until: () => number): Effect.Effect<boolean> =>
    Effect.promise(async (signal) => {
      const end = until();
      await idle();
      while (!signal.aborted) {
        if ((timers.at(-1)?.at ?? Number.POSITIVE_INFINITY) > now) {
          if (patienceMs > 0 && !done()) await setTimeout(patienceMs).then(idle);
          if (done()) return true;
          const next = timers.at(-1)?.at ?? Number.POSITIVE_INFINITY;
          now = Math.max(now, Math.min(next, end));
          if (next > end) return false;
        }
        while ((timers.at(-1)?.at ?? Number.POSITIVE_INFINITY) <= now) timers.pop()?.wake();
        await idle();
      }
      return false;
    });

  const runUntil: TestTime["runUntil"] = (done, within) => drive(done, () => now + Duration.toMillis(within));
  const adjust = (duration: Duration.DurationInput): Effect.Effect<void> => runUntil(() => false, duration);
  const nanos = (): bigint => BigInt(now) * 1_000_000n;

  return {
    [Clock.ClockTypeId]: Clock.ClockTypeId,
    now: () => now + stepped,
    unsafeCurrentTimeMillis: () => now + stepped,
    currentTimeMillis: Effect.sync(() => now + stepped),
    stepClock: (ms) => {
      stepped += ms;
    },
    unsafeCurrentTimeNanos: nanos,
    currentTimeNanos: Effect.sync(nanos),
    sleep: (duration) =>
      Effect.withFiberRuntime(({ currentScheduler: scheduler }) =>
        Effect.async((resume) => {
          const timer = {
            at: now + Math.ceil(Duration.toMillis(duration)),
            wake: () => resume(Effect.void),
            scheduler,
          };
          timers.splice(timers.findLastIndex(({ at }) => at > timer.at) + 1, 0, timer);
          return Effect.sync(() => {
            timers = timers.filter((other) => other !== timer);
          });
        }),
      ),
    dropTimersOf: (scheduler) => {
      timers = timers.filter((timer) => timer.scheduler !== scheduler);
    },
    runUntil,
    adjust,
    settle: adjust(0),
    adjustWith: (duration) => (effect) => Effect.zipLeft(effect, adjust(duration), { concurrent: true }),
    setTime: (time) =>
      drive(
        () => false,
        () => time - stepped,
      ),
    leap: (duration) =>
      Effect.suspend(() => {
        now += Duration.toMillis(duration);
        return adjust(0);
      }),
    sleeps: Effect.sync(() => Chunk.fromIterable(timers.map(({ at }) => at))),
    save: Effect.sync(() => {
      const saved = { now, timers: [...timers] };
      return Effect.sync(() => {
        ({ now, timers } = saved);
      });
    }),
  };
};

/** Puts this fiber, and all that it starts, on the test clock until the scope closes. A second use gives the same clock. */
export const useTestTime = Effect.fnUntraced(function* (
  options: TimeOptions = {},
): Effect.fn.Return<TestTime, never, Scope.Scope> {
  const current = yield* Effect.clock;
  if ("runUntil" in current) return current as TestTime;
  const { scheduler, idle } = makeTasks();
  const time = makeTime(idle, options);
  yield* Effect.withClockScoped(time);
  yield* Effect.locallyScoped(FiberRef.currentScheduler, scheduler);
  return time;
});
