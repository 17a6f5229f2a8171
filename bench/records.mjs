// npm run bench:records [-- turns]: how quickly an operator is answered by a gateway with many records.
import { statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import Sqlite from "better-sqlite3";
import { copiesOf, insertions } from "../test/support/manyRecords.ts";
import { inFreshFolder, median, printHeadings, printMachine, printRow, timed } from "./support/measure.mjs";
import { API_TOKEN, withWaybill } from "./support/processes.mjs";

const TURNS = Number(process.argv[2] ?? 1_000_000);
const DAY = 86_400_000;

const withGateway = (folder, work) =>
  withWaybill(folder, { data: ".", log: { level: "error" } }, ({ url }) =>
    work(async (path, body) => {
      const headers = { authorization: `Bearer ${API_TOKEN}` };
      const response = await fetch(url + path, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) });
      const text = await response.text();
      if (!response.ok) throw new Error(`${path}: ${text}`);
      return text;
    }),
  );

/** One turn in a hundred has a failed send. */
const fill = (file) => {
  const database = new Sqlite(file);
  database.pragma("journal_mode = OFF");
  database.pragma("cache_size = -200000");
  const all = (table) => database.prepare(`SELECT * FROM ${table} ORDER BY id`).all();
  const [intents, contents, events] = ["intents", "intent_contents", "inbox"].map(all);
  const patterns = [0, 1].map((at) => ({ intent: intents[at], content: contents[at], event: events[at] }));
  const copies = copiesOf((n) => patterns[Number(n % 100 === 99)], TURNS, Date.now() - 13 * DAY, Date.now() - 60_000);
  const prepared = new Map();
  database.transaction(() => {
    for (const [sql, params] of insertions(copies)) {
      if (!prepared.has(sql)) prepared.set(sql, database.prepare(sql));
      prepared.get(sql).run(params);
    }
  })();
  database.close();
};

const READS = {
  status: "/v1/status",
  metrics: "/metrics",
  "sends, newest 50": "/v1/intents",
  "sends, a week back": "/v1/intents?until=7d",
  "sends, failed": "/v1/intents?status=failed",
  "sends, held (none)": "/v1/intents?status=held",
  "sends, pending (none)": "/v1/intents?status=pending",
  "events, newest 50": "/v1/inbox",
  "events, dead (none)": "/v1/inbox?status=dead",
  "trace, the oldest sent message": "/v1/trace/sent-0",
  "trace, a recent inbound message": `/v1/trace/heard-${TURNS - 10}`,
  "series, a day": "/v1/series?window=1d",
  "series, 14 days": "/v1/series?window=14d",
  "sends to an unused address": "/v1/intents?to=nobody",
  "conversations, a name that nobody has": "/v1/conversations?search=nobody",
  "trace, the oldest inbound message": "/v1/trace/heard-0",
};

await inFreshFolder(async (folder) => {
  await withGateway(folder, async (request) => {
    const answer = { kind: "permission", certainty: "not_sent", message: "The bot was blocked" };
    await setTimeout(500);
    await request("/hooks/local", { fault: { answer, matching: "refuse" } });
    for (const text of ["What time do you close today?", "Please refuse this one"])
      await request("/hooks/local", { text });
    while (!(await request("/v1/intents?status=failed")).includes("blocked")) await setTimeout(50);
  });
  fill(join(folder, "waybill.db"));
  printMachine();
  console.log(
    `${TURNS} sends and as many events, in ${Math.round(statSync(join(folder, "waybill.db")).size / 1e6)} MB`,
  );
  await withGateway(folder, async (request) => {
    const send = () => request("/v1/messages?wait=true", { account: "local", to: "you", text: "meanwhile" });
    const meanwhile = async (work) => {
      let [done, slowest] = [false, 0];
      const took = timed(work).finally(() => (done = true));
      while (!done) slowest = Math.max(slowest, await timed(send), (await setTimeout(50)) ?? 0);
      return [await took, slowest];
    };
    printHeadings("Request", "Median of 3, ms");
    for (const [name, path] of Object.entries(READS)) {
      const times = [];
      while (times.length < 3) times.push(await timed(() => request(path)));
      printRow(name, median(times));
    }
    printHeadings("Work", "Takes, ms", "Slowest send meanwhile, ms");
    printRow("a search for that name", ...(await meanwhile(() => request("/v1/conversations?search=nobody"))));
    printRow(
      "pruning a day",
      ...(await meanwhile(async () => {
        while (JSON.parse(await request("/v1/prune", { olderThan: "12d" })).more);
      })),
    );
    printRow("a backup", ...(await meanwhile(() => request("/v1/backups", {}))));
  });
});
