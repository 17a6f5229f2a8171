// Turns whose answer streams from a model into a Telegram message that is edited as it grows.
import { once } from "node:events";
import { createServer } from "node:http";
import { setTimeout } from "node:timers/promises";
import { postUpdate, withPool } from "./telegram.mjs";

const TOKENS = 200;
const TOKEN_EVERY_MS = 25;
const LAST_WORD = "Goodbye";
const PIECES = [
  "The **parcel** was handed to the courier this morning, and its number is `WB-2041` in case you ask. ",
  "\n\n1. Wait for the text message \n2. Show it at the door \n\n",
]
  .join("")
  .split(/(?<= )/);

const chunk = (delta, finish_reason = null) => {
  const choices = [{ index: 0, delta, finish_reason }];
  return `data: ${JSON.stringify({ id: "bench", object: "chat.completion.chunk", created: 0, model: "bench", choices })}\n\n`;
};
const EVENTS = Array.from({ length: TOKENS }, (_, index) => chunk({ content: PIECES[index % PIECES.length] }));
const ENDING = `${chunk({ content: ` ${LAST_WORD}` })}${chunk({}, "stop")}data: [DONE]\n\n`;

/** A chat-completions server that writes each token by itself, and ends after five seconds however busy it is. */
export const withModel = async (work) => {
  const server = createServer({ keepAliveTimeout: 60_000 }, (request, response) => {
    request.resume();
    response.writeHead(200, { "content-type": "text/event-stream" }).write(chunk({ role: "assistant", content: "" }));
    const startedAt = performance.now();
    let written = 0;
    const timer = setInterval(() => {
      const due = Math.min(TOKENS, Math.round((performance.now() - startedAt) / TOKEN_EVERY_MS));
      while (written < due) response.write(EVENTS[written++]);
      if (written < TOKENS) return;
      clearInterval(timer);
      response.end(ENDING);
    }, TOKEN_EVERY_MS);
    response.on("close", () => clearInterval(timer));
  });
  await once(server.listen({ port: 0, host: "127.0.0.1", backlog: 4096 }), "listening");
  try {
    return await work(`http://127.0.0.1:${server.address().port}/v1`);
  } finally {
    server.close().closeAllConnections();
  }
};

let lastChat = 100_000;

/** Each turn is in a new chat. They begin evenly over a second, as people do not all write in the same instant. */
export const streamedTurns = (platform, server, atOnce) =>
  withPool(server.url, async (post) => {
    const waiting = new Map();
    let edits = 0;
    platform.onMessage = ({ chat_id, text, rich_message }) => {
      if ((text ?? JSON.stringify(rich_message)).includes(LAST_WORD)) waiting.get(Number(chat_id))?.();
    };
    platform.onEdit = (edit) => {
      edits++;
      platform.onMessage(edit);
    };
    const turn = async (_, index) => {
      const chat = ++lastChat;
      await setTimeout((index * 1000) / atOnce);
      const startedAt = performance.now();
      const answered = new Promise((resolve) => waiting.set(chat, resolve));
      await postUpdate(post, chat, chat, "Where is my parcel?");
      await answered;
      return performance.now() - startedAt;
    };
    const cpuBefore = server.cpuMs();
    const tookMs = await Promise.all(Array.from({ length: atOnce }, turn));
    // The last edit has arrived, but the turn is not yet recorded as finished.
    await setTimeout(200);
    return {
      cpuMs: (server.cpuMs() - cpuBefore) / atOnce,
      edits: edits / atOnce,
      lagMs: Math.max(...tookMs) - TOKENS * TOKEN_EVERY_MS,
      peakMemoryMb: server.peakMemoryMb(),
    };
  });

/** Measures after two rounds of warm-up. */
export const warmStreamedTurns = async (platform, server, atOnce) => {
  await streamedTurns(platform, server, 100);
  await streamedTurns(platform, server, atOnce);
  return streamedTurns(platform, server, atOnce);
};
