// The operator's commands and endpoints, through the built executable.
import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, openSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { Ajv2020 } from "ajv/dist/2020.js";
import { createParser } from "eventsource-parser";
import { expect, it, onTestFinished } from "vitest";
import { serveTelegram } from "../executable/support.js";
import { EXECUTABLE, eventually, makeInstallation } from "../support/gatewayProcess.js";
import { freePort } from "../support/postgres.js";

const LOCAL = { channel: "qa", dm: "open", recovery: "none", onUnknown: "hold" };
const REFUSED = { kind: "permission", certainty: "not_sent", message: "blocked\n\u001b[2Jforged line" };

const chat = (gateway, account = "local") => ({
  say: (body) => gateway.request(`/hooks/${account}`, body),
  send: async (text) => (await gateway.request("/v1/messages?wait=true", { account, to: "you", text })).body,
  texts: async () =>
    (await gateway.request(`/hooks/${account}`)).body.messages.filter(({ fromBot }) => fromBot).map(({ text }) => text),
});

it("init writes a config that passes the doctor, and overwrites none", async () => {
  const { cli, configure, file, folder } = makeInstallation();
  expect(await cli(["init"])).toMatchObject({ code: 1, stderr: expect.stringContaining("exists") });
  rmSync(file);
  expect((await cli(["status"])).code).toBe(2);
  expect(existsSync(join(folder, ".waybill"))).toBe(false);
  expect((await cli(["init", "-c", "waybill.json"])).code).toBe(0);
  const written = JSON.parse(readFileSync(join(folder, "waybill.json")));
  expect(await cli(["init"])).toMatchObject({ code: 1, stderr: expect.stringContaining("waybill.json exists") });
  configure({ ...written, http: { port: 0 } });
  expect(await cli(["status"])).toMatchObject({ code: 2, stderr: expect.stringContaining("There are both") });
  rmSync(join(folder, "waybill.json"));
  expect(await cli(["intents", "list"])).toMatchObject({ code: 3, stderr: expect.stringContaining("no store") });
  expect(await cli(["doctor"])).toMatchObject({ code: 0, stdout: expect.stringContaining("Logged in as") });
  expect((await cli(["init", "-c", "bot.yaml", "--channel", "telegram"])).stdout).toContain("Set TELEGRAM_TOKEN");
  expect(await cli(["doctor", "-c", "bot.yaml"])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("TELEGRAM_TOKEN"),
  });
});

it("doctor finds a port that is taken, an agent that is down, and a key that is refused", async () => {
  const server = createServer((_, response) => response.writeHead(401).end()).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());
  const { port } = server.address();
  const agents = {
    main: { type: "OpenAI", baseUrl: `http://127.0.0.1:${port}/v1`, model: "m" },
    gone: { type: "http", url: `http://127.0.0.1:${await freePort()}` },
  };
  const { checks } = JSON.parse((await makeInstallation({ http: { port }, agents }).cli(["doctor", "--json"])).stdout);
  expect(Object.fromEntries(checks.map(({ subject, result }) => [subject, result]))).toMatchObject({
    http: "failed",
    "agent main": "warning",
    "agent gone": "failed",
  });
});

it("takes a token file as an editor saved it, and refuses an id that a URL would drop", async () => {
  const { cli, start, folder } = makeInstallation();
  mkdirSync(join(folder, ".waybill"));
  writeFileSync(join(folder, ".waybill", "token"), Buffer.from("\uFEFFhush\r\n", "utf16le"));
  const { url } = await start();
  expect((await fetch(`${url}/v1/status`, { headers: { authorization: "Bearer hush" } })).status).toBe(200);
  expect(await cli(["trace", ""])).toMatchObject({ code: 2, stderr: expect.stringContaining("expected an id") });
});

