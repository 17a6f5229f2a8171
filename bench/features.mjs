// npm run bench:features [-- --only 'erase|trace' --store sqlite --turns 50000]
// The CPU time of each feature: through each interface, with a large input, and on a large store.
import { execFile } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";
import { parseArgs, promisify } from "node:util";
import { createGateway } from "waybill";
import { createClient } from "waybill/client";
import { FEATURES } from "./support/featureTable.mjs";
import { enlargeStore, PATTERN_CHAT } from "./support/largeStore.mjs";
import {
  closedLoop,
  figure,
  inFreshFolder,
  median,
  printHeadings,
  printMachine,
  printRow,
} from "./support/measure.mjs";
import { endedChildrenCpuMs, hasPostgres, withPostgres } from "./support/postgres.mjs";
import { API_TOKEN, EXECUTABLE, writeConfig } from "./support/processes.mjs";
import { postUpdate, telegramAccount, withTelegram } from "./support/telegram.mjs";

const option = (value) => ({ type: "string", default: value });
const { values } = parseArgs({ options: { only: option(""), store: option(""), turns: option("50000") } });
const rows = Object.entries(FEATURES).filter(([name]) => new RegExp(values.only, "i").test(name));

/** Says `message` for each that the platform gets, `callback <to>` for each callback, and `audio` for each upload. */
const signals = new EventEmitter().setMaxListeners(0);

/** Receives callbacks, and transcribes. */
const helper = createServer(async (request, response) => {
  const body = await buffer(request);
  response.setHeader("content-type", "application/json").end('{"text":"Hello"}');
  signals.emit(request.url.endsWith("/transcriptions") ? "audio" : `callback ${JSON.parse(body).data.to}`);
});
await once(helper.listen(0, "127.0.0.1"), "listening");

/** What a row needs in order to make requests, by `send`, which is a `fetch`. */
const requestsBy = (send, url) => {
  const open = async (path, { headers, ...init }) => {
    const all = { authorization: `Bearer ${API_TOKEN}`, "content-type": "application/json", ...headers };
    const response = await send(new Request(url + path, { method: "POST", headers: all, ...init }));
    if (!response.ok) throw new Error(`${path} answered ${response.status}: ${await response.text()}`);
    return response;
  };
  const request = async (path, init) => (await open(path, init)).text();
  return {
    ...{ signals, request },
    post: (path, headers, json) => request(path, { headers, body: JSON.stringify(json) }),
    followUntil: async (after, id) => {
      let tail = "";
      const { body } = await open(`/v1/events?after=${after}`, { method: "GET" });
      for await (const text of body.pipeThrough(new TextDecoderStream())) {
        tail = tail.slice(-id.length) + text;
        if (tail.includes(id)) return;
      }
    },
  };
};

const withGateway = async (platformUrl, store, row, work) => {
  const setup = { folder: store.data, platformUrl, helperUrl: `http://127.0.0.1:${helper.address().port}`, made: {} };
  const { accounts, agents, ...rest } = row.config?.(setup) ?? {};
  const config = { ...store, ...rest, accounts: { bot: telegramAccount(platformUrl), ...accounts } };
  const file = writeConfig(store.data, config);
  const http = { port: 0, token: API_TOKEN };
  const gateway = await createGateway({ ...config, agents, http, log: { level: "error" } });
  const followUntil = async (after, id) => {
    for await (const { data } of gateway.events({ after })) if (data.id === id) return;
  };
  const vias = {
    library: { ...requestsBy(gateway.fetch, gateway.url), api: gateway.api, followUntil },
    http: { ...requestsBy(fetch, gateway.url), api: createClient({ url: gateway.url, token: API_TOKEN }) },
  };
  const call = (via, input) => {
    if (via === "cli") return promisify(execFile)(process.execPath, [EXECUTABLE, ...row.cli(input), "--config", file]);
    return typeof row.run === "string" ? vias[via].api[row.run](input) : row.run(vias[via], input);
  };
  try {
    // An earlier row may have paused it.
    await gateway.api.resumeAccount({ id: "bot" });
    while (gateway.accounts().some(({ state }) => state !== "connected")) await setTimeout(5);
    return await work(call, { ...setup, ...vias.library, events: gateway.events });
  } finally {
    await gateway.close();
  }
};

const ownCpuMs = () => {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
};

