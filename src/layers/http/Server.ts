// Listens on a port with `node:http`, and passes each request to the `HttpHandler`.

import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import * as Context from "effect/Context";
import * as Data from "effect/Data";
import * as Effect from "effect/Effect";
import * as FiberId from "effect/FiberId";
import * as Layer from "effect/Layer";
import * as Runtime from "effect/Runtime";
import * as Stream from "effect/Stream";
import type { StoreError } from "../../services/ports/store/StoreError.js";
import type { Supervisor } from "../../services/runtime/Supervisor.js";
import type { Config, HttpConfig } from "../config/Config.js";
import { announceAddress } from "./Access.js";
import { makeByteBudget } from "./ByteBudget.js";
import { type IncomingRequest, type OutgoingResponse, serializeBody } from "./Exchange.js";
import { HttpHandler, httpHandler } from "./Handler.js";
import type { ApiServices } from "./v1/Handlers.js";

export class ListenError extends Data.TaggedError("ListenError")<{ readonly message: string }> {}

export interface ListeningService {
  readonly url: string;
  /** Opens the local chat and nothing else, until this process ends. It can be printed, which the token cannot. */
  readonly chatKey: string;
}

export class Listening extends Context.Tag("waybill/Listening")<Listening, ListeningService>() {}

/** How long a clean shutdown lets requests finish. A caller who is cut off can retry with its idempotency key. */
const DRAIN_MS = 1000;
/** Longer than a proxy's usual 60 s, so that the proxy is the one to close an idle connection. */
const KEEP_ALIVE_MS = 75_000;

const fromNode = (request: IncomingMessage): IncomingRequest => {
  const { url = "/", method = "GET", headers } = request;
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
  return Effect.map(
    Stream.runForEach(response.stream, (chunk) => writeChunk(target, chunk)),
    () => void target.end(),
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
): Layer.Layer<Listening, ListenError | StoreError, ApiServices | Supervisor> =>
  Layer.scoped(
    Listening,
    Effect.gen(function* () {
      const { handle, chatKey, instanceId } = yield* HttpHandler;
      const fork = Runtime.runFork(yield* Effect.interruptible(Effect.runtime<ApiServices>()));
      const server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, (request, target) => {
        const fiber = handle(fromNode(request)).pipe(
          Effect.flatMap((response) => writeResponse(target, response)),
          // The status may have gone out already, so only a broken connection can tell the client.
          Effect.catchAllCause((cause) => {
            target.destroy();
            return Effect.logError("A response could not be written", cause);
          }),
          fork,
        );
        target.on("close", () => target.writableEnded || fiber.unsafeInterruptAsFork(FiberId.none));
      });
      const url = (yield* Effect.acquireRelease(listen(server, http), () => close(server))) + http.basePath;
      yield* announceAddress(config, { url, instanceId });
      return { url, chatKey };
    }),
  ).pipe(Layer.provide(httpHandler(config)));
