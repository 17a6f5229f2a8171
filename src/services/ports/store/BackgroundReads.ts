// Marks reads that come by the hundred and that no reply waits for. A store with few connections serves others first.
import * as Effect from "effect/Effect";
import * as FiberRef from "effect/FiberRef";
import { constVoid } from "effect/Function";

/** Called if a read has to wait. `hurry` ends the wait, for a read that has become urgent. */
export type OnWait = (hurry: () => void) => void;

/** Set while a fiber's reads are background work. */
export const currentBackground: FiberRef.FiberRef<OnWait | undefined> = FiberRef.unsafeMake<OnWait | undefined>(
  undefined,
);

export const inBackground = <A, E, R>(
  work: Effect.Effect<A, E, R>,
  onWait: OnWait = constVoid,
): Effect.Effect<A, E, R> => Effect.locally(work, currentBackground, onWait);
