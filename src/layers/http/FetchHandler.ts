// Passes a Fetch API request to the `HttpHandler`, for a program that has a server of its own.
import { Readable } from "node:stream";
import type { ReadableStream as NodeReadableStream } from "node:stream/web";
import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as FiberId from "effect/FiberId";
import * as FiberSet from "effect/FiberSet";
import { constVoid } from "effect/Function";
import type * as Scope from "effect/Scope";
import * as Stream from "effect/Stream";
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

export interface FetchOptions extends RequestInit {
  /** The client's IP address, which a `Request` does not carry. The web channel limits visitors by it. */
  readonly remoteAddress?: string;
}

/** It takes a `Request` as a server has one, or an address and options as `fetch` does. */
export type FetchHandler = (request: Request | URL | string, options?: FetchOptions) => Promise<Response>;

const fromWeb = ({ method, url, headers, body }: Request, remoteAddress: string | undefined): IncomingRequest => {
  const { pathname, searchParams } = new URL(url);
  const stream = body ? Readable.fromWeb(body as NodeReadableStream) : Readable.from([]);
  return {
    method,
    path: pathname,
    query: searchParams,
    headers: Object.fromEntries(headers),
    // A body that fails while nothing reads it must not end the process.
    body: stream.on("error", constVoid),
    remoteAddress,
  };
};

export const toWebResponse = (response: OutgoingResponse, stream?: ReadableStream<Uint8Array>): Response => {
  const { status } = response;
  if (stream) return new Response(stream, { status, headers: response.headers });
  const { headers, content } = serializeBody(response);
  return new Response(status === 204 || status === 304 ? undefined : content, { status, headers });
};

export const makeFetchHandler: Effect.Effect<FetchHandler, never, HttpHandler | ApiServices | Scope.Scope> = Effect.gen(
  function* () {
    const { handle } = yield* HttpHandler;
    const runtime = yield* Effect.interruptible(Effect.runtime<ApiServices>());
    const fork = yield* Effect.interruptible(FiberSet.makeRuntime<ApiServices>());
    const closed = yield* Effect.acquireRelease(Effect.makeLatch(false), (latch) => latch.open);

    const respond = (response: OutgoingResponse): Response =>
      toWebResponse(
        response,
        response.stream && Stream.toReadableStreamRuntime(Stream.interruptWhen(response.stream, closed.await), runtime),
      );

    return (given, options) =>
      new Promise((resolve, reject) => {
        const request = typeof given === "string" || given instanceof URL ? new Request(given, options) : given;
        if (request.bodyUsed) return resolve(respond(errorResponse(BODY_ALREADY_READ)));
        const { signal } = request;
        signal.throwIfAborted();
        const fiber = fork(Effect.map(handle(fromWeb(request, options?.remoteAddress)), respond));
        const abort = (): void => fiber.unsafeInterruptAsFork(FiberId.none);
        signal.addEventListener("abort", abort);
        fiber.addObserver((exit) => {
          signal.removeEventListener("abort", abort);
          if (Exit.isSuccess(exit)) resolve(exit.value);
          else if (request.signal.aborted) reject(signal.reason);
          else if (Exit.isInterrupted(exit)) resolve(respond(errorResponse(GATEWAY_CLOSED)));
          else reject(Cause.squash(exit.cause));
        });
      });
  },
);
