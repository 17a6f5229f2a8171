import { once } from "node:events";
import { createServer, get } from "node:http";
import { createServer as createHttpsServer } from "node:https";
import { createServer as createTcpServer } from "node:net";
import { text } from "node:stream/consumers";
import { createServer as createTlsServer } from "node:tls";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Exit from "effect/Exit";
import * as Redacted from "effect/Redacted";
import * as Scope from "effect/Scope";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { WebSocketServer } from "ws";
import { TransportsLive } from "../../../src/layers/transport/index.js";
import { destinationOf, makeProxyChoice } from "../../../src/layers/transport/proxyChoice.js";
import { Http } from "../../../src/services/ports/transport/Http.js";
import { Sockets } from "../../../src/services/ports/transport/Sockets.js";
import { ALICE, makeTelegramFake, TOKEN } from "../../channels/telegram/fake.js";
import { selfSigned } from "../../support/certificate.js";
import { makeEmbedded } from "../../support/embedded.js";
import { eventually } from "../../support/gatewayProcess.js";
import { freePort } from "../../support/postgres.js";
import { hasMicrosocks, hasTinyproxy, startMicrosocks, startTinyproxy } from "../../support/proxies.js";
import { serveFake } from "../../support/serveFake.js";

const host = "127.0.0.1";
const run = (body) => Effect.runPromise(Effect.provide(Effect.scoped(Effect.gen(body)), TransportsLive));

const listen = async (server) => {
  await once(server.listen(0, host), "listening");
  onTestFinished(() => void server.close());
  return server.address().port;
};

const echo = async (request, response) => response.end(`${request.url} ${await text(request)}`);

/** Uses every kind of connection through the proxy, with and without TLS, and returns the ports that it reached. */
const useEveryTransport = async (address) => {
  const proxy = Redacted.make(address);
  const keys = selfSigned();
  const greet = (socket) => socket.on("error", () => {}).write("hello\r\n");
  const ports = [];
  for (const tls of [false, true]) {
    const server = tls ? createHttpsServer(keys, echo) : createServer(echo);
    new WebSocketServer({ server }).on("connection", (socket) => socket.send("hello"));
    const [port, linePort] = [
      await listen(server),
      await listen(tls ? createTlsServer(keys, greet) : createTcpServer(greet)),
    ];
    const [common, rest] = [{ proxy, ca: keys.cert }, `${tls ? "s" : ""}://${host}:${port}/path`];
    await run(function* () {
      const [http, sockets] = [yield* Http, yield* Sockets];
      const answer = yield* http.request({
        ...common,
        method: "POST",
        url: `http${rest}`,
        body: { raw: new Blob(["up"]) },
      });
      expect(String(answer.body)).toBe("/path up");
      expect(String(yield* (yield* sockets.webSocket({ ...common, url: `ws${rest}` })).receive)).toBe("hello");
      expect(String(yield* (yield* sockets.tcp({ ...common, host, port: linePort, tls })).receive)).toBe("hello");
    });
    ports.push(port, linePort);
  }
  return ports;
};

/** How each kind of connection fails. */
const failuresThrough = (address, port) =>
  run(function* () {
    const [proxy, http, sockets] = [Redacted.make(address), yield* Http, yield* Sockets];
    const attempts = [
      http.request({ proxy, method: "POST", url: `http://${host}:${port}` }),
      http.stream({ proxy, method: "GET", url: `https://${host}:${port}` }),
      sockets.webSocket({ proxy, url: `ws://${host}:${port}` }),
      sockets.tcp({ proxy, host, port, tls: false }),
    ];
    return yield* Effect.forEach(attempts, (attempt) => Effect.flip(attempt));
  });

const expectNotSent = (failures, words) => {
  for (const { kind, certainty, message } of failures) {
    expect([kind, certainty, message]).toEqual(["transient", "not_sent", expect.stringMatching(words)]);
    expect(message).not.toContain("s3cret");
  }
};