it.runIf(existsSync("/dev/full"))("fails when its output cannot be written", () => {
  const { status, stderr } = spawnSync(process.execPath, [EXECUTABLE, "--version"], {
    stdio: ["ignore", openSync("/dev/full", "w"), "pipe"],
  });
  expect([status, String(stderr)]).toEqual([1, expect.stringContaining("ENOSPC")]);
});

it("mends the store while the gateway is down and its credentials are missing", async () => {
  const { cli, start, configure } = makeInstallation({ accounts: { local: LOCAL } });
  const first = await start();
  expect(await cli(["status"])).toMatchObject({ code: 0, stdout: expect.stringContaining("All is well") });
  await chat(first).say({ fault: { answer: REFUSED } });
  await chat(first).say({ fault: { answer: "reset" } });
  const [lost, doubted] = [await chat(first).send("lost"), await chat(first).send("doubted")];
  expect((await cli(["status"])).code).toBe(1);
  await first.kill();

  const unset = (name) => `\${${name}}`;
  const accounts = { local: LOCAL, bot: { channel: "not-installed", token: unset("NO_SUCH_TOKEN") } };
  configure({ http: { token: unset("NO_SUCH_TOKEN") }, accounts });
  const listed = await cli(["intents", "list", "--status", "failed", "--bodies"]);
  expect(listed.stdout.trimEnd().split("\n")).toEqual([
    expect.any(String),
    expect.stringContaining(lost.id),
    "  | lost",
  ]);
  expect(listed.stdout).not.toContain("\u001b");
  expect((await cli(["intents", "retry", "--status", "failed"])).stdout).toBe("1 retried\n");
  expect((await cli(["intents", "resolve", doubted.id, "--sent"])).code).toBe(0);
  expect((await cli(["intents", "retry", doubted.id])).code).toBe(1);
  expect((await cli(["accounts", "pause", "bot"])).code).toBe(0);
  expect((await cli(["trace", "nothing"])).code).toBe(4);
  const status = await cli(["status", "--json"]);
  expect([status.code, JSON.parse(status.stdout).accounts.map(({ state }) => state)]).toEqual([
    3,
    ["stopped", "paused"],
  ]);

  configure({ accounts: { local: LOCAL } });
  const second = await start();
  await eventually(async () => (await chat(second).texts()).length > 0);
  expect((await cli(["trace", lost.id])).stdout).toMatch(/accepted.*failed.*blocked.*retried.*delivered/s);
  expect((await cli(["edit", lost.id, "-", "--wait"], "found\n")).code).toBe(0);
  expect(await chat(second).texts()).toEqual(["found"]);
});

it("a backup of a running store starts, holds its waiting send as in doubt, and has its attachment", async () => {
  const { cli, start, folder, configure } = makeInstallation({ accounts: { local: LOCAL } });
  const gateway = await start();
  await gateway.request("/v1/accounts/local/pause", {});
  const attachments = [{ name: "a.txt", content: btoa("12345") }];
  const { id } = (await gateway.request("/v1/messages", { account: "local", to: "you", attachments })).body;
  expect((await cli(["backup", "copy"])).code).toBe(0);
  expect(await cli(["backup", "copy"])).toMatchObject({ code: 1, stderr: expect.stringContaining("not empty") });
  expect((await gateway.request("/v1/backups", {})).body.path).toContain("backups");
  await gateway.kill();

  rmSync(join(folder, ".waybill", "attachments"), { recursive: true });
  configure({ data: "copy", accounts: { local: LOCAL } });
  const restored = await start();
  await restored.request("/v1/accounts/local/resume", {});
  expect((await restored.request(`/v1/intents/${id}?wait=true`)).body.held).toBe(true);
  await restored.request(`/v1/intents/${id}/resolve`, { as: "resend" });
  expect((await restored.request(`/v1/intents/${id}?wait=true`)).body.outcome).toBe("sent");
  expect((await restored.request("/hooks/local")).body.messages).toMatchObject([{ file: { size: 5 } }]);
});

