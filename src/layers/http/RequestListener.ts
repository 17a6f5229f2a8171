// Passes a `node:http` request to the `HttpHandler`.
import type { IncomingMessage, ServerResponse } from "node:http";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import type * as Scope from "effect/Scope";
import * as Stream from "effect/Stream";
import { makeFiberPool } from "../../services/runtime/FiberPool.js";
import { makeByteBudget } from "./ByteBudget.js";
import {
  BODY_ALREADY_READ,
  errorResponse,
  GATEWAY_CLOSED,
  type IncomingRequest,
  type OutgoingResponse,
  serializeBody,
} from "./Exchange.js";
import { HttpHandler } from "./Handler.js";
import type { ApiServices } from "./v1/Handlers.js";

export type RequestListener = (request: IncomingMessage, response: ServerResponse) => void;

/** Express takes the mount path off `url`, and keeps the whole in `originalUrl`. */
const fromNode = (request: IncomingMessage & { readonly originalUrl?: string }): IncomingRequest => {
  const { method = "GET", headers } = request;
  const url = request.originalUrl ?? request.url ?? "/";
  const [path = ""] = url.split("?", 1);
  const query = new URLSearchParams(url.slice(path.length));
  return { method, path, query, headers, body: request, remoteAddress: request.socket.remoteAddress };
};

/** What streams have written and their clients have not read. A client that is cut off resumes from its last event. */
const unread = makeByteBudget(16 * 2 ** 20);

const writeChunk = (target: ServerResponse, chunk: Uint8Array): Effect.Effect<void> =>
  Effect.async((resume) => {
    if (target.write(chunk)) return resume(Effect.void);
    const lease = unread.lease(() => target.destroy());
    target.once("drain", () => {
      lease.release();
      resume(Effect.void);
    });
    lease.take(target.writableLength);
    return Effect.sync(lease.release);
  });

const writeWhole = (target: ServerResponse, response: OutgoingResponse): void => {
  const { headers, content } = serializeBody(response);
  target.writeHead(response.status, headers).end(content);
};

const writeResponse = (target: ServerResponse, response: OutgoingResponse): Effect.Effect<void, unknown> => {
  if (response.stream === undefined) {
    writeWhole(target, response);
    return Effect.void;
  }
  target.writeHead(response.status, response.headers).flushHeaders();
  const { stream, pull } = response;
  const write = (chunk: Uint8Array): Effect.Effect<void> => writeChunk(target, chunk);
  const written: Effect.Effect<never, Option.Option<unknown>, Scope.Scope> = pull
    ? Effect.flatMap(pull, (next) => Effect.forever(Effect.flatMap(next, write)))
    : Effect.flatMap(Stream.toPull(stream), (next) => Effect.forever(Effect.flatMap(next, Effect.forEach(write))));
  return written.pipe(
    Effect.catchAll(Option.match({ onNone: () => Effect.sync(() => void target.end()), onSome: Effect.fail })),
    Effect.scoped,
  );
};

/** Once the scope has closed, every request is ended, since the program's own server may outlive the gateway. */
export const makeRequestListener: Effect.Effect<RequestListener, never, HttpHandler | ApiServices | Scope.Scope> =
  Effect.zipWith(HttpHandler, makeFiberPool<ApiServices>(), ({ handle }, run) => (request, target) => {
    const handled = request.readableEnded
      ? Effect.succeed(errorResponse(BODY_ALREADY_READ))
      : handle(fromNode(request));
    const answered = Effect.catchAllCause(
      Effect.flatMap(handled, (response) => writeResponse(target, response)),
      (cause) => {
        // The status may have gone out already, so only a broken connection can tell the client.
        target.destroy();
        return Effect.logError("A response could not be written", cause);
      },
    );
    const interrupt = run(answered, () => {
      if (target.writableEnded || target.destroyed) return;
      if (target.headersSent) target.end();
      else writeWhole(target, errorResponse(GATEWAY_CLOSED));
    });
    target.on("close", interrupt);
  });
