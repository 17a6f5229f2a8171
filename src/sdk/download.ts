import * as Effect from "effect/Effect";
import { MAX_ATTACHMENT_BYTES } from "../domain/Limits.js";
import { type DeliveryError, notSent } from "../domain/message/Failure.js";
import type { HttpRequest, HttpService } from "../services/ports/transport/Http.js";
import { statusFailure } from "./status.js";

const MAX_REDIRECTS = 3;
const TIMEOUT_MS = 5 * 60_000;

export type DownloadRequest = Omit<HttpRequest, "method" | "body">;

const follow = (http: HttpService, request: DownloadRequest, redirects: number): Effect.Effect<Buffer, DeliveryError> =>
  Effect.flatMap(http.request({ ...request, method: "GET" }), ({ status, headers, body }) => {
    if (status < 300) return Effect.succeed(body);
    const from = new URL(request.url);
    const to = status < 400 && headers.location !== undefined ? URL.parse(headers.location, request.url) : null;
    if (to === null) return Effect.fail(statusFailure(status, `${from.host} answered a download with HTTP ${status}`));
    const sameOrigin = to.origin === from.origin;
    if (redirects === MAX_REDIRECTS || !(sameOrigin || to.protocol === "https:")) {
      return Effect.fail(notSent("unknown", `${from.host} redirected a download too often, or away from HTTPS`));
    }
    const next = sameOrigin ? request : { timeoutMs: request.timeoutMs, maxBytes: request.maxBytes };
    return follow(http, { ...next, url: to.href }, redirects + 1);
  });

/** Fetches a file that the platform named, of 100 MB at most. A redirect to another origin gets no headers. */
export const download = (http: HttpService, request: DownloadRequest): Effect.Effect<Buffer, DeliveryError> =>
  follow(
    http,
    { ...request, timeoutMs: request.timeoutMs ?? TIMEOUT_MS, maxBytes: request.maxBytes ?? MAX_ATTACHMENT_BYTES },
    0,
  );
