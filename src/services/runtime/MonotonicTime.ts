import type * as Clock from "effect/Clock";

/** Milliseconds from a clock that does not jump when the system time is set. Valid only within this process. */
export const monotonicMillis = (clock: Clock.Clock): number => Number(clock.unsafeCurrentTimeNanos() / 1_000_000n);
