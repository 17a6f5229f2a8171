// Calling an agent's server. Its own words may quote a key or the conversation, so errors repeat only a short code.
import * as Clock from "effect/Clock";
import * as Data from "effect/Data";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Predicate from "effect/Predicate";
import * as Redacted from "effect/Redacted";
import type * as Scope from "effect/Scope";
import * as Stream from "effect/Stream";
import { AgentError, type AgentEvent, type FinalEvent, type Outage } from "../../domain/turn/AgentEvent.js";
import { parseRetryAfter } from "../../sdk/status.js";
import type { AgentService, Turn } from "../../services/ports/Agent.js";
import type { AgentHost } from "../../services/ports/AgentHost.js";
import type { HttpHeaders, HttpService, HttpStreamResponse } from "../../services/ports/transport/Http.js";
import { revealHeaders, type SecretMap } from "./AgentConfig.js";
import { jsonBody } from "./jsonBody.js";

export interface Endpoint {
  readonly url: string;
  readonly secret: Redacted.Redacted<string> | undefined;
  /** The config key that holds the secret. */
  readonly secretKey: string;
  readonly headers: SecretMap | undefined;
  /** What the operator should check, by status. */
  readonly hints: Readonly<Record<number, string>>;
  /** Limits the tries after a 500 or a lost connection, for a server on which a request may have side effects. */
  readonly maxTries?: { readonly failed: number; readonly unanswered: number };
}

export type DecodedEvents = Either.Either<ReadonlyArray<AgentEvent>, AgentError>;

/** The server said no. `body` is for working out why, and must not be logged. */
export class Refused extends Data.TaggedError("Refused")<{
  readonly status: number;
  readonly body: string;
  readonly retryAfterMs?: number;
  readonly midStream?: boolean;
  /** Some of the answer had come already, so the request was not at fault. */
  readonly afterText?: boolean;
}> {}

const MAX_ERROR_BYTES = 64 * 1024;
/** The turn's own time-out ends the wait; the transport's must not come first. */
const NO_DEADLINE_MS = 7 * 24 * 60 * 60 * 1000;
/** A connection that breaks during an answer may have been broken by the request itself. */
export const BROKEN_ANSWER: Outage = { maxTries: 4 };

export const agentError = (message: string, outage?: Outage): AgentError => new AgentError({ message, outage });

/** A built-in agent, which needs the gateway's services and writes its text straight to `host.output`. */
export const hostedAgent = (
  run: (turn: Turn, host: AgentHost) => Effect.Effect<FinalEvent, AgentError, Scope.Scope>,
): AgentService => ({
  run: (turn, host) =>
    host ? Effect.scoped(run(turn, host)) : agentError("This agent needs a turn that a gateway runs"),
});

export const withoutSecrets = (text: string, { secret, headers = {} }: Endpoint): string =>
  [...(secret ? [secret] : []), ...Object.values(headers)].reduce(
    (clean, one) => clean.replaceAll(Redacted.value(one).replace(/^Bearer /i, ""), "<redacted>"),
    text,
  );

/** ` (code)`, if the value looks like an error code and nothing more. */
export const shownCode = (code: unknown, endpoint: Endpoint): string => {
  const text = typeof code === "string" || typeof code === "number" ? withoutSecrets(String(code), endpoint) : "";
  return /^[\w.-]{1,48}$/.test(text) ? ` (${text})` : "";
};

export const parseJson = (text: string): Either.Either<unknown, AgentError> =>
  Either.try({ try: () => JSON.parse(text), catch: () => agentError("The agent's answer is not valid JSON") });

