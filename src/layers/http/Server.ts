// Listens on a port with `node:http`, and passes each request to the `HttpHandler`.

import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import * as Context from "effect/Context";
import * as Data from "effect/Data";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import type { StoreError } from "../../services/ports/store/StoreError.js";
import type { Supervisor } from "../../services/runtime/Supervisor.js";
import type { Config, HttpConfig } from "../config/Config.js";
import { announceAddress } from "./Access.js";
import { HttpHandler, httpHandler } from "./Handler.js";
import { makeRequestListener } from "./RequestListener.js";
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
      const { chatKey, instanceId } = yield* HttpHandler;
      const server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, yield* makeRequestListener);
      const url = (yield* Effect.acquireRelease(listen(server, http), () => close(server))) + http.basePath;
      yield* announceAddress(config, { url, instanceId });
      return { url, chatKey };
    }),
  ).pipe(Layer.provideMerge(httpHandler(config)));
