import { createServer as createHttpServer } from "node:http";
import { createServer } from "node:net";
import { PassThrough } from "node:stream";
import { createServer as createTlsServer } from "node:tls";
import { describe, expect, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import * as fc from "effect/FastCheck";
import { WebSocketServer } from "ws";
import { MAX_MESSAGE_BYTES, readLines } from "../../../src/layers/transport/connection.js";
import { TransportsLive } from "../../../src/layers/transport/index.js";
import { Processes } from "../../../src/services/ports/transport/Processes.js";
import { Sockets } from "../../../src/services/ports/transport/Sockets.js";
import { selfSigned } from "../../support/certificate.js";
import { listen } from "./listen.js";

const live = (name, body) => it.scopedLive(name, () => Effect.provide(Effect.gen(body), TransportsLive));
const text = (connection) => Effect.map(connection.receive, String);
const host = "127.0.0.1";

describe("WebSocket", () => {
  const open = (onConnection, options, silenceTimeoutMs?) =>
    Effect.gen(function* () {
      const server = createHttpServer();
      new WebSocketServer({ server, ...options }).on("connection", onConnection);
      const url = `ws://${host}:${yield* listen(server)}/SECRET`;
      return yield* (yield* Sockets).webSocket({ url, headers: { "x-a": "greeting" }, silenceTimeoutMs });
    });

  live("closes a socket whose peer answers no ping", function* () {
    const socket = yield* open(() => {}, { autoPong: false }, 60);
    expect((yield* Effect.flip(socket.receive)).message).toContain("stopped answering pings");
  });

  live("delivers what came before a close, then its code, and then refuses to send", function* () {
    const socket = yield* open((peer, request) => {
      peer.send(request.headers["x-a"]);
      peer.on("message", (data, isBinary) => {
        peer.send(`${data} ${isBinary}`);
        peer.close(4004);
      });
    });
    yield* socket.send("hi");
    expect([yield* text(socket), yield* text(socket)]).toEqual(["greeting", "hi false"]);
    expect((yield* Effect.flip(socket.receive)).code).toBe(4004);
    expect((yield* Effect.flip(socket.receive)).code).toBe(4004);
    expect((yield* Effect.flip(socket.send("late"))).certainty).toBe("not_sent");
  });

  live("loses nothing of a flood", function* () {
    const sent = Array.from({ length: 3000 }, (_, i) => String(i).padEnd(500));
    const socket = yield* open((peer) => sent.map((message) => peer.send(message)));
    yield* Effect.sleep(30);
    expect(yield* Effect.forEach(sent, () => text(socket))).toEqual(sent);
  });

  live("takes a 401 for wrong credentials", function* () {
    const error = yield* Effect.flip(open(() => {}, { verifyClient: () => false }));
    expect(error).toMatchObject({ kind: "auth", certainty: "not_sent" });
    expect(error.message).not.toContain("SECRET");
  });
});

describe("TCP", () => {
  live("exchanges lines over TLS with a private CA, and refuses a line break", function* () {
    const tls = selfSigned();
    const port = yield* listen(createTlsServer(tls, (socket) => socket.on("error", () => {}).pipe(socket)));
    const sockets = yield* Sockets;
    expect((yield* Effect.flip(sockets.tcp({ host, port, tls: true }))).certainty).toBe("not_sent");
    const connection = yield* sockets.tcp({ host, port, tls: true, ca: tls.cert });
    expect((yield* Effect.flip(connection.send("a\rQUIT"))).kind).toBe("invalid_payload");
    yield* connection.send("PING é");
    expect(yield* text(connection)).toBe("PING é");
  });

  live("closes on a line without end", function* () {
    const flood = (socket) => socket.on("error", () => {}).write(Buffer.alloc(MAX_MESSAGE_BYTES + 1, "x"));
    const connection = yield* (yield* Sockets).tcp({ host, port: yield* listen(createServer(flood)), tls: false });
    expect((yield* Effect.flip(connection.receive)).message).toContain("longer than");
  });

  it("finds the same lines however the bytes are cut", () =>
    fc.assert(
      fc.property(
        fc.array(fc.string({ unit: "grapheme" })),
        fc.constantFrom("\n", "\r\n"),
        fc.integer({ min: 1, max: 9 }),
        (lines, ending, size) => {
          const input = new PassThrough();
          const found = [];
          readLines("peer", input, { push: (line) => found.push(String(line)) });
          const bytes = Buffer.from(`${lines.map((line) => line + ending).join("")}unfinished`);
          for (let at = 0; at < bytes.length; at += size) input.emit("data", bytes.subarray(at, at + size));
          expect(found).toEqual(lines);
        },
      ),
      { seed: 1 },
    ));
});

describe("a child process", () => {
  const node = (script, ...args) =>
    Effect.flatMap(Processes, (processes) =>
      processes.spawn({ program: process.execPath, args: ["-e", script, ...args] }),
    );

  live("gets its arguments untouched, and reports its exit and the end of stderr", function* () {
    const child = yield* node(
      `process.stdin.once("data", (line) => {
        process.stdout.write(process.argv[1] + line);
        process.stderr.write("x".repeat(9000) + "the end", () => process.exit(3));
      })`,
      "$HOME; ",
    );
    yield* child.send("hello");
    expect(yield* text(child)).toBe("$HOME; hello");
    expect((yield* Effect.flip(child.receive)).code).toBe(3);
    expect(yield* child.stderr).toBe(`${"x".repeat(4089)}the end`);
    expect((yield* Effect.flip(child.send("late"))).certainty).toBe("not_sent");
  });

  live("is gone once its scope has closed", function* () {
    const pid = yield* Effect.scoped(
      Effect.flatMap(node("console.log(String(process.pid)); setTimeout(() => {}, 9000)"), text),
    );
    expect(() => process.kill(Number(pid), 0)).toThrow("ESRCH");
  });

  live("that is not installed is its own error", function* () {
    const error = yield* Effect.flip((yield* Processes).spawn({ program: "waybill-no-such-program", args: [] }));
    expect(error._tag).toBe("ProgramMissing");
  });
});