/** `holdMs` is the most CPU time that passed between two turns of the event loop. */
const cost = async (work, otherCpuMs) => {
  const otherBefore = otherCpuMs();
  const before = ownCpuMs();
  let [last, lastAt, holdMs] = [before, performance.now(), 0];
  const tick = () => {
    holdMs = Math.max(holdMs, Math.min(ownCpuMs() - last, performance.now() - lastAt));
    [last, lastAt] = [ownCpuMs(), performance.now()];
  };
  const ticker = setInterval(tick, 5);
  await work().finally(() => clearInterval(ticker));
  tick();
  return { cpuMs: last - before + otherCpuMs() - otherBefore, holdMs };
};

const measureStore = async (name, platformUrl, postgres) => {
  const otherCpuMs = () => endedChildrenCpuMs(process.pid) + (postgres?.cpuMs() ?? 0);
  const inFreshStore = (work) =>
    inFreshFolder(async (data) => work({ data, ...(postgres && { database: await postgres.createDatabase() }) }));
  /** The median of up to `runs` uses. It stops early once they have taken 120 ms of CPU. */
  const sampler = (row, call, setup) => async (via, size, runs) => {
    const costs = [];
    const start = ownCpuMs();
    do {
      const input = await row.input(setup, size);
      costs.push(await cost(() => call(via, input), otherCpuMs));
    } while (costs.length < runs && ownCpuMs() - start < 120 && costs[0].cpuMs < 120);
    return costs.find(({ cpuMs }) => cpuMs === median(costs.map((one) => one.cpuMs)));
  };
  const sampling = (store, row, work) =>
    withGateway(platformUrl, store, row, (call, setup) => work(sampler(row, call, setup)));

  // So that the first rows do not pay for compiling what all of them share.
  await inFreshStore((store) =>
    withGateway(platformUrl, store, {}, (_, { api, post }) =>
      closedLoop(
        16,
        (caller, n) =>
          Promise.all([
            postUpdate(post, n + 1, caller + 1, "Hello"),
            api.sendMessage({ account: "bot", to: String(caller + 1), text: "**Hello**", wait: true }),
          ]),
        (count) => count >= 500,
      ),
    ),
  );
  await inFreshStore(async (largeStore) => {
    await withGateway(platformUrl, largeStore, {}, async (_, { post }) => {
      await Promise.all([once(signals, "message"), postUpdate(post, 1, PATTERN_CHAT, "When do you close today?")]);
    });
    await enlargeStore(largeStore, Number(values.turns));
    printHeadings(
      ...[
        `${name}, CPU ms`,
        "Library",
        "HTTP",
        "CLI",
        `With ${Number(values.turns).toLocaleString("en")} turns stored`,
      ],
      ...["Large input", "Library", "HTTP", "Against a tenth of it", "Longest hold"],
    );
    for (const [label, row] of rows.filter(([, { sqliteOnly }]) => !(postgres && sqliteOnly))) {
      const [size, unit] = row.large ?? [];
      const costs = await inFreshStore((store) =>
        sampling(store, row, async (sample) => ({
          warmUp: [await sample("library", 1, 3), await sample("http", 1, 1)],
          library: await sample("library", 1, 5),
          http: await sample("http", 1, 5),
          cli: row.cli && (await sample("cli", 1, 1)),
          tenth: size >= 50 ? await sample("library", size / 10, 5) : undefined,
          large: size && (await sample("library", size, 3)),
          largeHttp: size && (await sample("http", size, 3)),
        })),
      );
      costs.stored = await sampling(largeStore, row, (sample) => sample("library", 1, 5));
      const cpu = (key) => costs[key]?.cpuMs ?? "";
      printRow(
        ...[label, cpu("library"), cpu("http"), cpu("cli"), cpu("stored")],
        ...[size ? `${figure(size)} ${unit}` : "", cpu("large"), cpu("largeHttp")],
        costs.tenth ? `${(costs.large.cpuMs / costs.tenth.cpuMs).toFixed(1)}x` : "",
        Math.round(Math.max(costs.stored.holdMs, costs.large?.holdMs ?? 0)),
      );
    }
  });
};

printMachine();
await withTelegram(async (platform) => {
  platform.onMessage = (sent) => signals.emit("message", sent);
  if (values.store !== "postgres") await measureStore("SQLite", platform.url);
  if (values.store !== "sqlite" && hasPostgres)
    await withPostgres((postgres) => measureStore("Postgres", platform.url, postgres));
});
helper.close().closeAllConnections();
