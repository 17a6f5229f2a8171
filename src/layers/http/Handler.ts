// Answers every HTTP request, whichever server it came through.

import { rm } from "node:fs/promises";
import type * as Cause from "effect/Cause";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Layer from "effect/Layer";
import * as Redacted from "effect/Redacted";
import * as Scope from "effect/Scope";
import { type AccessScope, canUseAccount, isPermitted } from "../../domain/access/Principal.js";
import { type AccountHandle, Accounts } from "../../services/account/Accounts.js";
import type { WebhookRequest } from "../../services/ports/Receive.js";
import type { StoreError } from "../../services/ports/store/StoreError.js";
import { Supervisor } from "../../services/runtime/Supervisor.js";
import type { Config } from "../config/Config.js";
import { ConfigService } from "../config/ConfigService.js";
import type { ServeNotify } from "../notify/Serve.js";
import { apiToken, INSTANCE_HEADER, newSecret } from "./Access.js";
import { ApiError, asApiError, type HandlerError } from "./ApiError.js";
import { hasBearer, makeAuthenticator, runAs } from "./Authenticator.js";
import { UploadFolder, uploadFolderOf } from "./Body.js";
import { errorResponse, type IncomingRequest, type OutgoingResponse } from "./Exchange.js";
import { withInput } from "./Fields.js";
import { serveWebhook, webhookUnavailable } from "./Hooks.js";
import { redirect, servePage } from "./Pages.js";
import { withUnverifiedBody } from "./ReadBody.js";
import { inCallersTrace } from "./TraceContext.js";
import type { ApiServices } from "./v1/Handlers.js";
import { SendMessageInput } from "./v1/MessageSchemas.js";
import { sendMessage } from "./v1/SendMessage.js";

export interface HttpHandlerService {
  /** It never fails: errors and defects become responses. */
  readonly handle: (request: IncomingRequest) => Effect.Effect<OutgoingResponse, never, ApiServices>;
  /** Opens the local chat and nothing else, until this process ends. It can be printed, which the token cannot. */
  readonly chatKey: string;
  /** Random for each start. Health responses carry it, so that the CLI can tell this gateway from another. */
  readonly instanceId: string;
}

export class HttpHandler extends Context.Tag("waybill/HttpHandler")<HttpHandler, HttpHandlerService>() {}

type Route = (request: IncomingRequest) => Effect.Effect<OutgoingResponse, HandlerError, ApiServices>;

const PROMETHEUS = { "content-type": "text/plain; version=0.0.4; charset=utf-8" };

const decodeSegment = (segment: string): string =>
  Either.getOrElse(
    Either.try(() => decodeURIComponent(segment)),
    () => segment,
  );

const internalError = (defect: unknown): Effect.Effect<OutgoingResponse> =>
  Effect.as(
    Effect.logError("A request failed", defect),
    errorResponse(new ApiError({ error: "internal", message: "See the gateway's log" })),
  );

const errorAnswer = (cause: Cause.Cause<HandlerError>): Effect.Effect<OutgoingResponse> =>
  Effect.failCause(cause).pipe(
    Effect.catchAll((error) => Effect.succeed(errorResponse(asApiError(error)))),
    Effect.catchAllDefect(internalError),
  );

