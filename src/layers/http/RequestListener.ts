// Passes a `node:http` request to the `HttpHandler`.
import type { IncomingMessage, ServerResponse } from "node:http";
import * as Effect from "effect/Effect";
import * as FiberId from "effect/FiberId";
import * as Option from "effect/Option";
import * as Runtime from "effect/Runtime";
import type * as Scope from "effect/Scope";
import * as Stream from "effect/Stream";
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

const writeResponse = (target: ServerResponse, response: OutgoingResponse): Effect.Effect<void, unknown> => {
  if (response.stream === undefined) {
    const { headers, content } = serializeBody(response);
    target.writeHead(response.status, headers).end(content);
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

/** A `mounted` listener is in the program's server, which outlives the gateway, so it ends its own requests at close. */
export const makeRequestListener = Effect.fnUntraced(function* (
  server: "own" | "mounted",
): Effect.fn.Return<RequestListener, never, HttpHandler | ApiServices | Scope.Scope> {
  const { handle } = yield* HttpHandler;
  const fork = Runtime.runFork(yield* Effect.interruptible(Effect.runtime<ApiServices>()));
  const closed = yield* Effect.acquireRelease(Effect.makeLatch(false), (latch) => latch.open);
  const handleMounted = (request: IncomingMessage): Effect.Effect<OutgoingResponse, never, ApiServices> =>
    request.readableEnded
      ? Effect.succeed(errorResponse(BODY_ALREADY_READ))
      : Effect.raceFirst(
          Effect.as(closed.await, errorResponse(GATEWAY_CLOSED)),
          Effect.map(handle(fromNode(request)), (response) => ({
            ...response,
            pull: undefined,
            stream: response.stream && Stream.interruptWhen(response.stream, closed.await),
          })),
        );
  return (request, target) => {
    const fiber = (server === "own" ? handle(fromNode(request)) : handleMounted(request)).pipe(
      Effect.flatMap((response) => writeResponse(target, response)),
      // The status may have gone out already, so only a broken connection can tell the client.
      Effect.catchAllCause((cause) => {
        target.destroy();
        return Effect.logError("A response could not be written", cause);
      }),
      fork,
    );
    target.on("close", () => target.writableEnded || fiber.unsafeInterruptAsFork(FiberId.none));
  };
});
