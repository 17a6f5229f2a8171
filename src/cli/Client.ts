// Runs operations for a command: on the gateway if one is running, and otherwise on its store, here.
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Predicate from "effect/Predicate";
import * as Redacted from "effect/Redacted";
import * as Schedule from "effect/Schedule";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import type { DeliveryError } from "../domain/message/Failure.js";
import type { Config } from "../layers/config/Config.js";
import { type GatewayError, openGateway } from "../layers/Gateway.js";
import { type Address, announcedAddress, knownToken, RUN_HEADER } from "../layers/http/Access.js";
import {
  type AnyOperation,
  ApiError,
  type ApiServices,
  asApiError,
  hasBody,
  type Operation,
  perform,
  Refusal,
} from "../layers/http/api/Operation.js";
import { HttpLive } from "../layers/transport/http.js";
import { parseJson } from "../sdk/decode.js";
import { Admin } from "../services/admin/Admin.js";
import { Placement } from "../services/ports/Placement.js";
import { Http, type HttpBody, type HttpService } from "../services/ports/transport/Http.js";
import { checkOwner } from "./Owner.js";

export interface Client {
  /** False while no gateway runs, here or elsewhere. Changes are then stored, and acted on at its next start. */
  readonly online: boolean;
  readonly call: <Input, Encoded, Output>(
    operation: Operation<Input, Encoded, Output>,
    input: Encoded,
  ) => Effect.Effect<Output, ApiError>;
}

type Call = (operation: AnyOperation, input: unknown) => Effect.Effect<unknown, ApiError>;

/** A wait may be as long as a send's life. This is the most that a timer takes. */
const NO_DEADLINE_MS = 2 ** 30;
const PROBE_TIMEOUT_MS = 5000;
const STILL_RUNNING_EVERY_MS = 1000;

const isRefusal = Schema.is(Refusal);

const OTHER_TOKEN =
  "The running gateway has another token than http.token, or the file token in data. A new one needs a restart.";

/** A sender who took such a failure for a refusal would send again. */
const unreachable = (operation: AnyOperation, { message, certainty }: DeliveryError): ApiError => {
  const doubt = operation.method !== "GET" && certainty === "maybe_sent";
  const advice = doubt
    ? ". It may have taken the request: look before you repeat it, unless it has an idempotency key."
    : "";
  return new ApiError({ error: "unavailable", message: `The gateway: ${message}${advice}` });
};

const bodyOf = ({ attachments, ...fields }: Record<string, unknown>): HttpBody => {
  const files = [attachments].flat().filter((item) => item instanceof File);
  if (files.length === 0) return { json: { ...fields, attachments } };
  const multipart = new FormData();
  multipart.append("message", JSON.stringify(fields));
  for (const file of files) multipart.append("file", file);
  return { multipart };
};

const overHttp =
  (http: HttpService, address: string, token: Redacted.Redacted<string>): Call =>
  (operation, input) => {
    const given = new Map(Object.entries(input as object).filter(([, value]) => value !== undefined));
    const take = (name: string): string => {
      const value = String(given.get(name));
      given.delete(name);
      return value;
    };
    // A URL drops these from its path, which would then be another operation's.
    const lost = operation.path.match(/(?<=:)\w+/g)?.find((name) => /^\.{0,2}$/.test(String(given.get(name))));
    if (lost) return new ApiError({ error: "invalid", message: `"${lost}" expected an id or a name` });
    const path = operation.path.replace(/:(\w+)/g, (_, name) => encodeURIComponent(take(name)));
    const inQuery = [...given.keys()].filter((name) => !hasBody(operation) || operation.query?.includes(name));
    const query = new URLSearchParams(inQuery.map((name): [string, string] => [name, take(name)]));
    return http
      .request({
        method: operation.method,
        url: `${address}${path}?${query}`,
        headers: { authorization: `Bearer ${Redacted.value(token)}` },
        body: hasBody(operation) ? bodyOf(Object.fromEntries(given)) : undefined,
        timeoutMs: NO_DEADLINE_MS,
      })
      .pipe(
        Effect.mapError((error) => unreachable(operation, error)),
        Effect.flatMap(({ status, body }) => {
          const json = parseJson(body);
          if (status < 300) return Effect.succeed(json);
          if (status === 401) return new ApiError({ error: "unauthorized", message: OTHER_TOKEN });
          return new ApiError(isRefusal(json) ? json : { error: "internal", message: `${address} answered ${status}` });
        }),
      );
  };

