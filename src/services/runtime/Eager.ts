// For steps of a message's path that usually have their result at hand. Use these only inside a running effect.
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";

/** `Effect.flatMap` that calls `next` at once if `self` is a result already, which saves the runtime two steps. */
export const flatMapEager = <A, E, R, B, E2, R2>(
  self: Effect.Effect<A, E, R>,
  next: (value: A) => Effect.Effect<B, E2, R2>,
): Effect.Effect<B, E | E2, R | R2> =>
  Exit.isExit(self) && Exit.isSuccess(self) ? next(self.value as A) : Effect.flatMap(self, next);

export const mapEager = <A, E, R, B>(self: Effect.Effect<A, E, R>, next: (value: A) => B): Effect.Effect<B, E, R> =>
  flatMapEager(self, (value) => Effect.succeed(next(value)));
