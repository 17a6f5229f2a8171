// All that only an operator asks for. It is loaded with the first such request, and costs a plain start nothing.
import type { IncomingMessage, ServerResponse } from "node:http";
import * as Effect from "effect/Effect";
import { metricsText } from "../telemetry/Prometheus.js";
import type { Tally } from "../telemetry/Tally.js";
import type { Answer } from "./Answer.js";
import { noSuchRoute, routesFor, serveRoute } from "./Api.js";
import { SENDING } from "./api/Automation.js";
import { OPERATING } from "./api/admin/index.js";
import { OPERATIONS } from "./api/index.js";
import type { ApiError, ApiServices } from "./api/Operation.js";
import { streamEvents } from "./EventStream.js";
import { openApiDocument } from "./OpenApi.js";

const ALL = [...OPERATIONS, ...SENDING, ...OPERATING];
const ROUTES = routesFor(ALL);
const PROMETHEUS = { "content-type": "text/plain; version=0.0.4; charset=utf-8" };

export const serveOperating = (
  request: IncomingMessage,
  response: ServerResponse,
  path: string,
  query: URLSearchParams,
  _tally: Tally,
): Effect.Effect<Answer, ApiError, ApiServices> => {
  switch (`${request.method} ${path}`) {
    case "GET /metrics":
      return Effect.map(metricsText(), (body) => ({ status: 200, body, headers: PROMETHEUS }));
    case "GET /v1/events":
      return streamEvents(query, response);
    case "GET /v1/openapi.json":
      return Effect.sync(() => ({ status: 200, body: openApiDocument(ALL) }));
    default:
      return serveRoute(ROUTES, request, path, query) ?? noSuchRoute(ROUTES, path);
  }
};
