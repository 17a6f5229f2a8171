// Slack's OAuth: trading a code for a workspace's tokens, and renewing them when the app rotates its tokens.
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
import type { SlackConfig } from "./config.js";
import { classify, refusalIn } from "./errors.js";

const { optional, NullOr, Struct } = Schema;
const Named = optional(NullOr(Struct({ id: Schema.String, name: optional(NullOr(Schema.String)) })));

export const Granted = Struct({
  access_token: Schema.String,
  refresh_token: optional(Schema.String),
  team: Named,
  enterprise: Named,
  is_enterprise_install: optional(Schema.Boolean),
});

const Renewed = Struct({ access_token: Schema.String, refresh_token: Schema.String, expires_in: Schema.Number });

const REFUSED_GRANT =
  /^(invalid_(refresh_token|grant|client_id|code)|bad_(client_secret|redirect_uri)|code_already_used)$/;

export interface OAuthClient {
  readonly apiUrl: string;
  readonly clientId: string;
  readonly clientSecret: Redacted.Redacted<string>;
}

export const requestTokens = Effect.fnUntraced(function* <A, I>(
  { apiUrl, clientId, clientSecret }: OAuthClient,
  grant: Readonly<Record<string, string>>,
  answer: Schema.Schema<A, I>,
): Effect.fn.Return<A, DeliveryError, Http> {
  const client = yield* makeApiClient({
    label: "Slack",
    baseUrl: apiUrl,
    classify: (response) => {
      const { error = "" } = refusalIn(response) ?? {};
      return REFUSED_GRANT.test(error)
        ? notSent("auth", `Slack answered ${error}. Check clientId and clientSecret, and install the app again.`)
        : classify(response);
    },
  });
  const form = { ...grant, client_id: clientId, client_secret: Redacted.value(clientSecret) };
  return yield* client({ method: "POST", path: "/oauth.v2.access", body: { form }, timeoutMs: 20_000 }, answer);
});

export interface BotToken {
  readonly get: Effect.Effect<Redacted.Redacted<string>, DeliveryError>;
  /** Undefined for a token that never expires. */
  readonly invalidate?: Effect.Effect<void>;
}

export const makeBotToken = Effect.fnUntraced(function* ({
  token,
  refreshToken,
  apiUrl,
  clientId,
  clientSecret,
}: SlackConfig): Effect.fn.Return<BotToken, never, Http | AccountHost | Scope.Scope> {
  if (!refreshToken || !clientId || !clientSecret) return { get: Effect.succeed(token) };
  const http = yield* Effect.context<Http>();
  return yield* makeRotatingToken({
    accessToken: Redacted.value(token),
    refreshToken: Redacted.value(refreshToken),
    byExpiry: true,
    exchange: (refresh_token) =>
      Effect.provide(
        requestTokens({ apiUrl, clientId, clientSecret }, { grant_type: "refresh_token", refresh_token }, Renewed),
        http,
      ),
  });
});
