import type { EventEmitter } from "node:events";
import { connect, isIP, type Socket } from "node:net";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import { constVoid } from "effect/Function";
import * as Layer from "effect/Layer";
import type * as Scope from "effect/Scope";
import type { WebSocket } from "ws";
import { type DeliveryError, notSent } from "../../domain/message/Failure.js";
import type { Connection, ConnectionClosed } from "../../services/ports/transport/Connection.js";
import { Sockets, type TcpRequest, type WebSocketRequest } from "../../services/ports/transport/Sockets.js";
import { closed, lineSender, MAX_MESSAGE_BYTES, readLines, sender } from "./connection.js";
import { badAddress, CONNECT_TIMEOUT_MS, codeOf, unreachable } from "./failures.js";
import { makeInbound } from "./inbound.js";
import { currentProxyChoice, destinationOf, type ProxyChoice } from "./proxyChoice.js";

const KEEP_ALIVE_MS = 30_000;

/** Opens a socket for the length of the scope. `open` adds its listeners at once, so that no early message is missed. */
const establish = Effect.fnUntraced(function* <S extends EventEmitter>(options: {
  readonly host: string;
  readonly open: (refuse: (error: DeliveryError) => void) => S;
  readonly readyEvent: string;
  readonly destroy: (socket: S) => void;
}): Effect.fn.Return<S, DeliveryError, Scope.Scope> {
  const { host } = options;
  const ready = yield* Deferred.make<void, DeliveryError>();
  const refuse = (error: DeliveryError): void => Deferred.unsafeDone(ready, Exit.fail(error));
  const socket = yield* Effect.acquireRelease(
    Effect.try({
      try: () =>
        options
          .open(refuse)
          .once(options.readyEvent, () => Deferred.unsafeDone(ready, Exit.void))
          .on("error", (error) => refuse(unreachable(host, codeOf(error)))),
      catch: (error) => notSent("unknown", `The address of ${host} or a header is invalid (${codeOf(error)})`),
    }),
    (opened) => Effect.sync(() => options.destroy(opened)),
  );
  yield* ready.pipe(
    Effect.timeoutFail({ duration: CONNECT_TIMEOUT_MS, onTimeout: () => unreachable(host, "timed out") }),
    Effect.tapError(() => Effect.sync(() => options.destroy(socket))),
  );
  return socket;
});

const PINGS_PER_TIMEOUT = 3;

/** A socket that is paused, because its reader is behind, hears nothing through no fault of the peer. */
const watchForSilence = (socket: WebSocket, timeoutMs: number, onSilence: () => void): void => {
  let unanswered = 0;
  const heard = (): void => {
    unanswered = 0;
  };
  const timer = setInterval(() => {
    if (socket.isPaused) heard();
    else if (++unanswered > PINGS_PER_TIMEOUT) onSilence();
    else if (socket.readyState === socket.OPEN) socket.ping();
  }, timeoutMs / PINGS_PER_TIMEOUT).unref();
  socket
    .on("message", heard)
    .on("ping", heard)
    .on("pong", heard)
    .once("close", () => clearInterval(timer));
};

type Opened = Effect.fn.Return<Connection, DeliveryError, Scope.Scope>;

const loadTunnel = Effect.promise(() => import("./tunnel.js"));

