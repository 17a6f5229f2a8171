import { once } from "node:events";
import { createServer as createHttpServer } from "node:http";
import { createServer as createHttpsServer } from "node:https";
import { createServer } from "node:net";
import { text } from "node:stream/consumers";
import { describe, expect, it } from "@effect/vitest";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import * as Layer from "effect/Layer";
import * as Stream from "effect/Stream";
import { TransportsLive } from "../../../src/layers/transport/index.js";
import { Http } from "../../../src/services/ports/transport/Http.js";
import { fakeTransports } from "../../../src/testing/transport/index.js";
import { selfSigned } from "../../support/certificate.js";
import { serveFake } from "../../support/serveFake.js";
import { listen } from "./listen.js";

const client = (layer) => Effect.flatMap(Layer.build(layer), (context) => Effect.provide(Http, context));

const ways = {
  "over loopback": (handle) =>
    Effect.all({ http: client(TransportsLive), url: Effect.map(serveFake(handle), ({ url }) => url) }),
  "in process": (handle) =>
    Effect.all({ http: client(fakeTransports({ http: handle })), url: Effect.succeed("http://fake") }),
};

describe.each(Object.entries(ways))("HTTP %s", (_, connect) => {
  it.scopedLive("carries each kind of body", () =>
    Effect.gen(function* () {
      const seen = [];
      const { http, url } = yield* connect((request) =>
        Effect.as(
          Effect.sync(() => seen.push(request)),
          { json: [1] },
        ),
      );
      const multipart = new FormData();
      multipart.set("note", "สวัสดี");
      multipart.set("file", new Blob(["bytes"], { type: "text/plain" }), 'a"\r\nb.txt');
      for (const body of [{ json: { a: "é" } }, { form: { a: "1&b=2" } }, { raw: "plain" }, { multipart }]) {
        const response = yield* http.request({ method: "POST", url: `${url}/p?q=1`, headers: { "x-a": "b" }, body });
        expect([response.status, String(response.body)]).toEqual([200, "[1]"]);
      }
      expect(seen.slice(0, 3).map(({ body }) => body)).toEqual([{ a: "é" }, { a: "1&b=2" }, Buffer.from("plain")]);
      expect([seen[0].url.search, seen[0].headers["x-a"]]).toEqual(["?q=1", "b"]);
      const { note, file } = seen[3].body;
      expect([note, file.name, file.type]).toEqual(["สวัสดี", 'a"\r\nb.txt', "text/plain"]);
      expect(yield* Effect.promise(() => file.text())).toBe("bytes");
    }),
  );

  it.scopedLive.each([
    ["a reset", Effect.succeed("reset"), {}],
    ["a hang", Effect.never, { timeoutMs: 400 }],
    ["a body cut short", Effect.succeed({ stream: Stream.concat(Stream.make("{"), Stream.fail("cut")) }), {}],
    [
      "a body that never ends",
      Effect.succeed({ stream: Stream.concat(Stream.make("{"), Stream.never) }),
      { timeoutMs: 400 },
    ],
    ["too large an answer", Effect.succeed({ body: "x".repeat(101) }), { maxBytes: 100 }],
  ])("is in doubt after %s, does not retry, and keeps the path secret", ([, answer, limits]) =>
    Effect.gen(function* () {
      let calls = 0;
      const { http, url } = yield* connect(() =>
        Effect.zipRight(
          Effect.sync(() => calls++),
          answer,
        ),
      );
      const error = yield* Effect.flip(http.request({ method: "GET", url: `${url}/SECRET?SECRET`, ...limits }));
      expect([error.certainty, calls]).toEqual(["maybe_sent", 1]);
      expect(JSON.stringify(error) + error.stack).not.toContain("SECRET");
    }),
  );

  it.scopedLive("hands back a redirect", () =>
    Effect.gen(function* () {
      const { http, url } = yield* connect(() => Effect.succeed({ status: 307, headers: { location: "/next" } }));
      expect(yield* http.request({ method: "GET", url })).toMatchObject({
        status: 307,
        headers: { location: "/next" },
      });
    }),
  );

  it.scopedLive("streams a body as it comes, however much waits", () =>
    Effect.gen(function* () {
      const more = yield* Deferred.make();
      const rest = Stream.fromEffect(Effect.as(more, "x".repeat(3_000_000)));
      const { http, url } = yield* connect(() => Effect.succeed({ stream: Stream.concat(Stream.make("first"), rest) }));
      const { body } = yield* http.stream({ method: "GET", url, maxBytes: 1 });
      yield* Deferred.succeed(more, undefined);
      yield* Effect.sleep(30);
      expect(yield* Stream.runFold(body, 0, (total, chunk) => total + chunk.length)).toBe(3_000_005);
    }),
  );
});