it("reloads only what changed, takes up alerts and retention, and a broken file changes nothing", async () => {
  const accounts = { local: LOCAL, other: LOCAL, old: LOCAL };
  const { cli, start, configure, file } = makeInstallation({ accounts });
  const gateway = await start();
  const states = async () => (await gateway.request("/v1/status")).body.accounts.map(({ id, since }) => [id, since]);
  await chat(gateway).send("first");
  const before = await states();
  configure({ accounts: { local: { ...LOCAL, dm: "opne" } } });
  expect(await cli(["reload"])).toMatchObject({ code: 2, stderr: expect.stringContaining("accounts.local.dm") });
  writeFileSync(file, "");
  expect((await gateway.request("/v1/reload", {})).body.message).toContain("it names no accounts");
  writeFileSync(file, "accounts: [");
  gateway.child.kill("SIGHUP");
  await eventually(() => gateway.log.includes("line 1"));
  expect(await states()).toEqual(before);

  const next = { local: LOCAL, other: { ...LOCAL, maxLength: 500 }, added: LOCAL };
  configure({ accounts: next, http: { port: 1 }, alerts: { account: "added", to: "ops" } });
  expect(JSON.parse((await cli(["reload", "--json"])).stdout)).toEqual({
    started: ["added"],
    restarted: ["other"],
    stopped: ["old"],
    needsRestart: ["http"],
  });
  expect((await states())[0]).toEqual(before[0]);
  await chat(gateway).say({ fault: { answer: "reset" } });
  await chat(gateway).send("doubted");
  expect(await eventually(async () => (await chat(gateway, "added").texts())[0])).toContain("local has a held send");

  configure({ accounts: { local: LOCAL }, retention: "1s" });
  gateway.child.kill("SIGHUP");
  await eventually(async () => (await gateway.request("/v1/intents")).body.items.length === 1);
  expect(await states()).toEqual([before[0]]);
});

it("refuses an address that a channel cannot use, at a reload and at a start, and names a changed token", async () => {
  const accounts = { local: LOCAL, bot: (await serveTelegram()).account };
  const { cli, start, configure } = makeInstallation({ accounts });
  const gateway = await start();
  const refused = (key) => ({ code: 2, stderr: expect.stringContaining(`${key}: "to" is`) });
  configure({ accounts, alerts: { account: "local", to: "x".repeat(600) } });
  expect(await cli(["reload"])).toMatchObject(refused("alerts"));
  configure({ accounts, http: { token: "changed" } });
  expect(await cli(["status"])).toMatchObject({ code: 1, stderr: expect.stringContaining("another token") });
  await gateway.kill();
  configure({ accounts, schedules: { daily: { every: "1d", account: "bot", to: "no chat", text: "Hi" } } });
  expect(await cli(["start"])).toMatchObject(refused("schedules.daily"));
});

