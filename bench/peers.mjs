// npm run bench:peers [-- --rounds 3 --seconds 4 --only webhook]
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { parseArgs } from "node:util";
import { tsImport } from "tsx/esm/api";
import { figure, inFreshFolder, median, printHeadings, printMachine, printRow, verdict } from "./support/measure.mjs";
import { resultOf, subject, withServer, withWaybill } from "./support/processes.mjs";
import { warmStreamedTurns, withModel } from "./support/streaming.mjs";
import { BOT_TOKEN, telegramAccount, WEBHOOK_SECRET, webhookToReply, withTelegram } from "./support/telegram.mjs";

const { hasPostgres, startPostgres } = await tsImport("../test/support/postgres.ts", import.meta.url);

const text = (fallback) => ({ type: "string", default: fallback });
const { values } = parseArgs({ options: { rounds: text("3"), seconds: text("4"), only: text("") } });
const [rounds, seconds] = [Number(values.rounds), Number(values.seconds)];

// OpenClaw needs Node 24, which is installed beside it. OPENCLAW_NODE names another.
const NODE_24 = `node-${process.platform}-${process.arch}`;
const PEERS = {
  openclaw: "2026.9.6",
  chat: "4.45.0",
  "@chat-adapter/telegram": "4.45.0",
  "@chat-adapter/state-memory": "4.41.0",
  "@chat-adapter/state-pg": "4.41.0",
  [NODE_24]: "24.24.0",
};
const peers = process.env.PEERS_DIR ?? join(tmpdir(), "waybill-peers");
const node24 = process.env.OPENCLAW_NODE ?? join(peers, "node_modules", NODE_24, "bin", "node");

if (!existsSync(join(peers, "package-lock.json"))) {
  console.log(`Installing the peers in ${peers}`);
  mkdirSync(peers, { recursive: true });
  writeFileSync(join(peers, "package.json"), JSON.stringify({ private: true, dependencies: PEERS }));
  execFileSync("npm", ["install", "--ignore-scripts", "--no-audit", "--loglevel=error"], {
    cwd: peers,
    stdio: "inherit",
  });
  // Or the first rounds' syncs would wait behind all that was installed.
  execFileSync("sync");
}

const sends = (name, atOnce, node) => () =>
  inFreshFolder(async (folder) => (await resultOf(subject(name), { folder, peers, atOnce, seconds }, node)).perSecond);

const servers = {
  waybill: (apiUrl, { database, modelUrl }, work) => {
    const agents = modelUrl && { main: { type: "openai", baseUrl: modelUrl, model: "bench" } };
    const config = { database, agents, accounts: { bot: telegramAccount(apiUrl) } };
    return inFreshFolder((folder) => withWaybill(folder, config, work));
  },
  chatSdk: (apiBaseUrl, { database, modelUrl }, work) => {
    const options = { peers, apiBaseUrl, database, modelUrl, botToken: BOT_TOKEN, secretToken: WEBHOOK_SECRET };
    return withServer([subject("chat-sdk"), JSON.stringify(options)], work);
  },
};

const onSqlite = (work) => work({});
const onModel = (work) => withModel((modelUrl) => work({ modelUrl }));
const onPostgres = async (work) => {
  const postgres = await startPostgres();
  return work({ database: await postgres.createDatabase() }).finally(postgres.remove);
};
const served = (measure, withServices = onSqlite) =>
  [servers.waybill, servers.chatSdk].map(
    (serve) => () =>
      withServices((services) =>
        withTelegram((platform) => serve(platform.url, services, (server) => measure(server, platform))),
      ),
  );
const replies = (atOnce) => async (server, platform) =>
  (await webhookToReply(platform, server, atOnce, seconds)).perSecond;
const streamed = (atOnce) => (server, platform) => warmStreamedTurns(platform, server, atOnce);
const streamedCpu = (server, platform) => streamed(100)(server, platform).then(({ cpuMs }) => cpuMs);

const COMPARISONS = [
  [
    "Durable sends a second, 64 conversations",
    "OpenClaw",
    sends("waybill-send", 64),
    sends("openclaw-send", 64, node24),
  ],
  ["Durable sends a second, one at a time", "OpenClaw", sends("waybill-send", 1), sends("openclaw-send", 1, node24)],
  ["Webhook to reply a second, 64 at once", "Chat SDK, memory", ...served(replies(64))],
  ["Webhook to reply a second, one at a time", "Chat SDK, memory", ...served(replies(1))],
  ...(hasPostgres
    ? [["Webhook to reply a second, 64 at once, on Postgres", "Chat SDK, Postgres", ...served(replies(64), onPostgres)]]
    : []),
  ["CPU for a streamed turn, ms, 100 at once", "Chat SDK, memory", ...served(streamedCpu, onModel)],
  ["Start to ready, ms", "Chat SDK, memory", ...served((server) => server.startMs)],
  ["Idle memory, MB", "Chat SDK, memory", ...served((server) => setTimeout(3000).then(server.memoryMb))],
];

const spread = (all) => `${figure(median(all))} (${figure(Math.min(...all))} to ${figure(Math.max(...all))})`;
const isChosen = (name) => name.toLowerCase().includes(values.only.toLowerCase());

printMachine();
printHeadings(`Median of ${rounds} rounds`, "Waybill", "Peer", "Its figure", "Ratio");
for (const [name, peer, ours, theirs] of COMPARISONS) {
  if (!isChosen(`${name} ${peer}`)) continue;
  const [mine, others] = [[], []];
  for (let round = 0; round < rounds; round++) {
    mine.push(await ours());
    others.push(await theirs());
  }
  printRow(name, spread(mine), peer, spread(others), `${figure(median(mine) / median(others))}x`);
}

const AT_ONCE = "Streamed turns at once";
if (isChosen(AT_ONCE)) {
  printHeadings(AT_ONCE, "Longest lag, ms", "Edits a turn", "CPU a turn, ms", "Peak memory, MB", "Keeps pace");
  for (const atOnce of [300, 600]) {
    const [ours] = served(streamed(atOnce), onModel);
    const { lagMs, edits, cpuMs, peakMemoryMb } = await ours();
    // Every answer is whole within a second of the model's last token, and its preview kept moving.
    const keepsPace = lagMs <= 1000 && edits >= 3.5;
    const result = atOnce === 300 ? verdict(keepsPace && peakMemoryMb < 200) : keepsPace ? "yes" : "no";
    printRow(atOnce, lagMs, edits, cpuMs, peakMemoryMb, result);
  }
}