const webSocket = Effect.fnUntraced(function* (proxies: ProxyChoice, request: WebSocketRequest): Opened {
  const { url, headers, silenceTimeoutMs, ca } = request;
  const address = URL.parse(url);
  if (address === null) return yield* badAddress();
  const { host } = address;
  const proxy = yield* proxies.proxyFor(destinationOf(address), request.proxy);
  const agent = proxy && (yield* loadTunnel).nodeAgentThrough(() => proxy, ca);
  const { WebSocket } = yield* Effect.promise(() => import("ws"));
  const inbound = yield* makeInbound<ConnectionClosed>();
  const socket = yield* establish<InstanceType<typeof WebSocket>>({
    host,
    readyEvent: "open",
    destroy: (opened) => opened.terminate(),
    open: (refuse) => {
      const opening = new WebSocket(url, {
        headers,
        ca,
        agent,
        maxPayload: MAX_MESSAGE_BYTES,
        perMessageDeflate: false,
      });
      return opening
        .on("unexpected-response", (_, { statusCode }) =>
          refuse(notSent(statusCode === 401 ? "auth" : "transient", `${host} refused the socket (HTTP ${statusCode})`)),
        )
        .on("upgrade", (response) => response.socket.setKeepAlive(true, KEEP_ALIVE_MS))
        .on("message", (data: Buffer) => inbound.push(data, opening))
        .on("error", (error) => inbound.end(closed(host, codeOf(error))))
        .on("close", (code) => inbound.end(closed(host, `code ${code}`, code)));
    },
  });
  if (silenceTimeoutMs !== undefined) {
    watchForSilence(socket, silenceTimeoutMs, () => {
      inbound.end(closed(host, "it stopped answering pings"));
      socket.terminate();
    });
  }
  return {
    receive: inbound.take,
    send: sender(
      host,
      () => socket.readyState === WebSocket.OPEN,
      (message, done) => socket.send(message, done),
    ),
    close: (code) =>
      Effect.sync(() => {
        inbound.end(closed(host, undefined, code));
        if (code === undefined) socket.terminate();
        else socket.close(code);
      }),
  };
});

const connectDirectly = Effect.fnUntraced(function* (
  { host, port, tls, ca }: TcpRequest,
  listen: (socket: Socket) => Socket,
): Effect.fn.Return<Socket, DeliveryError, Scope.Scope> {
  const secure = tls ? yield* Effect.promise(() => import("node:tls")) : undefined;
  return yield* establish({
    host,
    readyEvent: secure ? "secureConnect" : "connect",
    destroy: (opened) => opened.destroy(),
    open: () =>
      listen(
        secure
          ? secure.connect({ host, port, ca, servername: isIP(host) ? undefined : host })
          : connect({ host, port }),
      ),
  });
});

const connectThroughProxy = Effect.fnUntraced(function* (
  proxy: URL,
  request: TcpRequest,
  listen: (socket: Socket) => Socket,
): Effect.fn.Return<Socket, DeliveryError, Scope.Scope> {
  const { connectThrough } = yield* loadTunnel;
  // If the caller has gone by the time that the tunnel opens, it is closed then.
  const opening = yield* Effect.acquireRelease(
    Effect.sync(() => ({ socket: connectThrough(proxy, request, request.ca).then(listen) })),
    ({ socket }) => Effect.sync(() => void socket.then((opened) => opened.destroy(), constVoid)),
  );
  return yield* Effect.tryPromise({
    try: () => opening.socket,
    catch: (error) => unreachable(request.host, codeOf(error)),
  });
});

const tcp = Effect.fnUntraced(function* (proxies: ProxyChoice, request: TcpRequest): Opened {
  const { host } = request;
  const inbound = yield* makeInbound<ConnectionClosed>();
  const listen = (opening: Socket): Socket => {
    readLines(host, opening, inbound);
    opening.on("error", (error) => inbound.end(closed(host, codeOf(error))));
    opening.on("close", () => inbound.end(closed(host)));
    return opening.setNoDelay().setKeepAlive(true, KEEP_ALIVE_MS).resume();
  };
  // It is not HTTP, so it needs a tunnel, as HTTPS does.
  const proxy = yield* proxies.proxyFor({ ...request, tls: true }, request.proxy);
  const socket = yield* proxy ? connectThroughProxy(proxy, request, listen) : connectDirectly(request, listen);
  return {
    receive: inbound.take,
    send: lineSender(host, socket, "\r\n"),
    close: () => Effect.sync(() => void socket.destroy()),
  };
});

export const SocketsLive: Layer.Layer<Sockets> = Layer.effect(
  Sockets,
  Effect.map(currentProxyChoice, (proxies) => ({
    webSocket: (request) => webSocket(proxies, request),
    tcp: (request) => tcp(proxies, request),
  })),
);
