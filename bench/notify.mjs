// npm run bench:notify: notify endpoints and callbacks beside POST /v1/messages, against a Bot API on loopback.
// A job lasts from the request until the platform has the message, or the receiver its callback.
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { inFreshFolder, printHeadings, printMachine, printRow, throughput } from "./support/measure.mjs";
import { API_TOKEN, withWaybill } from "./support/processes.mjs";
import { telegramAccount, withPool, withTelegram } from "./support/telegram.mjs";

const CHATS = 64;
const SECONDS = Number(process.env.BENCH_SECONDS ?? 5);
const headers = { authorization: `Bearer ${API_TOKEN}` };
const chats = Array.from({ length: CHATS }, (_, index) => String(index + 1));

const waiting = new Map();
// The capital letter keeps a job's name from matching part of an id, which is lower-case.
const arrived = (about) => waiting.get(/Job\d+/.exec(about)?.[0])?.();

const receiver = createServer(async (request, response) => {
  arrived(await text(request));
  response.end();
});
await once(receiver.listen(0, "127.0.0.1"), "listening");
const callbacks = { bench: { url: `http://127.0.0.1:${receiver.address().port}/`, secret: "whsec_YmVuY2htYXJr" } };

const viaApi = (to, job) => ["/v1/messages", { account: "bot", to, text: `Hello ${job}`, metadata: { job } }];
const viaEndpoint = (settings, payloadOf) => ({
  config: {
    notify: Object.fromEntries(chats.map((to) => [`e${to}`, { token: API_TOKEN, account: "bot", to, ...settings }])),
  },
  request: (to, job) => [`/notify/e${to}`, payloadOf(job)],
});
const alert = (job) => ({
  status: "firing",
  fingerprint: job,
  labels: { alertname: job, severity: "critical" },
  annotations: { summary: "Disk is full" },
});

const PATHS = {
  "`POST /v1/messages`": { request: viaApi },
  "`notify`, `slack`": viaEndpoint({ format: "slack" }, (job) => ({ text: `Hello ${job}` })),
  "`notify`, `json`": viaEndpoint({ format: "json", template: "Hello {{job}}" }, (job) => ({ job })),
  "`notify`, `alertmanager`": viaEndpoint({ format: "alertmanager" }, (job) => ({
    groupKey: job,
    alerts: [alert(job)],
  })),
  "`POST /v1/messages` and its callback": { request: viaApi, config: { callbacks } },
};

let jobs = 0;
const measure = (platform, { config, request }, server) =>
  withPool(server.url, async (post) => {
    platform.onMessage = config?.callbacks ? () => {} : (sent) => arrived(JSON.stringify(sent));
    const run = async (caller) => {
      const job = `Job${jobs++}`;
      const [path, body] = request(chats[caller % CHATS], job);
      await Promise.all([new Promise((resolve) => waiting.set(job, resolve)), post(path, headers, body)]);
      waiting.delete(job);
    };
    let cpuMs;
    const { count, perSecond } = await throughput(4 * CHATS, run, SECONDS, () => {
      cpuMs = server.cpuMs();
    });
    return { perSecond, cpuMicros: ((server.cpuMs() - cpuMs) * 1000) / count };
  });

printMachine();
printHeadings("Path", "Delivered a second", "Share of the API's rate", "Gateway CPU each, µs");
await withTelegram(async (platform) => {
  let apiRate;
  for (const [name, path] of Object.entries(PATHS)) {
    const config = { accounts: { bot: telegramAccount(platform.url) }, ...path.config };
    const { perSecond, cpuMicros } = await inFreshFolder((folder) =>
      withWaybill(folder, config, (server) => measure(platform, path, server)),
    );
    apiRate ??= perSecond;
    printRow(name, perSecond, perSecond / apiRate, cpuMicros);
  }
});
receiver.close().closeAllConnections();
