import { createReadStream } from "node:fs";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as Stream from "effect/Stream";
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

/** A channel's `receive.download` from any source of bytes. In a turn, the file goes to disk as it arrives. */
export const spoolDownload = (
  body: Stream.Stream<Uint8Array, DeliveryError>,
  maxBytes: number = MAX_ATTACHMENT_BYTES,
): Effect.Effect<Downloaded, DeliveryError> =>
  Effect.flatMap(
    Effect.serviceOption(FileSpool),
    (spool): Effect.Effect<Downloaded, DeliveryError> =>
      Option.isSome(spool)
        ? spool.value.write(body, maxBytes)
        : Effect.map(Stream.runCollect(body), (chunks) => Buffer.concat([...chunks])),
  );

/** Decrypts a file a piece at a time. `final` throws if the whole is not authentic, and the download then fails. */
export interface Decryptor {
  readonly update: (chunk: Uint8Array) => Uint8Array;
  readonly final: () => Uint8Array;
}

const decrypted = (
  body: Stream.Stream<Uint8Array, DeliveryError>,
  makeDecryptor: () => Decryptor,
): Stream.Stream<Uint8Array, DeliveryError> => {
  const attempt = <A>(step: () => A): Effect.Effect<A, DeliveryError> =>
    Effect.try({
      try: step,
      catch: () => notSent("invalid_payload", "The file does not match the key in its message"),
    });
  return Stream.unwrap(
    Effect.map(attempt(makeDecryptor), ({ update, final }) =>
      Stream.concat(
        Stream.mapEffect(body, (chunk) => attempt(() => update(chunk))),
        attempt(final),
      ),
    ),
  );
};

/** `download` for a channel's `receive.download`, through `spoolDownload`. */
export const streamDownload = (
  http: HttpService,
  request: DownloadRequest,
  makeDecryptor?: () => Decryptor,
): Effect.Effect<Downloaded, DeliveryError> =>
  Effect.scoped(
    Effect.flatMap(follow(http.stream, request), (body) =>
      spoolDownload(makeDecryptor ? decrypted(body, makeDecryptor) : body, request.maxBytes),
    ),
  );

/** For a file that a local program has saved. The caller must have checked that the path is in that program's folder. */
export const copyDownload = (path: string): Effect.Effect<Downloaded, DeliveryError> =>
  spoolDownload(
    Stream.suspend(() =>
      Stream.fromAsyncIterable(createReadStream(path), (error) =>
        notSent("transient", `The file cannot be read (${(error as NodeJS.ErrnoException).code})`),
      ),
    ),
  );
