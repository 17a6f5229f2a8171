// Authenticates API keys and applies their rate limits. Loaded by the first request that carries one.
import * as Effect from "effect/Effect";
import { principalOf } from "../../domain/access/ApiKey.js";
import type { Principal } from "../../domain/access/Principal.js";
import { findKeyByToken, noteKeyUse } from "../../services/admin/ApiKeys.js";
import type { StoreError } from "../../services/ports/store/StoreError.js";
import type { Values } from "../../services/ports/store/Values.js";
import { monotonicMillis } from "../../services/runtime/MonotonicTime.js";
import { ApiError } from "./ApiError.js";

const MINUTE_MS = 60_000;

interface Usage {
  /** The share of a minute's requests that was used up at `at`. It drains to 0 in a minute. */
  spent: number;
  at: number;
  notedAt: number;
}

export type AuthenticateKey = (token: string) => Effect.Effect<Principal | undefined, ApiError | StoreError, Values>;

export const makeKeyAuthenticator = (): AuthenticateKey => {
  const usages = new Map<string, Usage>();
  return Effect.fnUntraced(function* (token) {
    const key = yield* findKeyByToken(token);
    if (key === undefined) return undefined;
    const clock = yield* Effect.clock;
    const now = monotonicMillis(clock);
    const usage = usages.get(key.id) ?? { spent: 0, at: now, notedAt: Number.NEGATIVE_INFINITY };
    usages.set(key.id, usage);
    const spent = Math.max(0, usage.spent - (now - usage.at) / MINUTE_MS) + 1 / key.rateLimit;
    // The margin is for rounding: a sum of n times 1/n can come to just over 1.
    if (spent > 1 + 1e-9) {
      const message = `This key may make ${key.rateLimit} requests a minute`;
      return yield* new ApiError({ error: "rate_limited", message, retryAfter: Math.ceil((spent - 1) * 60) });
    }
    Object.assign(usage, { spent, at: now });
    if (now - usage.notedAt >= MINUTE_MS) {
      usage.notedAt = now;
      // A full disk must not stop a key from reading.
      yield* Effect.ignore(noteKeyUse(key.id, clock.unsafeCurrentTimeMillis()));
    }
    return principalOf(key);
  });
};