const make = Effect.fnUntraced(function* (
  config: Config,
): Effect.fn.Return<HttpHandlerService, StoreError, ApiServices | Supervisor | Scope.Scope> {
  const [chatKey, instanceId] = [Redacted.make(newSecret()), newSecret()];
  const token = yield* apiToken(config);
  const authenticate = makeAuthenticator(token);
  const accounts = yield* Accounts;
  const supervisor = yield* Supervisor;
  const scope = yield* Effect.scope;
  // A killed process can leave uploads behind.
  yield* Effect.ignore(Effect.tryPromise(() => rm(uploadFolderOf(config), { recursive: true, force: true })));

  /** The local chat speaks as anyone and shows what was said, so an API key needs both scopes for it. */
  const mayOpenChat = (
    account: string,
    authorization: string | undefined,
  ): Effect.Effect<boolean, never, ApiServices> =>
    hasBearer(authorization, chatKey)
      ? Effect.succeed(true)
      : Effect.match(authenticate(authorization), {
          onSuccess: (caller) =>
            canUseAccount(caller, account) && isPermitted(caller, "send") && isPermitted(caller, "bodies"),
          onFailure: () => false,
        });

  const hook: Route = (request) => {
    const { method, path, query, remoteAddress } = request;
    const account = decodeSegment(path.slice("/hooks/".length).replace(/\/$/, ""));
    const headers = request.headers as WebhookRequest["headers"];
    const serve = (found: AccountHandle | undefined, fromOperator: boolean): ReturnType<Route> => {
      const withBody = (body: Buffer): Effect.Effect<OutgoingResponse> =>
        serveWebhook(accounts, account, { method, query, headers, body, remoteAddress, fromOperator });
      // Any other account is refused without a look at the body, so that is not read.
      return found?.account.adapter.receive?.webhook
        ? withUnverifiedBody(request, withBody)
        : withBody(Buffer.alloc(0));
    };
    return Effect.matchEffect(accounts.load(account), {
      onSuccess: (found) =>
        found?.account.channel === "qa"
          ? Effect.flatMap(mayOpenChat(account, headers.authorization), (allowed) => serve(found, allowed))
          : serve(found, hasBearer(headers.authorization, token)),
      onFailure: (error) => webhookUnavailable(account, error),
    });
  };

  const health = (): OutgoingResponse => {
    const failure = supervisor.fatal();
    const headers = { [INSTANCE_HEADER]: instanceId };
    return failure
      ? { status: 503, body: { status: "failed", error: "unavailable", message: failure.message }, headers }
      : { status: 200, body: { status: "ok" }, headers };
  };

  const authorized =
    (needed: AccessScope, route: Route): Route =>
    (request) =>
      Effect.flatMap(authenticate(request.headers.authorization), (principal) =>
        runAs(principal, needed, route(request)),
      );

  // The busiest operation skips the HttpApi router, which takes about three times the CPU for a request.
  const send = authorized("send", (request) =>
    withInput(SendMessageInput, request, [], (input) =>
      Effect.map(sendMessage(input), (body) => ({ status: input.wait ? 200 : 202, body })),
    ),
  );

  const metrics = authorized("read", () =>
    Effect.promise(() => import("../telemetry/Prometheus.js")).pipe(
      Effect.flatMap(({ metricsText }) => metricsText()),
      Effect.map((body) => ({ status: 200, body, headers: PROMETHEUS })),
    ),
  );

  // Loaded by the first request that needs it. A caller who hangs up must not interrupt the load for the others.
  const loadApi = yield* Effect.promise(() => import("./v1/App.js")).pipe(
    Effect.flatMap(({ makeApp }) => makeApp),
    Scope.extend(scope),
    Effect.cached,
  );

  const api: Route = (request) =>
    Effect.flatMap(authenticate(request.headers.authorization), (principal) =>
      Effect.flatMap(Effect.uninterruptible(loadApi), (app) => app(principal, request)),
    );

  const currentConfig = (yield* ConfigService).config;

  let serveNotify: ServeNotify | undefined;
  const notify: Route = (request) =>
    serveNotify
      ? serveNotify(currentConfig(), decodeSegment(request.path.slice("/notify/".length).replace(/\/$/, "")), request)
      : Effect.flatMap(
          Effect.promise(() => import("../notify/Serve.js")),
          ({ makeServeNotify }) => {
            serveNotify ??= makeServeNotify();
            return notify(request);
          },
        );

  const messageTool: Route = (request) =>
    Effect.flatMap(
      Effect.promise(() => import("./Mcp.js")),
      ({ serveMcp }) => serveMcp(currentConfig().mcp, request),
    );
  const mcp: Route = (request) => {
    const ownToken = currentConfig().mcp?.token;
    const hasOwnToken = ownToken !== undefined && hasBearer(request.headers.authorization, ownToken);
    return (hasOwnToken ? messageTool : authorized("send", messageTool))(request);
  };

  const route: Route = (request) => {
    const { method, path } = request;
    if (path.startsWith("/hooks/")) return hook(request);
    if (path === "/v1/messages" && method === "POST") return send(request);
    if (path.startsWith("/notify/")) return notify(request);
    if (path === "/mcp") return mcp(request);
    if (path === "/healthz" || path === "/readyz") return Effect.sync(health);
    if (path === "/metrics") return metrics(request);
    if (/^\/v1(\/|$)/.test(path)) return api(request);
    if (path.startsWith("/slack/"))
      return Effect.flatMap(
        Effect.promise(() => import("../slack/Routes.js")),
        ({ serveSlackApp }) => serveSlackApp(request),
      );
    return servePage(path);
  };

  const basePath = config.http?.basePath ?? "";
  const routeUnderBasePath: Route = (request) => {
    const { path } = request;
    if (path.startsWith(`${basePath}/`)) return route({ ...request, path: path.slice(basePath.length) });
    return path === basePath
      ? Effect.succeed(redirect(`${basePath}/console`))
      : new ApiError({
          error: "not_found",
          message: `There is nothing at this path. The gateway is under ${basePath}`,
        });
  };
  const serve = basePath === "" ? route : routeUnderBasePath;

  return {
    chatKey: Redacted.value(chatKey),
    instanceId,
    handle: (request) =>
      Effect.catchAllCause(
        Effect.suspend(() => inCallersTrace(request, serve(request))),
        errorAnswer,
      ),
  };
});

export const httpHandler = (config: Config): Layer.Layer<HttpHandler, StoreError, ApiServices | Supervisor> =>
  Layer.merge(Layer.scoped(HttpHandler, make(config)), Layer.succeed(UploadFolder, uploadFolderOf(config)));