it("serves metrics, a stream of events and a description that its answers fit, all with the token only", async () => {
  const gateway = await makeInstallation({ accounts: { local: LOCAL } }).start();
  for (const path of ["/metrics", "/v1/events", "/v1/openapi.json", "/v1/status"]) {
    expect((await fetch(gateway.url + path)).status).toBe(401);
  }
  expect((await gateway.request("/v1/events?type=rubbish")).status).toBe(400);
  expect((await gateway.request("/v1/prune")).status).toBe(405);
  const events = [];
  const parser = createParser({ onEvent: ({ event, data }) => events.push([event, JSON.parse(data)]) });
  const stream = await fetch(`${gateway.url}/v1/events`, { headers: { authorization: `Bearer ${gateway.token}` } });
  const sink = new WritableStream({ write: (text) => parser.feed(text) });
  stream.body
    .pipeThrough(new TextDecoderStream())
    .pipeTo(sink)
    .catch(() => {});
  await chat(gateway).say({ text: "a private word" });
  const [, { id }] = await eventually(() =>
    events.find(([type, { status }]) => type === "intent" && status === "sent"),
  );
  expect(events.some(([type, { status }]) => type === "inbox" && status === "done")).toBe(true);
  expect(JSON.stringify(events)).not.toContain("private");

  expect((await gateway.request("/metrics")).body.split("\n")).toEqual(
    expect.arrayContaining([
      'waybill_sends_total{account="local",status="sent"} 1',
      'waybill_events_total{account="local",status="done"} 1',
      'waybill_send_delay_seconds_bucket{account="local",le="+Inf"} 1',
      'waybill_account_state{account="local",state="connected"} 1',
    ]),
  );

  const document = (await gateway.request("/v1/openapi.json")).body;
  const ajv = new Ajv2020({ strict: false }).addSchema(document, "api");
  const asked = {
    "/v1/intents": "?bodies=true",
    "/v1/inbox": "?bodies=true",
    "/v1/conversations/messages": "?account=local&to=you&bodies=true",
  };
  // One never ends, and the other needs a callback receiver.
  const unread = ["/v1/events", "/v1/callbacks/{id}/deliveries"];
  const reads = Object.entries(document.paths).filter(([path, { get }]) => get && !unread.includes(path));
  expect(reads.length).toBeGreaterThan(7);
  for (const [path] of reads) {
    const { status, body } = await gateway.request(
      path.replace("accounts/{id}", "accounts/local").replace("{id}", id) + (asked[path] ?? ""),
    );
    const at = ["paths", path, "get", "responses", "200", "content", "application/json", "schema"];
    const validate = ajv.compile({ $ref: `api#/${at.map((key) => encodeURI(key.replaceAll("/", "~1"))).join("/")}` });
    expect([path, status, validate(body) || validate.errors]).toEqual([path, 200, true]);
  }
  expect(document.paths["/v1/messages/{id}"].patch).toMatchObject({
    parameters: [
      { name: "id", in: "path", required: true },
      { name: "wait", in: "query" },
    ],
    requestBody: { content: { "application/json": { schema: { required: ["text"] } } } },
  });
  expect(await gateway.kill("SIGTERM")).toBe(0);
});

it("resumes the stream of events from Last-Event-ID after a kill, with account states and unstored sends", async () => {
  const { start } = makeInstallation({ accounts: { local: LOCAL } });
  const follow = async ({ url, token }, headers = {}) => {
    const events = [];
    const parser = createParser({ onEvent: ({ id, data }) => events.push({ id, data: JSON.parse(data) }) });
    const { body } = await fetch(`${url}/v1/events`, { headers: { authorization: `Bearer ${token}`, ...headers } });
    const sink = new WritableStream({ write: (text) => parser.feed(text) });
    body
      .pipeThrough(new TextDecoderStream())
      .pipeTo(sink)
      .catch(() => {});
    return events;
  };
  const send = async (gateway, more = {}) =>
    (await gateway.request("/v1/messages?wait=true", { account: "local", to: "you", text: "hi", ...more })).body.id;
  const sentIn = (events) => events.filter(({ data }) => data.status === "sent");
  const first = await start();
  const before = await follow(first);
  await send(first);
  const { id: cursor } = await eventually(() => sentIn(before)[0]);
  const missed = await send(first);
  await first.kill();

  const second = await start();
  const after = await follow(second, { "last-event-id": cursor });
  const unstored = await send(second, { durability: "disabled" });
  await eventually(() => sentIn(after).length === 2);
  expect(sentIn(after).map(({ data }) => data.id)).toEqual([missed, unstored]);
  expect(after.some(({ data }) => data.state === "connected")).toBe(true);

  await second.request("/v1/prune", { olderThan: "0s" });
  const { status, body } = await second.request("/v1/events", undefined, { headers: { "last-event-id": cursor } });
  expect([status, body.message]).toEqual([410, expect.stringContaining("retention")]);
});

