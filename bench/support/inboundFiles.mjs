// The part of bench:scale in which many people send a large file at once. If it misses its bar, the exit code is 1.
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";
import { inFreshFolder, printHeadings, printRow, timed } from "./measure.mjs";
import { withWaybill } from "./processes.mjs";
import { telegramAccount, WEBHOOK_SECRET, withPool, withTelegram } from "./telegram.mjs";

const PEOPLE = 64;
const FILE_BYTES = 19_000_000;
const BASE64_LENGTH = 4 * Math.ceil(FILE_BYTES / 3);
const THINKING_MS = 5000;
const GIVE_UP_MS = 180_000;

const padded = (start, end = "") =>
  Buffer.concat([
    Buffer.from(start, "latin1"),
    Buffer.alloc(FILE_BYTES - start.length - end.length, 1),
    Buffer.from(end),
  ]);

/** One page of text, and a large stream that stands for its pictures. */
const soundPdf = () => {
  const stream = (bytes) => `<</Length ${bytes.length}>>stream\n${bytes}\nendstream`;
  const objects = [
    "<</Type/Catalog/Pages 2 0 R>>",
    "<</Type/Pages/Kids[3 0 R]/Count 1>>",
    "<</Type/Page/Parent 2 0 R/MediaBox[0 0 300 100]/Contents 4 0 R/Resources<</Font<</F1 5 0 R>>>>>>",
    stream("BT /F1 12 Tf 20 50 Td (Invoice 4711) Tj ET"),
    "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    stream("x".repeat(FILE_BYTES)),
  ];
  let [body, index] = ["%PDF-1.4\n", "xref\n0 7\n0000000000 65535 f \n"];
  for (const [n, object] of objects.entries()) {
    index += `${String(body.length).padStart(10, "0")} 00000 n \n`;
    body += `${n + 1} 0 obj${object}\nendobj\n`;
  }
  return Buffer.from(`${body}${index}trailer<</Size 7/Root 1 0 R>>\nstartxref\n${body.length}\n%%EOF`);
};

const holdsFile = (received) => received > BASE64_LENGTH;
const saysLeftOut = (_, start) => start.includes("attachmentsNotShown");

/** `isTold` says, from a request's length and its start, whether the agent got the file or was told why not. */
const CASES = [
  { label: "Any file, http", type: "http", file: () => padded(""), isTold: holdsFile },
  { label: "Images, openai", type: "openai", file: () => padded("\xff\xd8\xff\xe0"), isTold: holdsFile },
  { label: "PDFs, openai", type: "openai", file: soundPdf, isTold: (_, start) => start.includes("Invoice 4711") },
  { label: "PDFs with no index, openai", type: "openai", file: () => padded("%PDF-1.4\n"), isTold: saysLeftOut },
  {
    label: "PDFs with a false index, openai",
    type: "openai",
    file: () => padded("%PDF-1.4\n", "\nstartxref\n9\n%%EOF"),
    isTold: saysLeftOut,
  },
];

/** Serves the files and plays the agent. Other Bot API calls are passed on to `platform`. */
const withFileServer = async (platform, { file, isTold }, work) => {
  const bytes = file();
  const server = createServer(async (request, response) => {
    const answer = (json) => response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(json));
    if (request.url.startsWith("/file/")) return response.end(bytes);
    if (request.url.startsWith("/turn")) {
      let [received, start] = [0, ""];
      for await (const chunk of request) {
        if (received < 4096) start += chunk;
        received += chunk.length;
      }
      await setTimeout(THINKING_MS);
      const content = isTold(received, start) ? "whole" : "missing";
      return answer(
        request.url === "/turn" ? { text: content } : { choices: [{ message: { content }, finish_reason: "stop" }] },
      );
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
    document: { file_id: `f${id}`, file_unique_id: `u${id}`, file_name: "a.pdf", file_size: FILE_BYTES },
  },
});

const measure = async (label, platform, server, post) => {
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
  printRow(label, whole, ms / 1000, server.cpuMs() / 1000, server.peakMemoryMb(), whole === PEOPLE ? "met" : "MISSED");
};

export const inboundFiles = async () => {
  printHeadings(
    "64 people who send 19 MB",
    "Got, or told why not",
    "Seconds",
    "CPU, s",
    "Peak memory, MB",
    "256 MB heap",
  );
  for (const { label, type, ...files } of CASES) {
    await withTelegram((platform) =>
      withFileServer(platform, files, (url) => {
        const main = type === "http" ? { type, url: `${url}/turn` } : { type, baseUrl: `${url}/turn`, model: "m" };
        return inFreshFolder((folder) =>
          withWaybill(
            folder,
            { accounts: { bot: telegramAccount(url) }, agents: { main } },
            (server) => withPool(server.url, (post) => measure(label, platform, server, post)),
            ["--max-old-space-size=256"],
          ),
        );
      }),
    );
  }
};