describe.skipIf(!hasTinyproxy)("an HTTP proxy", () => {
  it("carries requests, WebSockets and TCP, with a password", async () => {
    const { address, saw } = await startTinyproxy("BasicAuth ada s3cret");
    for (const port of await useEveryTransport(`http://ada:s3cret@${address}`)) await saw(`CONNECT ${host}:${port}`);
  });

  it("that is down, refuses the password or cannot reach the server has certainly sent nothing", async () => {
    const { address } = await startTinyproxy("BasicAuth ada s3cret");
    let requests = 0;
    const port = await listen(createTcpServer(() => requests++));
    expectNotSent(await failuresThrough(`http://ada:s3cret@${host}:${await freePort()}`, port), /proxy .*ECONNREFUSED/);
    expectNotSent(await failuresThrough(`http://eve:s3cret@${address}`, port), /proxy .* answered 40[17]/);
    expectNotSent(await failuresThrough(`http://ada:s3cret@${address}`, await freePort()), /proxy .* answered 5/);
    expect(requests).toBe(0);
  });

  it("that opens tunnels only to port 443 is handed plain HTTP requests whole", async () => {
    const { address, saw } = await startTinyproxy("ConnectPort 443");
    const url = `http://${host}:${await listen(createServer(echo))}/path`;
    await run(function* () {
      const request = { proxy: Redacted.make(address), method: "POST", url, body: { json: 1 } };
      for (const _ of [1, 2]) expect(String((yield* (yield* Http).request(request)).body)).toBe("/path 1");
    });
    await saw(`POST ${url}`);
  });

  it("that is handed a request whole has sent nothing only if it says so", async () => {
    const post = (proxy, port, path = "") =>
      run(function* () {
        const request = { proxy: Redacted.make(proxy), method: "POST", url: `http://${host}:${port}/${path}` };
        return yield* Effect.merge((yield* Http).request(request));
      });
    const [{ address }, closed] = [await startTinyproxy("ConnectPort 443"), await freePort()];
    const headers = {
      standard: { "proxy-status": "edge; error=connection_refused" },
      squid: { "x-squid-error": "ERR_DNS_FAIL 0" },
      cut: { "proxy-status": "edge; error=connection_terminated" },
      bare: {},
    };
    const fake = createServer(({ url }, response) => response.writeHead(502, headers[url.split("/").at(-1)]).end());
    fake.on("connect", (_, socket) => socket.end("HTTP/1.1 403 Forbidden\r\n\r\n"));
    const other = `${host}:${await listen(fake)}`;
    expectNotSent(
      [await post(address, closed), await post(other, closed, "standard"), await post(other, closed, "squid")],
      /proxy .* answered 50/,
    );
    for (const path of ["cut", "bare"]) expect((await post(other, closed, path)).status).toBe(502);
  });

  it("carries the connections that a library makes by itself", async () => {
    const { address, saw } = await startTinyproxy();
    const [first, second] = [await listen(createServer(echo)), await listen(createServer(echo))];
    await run(function* () {
      const { agent, dispatcher } = yield* (yield* Http).libraryAgents(Redacted.make(address));
      yield* Effect.promise(async () => {
        expect(await text((await once(get(`http://${host}:${first}/a`, { agent }), "response"))[0])).toBe("/a ");
        expect(await (await fetch(`http://${host}:${second}/b`, { dispatcher })).text()).toBe("/b ");
      });
    });
    for (const port of [first, second]) await saw(`CONNECT ${host}:${port}`);
  });

  it("carries an account by its own key and an agent by the variables, and doctor names both", async () => {
    // tinyproxy passes the agent's name to this server as to another proxy, so nothing looks that name up.
    const agent = createServer((_, response) =>
      response.setHeader("content-type", "application/json").end('{"text":"pong"}'),
    );
    agent.on("connect", (_, socket) => socket.write("HTTP/1.1 200 OK\r\n\r\n", () => agent.emit("connection", socket)));
    const shared = await startTinyproxy(`Upstream http ${host}:${await listen(agent)}`);
    const own = await startTinyproxy("BasicAuth ada s3cret");
    for (const name of ["HTTP_PROXY", "http_proxy"]) vi.stubEnv(name, shared.address);
    onTestFinished(() => void vi.unstubAllEnvs());
    const scope = Effect.runSync(Scope.make());
    onTestFinished(() => Effect.runPromise(Scope.close(scope, Exit.void)));
    const fake = makeTelegramFake();
    const { url: apiUrl } = await Effect.runPromise(Scope.extend(serveFake(fake.http), scope));
    const proxy = `http://ada:s3cret@${own.address}`;
    const gateway = await makeEmbedded({
      accounts: { bot: { channel: "telegram", token: TOKEN, apiUrl, proxy, dm: "open" } },
      agents: { main: { type: "http", url: "http://agent.invalid/turn" } },
    }).open();
    fake.say("ping");
    await eventually(() => fake.texts(ALICE.id).includes("pong"));
    await Promise.all([own.saw(`CONNECT ${new URL(apiUrl).host}`), shared.saw("CONNECT agent.invalid:80")]);
    const { checks } = await gateway.admin.doctor();
    expect(checks.filter(({ subject }) => subject === "proxy").map(({ message }) => message)).toEqual(
      expect.arrayContaining([
        expect.stringContaining(`HTTP_PROXY is http://${shared.address}`),
        `Account bot connects through http://${own.address}`,
      ]),
    );
  });
});

