// The part of bench:scale in which many people send a large file at once. If it misses its bar, the exit code is 1.
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";
import { inFreshFolder, printHeadings, printRow, timed } from "./measure.mjs";
import { withWaybill } from "./processes.mjs";
import { telegramAccount, WEBHOOK_SECRET, withPool, withTelegram } from "./telegram.mjs";

const PEOPLE = 64;
const FILE = Buffer.alloc(19_000_000, 1);
const BASE64_LENGTH = 4 * Math.ceil(FILE.length / 3);
const THINKING_MS = 5000;
const GIVE_UP_MS = 180_000;

/** Serves the files and plays the agent. Other Bot API calls are passed on to `platform`. */
const withFileServer = async (platform, work) => {
  const server = createServer(async (request, response) => {
    const answer = (json) => response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(json));
    if (request.url.startsWith("/file/")) return response.end(FILE);
    if (request.url === "/turn") {
      let received = 0;
      for await (const chunk of request) received += chunk.length;
      await setTimeout(THINKING_MS);
      return answer({ text: received > BASE64_LENGTH ? "whole" : "missing" });
    }
    const body = await text(request);
    if (request.url.endsWith("/getFile")) return answer({ ok: true, result: { file_id: "f", file_path: "a.pdf" } });
    answer(await (await fetch(platform.url + request.url, { method: "POST", body })).json());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  try {
    return await work(`http://127.0.0.1:${server.address().port}`);
  } finally {
    server.close().closeAllConnections();
  }
};

const updateFrom = (id) => ({
  update_id: id,
  message: {
    message_id: id,
    date: Math.floor(Date.now() / 1000),
    chat: { id, type: "private" },
    from: { id, is_bot: false, first_name: "Someone" },
    document: { file_id: `f${id}`, file_unique_id: `u${id}`, file_name: "a.pdf", file_size: FILE.length },
  },
});

const measure = async (platform, server, post) => {
  const answers = [];
  const answered = new Promise((resolve) => {
    platform.onMessage = (sent) => answers.push(sent.text) === PEOPLE && resolve();
  });
  const headers = { "x-telegram-bot-api-secret-token": WEBHOOK_SECRET };
  const ms = await timed(async () => {
    await Promise.all(Array.from({ length: PEOPLE }, (_, n) => post("/hooks/bot", headers, updateFrom(n + 1))));
    await Promise.race([answered, setTimeout(GIVE_UP_MS, undefined, { ref: false })]);
  });
  const whole = answers.filter((answer) => answer === "whole").length;
  if (whole < PEOPLE) process.exitCode = 1;
  printRow(PEOPLE, whole, ms / 1000, server.cpuMs() / 1000, server.peakMemoryMb(), whole === PEOPLE ? "met" : "MISSED");
};

export const inboundFiles = () => {
  printHeadings("People who send 19 MB", "Files at the agent", "Seconds", "CPU, s", "Peak memory, MB", "256 MB heap");
  return withTelegram((platform) =>
    withFileServer(platform, (url) =>
      inFreshFolder((folder) =>
        withWaybill(
          folder,
          { accounts: { bot: telegramAccount(url) }, agents: { main: { type: "http", url: `${url}/turn` } } },
          (server) => withPool(server.url, (post) => measure(platform, server, post)),
          ["--max-old-space-size=256"],
        ),
      ),
    ),
  );
};