export const readText = Effect.fnUntraced(function* (
  { body }: HttpStreamResponse,
  maxBytes: number,
): Effect.fn.Return<string, AgentError> {
  const chunks: Array<Uint8Array> = [];
  let size = 0;
  yield* Stream.runForEach(
    Stream.mapError(body, ({ message }) => agentError(message, BROKEN_ANSWER)),
    (chunk) => {
      size += chunk.length;
      chunks.push(chunk);
      return size > maxBytes ? agentError(`The agent's answer is larger than ${maxBytes} bytes`) : Effect.void;
    },
  );
  return new TextDecoder().decode(Buffer.concat(chunks));
});

/** Gemini wraps its error in a list, and vLLM and Mistral do not wrap theirs at all. */
const errorCodeIn = (body: string): unknown => {
  const [outer] = [Either.getOrUndefined(parseJson(body))].flat();
  const error = Predicate.isRecord(outer) && Predicate.isRecord(outer.error) ? outer.error : outer;
  return Predicate.isRecord(error) ? (error.code ?? error.type) : undefined;
};

/** OpenAI and Azure also give the wait in milliseconds, and Gemini gives it only in the body. */
const retryAfterOf = (headers: HttpHeaders, body: string, now: number): number | undefined => {
  const exact = Number(headers["retry-after-ms"]);
  const inBody = /"retryDelay":\s*"([\d.]+)s"/.exec(body)?.[1];
  return exact > 0 ? Math.ceil(exact) : parseRetryAfter(headers["retry-after"] ?? inBody, now);
};

/** What a refusal means for the turn: an outage to wait out, or a failure for the operator. */
export const errorOfRefusal = ({ status, body, retryAfterMs, midStream }: Refused, endpoint: Endpoint): AgentError => {
  const what = midStream ? "reported an error mid-stream" : `answered ${status}`;
  const said = `${new URL(endpoint.url).host} ${what}${shownCode(errorCodeIn(body), endpoint)}`;
  if (status === 401 || status === 403) {
    return endpoint.secret || endpoint.headers
      ? new AgentError({ code: "model_login_expired", message: `${said}: check the agent's ${endpoint.secretKey}` })
      : new AgentError({ code: "missing_api_key", message: `${said}: set the agent's ${endpoint.secretKey}` });
  }
  // OpenAI answers 429 for an account with no credit too, and waiting does not fix that.
  if (status === 402 || body.includes("insufficient_quota")) return agentError(`${said}: check the account's credit`);
  if (status === 408 || status === 429 || (status >= 500 && status !== 501))
    return agentError(said, { retryAfterMs, maxTries: status === 500 ? endpoint.maxTries?.failed : undefined });
  const hint = status < 400 ? "redirects are not followed, so give the final address" : endpoint.hints[status];
  return agentError(hint ? `${said}: ${hint}` : said);
};

/** Posts JSON and gives a successful answer. */
export const post = Effect.fnUntraced(function* (
  http: HttpService,
  endpoint: Endpoint,
  json: unknown,
  ownHeaders: HttpHeaders,
): Effect.fn.Return<HttpStreamResponse, AgentError | Refused, Scope.Scope> {
  const { url, secret } = endpoint;
  const headers = {
    "content-type": "application/json",
    ...ownHeaders,
    ...(secret && { authorization: `Bearer ${Redacted.value(secret)}` }),
    ...revealHeaders(endpoint.headers),
  };
  const response = yield* Effect.mapError(
    http.stream({ method: "POST", url, headers, body: jsonBody(json), timeoutMs: NO_DEADLINE_MS, carriesTokens: true }),
    ({ message, kind, certainty }) =>
      certainty === "not_sent"
        ? agentError(message, kind === "transient" ? {} : undefined)
        : agentError(message, { maxTries: endpoint.maxTries?.unanswered }),
  );
  if (response.status < 300) return response;
  const body = yield* readText(response, MAX_ERROR_BYTES).pipe(
    Effect.timeout("2 seconds"),
    Effect.orElseSucceed(() => ""),
  );
  const retryAfterMs = retryAfterOf(response.headers, body, yield* Clock.currentTimeMillis);
  return yield* new Refused({ status: response.status, body, retryAfterMs });
});
