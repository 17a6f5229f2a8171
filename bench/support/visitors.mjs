// Many visitors of a web chat, each holding an event stream open.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { request } from "node:http";
import { setTimeout } from "node:timers/promises";
import { closedLoop, inFreshFolder, printHeadings, printRow, verdict } from "./measure.mjs";
import { withWaybill } from "./processes.mjs";

/** Each visitor comes from an address of its own, as a proxy would report it, so the default limits apply. */
const connect = async (url, index) => {
  const headers = {
    authorization: `Bearer ${randomBytes(16).toString("hex")}`,
    "x-forwarded-for": `198.18.${index >> 8}.${index & 255}`,
  };
  const stream = request(url, { headers: { ...headers, accept: "text/event-stream" }, agent: false }).end();
  const [response] = await once(stream, "response");
  if (response.statusCode !== 200) throw new Error(`The event stream was answered with ${response.statusCode}`);
  const answered = new Promise((resolve) => response.on("data", (text) => text.includes('"from":"bot"') && resolve()));
  response.on("error", () => {});
  return {
    close: () => stream.destroy(),
    converse: async () => {
      await (await fetch(url, { method: "POST", headers, body: '{"id":"1","text":"hello"}' })).json();
      await answered;
    },
  };
};

export const visitors = async () => {
  printHeadings(
    "Connected visitors",
    "Memory, MB",
    "Idle CPU, % of a core",
    "Answers a second",
    "Peak memory, MB",
    "Under 400",
  );
  for (const count of [1000, 5000]) {
    await inFreshFolder((folder) =>
      withWaybill(folder, { accounts: { site: { channel: "web", dm: "open" } } }, async (server) => {
        const connected = [];
        while (connected.length < count) connected.push(await connect(`${server.url}/hooks/site`, connected.length));
        const before = server.cpuMs();
        await setTimeout(30_000);
        const idle = [server.memoryMb(), (server.cpuMs() - before) / 300];
        const waiting = [...connected];
        const { perSecond } = await closedLoop(
          64,
          () => waiting.pop()?.converse(),
          () => waiting.length === 0,
        );
        printRow(count, ...idle, perSecond, server.peakMemoryMb(), verdict(server.peakMemoryMb() < 400));
        for (const visitor of connected) visitor.close();
      }),
    );
  }
};
