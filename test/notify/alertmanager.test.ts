// Debian's Alertmanager posts to the built gateway, which is killed while the alerts fire.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { ALICE, makeTelegramFake, TOKEN } from "../channels/telegram/fake.js";
import { serve } from "../executable/support.js";
import { eventually, makeInstallation } from "../support/gatewayProcess.js";
import { available } from "../support/required.js";

const PROGRAM = "prometheus-alertmanager";
const installed = available(PROGRAM, spawnSync(PROGRAM, ["--version"]).status === 0);

const startAlertmanager = async (folder, url) => {
  const webhook = { url, send_resolved: true, http_config: { authorization: { credentials: "s3cret" } } };
  const route = {
    receiver: "chat",
    group_by: ["team"],
    group_wait: "0s",
    group_interval: "300ms",
    repeat_interval: "1s",
  };
  writeFileSync(
    join(folder, "alertmanager.yml"),
    JSON.stringify({ route, receivers: [{ name: "chat", webhook_configs: [webhook] }] }),
  );
  const flags = [
    "--config.file=alertmanager.yml",
    "--storage.path=.",
    "--web.listen-address=127.0.0.1:0",
    "--cluster.listen-address=",
  ];
  const child = spawn(PROGRAM, flags, { cwd: folder });
  const exited = once(child, "close");
  onTestFinished(() => child.kill("SIGKILL") && exited);
  let log = "";
  child.stderr.on("data", (chunk) => {
    log += chunk;
  });
  const [, address] = await eventually(() => /Listening on"? address=(\S+)/.exec(log));
  const post = async (...alerts) => {
    const init = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(alerts) };
    expect((await fetch(`http://${address}/api/v2/alerts`, init)).status).toBe(200);
  };
  return { post, log: () => log };
};

it.skipIf(!installed)(
  "alerts fire, the gateway is killed, they resolve, and the chat ends right",
  { timeout: 90_000 },
  async () => {
    const fake = makeTelegramFake();
    const config = {
      accounts: { team: { channel: "telegram", token: TOKEN, apiUrl: await serve(fake.http) } },
      notify: { alerts: { format: "alertmanager", token: "s3cret", account: "team", to: ALICE.id } },
    };
    const { folder, start, configure } = makeInstallation(config);
    const gateway = await start();
    const alertmanager = await startAlertmanager(folder, `${gateway.url}/notify/alerts`);
    const startsAt = new Date(Date.now() - 60_000).toISOString();
    const [disk, load] = ["DiskFull", "HighLoad"].map((alertname) => ({
      labels: { alertname, team: "ops" },
      annotations: { summary: "2*3*4 in C:\\_x" },
      startsAt,
    }));
    const titles = () => fake.texts(ALICE.id).map((text) => /(Firing|Resolved): \w+/.exec(text)[0]);

    await alertmanager.post(disk);
    await eventually(async () => (await gateway.request("/v1/intents?status=sent")).body.items.length === 1);
    await gateway.kill();
    await alertmanager.post(load);
    await eventually(() => alertmanager.log().includes("connection refused"));
    configure({ ...config, http: { port: Number(new URL(gateway.url).port) } });
    await start();
    await eventually(() => titles().length === 2);
    expect(titles()).toEqual(["Firing: DiskFull", "Firing: HighLoad"]);

    await alertmanager.post(...[disk, load].map((alert) => ({ ...alert, endsAt: new Date().toISOString() })));
    await eventually(() => titles().every((title) => title.startsWith("Resolved")));
    expect(titles()).toEqual(["Resolved: DiskFull", "Resolved: HighLoad"]);
    expect([fake.texts(ALICE.id)[0], fake.violations]).toEqual([expect.stringContaining("2*3*4 in C:\\_x"), []]);
  },
);
