import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { describe, expect, it, onTestFinished } from "vitest";
import { Content } from "../../src/domain/message/Content.js";
import { createGateway } from "../../src/index.js";
import { EXECUTABLE, eventually, makeInstallation } from "../support/gatewayProcess.js";
import { freePort, hasPostgres, query, startPostgres } from "../support/postgres.js";

const said = async (gateway) =>
  (await gateway.request("/hooks/local")).body.messages.flatMap(({ fromBot, conversation, text }) =>
    fromBot ? `${conversation}: ${text}` : [],
  );

describe("the API and the command line", () => {
  it("send at a time, and refuse one that could be misread", async () => {
    const waybill = makeInstallation();
    const gateway = await waybill.start();
    const send = (sendAt, path = "/v1/messages") =>
      gateway.request(path, { account: "local", to: "you", text: "hi", sendAt });
    const soon = Date.now() + 300;
    const { body } = await send(soon, "/v1/messages?wait=true");
    expect([body.outcome, body.updatedAt >= soon]).toEqual(["sent", true]);
    for (const [sendAt, words] of [
      [Math.floor(soon / 1000), "seconds"],
      ["2099-01-01T09:00", '"sendAt" has no time zone'],
      ["2020-01-01T09:00Z", "in the past"],
    ]) {
      expect(await send(sendAt)).toMatchObject({ status: 400, body: { message: expect.stringContaining(words) } });
    }
    const later = await waybill.cli(["send", "--to", "you", "--at", "2099-01-01T09:00+01:00", "later"]);
    expect(later).toMatchObject({ code: 0, stdout: expect.stringContaining("until 2099-01-01T08:00:00.000Z") });
    expect(await said(gateway)).toEqual(["you: hi"]);
  });

  it("broadcast, with a result for each target", async () => {
    const waybill = makeInstallation();
    const gateway = await waybill.start();
    const request = { targets: [1, 2].map((to) => ({ account: "local", to })), text: "one" };
    const post = (fields) => gateway.request("/v1/broadcasts", fields, { headers: { "idempotency-key": "k" } });
    const [first, again] = await Promise.all([post(request), post(request)]);
    expect([first.status, (await post({ ...request, text: "other" })).status]).toEqual([202, 409]);
    expect(again.body.results.map(({ intent }) => intent.id)).toEqual(
      first.body.results.map(({ intent }) => intent.id),
    );

    const list = '[{"account": "local", "to": 12345678901234567890}, {"account": "gone", "to": "x"}]';
    writeFileSync(join(waybill.folder, "targets.json"), list);
    const { code, stdout, stderr } = await waybill.cli(
      ["broadcast", "-t", "3", "--targets", "targets.json", "-w"],
      "two",
    );
    expect([code, stderr]).toEqual([1, "1 of 3 targets did not get it.\n"]);
    expect(stdout).toMatch(
      /^local +3 +out_\w+ sent .*\n.* sent .*\ngone +x +refused: There is no account "gone". Expected one of: .*\n$/,
    );
    expect((await said(gateway)).sort()).toEqual(["12345678901234567890: two", "1: one", "2: one", "3: two"]);
  });

  it("follow a session up, also while the gateway is down", async () => {
    const waybill = makeInstallation();
    const sessionKeys = [];
    const agents = { main: ({ sessionKey }) => `turn ${sessionKeys.push(sessionKey)}` };
    const library = await createGateway({ data: join(waybill.folder, ".waybill"), http: { port: 0 }, agents });
    onTestFinished(library.close);
    const headers = { authorization: `Bearer ${library.chatKey}` };
    await fetch(`${library.url}/hooks/local`, { method: "POST", headers, body: '{"text": "hello"}' });
    const sessionKey = await eventually(() => sessionKeys[0]);
    expect((await library.followUp({ sessionKey, prompt: "more", wait: true })).event.reason).toBe("answered");
    const [result] = await library.broadcast({ targets: [{ account: "local", to: "you" }], text: "all", wait: true });
    expect(result.intent.outcome).toBe("sent");
    await library.close();

    const stored = await waybill.cli([
      "followup",
      "--session",
      sessionKey,
      "--prompt",
      "--reason",
      "task",
      "echo this",
    ]);
    expect(stored).toMatchObject({ code: 0, stderr: expect.stringContaining("No gateway is running") });
    const gateway = await waybill.start();
    await eventually(async () => (await said(gateway)).length === 4);
    expect((await gateway.request("/v1/followups?wait=true", { sessionKey, text: "hooked" })).status).toBe(200);
    expect((await gateway.request("/v1/followups", { sessionKey: '["local","x","y"]', text: "x" })).status).toBe(404);
    expect((await said(gateway)).join()).toBe("you: turn 1,you: turn 2,you: all,you: echo this,you: hooked");
  });
});

