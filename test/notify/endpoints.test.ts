import { createHmac } from "node:crypto";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { describe, expect, it, onTestFinished } from "vitest";
import { makeEmbedded, TOKEN } from "../support/embedded.js";
import { eventually } from "../support/gatewayProcess.js";

const HERE = { token: "s3cret+/", account: "local", to: "ops" };

const open = async (endpoint, options = {}) => {
  const { room, open } = makeEmbedded({ notify: { hook: { ...HERE, ...endpoint } }, ...options });
  const gateway = await open();
  const post = (body, headers = {}, path = "/notify/hook") =>
    gateway.request(path, body, { headers: { authorization: `Bearer ${HERE.token}`, ...headers } });
  const texts = async (chat = "ops") => {
    await eventually(async () => (await gateway.request("/v1/intents?status=waiting")).body.items.length === 0);
    return room.texts(chat);
  };
  const problems = async () => (await gateway.request("/v1/status")).body.problems.map(({ message }) => message);
  return { room, gateway, post, texts, problems };
};

describe("a notify endpoint", () => {
  it("shows its problems to nobody whose key is limited to some accounts", async () => {
    const { gateway, post, problems } = await open({ format: "slack" });
    await post({});
    const { key } = await gateway.admin.createKey({ name: "tenant", accounts: ["other"], scopes: ["read"] });
    const { body } = await gateway.request("/v1/status", undefined, { headers: { authorization: `Bearer ${key}` } });
    expect([await problems(), body.problems]).toEqual([[expect.stringContaining('"hook"')], []]);
  });

  it("takes its token in three ways, and the token opens nothing else", async () => {
    const { gateway, post, texts } = await open({ format: "slack" });
    const basic = `Basic ${btoa(`anyone:${HERE.token}`)}`;
    expect(await post({ text: "bearer" })).toEqual({ status: 200, body: "ok" });
    await post({ text: "basic" }, { authorization: basic });
    await post({ text: "query", channel: "#elsewhere" }, { authorization: "" }, `/notify/hook?token=${HERE.token}`);
    for (const authorization of ["", "Bearer wrong", `Bearer ${TOKEN}`, "Basic !", `Basic ${btoa("a:b")}`]) {
      expect((await post({ text: "no" }, { authorization })).status).toBe(401);
    }
    expect(await texts()).toEqual(["bearer", "basic", "query"]);
    const { ok, warnings } = (await gateway.request("/v1/status")).body;
    expect([ok, warnings]).toEqual([true, [expect.stringContaining('"hook" is refusing requests')]]);
    expect((await post({ account: "local", to: "x", text: "no" }, {}, "/v1/messages")).status).toBe(401);
    expect((await post({}, {}, "/notify/constructor")).status).toBe(404);
    expect((await gateway.request("/notify/hook")).status).toBe(405);
  });

  it("counts refusals as a problem until its present token has worked", async () => {
    const { open } = makeEmbedded();
    const kindsAfter = async (token, given) => {
      const gateway = await open({ notify: { hook: { ...HERE, format: "slack", token } } });
      for (const one of given) await gateway.request(`/notify/hook?token=${one}`, { text: "hi" });
      const { problems } = await gateway.admin.getStatus();
      await gateway.close();
      return problems.map(({ kind }) => kind);
    };
    expect(await kindsAfter("old", ["old"])).toEqual([]);
    expect(await kindsAfter("old", Array(5).fill("guess"))).toEqual([]);
    expect(await kindsAfter("new", Array(5).fill("old"))).toEqual(["notify_refused:hook"]);
  });

  it("shows a retry once at each destination", async () => {
    const { post, texts } = await open({ format: "slack", targets: [{ account: "local", to: "dev" }] });
    await Promise.all([post({ text: "a" }), post({ text: "a" })]);
    await post({ text: "a" });
    for (const id of ["1", "1", "2"]) await post({ text: "b" }, { "idempotency-key": id });
    expect([await texts("ops"), await texts("dev")]).toEqual(Array(2).fill(["a", "b", "b"]));
  });

  it("answers 400 to what it cannot read, and shows that in status without quoting it", async () => {
    const { post, problems } = await open({ format: "alertmanager" });
    expect((await post("{private")).status).toBe(400);
    expect((await post({ alerts: [{ status: "private" }] })).body.message).toContain("alerts.0.status");
    expect(await problems()).toEqual([
      expect.stringMatching(/^(?!.*private).*"hook" got a payload that it cannot read/),
    ]);
  });

  it("checks GitHub's signature, and knows a redelivery by its id", async () => {
    const { post, texts } = await open({ format: "github" });
    const body = JSON.stringify({ action: "opened", issue: { number: 3, title: "Crash" }, sender: { login: "ann" } });
    const signed = (secret) => ({
      authorization: "",
      "x-github-event": "issues",
      "x-github-delivery": "d1",
      "x-hub-signature-256": `sha256=${createHmac("sha256", secret).update(body).digest("hex")}`,
    });
    const statuses = [];
    for (const secret of ["wrong", HERE.token, HERE.token]) statuses.push((await post(body, signed(secret))).status);
    expect([statuses, await texts()]).toEqual([[401, 200, 200], [expect.stringContaining("Issue opened: #3 Crash")]]);
  });

  it("withdraws an alert that resolves while it waits, and updates one where its fallback put it", async () => {
    const { room, gateway, post, texts } = await open({
      format: "alertmanager",
      fallback: [{ account: "local", to: "backup" }],
    });
    const notify = (alertname, status) => post({ groupKey: alertname, alerts: [{ status, labels: { alertname } }] });
    room.fail({ conversation: "ops", answer: { kind: "permission", certainty: "not_sent", message: "Kicked" } });
    await notify("Disk", "firing");
    await eventually(() => room.texts("backup").length === 1);
    await notify("Disk", "resolved");
    await eventually(() => room.texts("backup")[0].includes("Resolved: Disk"));

    await gateway.request("/v1/accounts/local/pause", {});
    for (const status of ["firing", "resolved"]) await notify("Load", status);
    await gateway.request("/v1/accounts/local/resume", {});
    expect(await texts()).toEqual([expect.stringContaining("Resolved: Load")]);
    expect(room.visible("ops")[0].edits).toBeUndefined();
  });

  it("fills a template, keeps long ids whole, and updates by a key", async () => {
    const { post, texts } = await open({ format: "json", template: "Order {{id}} is {{state}}", updateKey: "{{id}}" });
    for (const state of ["open", "paid", "open"]) await post(`{"id": 12345678901234567891, "state": "${state}"}`);
    expect(await texts()).toEqual(["Order 12345678901234567891 is open"]);
  });

  it.each([
    [{ format: "json", template: "{{#a}}" }, "notify.hook.template: is not a Mustache template"],
    [{ format: "slack", template: "a" }, "is only for the format json"],
    [{ format: "slack", to: undefined }, "notify.hook.to: is required"],
    [{ format: "slack", fallback: [{ account: "nope", to: "a" }] }, 'fallback.0.account: there is no account "nope"'],
    [{ format: "slack", fallback: Array(6).fill({ account: "local", to: "a" }) }, "more than 5"],
  ])("refuses the config %j", async (endpoint, cause) => {
    await expect(open(endpoint)).rejects.toThrow(cause);
  });
});

it("serves the message tool over HTTP, to its own token", async () => {
  const mcp = { token: "for-agents", targets: { ops: { account: "local", to: "ops" } } };
  const { gateway, post, texts } = await open({ format: "slack" }, { mcp });
  const client = new Client({ name: "test", version: "1" });
  const requestInit = { headers: { authorization: "Bearer for-agents" } };
  await client.connect(new StreamableHTTPClientTransport(new URL(`${gateway.url}/mcp`), { requestInit }));
  onTestFinished(() => client.close());
  const call = (input) => client.callTool({ name: "send_message", arguments: input });
  expect((await call({ target: "ops", text: "hi" })).structuredContent.status).toBe("sent");
  expect((await call({ target: "elsewhere", text: "no" })).isError).toBe(true);
  expect([await texts(), (await post({}, {}, "/mcp")).status]).toEqual([["hi"], 401]);
  expect((await gateway.request("/v1/status", undefined, requestInit)).status).toBe(401);
});
