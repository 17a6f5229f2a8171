// Runs the README's recipes from its own text. Only the addresses of Telegram and the model, and the ports, are replaced.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { promisify } from "node:util";
import * as Effect from "effect/Effect";
import { expect, it, onTestFinished } from "vitest";
import { parse } from "yaml";
import { ALICE, TOKEN } from "./channels/telegram/fake.js";
import { serve, serveTelegram } from "./executable/support.js";
import { EXECUTABLE, eventually, makeInstallation } from "./support/gatewayProcess.js";

const root = join(import.meta.dirname, "..");
const readme = readFileSync(join(root, "README.md"), "utf8");

/** The first code block in this language under this heading. */
const recipe = (heading, language) => {
  const section = readme.split(/^#+ (?=[A-Z])/m).find((text) => text.startsWith(heading));
  return new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, "ms").exec(section)[1];
};

/** The user id that the recipes name. */
const YOU = { ...ALICE, id: 12345 };

/** Looks the order up, refunds it, and then repeats the last tool result. */
const model = ({ body: { messages } }) => {
  const results = messages.filter(({ role }) => role === "tool");
  const [name, input] =
    [
      ["lookup_order", { order: "1042" }],
      ["refund_order", { order: "1042", amount: 80 }],
    ][results.length] ?? [];
  const delta = name
    ? { tool_calls: [{ index: 0, id: name, function: { name, arguments: JSON.stringify(input) } }] }
    : { content: `The shop said ${results.at(-1).content}` };
  const body = `data: ${JSON.stringify({ choices: [{ delta, finish_reason: "stop" }] })}\n\n`;
  return Effect.succeed({ headers: { "content-type": "text/event-stream" }, body });
};

it("a bot on a model looks an order up, and refunds it only once that is approved", async () => {
  const { fake, account } = await serveTelegram();
  const config = parse(recipe("A bot on a model", "yaml"));
  config.agents.main.baseUrl = await serve(model);
  config.accounts.support.apiUrl = account.apiUrl;
  const { folder, start } = makeInstallation(config, { TELEGRAM_BOT_TOKEN: TOKEN });
  symlinkSync(join(root, "examples"), join(folder, "examples"));
  await start();

  fake.say("Please refund order 1042", { from: YOU });
  await eventually(() => fake.visible(YOU.id).some(({ keyboard }) => keyboard));
  expect(existsSync(join(folder, "refunds.jsonl"))).toBe(false);
  fake.press(YOU.id, "Approve", YOU);
  await eventually(() => fake.texts(YOU.id).includes('The shop said {"refunded":80}'));
  expect(readFileSync(join(folder, "refunds.jsonl"), "utf8")).toBe('{"order":"1042","amount":80}\n');
});

it("an alert is posted and then edited, and a script sends to the same chat", async () => {
  const { fake, account } = await serveTelegram();
  const config = parse(recipe("Alerts to a chat", "yaml"));
  config.accounts.ops.apiUrl = account.apiUrl;
  const env = { TELEGRAM_BOT_TOKEN: TOKEN, ALERTS_TOKEN: "a-token-for-alertmanager" };
  const { folder, start } = makeInstallation(config, env);
  const gateway = await start();
  const alert = (status) =>
    gateway.request(
      "/notify/alerts",
      { groupKey: "g", alerts: [{ status, startsAt: "2027-01-01T10:00:00Z", labels: { alertname: "DiskFull" } }] },
      { headers: { authorization: `Bearer ${env.ALERTS_TOKEN}` } },
    );

  await alert("firing");
  await eventually(() => /DiskFull/.test(fake.texts(YOU.id)[0]));
  await alert("resolved");
  await eventually(() => /resolved/i.test(fake.texts(YOU.id)[0]));

  const script = `waybill() { "$NODE" "$MAIN" "$@"; }\n${recipe("Alerts to a chat", "sh")}`;
  const options = { cwd: folder, env: { ...process.env, ...env, NODE: process.execPath, MAIN: EXECUTABLE } };
  await promisify(execFile)("sh", ["-c", script], options);
  expect(fake.texts(YOU.id).slice(1)).toEqual(["Deployed version 42"]);
});

it("a gateway inside Express serves a web chat that answers", async () => {
  const { folder } = makeInstallation();
  mkdirSync(join(folder, "node_modules"));
  symlinkSync(root, join(folder, "node_modules/waybill"));
  symlinkSync(join(root, "node_modules/express"), join(folder, "node_modules/express"));
  writeFileSync(join(folder, "server.mjs"), recipe("Embedding", "js"));
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  const env = { ...process.env, PORT: port };
  const child = spawn(process.execPath, ["server.mjs"], { cwd: folder, env, stdio: "ignore" });
  const exited = once(child, "exit");
  onTestFinished(async () => {
    child.kill("SIGKILL");
    await exited;
  });

  const page = new URL(/http:\/\/localhost:3000[^`]+/.exec(readme)[0].replace("3000", port));
  expect((await eventually(() => fetch(page).catch(() => undefined))).status).toBe(200);
  const hook = new URL("hooks/site", page);
  const headers = { authorization: `Bearer ${"visitor1".repeat(4)}`, origin: page.origin };
  const posted = await fetch(hook, { method: "POST", headers, body: '{"id":"m1","text":"Hello"}' });
  expect(posted.ok).toBe(true);
  const shown = async () => (await (await fetch(hook, { headers })).json()).messages.map(({ text }) => text);
  await eventually(async () => (await shown()).includes("You said: Hello"));
});