describe("schedules in a running gateway", () => {
  const ticking = (text, keys = {}) => ({ [text]: { every: "1s", account: "local", to: "you", text, ...keys } });

  it("follow the config as it is reloaded", async () => {
    const waybill = makeInstallation();
    const gateway = await waybill.start();
    const reload = (schedules) => {
      waybill.configure({ schedules });
      return gateway.request("/v1/reload", {});
    };
    await reload(ticking("tick"));
    const wrong = await reload(ticking("tock", { every: undefined, cron: "0 25 * * *", timezone: "UTC" }));
    expect(wrong.body.message).toContain("schedules.tock.cron");
    await eventually(async () => (await said(gateway)).includes("you: tick"));
    await reload(ticking("tock"));
    const both = await eventually(async () => (await said(gateway)).filter((line) => line === "you: tock")[1]);
    expect((await said(gateway)).slice(-3)).toEqual(["you: tick", both, both]);
  });

  it.skipIf(!hasPostgres)(
    "fire once in a cluster, and go on when their node is killed",
    async () => {
      const server = await startPostgres();
      onTestFinished(server.remove);
      const database = await server.createDatabase();
      const node = async () => {
        const config = { database, cluster: { port: await freePort() }, http: { port: 0, token: "a-shared-token-1" } };
        return makeInstallation({ ...config, schedules: ticking("tick") }).start();
      };
      const fired = async () =>
        (await query(database, "SELECT created_at FROM waybill.intents ORDER BY 1")).map((row) =>
          Number(row.created_at),
        );
      const more = async (count) => {
        const { length } = await fired();
        await eventually(async () => (await fired()).length >= length + count);
      };
      const first = await node();
      await more(1);
      await node();
      await more(3);
      await first.kill();
      await more(2);
      const [mark] = await query(database, `SELECT content FROM waybill.stored_values WHERE scope LIKE '%"mark"%'`);
      const seconds = (await fired()).map((time) => Math.floor((time - JSON.parse(mark.content).since) / 1000));
      expect(seconds).toEqual([...new Set(seconds)]);
    },
    90_000,
  );
});

describe("waybill mcp", () => {
  const targets = { ops: { account: "local", to: "ops-room", description: "The on-call team" } };

  const connect = async ({ file }) => {
    const client = new Client({ name: "test", version: "1" });
    await client.connect(
      new StdioClientTransport({ command: process.execPath, args: [EXECUTABLE, "mcp", "-c", file] }),
    );
    onTestFinished(() => client.close());
    const send = (fields) => client.callTool({ name: "send_message", arguments: { target: "ops", ...fields } });
    return { client, send };
  };

  it("is closed until the config names a target", async () => {
    const refused = await makeInstallation().cli(["mcp"]);
    expect(refused).toEqual({ code: 2, stdout: "", stderr: expect.stringContaining("mcp.targets") });
  });

  it("sends to its targets and nowhere else, whether or not a gateway runs", async () => {
    const waybill = makeInstallation({ mcp: { targets } });
    const { client, send } = await connect(waybill);
    const { tools } = await client.listTools();
    expect(tools).toMatchObject([{ inputSchema: { properties: { target: { enum: ["ops"] } } } }]);
    expect(Object.keys(tools[0].inputSchema.properties)).toEqual(expect.arrayContaining(Object.keys(Content.fields)));
    expect(tools[0].description).toContain("ops: The on-call team");
    expect(JSON.stringify(tools)).not.toContain("ops-room");

    const early = await Promise.all([1, 2].map(() => send({ text: "early", idempotencyKey: "k" })));
    expect(early[0].structuredContent).toMatchObject({ status: "queued", id: early[1].structuredContent.id });
    const gateway = await waybill.start();
    const { id, status } = (await send({ text: "now" })).structuredContent;
    expect(status).toBe("sent");
    expect((await gateway.request("/v1/intents")).body.items[0]).toMatchObject({ id, reason: "message_tool" });

    const answer = { kind: "permission", certainty: "not_sent", message: "blocked" };
    await gateway.request("/hooks/local", { fault: { matching: "refuse", answer } });
    const wrongs = [{ target: "you" }, { to: "you" }, { text: "" }, { sendAt: "2099-01-01T09:00" }, { text: "refuse" }];
    for (const wrong of wrongs) expect((await send({ text: "wrong", ...wrong })).isError).toBe(true);
    waybill.configure({});
    expect((await send({ text: "closed" })).content[0].text).toContain("no longer allowed");
    expect(await said(gateway)).toEqual(["ops-room: early", "ops-room: now"]);
  });

  it("ends when its client goes", async () => {
    expect(await makeInstallation({ mcp: { targets } }).cli(["mcp"])).toEqual({ code: 0, stdout: "", stderr: "" });
  });
});
