import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import type * as Scope from "effect/Scope";

/** Rejects with the original error, not a wrapper, so that a test runner can show an assertion's diff. */
export const runScoped = async <A>(effect: Effect.Effect<A, unknown, Scope.Scope>): Promise<A> =>
  Exit.getOrElse(await Effect.runPromiseExit(Effect.scoped(effect)), (cause) => {
    throw Cause.squash(cause);
  });
