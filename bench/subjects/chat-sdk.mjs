// A bot on Vercel's Chat SDK, behind node:http. It echoes, or with `modelUrl` it streams a model's answer.
import { createServer } from "node:http";
import { pathToFileURL } from "node:url";
import { resolve } from "import-meta-resolve";

const { peers, botToken, secretToken, apiBaseUrl, database, modelUrl } = JSON.parse(process.argv[2]);
const load = (name) => import(resolve(name, pathToFileURL(`${peers}/`).href));

const { Chat } = await load("chat");
const { createTelegramAdapter } = await load("@chat-adapter/telegram");
const state = database
  ? (await load("@chat-adapter/state-pg")).createPostgresState({ url: database })
  : (await load("@chat-adapter/state-memory")).createMemoryState();
const silent = { child: () => silent, debug() {}, info() {}, warn() {}, error: console.error };
const telegram = createTelegramAdapter({ botToken, apiBaseUrl, secretToken, mode: "webhook", logger: silent });
// It edits once a second, as Waybill does. Its default is twice.
const options = { userName: "bench_bot", logger: "silent", streamingUpdateIntervalMs: 1000 };
const bot = new Chat({ ...options, state, adapters: { telegram } });
const { createParser } = modelUrl ? await import("eventsource-parser") : {};

async function* askModel(content) {
  const body = JSON.stringify({ model: "bench", stream: true, messages: [{ role: "user", content }] });
  const response = await fetch(`${modelUrl}/chat/completions`, { method: "POST", body });
  const events = [];
  const parser = createParser({ onEvent: ({ data }) => data === "[DONE]" || events.push(JSON.parse(data)) });
  const decoder = new TextDecoder();
  for await (const bytes of response.body) {
    parser.feed(decoder.decode(bytes, { stream: true }));
    for (const { choices } of events.splice(0)) yield choices[0].delta.content ?? "";
  }
}

bot.onDirectMessage((thread, { text }) => thread.post(modelUrl ? askModel(text) : text));
await bot.initialize();

const server = createServer((request, response) => {
  const chunks = [];
  request.on("data", (chunk) => chunks.push(chunk));
  request.on("end", async () => {
    const { method, headers } = request;
    const asked = new Request(`http://localhost${request.url}`, { method, headers, body: Buffer.concat(chunks) });
    const answer = await bot.webhooks.telegram(asked, { waitUntil: () => {} });
    response.writeHead(answer.status).end(await answer.text());
  });
});
server.listen(0, "127.0.0.1", () => console.log(JSON.stringify({ url: `http://127.0.0.1:${server.address().port}` })));
