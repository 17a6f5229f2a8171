// Serves `WaybillApi` with its handlers. The gateway loads this on the first request that needs it.

import * as HttpApiBuilder from "@effect/platform/HttpApiBuilder";
import { HttpApiDecodeError } from "@effect/platform/HttpApiError";
import type * as HttpApp from "@effect/platform/HttpApp";
import * as HttpRouter from "@effect/platform/HttpRouter";
import { RouteNotFound } from "@effect/platform/HttpServerError";
import * as HttpServerRequest from "@effect/platform/HttpServerRequest";
import * as HttpServerResponse from "@effect/platform/HttpServerResponse";
import * as OpenApi from "@effect/platform/OpenApi";
import * as Arr from "effect/Array";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Record from "effect/Record";
import type * as Scope from "effect/Scope";
import * as Stream from "effect/Stream";
import { isPermitted, type Principal } from "../../../domain/access/Principal.js";
import { problemsInWords, problemsOf } from "../../../domain/Problems.js";
import { Admin } from "../../../services/admin/Admin.js";
import { Caller } from "../../../services/runtime/Caller.js";
import { ApiError, asApiError, type HandlerError, invalid } from "../ApiError.js";
import { forbidden, runAs } from "../Authenticator.js";
import { eventStream } from "../EventStream.js";
import type { IncomingRequest, OutgoingResponse } from "../Exchange.js";
import { withInput } from "../Fields.js";
import { packageVersion } from "../Pages.js";
import { WaybillApi } from "./Api.js";
import { Authentication } from "./Endpoint.js";
import { type ApiServices, runOperation } from "./Handlers.js";
import { type Input, OPERATIONS, type OperationName } from "./Operations.js";

type Response = HttpServerResponse.HttpServerResponse;

/** The request as it arrived, with its body unread, and who sent it. */
class Incoming extends Context.Tag("waybill/Incoming")<Incoming, readonly [Principal, IncomingRequest]>() {}

/** By default `/v1/intents//retry` would match the bulk retry, and an id of over 100 characters nothing. */
const ROUTER_CONFIG = { caseSensitive: true, ignoreDuplicateSlashes: false, maxParamLength: 8192 };

const EVENT_STREAM = {
  contentType: "text/event-stream",
  headers: { "cache-control": "no-store", "x-accel-buffering": "no" },
};

const streamEvents = Effect.fnUntraced(function* (
  { headers }: IncomingRequest,
  { account, after, ...filter }: Input<"streamEvents">,
): Effect.fn.Return<Response, HandlerError, ApiServices> {
  if (account !== undefined) yield* (yield* Admin).checkAccount({ id: account });
  const text = yield* eventStream({
    ...filter,
    after: headers["last-event-id"]?.toString() || after,
    accounts: account === undefined ? (yield* Caller).accounts : [account],
  });
  return HttpServerResponse.stream(Stream.encodeText(text), EVENT_STREAM);
});

/** Handlers are raw, because the built-in decoder has no size limit, ignores unknown fields and rounds long ids. */
const serve = Effect.fnUntraced(function* (
  name: OperationName,
): Effect.fn.Return<Response, ApiError, ApiServices | Incoming | HttpRouter.RouteContext> {
  const { input, permission, accepts } = OPERATIONS[name];
  const [principal, request] = yield* Incoming;
  const pathParams = Object.entries(yield* HttpRouter.params) as Array<[string, string]>;
  const respond = withInput(input, request, pathParams, (fields) => {
    if ("bodies" in fields && fields.bodies && !isPermitted(principal, "bodies")) return forbidden("bodies");
    if (name === "streamEvents") return Effect.mapError(streamEvents(request, fields), asApiError);
    const status = accepts && !("wait" in fields && fields.wait) ? 202 : 200;
    return Effect.map(runOperation(name, fields as never), (output) =>
      HttpServerResponse.unsafeJson(output, { status }),
    );
  });
  return yield* runAs(principal, permission, respond);
});

