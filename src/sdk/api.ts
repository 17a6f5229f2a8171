import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import type * as Schema from "effect/Schema";
import { type DeliveryError, maybeSent } from "../domain/message/Failure.js";
import { Http, type HttpHeaders, type HttpRequest, type HttpResponse } from "../services/ports/transport/Http.js";
import { decodeQuietly, parseJson } from "./decode.js";
import { beforeSend, parseRetryAfter, statusFailure } from "./status.js";

export interface ApiResponse extends HttpResponse {
  /** Undefined when the body is not JSON. */
  readonly json: unknown;
  /** From the Retry-After header. */
  readonly retryAfterMs: number | undefined;
}

export interface ApiOptions {
  /** The platform's name, for error messages. */
  readonly label: string;
  readonly baseUrl: string;
  /** Sent with every request. An Effect is run for each, so that a token can be renewed. */
  readonly headers?: HttpHeaders | Effect.Effect<HttpHeaders, DeliveryError>;
  /** Called for every response, so an error inside a 200 can fail. If it returns undefined, the HTTP status decides. */
  readonly classify?: (answer: ApiResponse) => DeliveryError | undefined;
  readonly ca?: string;
}

export interface ApiRequest extends Omit<HttpRequest, "url" | "ca"> {
  /** Added to `baseUrl`. Build it with `path` when it holds an id. */
  readonly path: string;
  readonly query?: Readonly<Record<string, string | number | boolean | undefined>>;
  /** Selects error responses that mean success, such as "already done". They are decoded like any other success. */
  readonly accept?: (answer: ApiResponse) => boolean;
}

/** Makes one request and decodes its JSON. Ask only for the fields you need: an unreadable success is `maybe_sent`. */
export type ApiClient = <A, I>(request: ApiRequest, schema: Schema.Schema<A, I>) => Effect.Effect<A, DeliveryError>;

/** URL parsers resolve `.` and `..` even when escaped once. The round trip through bytes replaces lone surrogates. */
const segment = (id: string): string =>
  id === "." || id === ".." ? id.replaceAll(".", "%252E") : encodeURIComponent(Buffer.from(id).toString());

/** A template tag that keeps each id inside its own segment: path`/rooms/${room}/send`. */
export const path = (literals: TemplateStringsArray, ...ids: ReadonlyArray<string | number>): string =>
  String.raw({ raw: literals }, ...ids.map((id) => segment(String(id))));

const withQuery = (url: string, query: ApiRequest["query"]): string => {
  if (query === undefined) return url;
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  const search = new URLSearchParams(given.map(([name, value]): [string, string] => [name, String(value)]));
  return given.length === 0 ? url : `${url}${url.includes("?") ? "&" : "?"}${search}`;
};

export const makeApiClient = (options: ApiOptions): Effect.Effect<ApiClient, never, Http> =>
  Effect.map(Http, (http): ApiClient => {
    const { label, baseUrl, headers, classify, ca } = options;
    const sharedHeaders: Effect.Effect<HttpHeaders | undefined, DeliveryError> = Effect.isEffect(headers)
      ? Effect.mapError(headers, beforeSend)
      : Effect.succeed(headers);

    const failureIn = (answer: ApiResponse): DeliveryError | undefined => {
      const { status, retryAfterMs } = answer;
      const failure = classify?.(answer);
      return failure || status < 300
        ? failure
        : statusFailure(status, `${label} answered HTTP ${status}`, { retryAfterMs });
    };

    return (request, schema) =>
      sharedHeaders.pipe(
        Effect.flatMap((shared) =>
          http.request({
            method: request.method,
            url: withQuery(baseUrl + request.path, request.query),
            headers: request.headers ? { ...shared, ...request.headers } : shared,
            body: request.body,
            timeoutMs: request.timeoutMs,
            maxBytes: request.maxBytes,
            ca,
          }),
        ),
        Effect.flatMap((response) =>
          Clock.clockWith((clock) => {
            const retryAfterMs = parseRetryAfter(response.headers["retry-after"], clock.unsafeCurrentTimeMillis());
            const answer = { json: parseJson(response.body), retryAfterMs, ...response };
            const failure = request.accept?.(answer) ? undefined : failureIn(answer);
            if (failure) return Effect.fail(failure);
            return Either.mapLeft(decodeQuietly(schema, answer.json), (why) =>
              maybeSent(`${label}'s answer could not be read: ${why}`),
            );
          }),
        ),
      );
  });
