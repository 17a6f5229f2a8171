import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import { MAX_ATTACHMENT_BYTES } from "../domain/Limits.js";
import { type DeliveryError, notSent } from "../domain/message/Failure.js";
import { type Downloaded, FileSpool } from "../services/ports/InboundFile.js";
import type { HttpRequest, HttpResponse, HttpService } from "../services/ports/transport/Http.js";
import { statusFailure } from "./status.js";

export type { Downloaded };

const MAX_REDIRECTS = 3;
const TIMEOUT_MS = 5 * 60_000;

export type DownloadRequest = Omit<HttpRequest, "method" | "body">;

const follow = <Body, R>(
  send: (request: HttpRequest) => Effect.Effect<HttpResponse<Body>, DeliveryError, R>,
  request: DownloadRequest,
  redirects = 0,
): Effect.Effect<Body, DeliveryError, R> => {
  const { timeoutMs = TIMEOUT_MS, maxBytes = MAX_ATTACHMENT_BYTES } = request;
  return Effect.flatMap(send({ ...request, timeoutMs, maxBytes, method: "GET" }), ({ status, headers, body }) => {
    if (status < 300) return Effect.succeed(body);
    const from = new URL(request.url);
    const to = status < 400 && headers.location !== undefined ? URL.parse(headers.location, request.url) : null;
    if (to === null) return Effect.fail(statusFailure(status, `${from.host} answered a download with HTTP ${status}`));
    const sameOrigin = to.origin === from.origin;
    if (redirects === MAX_REDIRECTS || !(sameOrigin || to.protocol === "https:")) {
      return Effect.fail(notSent("unknown", `${from.host} redirected a download too often, or away from HTTPS`));
    }
    return follow(send, { ...(sameOrigin ? request : { timeoutMs, maxBytes }), url: to.href }, redirects + 1);
  });
};

/** Fetches a file that the platform named into memory, of 100 MB at most. A redirect to another origin gets no headers. */
export const download = (http: HttpService, request: DownloadRequest): Effect.Effect<Buffer, DeliveryError> =>
  follow(http.request, request);

/** `download` for a channel's `receive.download`: in a turn, the file goes to disk as it arrives. */
export const streamDownload = (http: HttpService, request: DownloadRequest): Effect.Effect<Downloaded, DeliveryError> =>
  Effect.flatMap(Effect.serviceOption(FileSpool), (spool): Effect.Effect<Downloaded, DeliveryError> => {
    if (Option.isNone(spool)) return download(http, request);
    const maxBytes = request.maxBytes ?? MAX_ATTACHMENT_BYTES;
    return Effect.scoped(Effect.flatMap(follow(http.stream, request), (body) => spool.value.write(body, maxBytes)));
  });
