// Thousands of webhook accounts, as a service that hosts bots for others has.
import { setTimeout } from "node:timers/promises";
import { closedLoop, inFreshFolder, median, printHeadings, printRow, timed, verdict } from "./measure.mjs";
import { API_TOKEN, withWaybill } from "./processes.mjs";
import { telegramAccount, WEBHOOK_SECRET, withPool, withTelegram } from "./telegram.mjs";

const COUNT = 5000;
/** The collector gives back what the start used at a time of its own choosing. */
const SETTLE_MS = 20_000;

const call = async ({ url }, method, path, json) => {
  const headers = { authorization: `Bearer ${API_TOKEN}` };
  const response = await fetch(`${url}/v1${path}`, { method, headers, body: JSON.stringify(json) });
  const answer = await response.json();
  if (!response.ok) throw new Error(`${path} answered ${response.status}: ${answer.message}`);
  return answer;
};

const NAMES = Array.from({ length: COUNT }, (_, n) => `a${n}`);

const forEachAccount = (work) => {
  let next = 0;
  return closedLoop(
    16,
    () => next < COUNT && work(NAMES[next++]),
    () => next >= COUNT,
  );
};

/** Above the id of the bot, whose own messages get no reply. */
let lastId = 10_000;

/** Gives a function that sends a message to an account, and waits for the reply. */
const chatting = (platform, post) => {
  const waiting = new Map();
  platform.onMessage = ({ chat_id }) => waiting.get(Number(chat_id))?.();
  return async (name) => {
    const id = ++lastId;
    const from = { id, is_bot: false, first_name: "Someone" };
    const message = {
      message_id: id,
      date: Math.floor(Date.now() / 1000),
      chat: { id, type: "private" },
      from,
      text: "hi",
    };
    const reply = new Promise((resolve) => waiting.set(id, resolve));
    await post(`/hooks/${name}`, { "x-telegram-bot-api-secret-token": WEBHOOK_SECRET }, { update_id: id, message });
    await reply;
  };
};

const row = (label, value, bar) => printRow(label, value, bar ?? "", bar ? verdict(value < bar) : "");

const measureStart = async (platform, server) => {
  row("Start to ready, ms", server.startMs, 5000);
  row("CPU until ready, ms", server.cpuMs());
  await withPool(server.url, (post) => chatting(platform, post)(NAMES.at(-1)));
  row("Start to a reply from the last account, ms", performance.now() - server.readyAt + server.startMs);
};

const measureIdle = async (add, server, emptyMb) => {
  while ((await call(server, "GET", "/accounts?state=starting&limit=1")).total > 0) await setTimeout(2000);
  await setTimeout(SETTLE_MS);
  const cpuBefore = server.cpuMs();
  await setTimeout(5000);
  row("Idle CPU, % of a core", (server.cpuMs() - cpuBefore) / 50);
  row("Idle memory, kB an account", ((server.memoryMb() - emptyMb) * 2 ** 20) / 1000 / COUNT, 100);
  const times = [];
  while (times.length < 20) times.push(await timed(() => add(server, `more${++lastId}`)));
  row("One more added, median ms", median(times), 100);
  row("One more added, slowest ms", Math.max(...times));
  row("A page of the account list, ms", await timed(() => call(server, "GET", "/accounts")));
};

export const tenants = () =>
  withTelegram(async (platform) => {
    const account = telegramAccount(platform.url);
    const add = (server, name) => call(server, "PUT", `/accounts/${name}`, account);
    const heading = (which) => printHeadings(`5,000 webhook accounts ${which}`, "Measured", "Bar", "");
    let emptyMb = 0;
    await inFreshFolder(async (folder) => {
      await withWaybill(folder, { accounts: {} }, async (server) => {
        emptyMb = server.memoryMb();
        heading("just added over HTTP");
        await forEachAccount((name) => add(server, name));
        await measureIdle(add, server, emptyMb);
      });
      await withWaybill(folder, { accounts: {} }, async (server) => {
        heading("stored, after a restart");
        await measureStart(platform, server);
        await measureIdle(add, server, emptyMb);
      });
    });
    const accounts = Object.fromEntries(NAMES.map((name) => [name, account]));
    await inFreshFolder((folder) =>
      withWaybill(folder, { accounts }, async (server) => {
        heading("in the config file");
        await measureStart(platform, server);
        await measureIdle(add, server, emptyMb);
        heading("that have each had a message");
        await withPool(server.url, (post) => forEachAccount(chatting(platform, post)));
        await measureIdle(add, server, emptyMb);
      }),
    );
  });
