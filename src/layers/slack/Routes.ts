// /slack/:app/install, /callback and /events. Loaded by the first request for one.
import * as Effect from "effect/Effect";
import type { WebhookRequest } from "../../services/ports/Receive.js";
import { ApiError, type HandlerError } from "../http/ApiError.js";
import type { IncomingRequest, OutgoingResponse } from "../http/Exchange.js";
import { withUnverifiedBody } from "../http/ReadBody.js";
import type { ApiServices } from "../http/v1/Handlers.js";
import { serveEvents } from "./Events.js";
import { serveCallback, serveInstall } from "./Install.js";
import { findApp } from "./InstallLink.js";

type Served = Effect.Effect<OutgoingResponse, HandlerError, ApiServices>;

/** Anyone can call these, so the cause goes to the log and not into the response. */
const withoutDetails = (served: Served): Served =>
  Effect.catchIf(
    served,
    (error) => error._tag !== "ApiError",
    ({ message }) =>
      Effect.zipRight(
        Effect.logWarning(`A request for a Slack app failed: ${message}`),
        new ApiError({ error: "unavailable", message: "This could not be stored. Try again later." }),
      ),
  );

export const serveSlackApp = Effect.fnUntraced(function* (
  request: IncomingRequest,
): Effect.fn.Return<OutgoingResponse, HandlerError, ApiServices> {
  const [, name = "", page] = /^\/slack\/([^/]+)\/(install|callback|events)\/?$/.exec(request.path) ?? [];
  const app = yield* findApp(name);
  const { method, query } = request;
  if (page !== "events") {
    if (method !== "GET") return yield* new ApiError({ error: "method_not_allowed", message: "This path takes GET" });
    return yield* withoutDetails((page === "install" ? serveInstall : serveCallback)(app, request));
  }
  const headers = request.headers as WebhookRequest["headers"];
  return yield* withUnverifiedBody(request, (body) =>
    serveEvents(app, { method, query, headers, body }).pipe(
      Effect.catchTag("WebhookRefused", ({ status, message }) =>
        Effect.succeed({ status, body: { error: "refused", message } }),
      ),
      withoutDetails,
    ),
  );
});
