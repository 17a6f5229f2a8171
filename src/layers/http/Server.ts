import { rm } from "node:fs/promises";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import * as Context from "effect/Context";
import * as Data from "effect/Data";
import * as Effect from "effect/Effect";
import * as FiberId from "effect/FiberId";
import * as Layer from "effect/Layer";
import * as Redacted from "effect/Redacted";
import * as Runtime from "effect/Runtime";
import { secretsMatch } from "../../sdk/webhook.js";
import { Accounts, type AccountsService } from "../../services/account/Accounts.js";
import type { WebhookRequest } from "../../services/ports/Receive.js";
import type { StoreError } from "../../services/ports/store/StoreError.js";
import { lean } from "../../services/runtime/Lean.js";
import type { Config, HttpConfig } from "../config/Config.js";
import { keepTally, type Tally } from "../telemetry/Tally.js";
import { announceAddress, apiToken, newSecret, RUN_HEADER } from "./Access.js";
import { type Answer, refusal, writeAnswer } from "./Answer.js";
import { decodeSegment, routesFor, serveRoute } from "./Api.js";
import { OPERATIONS } from "./api/index.js";
import { ApiError, type ApiServices } from "./api/Operation.js";
import { readBody, UploadFolder } from "./Body.js";
import { serveWebhook } from "./Hooks.js";
import { servePage } from "./Pages.js";

export class ListenError extends Data.TaggedError("ListenError")<{ readonly message: string }> {}

export interface ListeningService {
  readonly url: string;
  /** Opens the local chat and nothing else, until this process ends. It can be printed, which the token cannot. */
  readonly chatKey: string;
}

export class Listening extends Context.Tag("waybill/Listening")<Listening, ListeningService>() {}

/** How long a clean shutdown lets requests finish. A caller who is cut off can ask again, or repeat its key. */
const DRAIN_MS = 1000;
/** Longer than a proxy's usual 60 s, so that the proxy is the one to close an idle connection. */
const KEEP_ALIVE_MS = 75_000;

const bears = ({ headers }: IncomingMessage, secret: string): boolean =>
  headers.authorization !== undefined && secretsMatch(/^bearer\s+(.*)$/i.exec(headers.authorization)?.[1], secret);

const ROUTES = routesFor(OPERATIONS);

const makeRouter =
  (accounts: AccountsService, token: string, chatKey: string, run: string, tally: Tally) =>
  (request: IncomingMessage, response: ServerResponse): Effect.Effect<Answer, ApiError, ApiServices> => {
    const { url = "/", method = "GET" } = request;
    const [path = ""] = url.split("?", 1);
    const query = new URLSearchParams(url.slice(path.length));
    if (path.startsWith("/hooks/")) {
      const account = decodeSegment(path.slice("/hooks/".length).replace(/\/$/, ""));
      const headers = request.headers as WebhookRequest["headers"];
      const isChat = accounts.find(account)?.account.channel === "qa";
      const fromOperator = bears(request, token) || (isChat && bears(request, chatKey));
      return Effect.flatMap(readBody(request), (body) =>
        serveWebhook(accounts, account, { method, query, headers, body, fromOperator }),
      );
    }
    // The server listens only once the store is open and the accounts are started.
    if (path === "/healthz" || path === "/readyz")
      return Effect.succeed({ status: 200, body: { status: "ok" }, headers: { [RUN_HEADER]: run } });
    if (!/^\/(v1(\/|$)|metrics$)/.test(path)) return servePage(path);
    if (!bears(request, token))
      return new ApiError({ error: "unauthorized", message: "This needs Authorization: Bearer <the gateway's token>" });
    return (
      serveRoute(ROUTES, request, path, query) ??
      Effect.flatMap(
        Effect.promise(() => import("./AdminRoutes.js")),
        ({ serveOperating }) => serveOperating(request, response, path, query, tally),
      )
    );
  };

const listen = (server: Server, { host, port }: HttpConfig): Effect.Effect<string, ListenError> =>
  Effect.async((resume) => {
    server.once("error", ({ message }) =>
      resume(
        new ListenError({ message: `Cannot listen on ${host}:${port} (${message}). See http.host and http.port.` }),
      ),
    );
    server.listen({ host, port, backlog: 4096 }, () => {
      const bound = server.address() as AddressInfo;
      const address = { "0.0.0.0": "127.0.0.1", "::": "::1" }[bound.address] ?? bound.address;
      resume(Effect.succeed(`http://${address.includes(":") ? `[${address}]` : address}:${bound.port}`));
    });
  });

const close = (server: Server): Effect.Effect<void> =>
  Effect.async((resume) => {
    const cutOff = setTimeout(() => server.closeAllConnections(), DRAIN_MS);
    server.close(() => {
      clearTimeout(cutOff);
      resume(Effect.void);
    });
  });

export const httpServer = (
  config: Config,
  http: HttpConfig,
): Layer.Layer<Listening, ListenError | StoreError, ApiServices> =>
  Layer.scoped(
    Listening,
    Effect.gen(function* () {
      const [chatKey, run] = [newSecret(), newSecret()];
      const uploads = join(config.data, "uploads");
      // A kill can leave some behind.
      yield* Effect.ignore(Effect.tryPromise(() => rm(uploads, { recursive: true, force: true })));
      const route = makeRouter(
        yield* Accounts,
        Redacted.value(yield* apiToken(config)),
        chatKey,
        run,
        yield* keepTally,
      );
      const fork = Runtime.runFork(
        yield* Effect.runtime<ApiServices>().pipe(
          Effect.provideService(UploadFolder, uploads),
          Effect.interruptible,
          lean,
        ),
      );
      const server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, (request, response) => {
        const answer = Effect.suspend(() => route(request, response)).pipe(
          Effect.match({
            onSuccess: (answered) => writeAnswer(response, answered),
            onFailure: (error) => writeAnswer(response, refusal(error)),
          }),
          Effect.catchAllDefect((defect) => {
            writeAnswer(response, refusal(new ApiError({ error: "internal", message: "See the gateway's log" })));
            return Effect.logError("A request failed", defect);
          }),
        );
        const fiber = fork(answer);
        response.on("close", () => response.writableEnded || fiber.unsafeInterruptAsFork(FiberId.none));
      });
      const url = yield* Effect.acquireRelease(listen(server, http), () => close(server));
      yield* announceAddress(config, { url, run });
      return { url, chatKey };
    }),
  );