describe("the real client", () => {
  const failure = (request) =>
    Effect.flatMap(client(TransportsLive), (http) => Effect.flip(http.request({ method: "GET", ...request })));

  it.scopedLive("knows that a refused, unconnected or malformed request never left", () =>
    Effect.gen(function* () {
      const { url, stop } = yield* serveFake(() => Effect.succeed({}));
      const badHeader = yield* failure({ url, headers: { authorization: "SECRET\n" } });
      expect(badHeader).toMatchObject({ certainty: "not_sent", kind: "unknown" });
      expect(badHeader.message).not.toContain("SECRET");
      expect(yield* failure({ url: "SECRET" })).toMatchObject({ certainty: "not_sent", kind: "unknown" });
      yield* stop;
      expect(yield* failure({ url })).toMatchObject({ certainty: "not_sent", kind: "transient" });
      const silent = yield* listen(createServer((socket) => socket.resume()));
      expect((yield* failure({ url: `https://127.0.0.1:${silent}`, timeoutMs: 50 })).certainty).toBe("not_sent");
    }),
  );

  it.scopedLive("keeps a connection whose stream ends just after its reader, and closes one that goes on", () =>
    Effect.gen(function* () {
      const http = yield* client(TransportsLive);
      const readFirstChunk = Effect.gen(function* () {
        let answer = null;
        const server = createHttpServer((_, response) => {
          answer = { response, socket: response.socket };
          response.write("all that is needed");
        });
        const url = `http://127.0.0.1:${yield* listen(server)}`;
        yield* Effect.scoped(Effect.flatMap(http.stream({ method: "GET", url }), ({ body }) => Stream.runHead(body)));
        return answer;
      });
      const ending = yield* readFirstChunk;
      ending.response.end();
      const endless = yield* readFirstChunk;
      yield* Effect.promise(() => once(endless.response, "close"));
      expect(ending.socket.destroyed).toBe(false);
    }),
  );

  it.scopedLive("trusts a CA only for the requests that name it", () =>
    Effect.gen(function* () {
      const tls = selfSigned();
      const url = `https://127.0.0.1:${yield* listen(createHttpsServer(tls, (_, response) => response.end("ok")))}`;
      const http = yield* client(TransportsLive);
      expect((yield* http.request({ method: "GET", url, ca: tls.cert })).status).toBe(200);
      const error = yield* Effect.flip(http.request({ method: "GET", url }));
      expect(error).toMatchObject({ certainty: "not_sent", message: expect.stringContaining("SELF_SIGNED") });
    }),
  );

  it.scopedLive("never sends a request that was given up while it connected", () =>
    Effect.gen(function* () {
      const tls = selfSigned();
      const paths = [];
      const secure = createHttpsServer(tls, (request, response) => response.end(String(paths.push(request.url))));
      const port = yield* listen(createServer((socket) => setTimeout(() => secure.emit("connection", socket), 100)));
      const http = yield* client(TransportsLive);
      const get = (path, timeoutMs) =>
        http.request({ method: "GET", url: `https://127.0.0.1:${port}${path}`, ca: tls.cert, timeoutMs });
      expect((yield* Effect.flip(get("/late", 20))).certainty).toBe("not_sent");
      yield* get("/next");
      expect(paths).toEqual(["/next"]);
    }),
  );

  it.scopedLive("reuses a connection, and drops it on interruption", () =>
    Effect.gen(function* () {
      const sockets = new Set();
      const hanging = yield* Deferred.make();
      const server = createHttpServer((request, response) => {
        sockets.add(request.socket);
        if (request.url === "/hang") Effect.runSync(Deferred.succeed(hanging, request.socket));
        else response.end();
      });
      const url = `http://127.0.0.1:${yield* listen(server)}`;
      const http = yield* client(TransportsLive);
      for (let i = 0; i < 10; i++) yield* http.request({ method: "GET", url });
      expect(sockets.size).toBeLessThanOrEqual(2);
      const fiber = yield* Effect.fork(http.request({ method: "GET", url: `${url}/hang` }));
      const socket = yield* hanging;
      yield* Fiber.interrupt(fiber);
      yield* Effect.promise(() => expect.poll(() => socket.destroyed).toBe(true));
    }),
  );
});

