import * as Effect from "effect/Effect";
import * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import {
  type AccountHost,
  type DeliveryError,
  type Http,
  makeApiClient,
  makeRotatingToken,
  notSent,
} from "../../sdk/index.js";
import type { TwitchConfig } from "./config.js";

const Tokens = Schema.Struct({ access_token: Schema.String, refresh_token: Schema.String });

const Grant = Schema.Struct({
  client_id: Schema.String,
  user_id: Schema.optional(Schema.NullOr(Schema.String)),
  login: Schema.optional(Schema.NullOr(Schema.String)),
  scopes: Schema.NullOr(Schema.Array(Schema.String)),
});

export interface BotUser {
  readonly id: string;
  readonly login: string;
  readonly clientId: string;
  readonly scopes: ReadonlyArray<string>;
}

export interface Auth {
  readonly token: Effect.Effect<Redacted.Redacted<string>, DeliveryError>;
  /** Makes the next call fetch a new token. Undefined without a refresh token. */
  readonly invalidate: Effect.Effect<void> | undefined;
  /** Asks Twitch whose token it is, renewing it if it has expired. */
  readonly validate: Effect.Effect<BotUser, DeliveryError>;
  /** The cached result of `validate`. It validates first if there is none. */
  readonly user: Effect.Effect<BotUser, DeliveryError>;
}

const BAD_TOKEN =
  "Twitch says that the token is wrong or has expired. Replace it, and set refreshToken to have it renewed.";
const BAD_REFRESH = "Twitch would not renew the token. Check refreshToken, clientId and clientSecret.";

export const makeAuth = Effect.fnUntraced(function* (
  config: TwitchConfig,
): Effect.fn.Return<Auth, never, AccountHost | Http | Scope.Scope> {
  const client = yield* makeApiClient({ label: "Twitch", baseUrl: config.authUrl });
  const { clientId = "", clientSecret, refreshToken } = config;
  const accessToken = Redacted.value(config.token).replace(/^oauth:/, "");
  let known: BotUser | undefined;

  const exchange = (refresh_token: string): Effect.Effect<typeof Tokens.Type, DeliveryError> => {
    const form = {
      grant_type: "refresh_token",
      refresh_token,
      client_id: clientId,
      ...(clientSecret && { client_secret: Redacted.value(clientSecret) }),
    };
    return Effect.mapError(client({ method: "POST", path: "/token", body: { form } }, Tokens), (error) =>
      ["invalid_payload", "auth", "permission"].includes(error.kind) ? notSent("auth", BAD_REFRESH) : error,
    );
  };
  // Twitch asks that a token be renewed when it is refused, not by its expiry.
  const { get: token, invalidate } = refreshToken
    ? yield* makeRotatingToken({ accessToken, refreshToken: Redacted.value(refreshToken), byExpiry: false, exchange })
    : { get: Effect.succeed(Redacted.make(accessToken)), invalidate: undefined };

  const ask = Effect.gen(function* () {
    const headers = { authorization: `OAuth ${Redacted.value(yield* token)}` };
    const grant = yield* Effect.mapError(client({ method: "GET", path: "/validate", headers }, Grant), (error) =>
      error.kind === "auth" ? notSent("auth", BAD_TOKEN) : error,
    );
    if (!grant.user_id || !grant.login) return yield* notSent("auth", "Twitch chat needs a user's token, not an app's");
    known = { id: grant.user_id, login: grant.login, clientId: grant.client_id, scopes: grant.scopes ?? [] };
    return known;
  });
  const validate = Effect.catchAll(ask, (error) =>
    invalidate && error.message === BAD_TOKEN ? Effect.zipRight(invalidate, ask) : error,
  );
  return {
    token,
    invalidate,
    validate,
    user: Effect.suspend(() => (known ? Effect.succeed(known) : validate)),
  };
});
