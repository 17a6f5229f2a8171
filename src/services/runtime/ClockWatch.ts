// Notices when the system clock steps, by comparing it with the monotonic clock. All times here are epoch milliseconds.
import type * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { monotonicMillis } from "./MonotonicTime.js";

/** A time, with how far the clock had stepped in its process. That tells apart two moments that showed the same time. */
export const ClockStamp = Schema.Struct({ at: Schema.Number, stepped: Schema.Number });
export type ClockStamp = typeof ClockStamp.Type;

export interface ClockWatch {
  readonly stamp: () => ClockStamp;
  /** How much time has passed since `stamp`. It is exact for a stamp of this process. */
  readonly ageOf: (stamp: ClockStamp) => number;
  /** Whether this process has seen a step. It does not read the clock. */
  readonly hasStepped: () => boolean;
  /**
   * How far the clock has stepped since it read `stamp`. Add it to a time that was computed at `stamp`, such as the end
   * of a backoff, and the wait lasts as long as was meant.
   */
  readonly stepSince: (stamp: number) => number;
  /** How much time has passed since the clock read `stamp`, at least. Time-outs go by it. */
  readonly elapsedSince: (stamp: number) => number;
  /** The same, at most. They differ after a step back, since the clock then shows some times twice. */
  readonly mostElapsedSince: (stamp: number) => number;
  /** Another process stored it before the clock was set back, so how long ago that was is unknown. */
  readonly isFromFuture: (stamp: number) => boolean;
  /** The time, ignoring any step of the last 30 seconds. Schedules fire by it. */
  readonly settled: () => number;
  /** The earliest that the time can be, if any step of the last ten minutes was wrong. Work expires by it. */
  readonly earliest: () => number;
}

/** A stretch of monotonic time without a step, in which the clock read monotonic time plus `offset`. */
interface Period {
  offset: number;
  readonly from: number;
  to: number;
}

/** A smaller difference is noise, or the skew between two machines. */
export const STEP_TOLERANCE_MS = 2000;
const SETTLED_AFTER_MS = 30_000;
const TRUSTED_AFTER_MS = 10 * 60_000;
const MAX_PERIODS = 64;

const makeClockWatch = (clock: Clock.Clock): ClockWatch => {
  const started = monotonicMillis(clock);
  let current: Period = { offset: clock.unsafeCurrentTimeMillis() - started, from: -Infinity, to: started };
  const first = current;
  const periods = [current];
  /** The latest stamp from the future that another process stored, and when this one first saw it. */
  let ahead = { stamp: -Infinity, seenAt: started };

  /** Returns the monotonic time. */
  const observe = (): number => {
    const now = monotonicMillis(clock);
    const offset = clock.unsafeCurrentTimeMillis() - now;
    if (Math.abs(offset - current.offset) > STEP_TOLERANCE_MS) {
      // The step came at some time since the last look, so both periods include that stretch.
      const next = { offset, from: current.to, to: now };
      current.to = now;
      current = next;
      if (periods.push(next) > MAX_PERIODS) periods.splice(1, 1);
    }
    current.offset = offset;
    current.to = now;
    return now;
  };

  const covers = ({ offset, from, to }: Period, stamp: number): boolean =>
    stamp - offset >= from - STEP_TOLERANCE_MS && stamp - offset <= to + STEP_TOLERANCE_MS;

  const stepSince: ClockWatch["stepSince"] = (stamp) => {
    const now = observe();
    const period = periods.findLast((period) => covers(period, stamp));
    if (period) return current.offset - period.offset;
    // How long ago it was stored is unknown, so the wait starts over.
    if (stamp > ahead.stamp) ahead = { stamp, seenAt: now };
    return ahead.seenAt + current.offset - stamp;
  };

  const elapsedSince = (stamp: number): number => clock.unsafeCurrentTimeMillis() - stamp - stepSince(stamp);

  return {
    stamp: () => ({ at: observe() + current.offset, stepped: current.offset - first.offset }),
    ageOf: ({ at, stepped }) => {
      const now = observe();
      const period = periods.findLast(
        (period) => Math.abs(period.offset - first.offset - stepped) <= STEP_TOLERANCE_MS && covers(period, at),
      );
      return period ? now + period.offset - at : elapsedSince(at);
    },
    hasStepped: () => current !== first,
    stepSince,
    elapsedSince,
    mostElapsedSince: (stamp) => {
      const now = observe();
      const period = periods.find((period) => covers(period, stamp));
      return period ? now + period.offset - stamp : Infinity;
    },
    isFromFuture: (stamp) => {
      observe();
      return !periods.some((period) => covers(period, stamp));
    },
    settled: () => {
      const now = observe();
      return now + (periods.findLast(({ from, to }) => to - from >= SETTLED_AFTER_MS) ?? current).offset;
    },
    earliest: () => {
      const now = observe();
      let { offset } = current;
      for (const period of periods) if (now - period.to < TRUSTED_AFTER_MS) offset = Math.min(offset, period.offset);
      return now + offset;
    },
  };
};

/** An event's `until` was computed at `stamp`. If its write is retried after a step, the wait must move with the clock. */
export const afterSteps = <Event extends object>(watch: ClockWatch, stamp: number, event: Event): Event =>
  "until" in event && typeof event.until === "number"
    ? { ...event, until: event.until + watch.stepSince(stamp) }
    : event;

const watches = new WeakMap<Clock.Clock, ClockWatch>();

/** A clock has one watch, so that accounts and jobs which start after a step know of it too. */
export const clockWatchOf = (clock: Clock.Clock): ClockWatch => {
  const watch = watches.get(clock) ?? makeClockWatch(clock);
  watches.set(clock, watch);
  return watch;
};

export const currentClockWatch: Effect.Effect<ClockWatch> = Effect.map(Effect.clock, clockWatchOf);
