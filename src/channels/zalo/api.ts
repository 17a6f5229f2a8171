import * as Effect from "effect/Effect";
import * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import {
  type ApiRequest,
  type ApiResponse,
  type DeliveryError,
  errorPrefix,
  type Http,
  makeApiClient,
  maybeSent,
  notSent,
  statusFailure,
} from "../../sdk/index.js";
import type { ZaloConfig } from "./config.js";

export type BotApi = <A, I>(
  method: string,
  params: object,
  answer: Schema.Schema<A, I>,
  options?: Pick<ApiRequest, "timeoutMs" | "accept">,
) => Effect.Effect<A, DeliveryError>;

export const Id = Schema.Union(Schema.NonEmptyString, Schema.Int);
export const Done = Schema.Struct({ ok: Schema.Literal(true) });

const isRefusal = Schema.is(
  Schema.Struct({
    ok: Schema.Literal(false),
    error_code: Schema.optional(Schema.Number),
    description: Schema.optional(Schema.String),
  }),
);

/** A refusal can come as HTTP 200, with its status in the body. */
export const codeOf = ({ status, json }: ApiResponse): number =>
  isRefusal(json) ? (json.error_code ?? status) : status;

const classify = (answer: ApiResponse): DeliveryError | undefined => {
  const { json, retryAfterMs } = answer;
  const code = codeOf(answer);
  if (code === 401) return notSent("auth", "Zalo says that the token is wrong. Copy it again from Zalo Bot Creator.");
  if (!isRefusal(json)) return undefined;
  const message = `Zalo answered ${code}: ${errorPrefix(json.description)}`;
  // Zalo's reference gives this code to its own internal errors.
  if (code === 403) return maybeSent(message);
  if (code < 400 || code > 599) return notSent("unknown", message);
  return statusFailure(code, message, code === 429 ? { retryAfterMs, scope: "account" } : undefined);
};

export const makeBotApi = ({ apiUrl, token }: ZaloConfig): Effect.Effect<BotApi, never, Http> =>
  Effect.map(
    makeApiClient({ label: "Zalo", baseUrl: `${apiUrl}/bot${Redacted.value(token)}/`, classify }),
    (client): BotApi =>
      (method, json, answer, options) =>
        client({ method: "POST", path: method, body: { json }, ...options }, answer),
  );
