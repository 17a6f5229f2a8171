// npm run bench:scale [-- --only backlog --size 1000000 --soak-minutes 10 --nodes 1,2]
import { setTimeout } from "node:timers/promises";
import { parseArgs } from "node:util";
import { cluster } from "./support/cluster.mjs";
import { inboundFiles } from "./support/inboundFiles.mjs";
import {
  closedLoop,
  figure,
  inFreshFolder,
  median,
  printHeadings,
  printMachine,
  printRow,
} from "./support/measure.mjs";
import { resultOf, subject, withWaybill } from "./support/processes.mjs";
import { longBacklog, messageCost, replyBehindBulk, waitingChats } from "./support/sendLoad.mjs";
import { conversing, telegramAccount, withPool, withTelegram } from "./support/telegram.mjs";
import { tenants } from "./support/tenants.mjs";
import { visitors } from "./support/visitors.mjs";

const { values } = parseArgs({
  options: {
    only: { type: "string", default: "" },
    size: { type: "string", default: "1000000" },
    "soak-minutes": { type: "string", default: "10" },
    nodes: { type: "string", default: "1,2" },
  },
});

/** The most sends that are stored. A tenth of it is the number of turns. */
const SIZE = Number(values.size);

const withBots = (count, work) =>
  withTelegram((platform) =>
    inFreshFolder((folder) => {
      const names = Array.from({ length: count }, (_, n) => `bot${n || ""}`);
      const accounts = Object.fromEntries(names.map((name) => [name, telegramAccount(platform.url)]));
      return withWaybill(folder, { accounts }, (server) => work(server, platform));
    }),
  );

const accounts = async () => {
  printHeadings("Accounts", "Start to ready, ms", "Idle memory, MB", "Idle CPU, % of a core");
  for (const count of [1, 100, 1000]) {
    await withBots(count, async (server) => {
      // The median, since the collector clears up after the start at a time of its own choosing.
      const shares = [];
      while (shares.length < 9) {
        const before = server.cpuMs();
        await setTimeout(10_000);
        shares.push((server.cpuMs() - before) / 100);
      }
      printRow(count, server.startMs, server.memoryMb(), median(shares));
    });
  }
};

const conversations = async () => {
  const turns = SIZE / 10;
  printHeadings(
    `Conversations, in ${figure(turns)} turns`,
    "CPU a turn, ms",
    "Webhook to reply a second",
    "Peak memory, MB",
  );
  for (const count of [turns / 10, turns]) {
    await withBots(1, (server, platform) =>
      withPool(server.url, async (post) => {
        const { perSecond } = await closedLoop(64, conversing(platform, post, count), (done) => done >= turns);
        printRow(count, server.cpuMs() / turns, perSecond, server.peakMemoryMb());
      }),
    );
  }
};

const backlog = async () => {
  printHeadings(
    "Sends waiting",
    "Start to ready, ms",
    "Ready to first send, ms",
    "Drained a second",
    "CPU a send, ms",
    "Peak memory, MB",
  );
  const downUrl = await withTelegram(({ url }) => url);
  for (const count of [SIZE / 10, SIZE]) {
    await inFreshFolder(async (folder) => {
      await resultOf(subject("fill"), { folder, count, downUrl });
      await withTelegram((platform) => {
        const times = [];
        platform.onMessage = () => times.push(performance.now());
        return withWaybill(folder, { data: ".", accounts: { bot: telegramAccount(platform.url) } }, async (server) => {
          while (times.length < Math.min(count, 20_000)) await setTimeout(100);
          const perSecond = (times.length * 1000) / (times.at(-1) - server.readyAt);
          const cpuMs = server.cpuMs() / times.length;
          printRow(count, server.startMs, times[0] - server.readyAt, perSecond, cpuMs, server.peakMemoryMb());
        });
      });
    });
  }
};

const fullStore = () =>
  inFreshFolder(async (folder) => {
    printHeadings("Finished sends in the store", "Durable sends a second", "CPU a send, µs");
    const measure = (folder) => resultOf(subject("waybill-send"), { folder, atOnce: 64, seconds: 3 });
    await resultOf(subject("fill"), { folder, count: SIZE });
    const [full, empty] = [[], []];
    for (let round = 0; round < 3; round++) {
      full.push(await measure(folder));
      empty.push(await inFreshFolder(measure));
    }
    const medians = (runs) => ["perSecond", "cpuMicros"].map((key) => median(runs.map((run) => run[key])));
    printRow(0, ...medians(empty));
    printRow(SIZE, ...medians(full));
  });

const soak = () =>
  withBots(1, (server, platform) =>
    withPool(server.url, async (post) => {
      printHeadings("Minute of soak, at 640 a second at most", "Webhook to reply a second", "Memory, MB");
      const runTurn = conversing(platform, post);
      for (let minute = 1; minute <= Number(values["soak-minutes"]); minute++) {
        const { perSecond } = await closedLoop(
          64,
          () => Promise.all([runTurn(), setTimeout(100)]),
          (_, seconds) => seconds >= 60,
        );
        printRow(minute, perSecond, server.memoryMb());
      }
    }),
  );

printMachine();
for (const [name, measure] of Object.entries({
  accounts,
  tenants,
  visitors,
  conversations,
  backlog,
  replyBehindBulk,
  longBacklog,
  inboundFiles,
  messageCost,
  waitingChats,
  fullStore,
  cluster: () => cluster(values.nodes.split(",").map(Number)),
  soak,
})) {
  if (name.includes(values.only)) await measure();
}
