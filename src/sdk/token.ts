import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Fiber from "effect/Fiber";
import type * as Redacted from "effect/Redacted";
import type * as Scope from "effect/Scope";
import { makeMutex } from "../services/runtime/Mutex.js";

const RENEW_EARLY_MS = 60_000;

export interface IssuedToken {
  readonly token: Redacted.Redacted<string>;
  readonly expiresInMs: number;
}

export interface TokenCache<E> {
  /** Callers share one request, which continues if they are interrupted. Failures are not cached. */
  readonly get: Effect.Effect<Redacted.Redacted<string>, E>;
  /** Use it as an adapter's `refreshCredentials`. A request in flight is kept, since its token is new. */
  readonly invalidate: Effect.Effect<void>;
}

export const makeTokenCache = Effect.fnUntraced(function* <E>(
  issue: Effect.Effect<IssuedToken, E>,
): Effect.fn.Return<TokenCache<E>, never, Scope.Scope> {
  const scope = yield* Effect.scope;
  const lock = makeMutex();
  let request: Fiber.RuntimeFiber<Redacted.Redacted<string>, E> | undefined;
  let renewAt = 0;

  const renew = Effect.gen(function* () {
    const askedAt = yield* Clock.currentTimeMillis;
    const { token, expiresInMs } = yield* issue;
    renewAt = askedAt + expiresInMs - Math.min(RENEW_EARLY_MS, expiresInMs / 2);
    return token;
  });
  const usableRequest = Effect.gen(function* () {
    const now = yield* Clock.currentTimeMillis;
    const outcome = request?.unsafePoll();
    if (request === undefined || (outcome && (Exit.isFailure(outcome) || now >= renewAt))) {
      request = yield* Effect.forkIn(Effect.interruptible(renew), scope);
    }
    return request;
  });
  return {
    // `Fiber.join` would give every later caller the first caller's context, including its scope, which has closed.
    get: Effect.flatten(Effect.flatMap(lock(Effect.uninterruptible(usableRequest)), Fiber.await)),
    invalidate: Effect.sync(() => {
      renewAt = 0;
    }),
  };
});