it.skipIf(!hasMicrosocks)(
  "a SOCKS proxy carries requests, WebSockets and TCP, and its failures sent nothing",
  async () => {
    const { address, saw } = await startMicrosocks("ada", "s3cret@:");
    const proxy = `socks5://ada:s3cret%40%3A@${address}`;
    for (const port of await useEveryTransport(proxy)) await saw(`${host}:${port}`);
    expectNotSent(await failuresThrough(proxy, await freePort()), /proxy socks5:/);
    expectNotSent(await failuresThrough(`socks5://ada:wrong-s3cret@${address}`, await freePort()), /Authentication/);
  },
);

describe("the proxy variables", () => {
  const chosen = (variables, url, own = undefined) =>
    Either.match(makeProxyChoice(variables).proxyFor(destinationOf(new URL(url)), own && Redacted.make(own)), {
      onLeft: ({ message }) => message,
      onRight: (proxy) => proxy?.hostname,
    });
  const ALL = { HTTPS_PROXY: "http://secure", HTTP_PROXY: "plain:3128", ALL_PROXY: "socks5h://all" };

  it.each([
    [ALL, "https://api.example", "secure"],
    [ALL, "wss://api.example", "secure"],
    [ALL, "http://api.example", "plain"],
    [{ ...ALL, https_proxy: "lower" }, "https://api.example", "lower"],
    [{ ...ALL, HTTPS_PROXY: " " }, "https://api.example", "all"],
    [{ HTTP_PROXY: "plain" }, "https://api.example", "plain"],
    [{ HTTPS_PROXY: "secure" }, "http://api.example", undefined],
    [{ HTTPS_PROXY: "ftp://x" }, "https://api.example", "HTTPS_PROXY is not the address of an HTTP or SOCKS proxy"],
  ])("%j sends %s through %s", (variables, url, expected) => expect(chosen(variables, url)).toBe(expected));

  it("never apply to loopback, and an account's own setting always does", () => {
    for (const name of ["localhost", "a.localhost", "127.9.0.1", "[::1]", "[::ffff:127.0.0.1]", "0.0.0.0"])
      expect(chosen(ALL, `http://${name}:11434`)).toBeUndefined();
    expect(chosen({ NO_PROXY: "*" }, "http://localhost", "own:1")).toBe("own");
    expect(chosen(ALL, "https://api.example", "none")).toBeUndefined();
  });

  it("spare what NO_PROXY lists, and nothing else", () => {
    const variables = {
      ...ALL,
      no_proxy: " .Corp.example, *.lab.example wiki.example:8443,10.0.0.0/8, fd00::/8,[fe80::1]:443",
    };
    for (const name of [
      "corp.example",
      "a.b.corp.example",
      "x.lab.example",
      "wiki.example:8443",
      "10.1.2.3",
      "[fd00::5]",
      "[fe80::1]",
    ])
      expect([name, chosen(variables, `https://${name}`)]).toEqual([name, undefined]);
    for (const name of ["notcorp.example", "wiki.example", "11.1.2.3", "[fe80::1]:444", "localhost.example"])
      expect([name, chosen(variables, `https://${name}`)]).toEqual([name, "secure"]);
  });
});
