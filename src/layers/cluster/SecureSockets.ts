// The connections between nodes: TLS under a pre-shared key. A peer without the key fails the handshake, so nothing
// that it sends is ever read.
import { randomBytes } from "node:crypto";
import type { Socket as NetSocket } from "node:net";
import { connect, createServer, type TLSSocket } from "node:tls";
import { RpcClientProtocol } from "@effect/cluster/Runners";
import { Socket, SocketGenericError } from "@effect/platform/Socket";
import { SocketServer } from "@effect/platform/SocketServer";
import { fromDuplex } from "@effect/platform-node/NodeSocket";
import { makeProtocolSocket } from "@effect/rpc/RpcClient";
import { RpcSerialization } from "@effect/rpc/RpcSerialization";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as FiberSet from "effect/FiberSet";
import * as Layer from "effect/Layer";
import * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import type { StoreError } from "../../services/ports/store/StoreError.js";
import { Values } from "../../services/ports/store/Values.js";
import { valueTable } from "../../services/ports/store/ValueTable.js";
import type { ClusterConfig } from "../config/Config.js";
import { ListenError } from "../http/Server.js";

export type ClusterSecret = Redacted.Redacted<Buffer>;

const Secrets = valueTable("cluster", Schema.String);

/** The first node makes it. Any node that can use the database is trusted already, so it is kept there. */
export const clusterSecret: Effect.Effect<ClusterSecret, StoreError, Values> = Effect.gen(function* () {
  const values = yield* Values;
  const stored = yield* Secrets.get(values, "secret");
  if (stored !== undefined) return Redacted.make(Buffer.from(stored, "base64"));
  const made = randomBytes(32).toString("base64");
  const claim = Secrets.claim("secret", made, yield* Clock.currentTimeMillis, Number.MAX_SAFE_INTEGER);
  yield* Effect.catchTag(values.commit([claim]), "Conflict", () => Effect.void);
  return yield* clusterSecret;
});

/** This one suite has no certificates, so the key is the only way for either side to prove itself. */
const TLS = { ciphers: "ECDHE-PSK-CHACHA20-POLY1305", minVersion: "TLSv1.2", maxVersion: "TLSv1.2" } as const;
const HANDSHAKE_WITHIN_MS = 3000;

const untilScopeCloses = (socket: TLSSocket): Effect.Effect<TLSSocket, never, Scope.Scope> =>
  Effect.acquireRelease(Effect.succeed(socket), () => Effect.sync(() => socket.destroy()));

export const secureServer = (
  { host, port }: ClusterConfig,
  secret: ClusterSecret,
): Layer.Layer<SocketServer, ListenError> =>
  Layer.scoped(
    SocketServer,
    Effect.gen(function* () {
      const connections = new Set<NetSocket>();
      let serve: ((socket: TLSSocket) => void) | undefined;
      const server = createServer(
        { ...TLS, handshakeTimeout: HANDSHAKE_WITHIN_MS, pskCallback: () => Redacted.value(secret) },
        (socket) => (serve ? serve(socket.on("error", () => {})) : socket.destroy()),
      )
        .on("tlsClientError", (_error, socket) => socket.destroy())
        .on("connection", (socket: NetSocket) =>
          connections.add(socket.once("close", () => connections.delete(socket))),
        );
      yield* Effect.addFinalizer(() =>
        Effect.async<void>((resume) => {
          server.close(() => resume(Effect.void));
          for (const socket of connections) socket.destroy();
        }),
      );
      yield* Effect.async<void, ListenError>((resume) => {
        server.on("error", (error) => {
          const message = `Cannot listen on ${host}:${port} (${error.message}). See cluster.host and cluster.port.`;
          resume(new ListenError({ message }));
        });
        server.listen({ host, port }, () => resume(Effect.void));
      });
      return SocketServer.of({
        address: { _tag: "TcpAddress", hostname: host, port },
        run: <R, E, A>(handler: (socket: Socket) => Effect.Effect<A, E, R>) =>
          Effect.gen(function* () {
            const fork = yield* FiberSet.runtime(yield* FiberSet.make())<R>();
            serve = (socket) => fork(Effect.ignore(Effect.flatMap(fromDuplex(untilScopeCloses(socket)), handler)));
            return yield* Effect.never;
          }).pipe(Effect.scoped),
      });
    }),
  );

export const connectToNode = Effect.fnUntraced(function* (
  { host, port }: ClusterConfig,
  secret: ClusterSecret,
): Effect.fn.Return<TLSSocket, SocketGenericError, Scope.Scope> {
  const pskCallback = (): { psk: Buffer; identity: string } => ({ psk: Redacted.value(secret), identity: "waybill" });
  const socket = yield* untilScopeCloses(
    connect({ ...TLS, host, port, pskCallback, checkServerIdentity: () => undefined }),
  );
  return yield* Effect.async<TLSSocket, SocketGenericError>((resume) => {
    socket.once("secureConnect", () => resume(Effect.succeed(socket)));
    socket.on("error", (cause) => resume(new SocketGenericError({ reason: "Open", cause })));
  });
});

export const secureClient = (secret: ClusterSecret): Layer.Layer<RpcClientProtocol, never, RpcSerialization> =>
  Layer.effect(
    RpcClientProtocol,
    Effect.map(
      RpcSerialization,
      (serialization) => (address) =>
        makeProtocolSocket().pipe(
          Effect.provideServiceEffect(
            Socket,
            fromDuplex(connectToNode(address, secret), { openTimeout: HANDSHAKE_WITHIN_MS }),
          ),
          Effect.provideService(RpcSerialization, serialization),
        ),
    ),
  );
