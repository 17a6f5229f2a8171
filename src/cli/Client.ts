// Runs operations for a command: over HTTP if a gateway is running, and otherwise directly on its store.
import * as HttpClient from "@effect/platform/HttpClient";
import { RequestError } from "@effect/platform/HttpClientError";
import * as HttpClientResponse from "@effect/platform/HttpClientResponse";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Redacted from "effect/Redacted";
import * as Schedule from "effect/Schedule";
import type * as Scope from "effect/Scope";
import { DeliveryError } from "../domain/message/Failure.js";
import type { Config } from "../layers/config/Config.js";
import type { GatewayError } from "../layers/Gateway.js";
import { type Address, announcedAddress, INSTANCE_HEADER, knownToken } from "../layers/http/Access.js";
import { ApiError } from "../layers/http/ApiError.js";
import { decodeFields } from "../layers/http/Fields.js";
import { type ClientError, makeClient } from "../layers/http/v1/Client.js";
import { type Input, OPERATIONS, type Output, type RequestName } from "../layers/http/v1/Operations.js";
import { HttpLive } from "../layers/transport/http.js";
import { Http, type HttpRequest, type HttpService } from "../services/ports/transport/Http.js";
import { skipWasmOptimisation } from "./V8Settings.js";

/** An operation's input as it was typed: any field may still be text. */
export type TypedInput<Name extends RequestName> = { readonly [Key in keyof Input<Name>]: Input<Name>[Key] | string };

export interface CliClient {
  /** False while no gateway runs, here or elsewhere. Changes are then stored, and acted on at its next start. */
  readonly online: boolean;
  readonly call: <Name extends RequestName>(
    name: Name,
    input: TypedInput<Name>,
  ) => Effect.Effect<Output<Name>, ApiError>;
}

export interface Backend {
  readonly online: boolean;
  readonly run: (name: RequestName, input: never) => Effect.Effect<unknown, ApiError>;
}

/** A wait may last as long as a send does. This is near the longest delay that a timer takes. */
const NO_DEADLINE_MS = 2 ** 30;
const PROBE_TIMEOUT_MS = 5000;

const OTHER_TOKEN =
  "The running gateway has another token than http.token, or the file token in data. A new one needs a restart.";

/** Unlike `fetch`, our transport has no five-minute limit, and knows whether a failed request had left. */
const asHttpClient = (http: HttpService): HttpClient.HttpClient =>
  HttpClient.make((request, url) => {
    const { body } = request;
    return http
      .request({
        method: request.method as HttpRequest["method"],
        url: url.href,
        headers: { authorization: request.headers.authorization ?? "" },
        body:
          body._tag === "FormData"
            ? { multipart: body.formData }
            : body._tag === "Uint8Array"
              ? { raw: body.body }
              : undefined,
        timeoutMs: NO_DEADLINE_MS,
      })
      .pipe(
        Effect.mapBoth({
          onFailure: (cause) => new RequestError({ request, reason: "Transport", cause }),
          onSuccess: ({ status, body }) => HttpClientResponse.fromWeb(request, new Response(body, { status })),
        }),
      );
  });

const explain = (name: RequestName, error: ClientError): ApiError => {
  if (error._tag === "ApiError")
    return error.error === "unauthorized" ? new ApiError({ error: "unauthorized", message: OTHER_TOKEN }) : error;
  const cause = error.cause instanceof DeliveryError ? error.cause : undefined;
  // A sender who took this for a refusal would send again.
  const advice =
    OPERATIONS[name].endpoint.method !== "GET" && cause?.certainty !== "not_sent"
      ? ". It may have taken the request: look before you repeat it, unless it has an idempotency key."
      : "";
  return cause
    ? new ApiError({ error: "unavailable", message: `The gateway: ${cause.message}${advice}` })
    : new ApiError({ error: "internal", message: `The gateway's answer does not fit this version's API${advice}` });
};

const overHttp = (http: HttpService, url: string, token: Redacted.Redacted<string>): Effect.Effect<Backend> =>
  makeClient({ url, token }).pipe(
    Effect.provideService(HttpClient.HttpClient, asHttpClient(http)),
    Effect.map((client) => ({
      online: true,
      run: (name, input) =>
        Effect.mapError<unknown, ClientError, never, ApiError>(client[name](input), (error) => explain(name, error)),
    })),
  );

const isListening = (http: HttpService, { url, instanceId }: Address): Effect.Effect<boolean> =>
  Effect.match(http.request({ method: "GET", url: `${url}/healthz`, timeoutMs: PROBE_TIMEOUT_MS }), {
    onSuccess: ({ headers }) => headers[INSTANCE_HEADER] === instanceId,
    onFailure: () => false,
  });

/** For a command that needs no account. Its config lacks the token, which is read only if a gateway is running. */
interface StoreOnly {
  readonly withToken: Effect.Effect<Config, GatewayError>;
}

const findBackend = Effect.fnUntraced(function* (
  config: Config,
  storeOnly: StoreOnly | undefined,
): Effect.fn.Return<Backend, GatewayError, Scope.Scope> {
  const http = yield* Effect.provide(Http, yield* Layer.build(HttpLive));
  const address = yield* announcedAddress(config);
  if (address !== undefined) yield* skipWasmOptimisation;
  if (address === undefined || !(yield* isListening(http, address))) {
    const { onStore } = yield* Effect.promise(() => import("./OnStore.js"));
    return yield* onStore(config, storeOnly !== undefined);
  }
  const token = yield* knownToken(storeOnly ? yield* storeOnly.withToken : config);
  return yield* overHttp(http, address.url, token ?? Redacted.make(""));
});

export const connect = (config: Config, storeOnly?: StoreOnly): Effect.Effect<CliClient, GatewayError, Scope.Scope> =>
  findBackend(config, storeOnly).pipe(
    // The store's lock may be held by a gateway that is starting, or by another command.
    Effect.retry({ while: ({ _tag }) => _tag === "StoreLocked", times: 5, schedule: Schedule.spaced("100 millis") }),
    Effect.map(({ online, run }) => ({
      online,
      call: ((name, typed) =>
        Effect.flatMap(decodeFields(OPERATIONS[name].input, typed), (input) =>
          run(name, input as never),
        )) as CliClient["call"],
    })),
  );
