import * as Effect from "effect/Effect";
import { setBounded } from "../domain/BoundedMap.js";

const CAPACITY = 10_000;

/** Memoizes `ask` by key, for the newest 10,000 keys. Failures are not cached. */
export const memoizeByKey = <A, E>(
  ask: (key: string) => Effect.Effect<A, E>,
): ((key: string) => Effect.Effect<A, E>) => {
  const known = new Map<string, A>();
  return (key) =>
    Effect.suspend(() =>
      known.has(key)
        ? Effect.succeed(known.get(key) as A)
        : Effect.tap(ask(key), (answer) => setBounded(known, key, answer, CAPACITY)),
    );
};

export interface Cached<A, E> {
  /** Runs the effect, and caches its result. */
  readonly ask: Effect.Effect<A, E>;
  /** The cached result. It runs the effect first if there is none. */
  readonly last: Effect.Effect<A, E>;
}

/** Caches the last result of an effect, such as a login whose result sends and sources also need. */
export const cacheLast = <A, E>(ask: Effect.Effect<A, E>): Cached<A, E> => {
  let known: Effect.Effect<A> | undefined;
  const asking = Effect.tap(ask, (answer) => {
    known = Effect.succeed(answer);
  });
  return { ask: asking, last: Effect.suspend(() => known ?? asking) };
};