it("exports one trace from an event to its receipt, across a restart, with no secret or body", async () => {
  const [posts, metrics] = [[], []];
  const receiver = createServer(async (request, response) => {
    (request.url === "/v1/metrics" ? metrics : posts).push({
      url: request.url,
      headers: request.headers,
      body: Buffer.concat(await request.toArray()),
    });
    response.end();
  }).listen(0, "127.0.0.1");
  await once(receiver, "listening");
  onTestFinished(() => void receiver.close());
  const environment = {
    OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${receiver.address().port}`,
    OTEL_EXPORTER_OTLP_HEADERS: "x-team=ops",
    OTEL_SERVICE_NAME: "front-desk",
  };
  const config = { http: { port: 0, token: "private-token" }, accounts: { local: LOCAL } };
  const { start } = makeInstallation(config, { ...environment, OTEL_EXPORTER_OTLP_PROTOCOL: "http/json" });
  const first = await start();
  await chat(first).say({ fault: { answer: { ...REFUSED, message: "cannot take 'a private word'" } } });
  await chat(first).say({ text: "a private word" });
  const lost = await eventually(async () => (await first.request("/v1/intents?status=failed")).body.items[0]);
  await first.kill("SIGTERM");
  const second = await start();
  await second.request(`/v1/intents/${lost.id}/retry`, {});
  await second.request(`/v1/intents/${lost.id}?wait=true`);
  await second.kill("SIGTERM");

  const exported = posts.flatMap(({ body }) => JSON.parse(body).resourceSpans);
  const spans = exported.flatMap(({ scopeSpans }) => scopeSpans).flatMap((scope) => scope.spans);
  const story = spans.filter(({ traceId }) => traceId === lost.traceId);
  const named = (name) => story.filter((span) => span.name === `waybill.${name}`);
  expect(named("send").map(({ status }) => status.code)).toEqual([2, 1]);
  expect(named("turn")).toHaveLength(1);
  expect(story.filter(({ parentSpanId }) => !story.some(({ spanId }) => spanId === parentSpanId))).toEqual(
    named("receive"),
  );
  expect(JSON.stringify(exported[0].resource)).toContain("front-desk");
  expect(posts[0]).toMatchObject({ url: "/v1/traces", headers: { "x-team": "ops" } });
  const exportedMetrics = JSON.parse(metrics[0].body).resourceMetrics[0].scopeMetrics[0].metrics;
  const pointsOf = (name) => exportedMetrics.find((metric) => metric.name === name);
  expect(pointsOf("waybill_sends_total").sum.dataPoints.filter(({ asDouble }) => asDouble === 1)).toHaveLength(1);
  expect(pointsOf("waybill_ok").gauge.dataPoints).toMatchObject([{ asDouble: 0 }]);

  const third = await makeInstallation(config, environment).start();
  await chat(third).send("a private word");
  await third.kill("SIGTERM");
  expect(posts.at(-1).headers["content-type"]).toBe("application/x-protobuf");
  expect(posts.at(-1).body.includes("waybill.send")).toBe(true);
  expect(posts.some(({ body }) => body.includes("private"))).toBe(false);
});

it("erase clears a local chat while the gateway is down, wherever its account is defined", async () => {
  const { cli, start, folder } = makeInstallation({ accounts: { local: { channel: "QA" } } });
  const gateway = await start();
  await cli(["accounts", "add", "added", "channel=qa"]);
  const accounts = ["local", "added"];
  for (const account of accounts) await chat(gateway, account).send("ADAWORDS");
  await gateway.kill("SIGTERM");
  const holders = () => spawnSync("grep", ["-rl", "ADAWORDS", folder], { encoding: "utf8" }).stdout;
  expect(holders()).toContain("added");
  for (const account of accounts) await cli(["erase", "--account", account, "--sender", "you"]);
  expect(holders()).toBe("");
});
