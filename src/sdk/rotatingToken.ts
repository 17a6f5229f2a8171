// An OAuth access token whose refresh token is replaced at each use, and so has to be stored.
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import { type DeliveryError, notSent } from "../domain/message/Failure.js";
import { AccountHost } from "../services/ports/AccountHost.js";
import { shortKey } from "./keys.js";
import { makeTokenCache, type TokenCache } from "./token.js";

const Tokens = Schema.Struct({
  access_token: Schema.String,
  refresh_token: Schema.String,
  expiresAt: Schema.optional(Schema.Number),
});
type Tokens = typeof Tokens.Type;

/** Longer than the token cache's own margin, so that a token which it finds too old is renewed. */
const RENEW_WITHIN_MS = 5 * 60_000;

export interface RotatingTokenOptions {
  readonly accessToken: string;
  readonly refreshToken: string;
  /** Renew before expiry, as well as when refused. The configured token's age is unknown, so it is renewed at once. */
  readonly byExpiry: boolean;
  readonly exchange: (
    refreshToken: string,
  ) => Effect.Effect<Omit<Tokens, "expiresAt"> & { readonly expires_in?: number }, DeliveryError>;
}

export const makeRotatingToken = Effect.fnUntraced(function* ({
  accessToken,
  refreshToken,
  byExpiry,
  exchange,
}: RotatingTokenOptions): Effect.fn.Return<TokenCache<DeliveryError>, never, AccountHost | Scope.Scope> {
  const { loginState } = yield* AccountHost;
  const configured: Tokens = { access_token: accessToken, refresh_token: refreshToken };
  // Renewed tokens belong to the configured ones, so new credentials start afresh.
  const storeKey = `tokens:${shortKey(JSON.stringify(configured), 32)}`;
  /** The old refresh token is spent, so a new one is kept in memory until it is stored. */
  let unsaved: Tokens | undefined;
  let inUse: string | undefined;
  let refused: string | undefined;

  const latest = Effect.suspend(() => (unsaved ? Effect.succeed(unsaved) : loginState.get(storeKey, Tokens))).pipe(
    Effect.mapBoth({
      onFailure: ({ message }) => notSent("transient", message),
      onSuccess: (kept) => kept ?? configured,
    }),
  );

  const issue = Effect.gen(function* () {
    const now = yield* Clock.currentTimeMillis;
    // Another node may have renewed it already.
    let tokens = yield* latest;
    if (tokens.access_token === refused || (byExpiry && (tokens.expiresAt ?? 0) - now < RENEW_WITHIN_MS)) {
      const { access_token, refresh_token, expires_in } = yield* exchange(tokens.refresh_token);
      tokens = { access_token, refresh_token, expiresAt: expires_in && now + expires_in * 1000 };
      [unsaved, refused] = [tokens, undefined];
    }
    if (unsaved && (yield* Effect.isSuccess(loginState.set(storeKey, unsaved)))) unsaved = undefined;
    inUse = tokens.access_token;
    const lasts = byExpiry && tokens.expiresAt ? tokens.expiresAt - now : Number.POSITIVE_INFINITY;
    // While it is unsaved, the next use soon comes back here and tries again.
    return { token: Redacted.make(inUse), expiresInMs: unsaved ? Math.min(lasts, RENEW_WITHIN_MS) : lasts };
  });

  const cache = yield* makeTokenCache(issue);
  return {
    get: cache.get,
    invalidate: Effect.suspend(() => {
      refused = inUse;
      return cache.invalidate;
    }),
  };
});