/** `Handlers` already checks each handler against its endpoint, so the builder's own check is cast away. */
const GroupsLive = Object.values(WaybillApi.groups).map(({ identifier, endpoints }) =>
  HttpApiBuilder.group(
    WaybillApi,
    identifier,
    (handlers) =>
      (Object.keys(endpoints) as Array<OperationName>).reduce(
        (added, name) => added.handleRaw(name as never, (() => serve(name)) as never) as typeof handlers,
        handlers,
      ) as never,
  ),
) as Array<Layer.Layer<never>>;

/** The handler has authenticated the request already, as it does those that do not come through here. */
const AuthenticationLive = Layer.succeed(Authentication, { token: () => Effect.void });

const OpenApiLive = HttpApiBuilder.Router.use((router) =>
  router.get(
    "/v1/openapi.json",
    Effect.sync(() =>
      HttpServerResponse.unsafeJson(OpenApi.fromApi(WaybillApi.annotate(OpenApi.Version, packageVersion()))),
    ),
  ),
);

const noSuchOperation = (): ApiError =>
  new ApiError({ error: "not_found", message: "There is no such operation: see /v1/openapi.json" });

/** Matches on the path alone, to tell a wrong method from a wrong path. */
const wrongMethodRouter = HttpRouter.fromIterable(
  Record.toEntries(Arr.groupBy(Object.values(OPERATIONS), ({ endpoint }) => endpoint.path.replace(/:\w+/g, ":id"))).map(
    ([path, operations]) => {
      const message = `This path takes ${operations.map(({ endpoint }) => endpoint.method).join(" or ")}`;
      return HttpRouter.makeRoute(
        "*",
        path as HttpRouter.PathInput,
        Effect.fail(new ApiError({ error: "method_not_allowed", message })),
      );
    },
  ),
);

/** Gives routing and decoding errors the API's own shape. The builder then encodes them, though its types say otherwise. */
const ErrorsLive = HttpApiBuilder.middleware(
  Effect.map(HttpRouter.toHttpApp(wrongMethodRouter), (wrongMethod): HttpApiBuilder.MiddlewareFn<never> => {
    const translate = (error: unknown): HttpApp.Default<unknown> => {
      if (error instanceof RouteNotFound) return Effect.catchTag(wrongMethod, "RouteNotFound", noSuchOperation);
      return Effect.fail(
        error instanceof HttpApiDecodeError ? invalid(problemsInWords(problemsOf(error.issues))) : error,
      );
    };
    return (app) => Effect.catchAll(app, translate) as HttpApp.Default;
  }),
);

/** A repeated query field is passed on once: `withInput` refuses it if its values differ. */
const toServerRequest = ({ method, path, query }: IncomingRequest): HttpServerRequest.HttpServerRequest =>
  HttpServerRequest.fromWeb(new Request("http://gateway", { method })).modify({
    url: `${path}?${new URLSearchParams([...new Map(query)])}`,
  });

const toOutgoing = ({ status, headers, body }: Response): OutgoingResponse => ({
  status,
  headers,
  body: body._tag === "Uint8Array" ? body.body : undefined,
  stream: body._tag === "Stream" ? body.stream : undefined,
});

export type App = (
  principal: Principal,
  request: IncomingRequest,
) => Effect.Effect<OutgoingResponse, ApiError, ApiServices>;

export const makeApp: Effect.Effect<App, never, Scope.Scope> = Effect.gen(function* () {
  const built = yield* Layer.build(
    Layer.mergeAll(HttpApiBuilder.api(WaybillApi), OpenApiLive, ErrorsLive).pipe(
      Layer.provide([AuthenticationLive, ...GroupsLive]),
      Layer.merge(Layer.merge(HttpApiBuilder.Router.Live, HttpApiBuilder.Middleware.layer)),
    ),
  );
  const app = yield* Effect.provide(HttpApiBuilder.httpApp, built);
  return (principal: Principal, request: IncomingRequest) =>
    // The Fetch API cannot represent this method.
    request.method === "TRACE"
      ? noSuchOperation()
      : app.pipe(
          Effect.provideService(HttpServerRequest.HttpServerRequest, toServerRequest(request)),
          Effect.provideService(Incoming, [principal, request]),
          Effect.map(toOutgoing),
        );
}).pipe(HttpRouter.withRouterConfig(ROUTER_CONFIG)) as Effect.Effect<App, never, Scope.Scope>;