describe.each(["http", "https"])("many streams of tokens at once, over %s", (scheme) => {
  const STREAMS = 14;

  /** Opens enough streams that some are read in batches. The server has sent only the headers, a while ago. */
  const openStreams = Effect.gen(function* () {
    const tls = selfSigned();
    const answers = [];
    const onRequest = async (request, response) => {
      answers.push({ response, socket: response.socket, asked: await text(request) });
      response.flushHeaders();
    };
    const server = scheme === "http" ? createHttpServer(onRequest) : createHttpsServer(tls, onRequest);
    const url = `${scheme}://127.0.0.1:${yield* listen(server)}`;
    const http = yield* client(TransportsLive);
    const open = (json) => http.stream({ method: "POST", url, ca: tls.cert, body: { json }, carriesTokens: true });
    const streams = yield* Effect.forEach(
      Array.from({ length: STREAMS }, (_, index) => index),
      open,
    );
    yield* Effect.sleep(210);
    return { answers, open, texts: streams.map(({ body }) => Stream.mkString(Stream.decodeText(body))) };
  });

  it.scopedLive("gives each its own bytes in order, whether they trickle or flood", () =>
    Effect.gen(function* () {
      const { answers, texts } = yield* openStreams;
      const pieces = (index) => [`é${index} `, "one ", "two ", String(index).repeat(700_000), " end"];
      for (const place of pieces(0).keys()) {
        for (const [index, { response }] of answers.entries()) response.write(pieces(index)[place]);
        yield* Effect.sleep(2);
      }
      for (const { response } of answers) response.end();
      const received = yield* Effect.all(texts);
      expect(received.map((whole, index) => whole === pieces(index).join(""))).toEqual(Array(STREAMS).fill(true));
    }),
  );

  it.scopedLive("keeps up with a server that sends many small packets fast", () =>
    Effect.gen(function* () {
      const { answers, texts } = yield* openStreams;
      const { response } = answers.at(-1);
      const received = yield* Effect.fork(texts.at(-1));
      // A reader that paused after each TLS buffer would take over a minute for this, and so fail the test.
      const [packets, packet] = [4000, "x".repeat(4000)];
      yield* Effect.promise(async () => {
        for (let sent = 0; sent < packets; sent++) await new Promise((done) => response.write(packet, done));
        response.end();
      });
      expect((yield* Fiber.join(received)).length).toBe(packets * packet.length);
    }),
  );

  it.scopedLive("notices that the server has closed an idle connection, and resumes its TLS session", () =>
    Effect.gen(function* () {
      const { answers, open, texts } = yield* openStreams;
      const { response, socket } = answers.at(-1);
      response.end("done");
      yield* texts.at(-1);
      socket.end();
      yield* Effect.sleep(30);
      expect((yield* open("again")).status).toBe(200);
      expect(answers.at(-1).socket.isSessionReused?.()).toBe(scheme === "https" ? true : undefined);
    }),
  );

  it.scopedLive("reports a connection that is cut or reset as a failure", () =>
    Effect.gen(function* () {
      const { answers, texts } = yield* openStreams;
      for (const [index, { response, socket }] of answers.entries())
        response.write("half", () => (index % 2 && scheme === "http" ? socket.resetAndDestroy() : socket.destroy()));
      const failures = yield* Effect.forEach(texts, Effect.flip);
      expect(failures.map(({ certainty }) => certainty)).toEqual(Array(STREAMS).fill("maybe_sent"));
    }),
  );

  it.scopedLive("reuses a connection for a large request, and closes one that is given up", () =>
    Effect.gen(function* () {
      const { answers, open, texts } = yield* openStreams;
      const last = answers.at(-1);
      last.response.end("done");
      expect(yield* texts.at(-1)).toBe("done");
      yield* Effect.sleep(5);
      const large = "x".repeat(2_000_000);
      yield* Effect.ignore(Effect.scoped(Effect.zipRight(open(large), Effect.fail("stopped"))));
      const next = answers.at(-1);
      expect([next.socket === last.socket, next.asked === JSON.stringify(large)]).toEqual([true, true]);
      yield* Effect.promise(() => once(next.response, "close"));
    }),
  );
});
