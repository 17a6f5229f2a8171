import * as Effect from "effect/Effect";
import { StoreFull } from "../ports/store/StoreError.js";

/** Deleting needs space in proportion to what is deleted. On a full disk, a step that does not fit is tried smaller. */
export const shrinkWhenFull = <A, E, R>(
  size: number,
  step: (size: number) => Effect.Effect<A, E, R>,
): Effect.Effect<A, E, R> =>
  Effect.catchIf(
    step(size),
    (error) => error instanceof StoreFull && size > 1,
    () => shrinkWhenFull(Math.ceil(size / 4), step),
  );
