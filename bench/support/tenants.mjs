// Thousands of webhook accounts that were added at run time, as a service that hosts bots for others has.
import { setTimeout } from "node:timers/promises";
import { closedLoop, inFreshFolder, median, printHeadings, printRow, timed, verdict } from "./measure.mjs";
import { API_TOKEN, withWaybill } from "./processes.mjs";
import { conversing, telegramAccount, withPool, withTelegram } from "./telegram.mjs";

const COUNT = 5000;
/** The collector gives back what the start used at a time of its own choosing. */
const SETTLE_MS = 15_000;

const call = async ({ url }, method, path, json) => {
  const headers = { authorization: `Bearer ${API_TOKEN}` };
  const response = await fetch(`${url}/v1${path}`, { method, headers, body: JSON.stringify(json) });
  const answer = await response.json();
  if (!response.ok) throw new Error(`${path} answered ${response.status}: ${answer.message}`);
  return answer;
};

export const tenants = () =>
  withTelegram((platform) =>
    inFreshFolder(async (folder) => {
      const withGateway = (work) => withWaybill(folder, { accounts: {} }, work);
      const add = (server, name) => call(server, "PUT", `/accounts/${name}`, telegramAccount(platform.url));
      const emptyMb = await withGateway(async (server) => {
        const before = server.memoryMb();
        let added = 0;
        await closedLoop(
          32,
          () => added < COUNT && add(server, added++ ? `a${added}` : "bot"),
          () => added >= COUNT,
        );
        return before;
      });

      printHeadings("With 5,000 webhook accounts", "Measured", "Bar", "");
      await withGateway(async (server) => {
        const row = (label, value, bar) => printRow(label, value, bar ?? "", bar ? verdict(value < bar) : "");
        const sinceStart = () => performance.now() - server.readyAt + server.startMs;
        row("Start to ready, ms", server.startMs, 5000);
        await withPool(server.url, (post) => conversing(platform, post)());
        row("Start to a reply from the last account, ms", sinceStart());
        await setTimeout(SETTLE_MS);
        const cpuBefore = server.cpuMs();
        await setTimeout(10_000);
        row("Idle CPU, % of a core", (server.cpuMs() - cpuBefore) / 100);
        row("Idle memory, kB an account", ((server.memoryMb() - emptyMb) * 2 ** 20) / 1000 / COUNT, 100);
        const times = [];
        while (times.length < 20) times.push(await timed(() => add(server, `more${times.length}`)));
        row("One more added, median ms", median(times), 100);
        row("One more added, slowest ms", Math.max(...times));
        row("A page of the account list, ms", await timed(() => call(server, "GET", "/accounts")));
      });
    }),
  );
