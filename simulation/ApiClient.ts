// Makes HTTP requests to a gateway, with no server between: the API, webhooks and the routes of a Slack app.
import type { IncomingHttpHeaders } from "node:http";
import { Readable } from "node:stream";
import * as Cause from "effect/Cause";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Option from "effect/Option";
import * as Redacted from "effect/Redacted";
import * as Scope from "effect/Scope";
import { withForAccounts } from "../src/layers/admin/AdminLayer.js";
import { withAdminServices } from "../src/layers/admin/AdminServices.js";
import { asApiError, type HandlerError } from "../src/layers/http/ApiError.js";
import { type Authenticate, makeAuthenticator } from "../src/layers/http/Authenticator.js";
import { errorResponse, type IncomingRequest, type OutgoingResponse } from "../src/layers/http/Exchange.js";
import { serveWebhook } from "../src/layers/http/Hooks.js";
// The authenticator imports this for its first key, and the test clock would not wait for a first load.
import "../src/layers/http/KeyAuthenticator.js";
import { type App, makeApp } from "../src/layers/http/v1/App.js";
import type { ApiServices } from "../src/layers/http/v1/Handlers.js";
import { serveSlackApp } from "../src/layers/slack/Routes.js";
import { Accounts } from "../src/services/account/Accounts.js";
import { Admin, type AdminService } from "../src/services/admin/Admin.js";
import type { AdminServices } from "../src/services/admin/AdminContext.js";
import { makeAdmin } from "../src/services/admin/Operations.js";
import type { WebhookRequest } from "../src/services/ports/Receive.js";
import type { TestGateway } from "../src/testing/Gateway.js";
import { SECRET } from "./Platform.js";
import type { World } from "./World.js";

export interface RequestOptions {
  /** The root token unless given. */
  readonly token?: string;
  readonly headers?: IncomingHttpHeaders;
  readonly body?: unknown;
}

export interface Answer<Body> {
  readonly status: number;
  readonly headers: OutgoingResponse["headers"];
  readonly body: Body;
}

/** Repeats a request, such as "GET /v1/keys", until it gets an answer other than 503. */
export type Request = <Body = unknown>(line: string, options?: RequestOptions) => Effect.Effect<Answer<Body>>;

/** The router holds no state and is slow to build, so all gateways share one. */
let app: App | undefined;
const sharedApp = (): App =>
  (app ??= Effect.runSync(Effect.flatMap(Scope.make(), (all) => Scope.extend(makeApp, all))));

/** By the `Accounts` of each start of the gateway. They are made by its first request to the API. */
const handlers = new WeakMap<object, { readonly admin: AdminService; readonly authenticate: Authenticate }>();

const serveApi = Effect.fnUntraced(function* (request: IncomingRequest) {
  const accounts = yield* Accounts;
  const made = handlers.get(accounts) ?? {
    admin: withForAccounts(makeAdmin(yield* withAdminServices(yield* Effect.context<AdminServices>()))),
    authenticate: makeAuthenticator(Redacted.make(SECRET)),
  };
  handlers.set(accounts, made);
  const principal = yield* made.authenticate(request.headers.authorization);
  const services = Context.add(yield* Effect.context<ApiServices>(), Admin, made.admin);
  return yield* Effect.provide(sharedApp()(principal, request), services);
});

/** The gateway's own handler routes in the same way, but it reads the disk at each start. */
const serve = (request: IncomingRequest, body: Buffer): Effect.Effect<OutgoingResponse, HandlerError, ApiServices> => {
  const [, route, account = ""] = request.path.split("/");
  if (route === "slack") return serveSlackApp(request);
  if (route !== "hooks") return serveApi(request) as ReturnType<typeof serve>;
  const headers = request.headers as WebhookRequest["headers"];
  return Effect.flatMap(Accounts, (accounts) => serveWebhook(accounts, account, { ...request, headers, body }));
};

export const makeRequest = ({ random, note, violate }: World, gateway: TestGateway): Request =>
  Effect.fnUntraced(function* <Body>(line: string, { token = SECRET, body: json, ...options }: RequestOptions = {}) {
    const [method = "", address = ""] = line.split(" ");
    const { pathname: path, searchParams: query } = new URL(address, "https://gateway.example");
    const bytes = Buffer.from(JSON.stringify(json) ?? "");
    // A body of unknown length takes a share of a budget for the whole process, which a simulated crash would never return.
    const described = {
      "content-length": `${bytes.length}`,
      ...(json !== undefined && { "content-type": "application/json" }),
    };
    const headers = { authorization: `Bearer ${token}`, ...described, ...options.headers };
    // A key's id is random, and the history must follow from the seed alone.
    const shown = `${method} ${path.replace(/key_\w+/, "<key>")}`;
    for (; ; yield* Effect.sleep(random.between(1, 1000))) {
      const request = { method, path, query, headers, remoteAddress: undefined, body: Readable.from([bytes]) };
      const served = Effect.catchAll(serve(request, bytes), (error) =>
        Effect.succeed(errorResponse(asApiError(error))),
      );
      const exit = yield* Effect.exit(gateway.call(served as Effect.Effect<OutgoingResponse>));
      if (Exit.isFailure(exit) && Option.isSome(Cause.dieOption(exit.cause))) {
        violate("request failed", `${shown}: ${Cause.squash(exit.cause)}`);
        return { status: 500, headers: {}, body: {} as Body };
      }
      note(`${shown}: ${Exit.isSuccess(exit) ? exit.value.status : "no answer"}`);
      if (Exit.isFailure(exit) || exit.value.status === 503) continue;
      const { status, body } = exit.value;
      const parsed = body instanceof Uint8Array ? JSON.parse(Buffer.from(body).toString()) : body;
      return { status, headers: exit.value.headers, body: parsed as Body };
    }
  }) as Request;
