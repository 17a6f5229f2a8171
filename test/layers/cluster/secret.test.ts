import { once } from "node:events";
import { connect } from "node:net";
import { SocketServer } from "@effect/platform/SocketServer";
import { expect, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import * as Redacted from "effect/Redacted";
import { clusterSecret, connectToNode, secureServer } from "../../../src/layers/cluster/SecureSockets.js";
import { MemoryStorage } from "../../../src/testing/index.js";
import { eventually } from "../../support/gatewayProcess.js";
import { freePort } from "../../support/postgres.js";

it.scopedLive("the cluster's port reads nothing from a peer without the secret", () =>
  Effect.gen(function* () {
    const [secret, same] = yield* Effect.all([clusterSecret, clusterSecret], { concurrency: 2 });
    expect(Redacted.value(secret)).toEqual(Redacted.value(same));
    const node = { host: "127.0.0.1", port: yield* Effect.promise(freePort) };
    const heard = [];
    const meetPeers = Effect.gen(function* () {
      const server = yield* SocketServer;
      yield* Effect.fork(server.run((socket) => socket.run((bytes) => void heard.push(String(Buffer.from(bytes))))));
      const plain = connect(node).on("error", () => {});
      yield* Effect.promise(() => once(plain.resume().end('{"_tag":"Ping"}\n'), "close"));
      const stranger = yield* Effect.flip(connectToNode(node, Redacted.make(Buffer.alloc(32, 1))));
      expect(stranger.reason).toBe("Open");
      (yield* connectToNode(node, secret)).write("member");
      yield* Effect.promise(() => eventually(() => heard.length > 0));
    });
    yield* Effect.provide(meetPeers, secureServer(node, secret));
    expect(heard).toEqual(["member"]);
  }).pipe(Effect.provide(MemoryStorage)),
);
