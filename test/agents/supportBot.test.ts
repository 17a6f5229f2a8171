// examples/support-bot through the executable, killed at each step.
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join, resolve } from "node:path";
import { json } from "node:stream/consumers";
import { expect, it, onTestFinished } from "vitest";
import { eventually, makeInstallation } from "../support/gatewayProcess.js";

const EXAMPLE = resolve("examples/support-bot");

/** Looks the order up, asks for its refund, and repeats the result. Like a real model, it varies from call to call. */
const decide = ({ messages }, count) => {
  const turn = messages.slice(messages.findLastIndex(({ role }) => role === "user"));
  const order = /\d+$/.exec(turn[0].content)?.[0];
  const results = turn.filter(({ role }) => role === "tool");
  const call = (name, input) => ({
    tool_calls: [{ index: 0, id: `call${count}`, function: { name, arguments: JSON.stringify(input) } }],
  });
  if (order === undefined) return call("handoff", { reason: "They asked" });
  if (results.length === 0) return call("lookup_order", { order });
  if (results.length === 1)
    return { content: `Asking (${count}).`, ...call("refund_order", { order, amount: 80 - count / 100 }) };
  return { content: results[1].content.includes("unknown") ? "Staff will check." : "Refunded." };
};

it("the support bot refunds exactly once, wherever it is killed", { timeout: 180_000 }, async () => {
  const model = { calls: 0, stalled: 0, stallsAt: undefined };
  const server = createServer(async (request, response) => {
    const body = await json(request);
    const turn = body.messages.slice(body.messages.findLastIndex(({ role }) => role === "user"));
    if (turn.filter(({ role }) => role === "tool").length === model.stallsAt) return model.stalled++;
    const choices = [{ delta: decide(body, ++model.calls), finish_reason: "stop" }];
    response.writeHead(200, { "content-type": "text/event-stream" }).end(`data: ${JSON.stringify({ choices })}\n\n`);
  });
  onTestFinished(() => server.close().closeAllConnections());
  await once(server.listen(0, "127.0.0.1"), "listening");

  // The example's own config, with a free port and a shop that is slow when the test says so.
  const configWith = (delayMs) =>
    `http: { port: 0 }\n${readFileSync(join(EXAMPLE, "waybill.yaml"), "utf8")}`.replace(
      "[shop.mjs]",
      `[${JSON.stringify(join(EXAMPLE, "shop.mjs"))}], env: { SHOP_DELAY_MS: ${delayMs} }`,
    );
  const installation = makeInstallation(configWith(0), { MODEL_URL: `http://127.0.0.1:${server.address().port}/v1` });
  const ledger = join(installation.folder, "refunds.jsonl");
  const refunds = (order) =>
    (existsSync(ledger) ? readFileSync(ledger, "utf8").split("\n") : []).filter((line) => line.includes(order));
  let gateway = await installation.start();
  const killAndStart = async ({ stallsAt, delayMs = 0 } = {}) => {
    await gateway.kill();
    Object.assign(model, { stallsAt, stalled: 0 });
    installation.configure(configWith(delayMs));
    gateway = await installation.start();
  };
  const shown = async (account) =>
    (await gateway.request(`/hooks/${account}`)).body.messages.filter(
      ({ fromBot, text }) => fromBot && !text.startsWith("…"),
    );
  const texts = async (account) => (await shown(account)).map(({ text }) => text);
  const write = (account, body) => gateway.request(`/hooks/${account}`, { text: "", ...body });
  const approve = ({ id, buttons }) => write("team", { press: { token: buttons[0].token, messageId: id } });
  const timeline = async () => {
    const [{ id }] = (await gateway.request("/v1/inbox?account=support")).body.items;
    return JSON.stringify((await gateway.request(`/v1/trace/${id}`)).body.stories[0].timeline);
  };

  // While the model chooses the lookup, during the lookup, and while it chooses the refund.
  model.stallsAt = 0;
  await write("support", { text: "Please refund 1042" });
  await eventually(() => model.stalled);
  await killAndStart({ delayMs: 20_000 });
  await eventually(async () => (await timeline()).includes("lookup_order"));
  await killAndStart({ stallsAt: 1 });
  await eventually(() => model.stalled);
  await killAndStart();
  // While staff are asked, and between their approval and the refund.
  const [question] = await eventually(
    async () => (await texts("support")).length === 2 && shown("team").then((all) => all[0] && all),
  );
  expect(question.text).toBe('About you, on support:\n\nMay I run refund_order?\norder: "1042"\namount: 79.98');
  await killAndStart();
  expect((await gateway.request("/v1/questions")).body.items).toMatchObject([{ account: "support" }]);
  await gateway.request("/v1/accounts/support/pause", {});
  await approve(question);
  await killAndStart({ stallsAt: 2 });
  expect(refunds("1042")).toEqual([]);
  await gateway.request("/v1/accounts/support/resume", {});
  // After the refund, before the answer.
  await eventually(() => model.stalled);
  await killAndStart({ delayMs: 1500 });
  // The answer may stand beside its draft for a moment, until that is deleted.
  await eventually(async () => (await gateway.request("/v1/inbox?account=support")).body.items[0].status === "done");
  await eventually(async () =>
    (await gateway.request("/v1/intents")).body.items.every(({ status }) => status === "sent"),
  );
  expect(refunds("1042")).toEqual(['{"order":"1042","amount":79.98}']);
  expect(await texts("support")).toEqual(["Asking (2).", expect.stringContaining("asked our staff"), "Refunded."]);
  expect(await texts("team")).toEqual([`${question.text}\n\nApproved by you.`]);

  // During the refund: the shop has paid, and has not said so.
  await write("support", { text: "Also 1043" });
  await approve(await eventually(async () => (await shown("team"))[1]));
  await eventually(() => refunds("1043").length > 0);
  await killAndStart();
  await eventually(async () => (await texts("support")).at(-1) === "Staff will check.");
  expect(refunds("1043")).toHaveLength(1);
  expect(JSON.stringify((await gateway.request("/v1/status")).body)).toContain("outcome is unknown");
  expect(gateway.log).not.toContain("1043");

  // During a hand-off.
  await write("support", { text: "A person, please" });
  const opening = await eventually(async () => (await shown("team"))[2]);
  await killAndStart();
  expect((await gateway.request("/v1/handoffs")).body.items).toMatchObject([{ account: "support" }]);
  await write("team", { text: "It went through.", quote: { messageId: opening.id, text: "" } });
  await eventually(async () => (await texts("support")).includes("you: It went through."));
});
