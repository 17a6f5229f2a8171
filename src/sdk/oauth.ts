import * as Effect from "effect/Effect";
import * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import { type DeliveryError, notSent } from "../domain/message/Failure.js";
import type { Http, HttpHeaders } from "../services/ports/transport/Http.js";
import { makeApiClient } from "./api.js";
import { makeTokenCache, type TokenCache } from "./token.js";

const Granted = Schema.Struct({ access_token: Schema.String, expires_in: Schema.Number });
const isRefusal = Schema.is(Schema.Struct({ error: Schema.String.pipe(Schema.pattern(/^\w{1,40}$/)) }));

export interface OAuthOptions {
  /** Who issues the token, for error messages. */
  readonly label: string;
  readonly tokenUrl: string;
  /** The form to post. It is made afresh for each token. */
  readonly grant: Effect.Effect<Readonly<Record<string, string>>>;
  /** What to do when the grant is refused. */
  readonly remedy: string;
}

/** An OAuth 2 access token that renews itself, for grants that need no user. */
export const makeOAuthToken = Effect.fnUntraced(function* (
  options: OAuthOptions,
): Effect.fn.Return<TokenCache<DeliveryError>, never, Http | Scope.Scope> {
  const { label, tokenUrl, grant, remedy } = options;
  const api = yield* makeApiClient({
    label,
    baseUrl: tokenUrl,
    classify: ({ status, json }) =>
      (status === 400 || status === 401) && isRefusal(json)
        ? notSent("auth", `${label} refused the credentials (${json.error}). ${remedy}`)
        : undefined,
  });
  return yield* makeTokenCache(
    grant.pipe(
      Effect.flatMap((form) => api({ method: "POST", path: "", body: { form }, timeoutMs: 20_000 }, Granted)),
      Effect.map((granted) => ({
        token: Redacted.make(granted.access_token),
        expiresInMs: granted.expires_in * 1000,
      })),
    ),
  );
});

/** Use it as an API client's `headers`. */
export const authorizedBy = <E>(token: TokenCache<E>, scheme = "Bearer"): Effect.Effect<HttpHeaders, E> =>
  Effect.map(token.get, (value) => ({ authorization: `${scheme} ${Redacted.value(value)}` }));
