import type * as Clock from "effect/Clock";

/** Milliseconds that go on evenly when the machine's clock is set. They mean nothing outside this process. */
export const monotonicMillis = (clock: Clock.Clock): number => Number(clock.unsafeCurrentTimeNanos() / 1_000_000n);
