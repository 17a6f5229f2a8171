// Calling an agent's server. Its own words may quote a key or the conversation, so errors repeat only a short code.
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Option from "effect/Option";
import * as Redacted from "effect/Redacted";
import * as Schedule from "effect/Schedule";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import * as Stream from "effect/Stream";
import { createParser } from "eventsource-parser";
import { AgentError, type AgentEvent } from "../../domain/turn/AgentEvent.js";
import type { HttpHeaders, HttpResponse, HttpService } from "../../services/ports/transport/Http.js";
import { jsonBody } from "./jsonBody.js";

export interface Endpoint {
  readonly url: string;
  readonly secret: Redacted.Redacted<string> | undefined;
  /** The config key that holds the secret. */
  readonly secretKey: string;
  /** What the operator should check, by status. */
  readonly hints: Readonly<Record<number, string>>;
}

export type Body = Stream.Stream<Uint8Array, AgentError>;
export type Events = Either.Either<ReadonlyArray<AgentEvent>, AgentError>;

const MAX_ERROR_BYTES = 64 * 1024;
/** The turn's own time-out ends the wait; the transport's must not come first. */
const NO_DEADLINE_MS = 7 * 24 * 60 * 60 * 1000;
const RETRIES = Schedule.exponential("250 millis").pipe(Schedule.jittered, Schedule.intersect(Schedule.recurs(2)));

export const agentError = (message: string): AgentError => new AgentError({ message });

/** ` (code)`, if the value looks like an error code and nothing more. */
export const shownCode = (code: unknown, { secret }: Endpoint): string => {
  const text = typeof code === "string" || typeof code === "number" ? String(code) : "";
  return /^[\w.-]{1,48}$/.test(text) && !(secret && text.includes(Redacted.value(secret))) ? ` (${text})` : "";
};

export const ErrorObject = Schema.Struct({
  code: Schema.optional(Schema.Unknown),
  type: Schema.optional(Schema.Unknown),
});
const decodeErrorBody = Schema.decodeOption(Schema.parseJson(Schema.Struct({ error: ErrorObject })));

export const readText = Effect.fnUntraced(function* (
  body: Body,
  maxBytes: number,
): Effect.fn.Return<string, AgentError> {
  const chunks: Array<Uint8Array> = [];
  let size = 0;
  yield* Stream.runForEach(body, (chunk) => {
    size += chunk.length;
    chunks.push(chunk);
    return size > maxBytes ? agentError(`The agent's answer is larger than ${maxBytes} bytes`) : Effect.void;
  });
  return new TextDecoder().decode(Buffer.concat(chunks));
});

interface Refusal {
  readonly error: AgentError;
  readonly retry: boolean;
}

const refusal = Effect.fnUntraced(function* (
  { status, body }: HttpResponse<Body>,
  endpoint: Endpoint,
): Effect.fn.Return<Refusal> {
  const text = yield* readText(body, MAX_ERROR_BYTES).pipe(Effect.timeout("2 seconds"), Effect.option);
  const details = Option.getOrUndefined(Option.flatMap(text, decodeErrorBody))?.error;
  const said = `${new URL(endpoint.url).host} answered ${status}${shownCode(details?.code ?? details?.type, endpoint)}`;
  if (status === 401 || status === 403) {
    const error = endpoint.secret
      ? new AgentError({ code: "model_login_expired", message: `${said}: check the agent's ${endpoint.secretKey}` })
      : new AgentError({ code: "missing_api_key", message: `${said}: set the agent's ${endpoint.secretKey}` });
    return { error, retry: false };
  }
  const hint = status < 400 ? "redirects are not followed, so give the final address" : endpoint.hints[status];
  return { error: agentError(hint ? `${said}: ${hint}` : said), retry: status === 429 || status >= 500 };
});

/** Posts JSON and gives a successful answer. A server that is away or busy is tried twice more. */
export const post = (
  http: HttpService,
  endpoint: Endpoint,
  json: unknown,
  headers: HttpHeaders,
): Effect.Effect<HttpResponse<Body>, AgentError, Scope.Scope> => {
  const { url, secret } = endpoint;
  const authorization = secret && { authorization: `Bearer ${Redacted.value(secret)}` };
  return http
    .stream({
      method: "POST",
      url,
      headers: { "content-type": "application/json", ...headers, ...authorization },
      body: jsonBody(json),
      timeoutMs: NO_DEADLINE_MS,
    })
    .pipe(
      Effect.mapError(
        ({ message, kind, certainty }): Refusal => ({
          error: agentError(message),
          retry: kind === "transient" && certainty === "not_sent",
        }),
      ),
      Effect.flatMap((raw) => {
        const response = { ...raw, body: Stream.mapError(raw.body, ({ message }) => agentError(message)) };
        return raw.status < 300 ? Effect.succeed(response) : Effect.flip(refusal(response, endpoint));
      }),
      Effect.retry({ schedule: RETRIES, while: ({ retry }) => retry }),
      Effect.mapError(({ error }) => error),
    );
};

const eventData = (body: Body, maxLength: number): Stream.Stream<string, AgentError> => {
  const decoder = new TextDecoder();
  const ready: Array<string> = [];
  let overflowed = false;
  const parser = createParser({
    maxBufferSize: maxLength,
    onEvent: ({ data }) => data !== "" && ready.push(data),
    onError: ({ type }) => {
      overflowed ||= type === "max-buffer-size-exceeded";
    },
  });
  return body.pipe(
    Stream.map((bytes) => decoder.decode(bytes, { stream: true })),
    // Some servers close without the blank line that ends their last event.
    Stream.concat(Stream.succeed("\n\n")),
    Stream.mapConcatEffect((text) => {
      parser.feed(text);
      if (!overflowed) return Effect.succeed(ready.splice(0));
      return agentError(`An event in the agent's stream is longer than ${maxLength} characters`);
    }),
  );
};

/** Translates server-sent events until one of them gives the final. `ending` names that one, should it never come. */
export const readEventStream = (
  body: Body,
  options: { readonly maxEventLength: number; readonly ending: string },
  translate: (data: string) => Events,
): Stream.Stream<AgentEvent, AgentError> =>
  eventData(body, options.maxEventLength).pipe(
    Stream.mapConcatEffect(translate),
    Stream.concat(Stream.fail(agentError(`The agent's answer ended before ${options.ending}`))),
    Stream.takeUntil((event) => event.type === "final"),
  );

export const parseJson = (text: string): Either.Either<unknown, AgentError> =>
  Either.try({ try: () => JSON.parse(text), catch: () => agentError("The agent's answer is not valid JSON") });