/** Accounts are built, so that messages can be rendered, and never run. */
const NoPlacement = Layer.succeed(Placement, { place: () => Effect.void, signal: () => {} });

const asContent = (item: unknown): unknown =>
  item instanceof File ? { name: item.name, mimeType: item.type, content: item } : item;

const runningAccounts = Effect.flatMap(Admin, (admin) => admin.runningAccounts()).pipe(
  Effect.catchIf((error) => error._tag !== "StoreError", Effect.die),
);

/** A wait on a gateway elsewhere ends with that gateway, as one over HTTP does. */
const untilStopped: Effect.Effect<never, ApiError, ApiServices> = runningAccounts.pipe(
  Effect.repeat({ until: Predicate.isUndefined, schedule: Schedule.spaced(STILL_RUNNING_EVERY_MS) }),
  Effect.mapError(asApiError),
  Effect.zipRight(
    new ApiError({ error: "unavailable", message: "The gateway has stopped, and goes on with this when it starts" }),
  ),
);

const onStore = Effect.fnUntraced(function* (
  config: Config,
  storeOnly: boolean,
): Effect.fn.Return<Client, GatewayError, Scope.Scope> {
  yield* checkOwner(config, storeOnly);
  const services = yield* Layer.build(Layer.provide(openGateway(config, storeOnly ? "store" : "command"), NoPlacement));
  const call: Call = (operation, input) => {
    const files = Predicate.hasProperty(input, "attachments") && Array.isArray(input.attachments);
    const given = files ? { ...input, attachments: (input.attachments as Array<unknown>).map(asContent) } : input;
    const work = Effect.map(perform(operation, given), ({ body }) => body);
    const waits = Predicate.hasProperty(input, "wait") && input.wait === true;
    return Effect.provide(
      waits ? Effect.raceFirst(work, Effect.delay(untilStopped, STILL_RUNNING_EVERY_MS)) : work,
      services,
    );
  };
  return { online: (yield* Effect.provide(runningAccounts, services)) !== undefined, call: call as Client["call"] };
});

const isListening = (http: HttpService, { url, run }: Address): Effect.Effect<boolean> =>
  Effect.match(http.request({ method: "GET", url: `${url}/healthz`, timeoutMs: PROBE_TIMEOUT_MS }), {
    onSuccess: ({ headers }) => headers[RUN_HEADER] === run,
    onFailure: () => false,
  });

/** For a command that needs no account. Its config lacks the token, which is read only if a gateway asks for it. */
interface StoreOnly {
  readonly withToken: Effect.Effect<Config, GatewayError>;
}

export const connect = (config: Config, storeOnly?: StoreOnly): Effect.Effect<Client, GatewayError, Scope.Scope> =>
  Effect.gen(function* () {
    const http = yield* Effect.provide(Http, yield* Layer.build(HttpLive));
    const address = yield* announcedAddress(config);
    if (address === undefined || !(yield* isListening(http, address)))
      return yield* onStore(config, storeOnly !== undefined);
    const token = (yield* knownToken(storeOnly ? yield* storeOnly.withToken : config)) ?? Redacted.make("");
    return { online: true, call: overHttp(http, address.url, token) as Client["call"] };
  }).pipe(
    // Whoever has the store may be a gateway that is starting, or another command.
    Effect.retry({ while: ({ _tag }) => _tag === "StoreLocked", times: 5, schedule: Schedule.spaced("100 millis") }),
  );
