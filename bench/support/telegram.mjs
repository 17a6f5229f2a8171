// The least of a Bot API, since it shares the machine with what is measured.
import { once } from "node:events";
import { createServer } from "node:http";
import { Pool } from "undici";
import { throughput } from "./measure.mjs";

export const BOT_TOKEN = "4242:bench";
export const WEBHOOK_SECRET = "bench-secret";
const BOT = { id: 4242, is_bot: true, first_name: "Bench", username: "bench_bot" };
const CHATS = 2000;

export const telegramAccount = (apiUrl) => ({
  ...{ channel: "telegram", token: BOT_TOKEN, apiUrl, mode: "webhook", webhookSecret: WEBHOOK_SECRET },
  ...{ dm: "open", pacing: "off" },
});

/**
 * `platform.onMessage` is told of each new message, and `onEdit` of each edit. With `platform.retryAfter`, each new
 * message gets a 429. Uploads are read and dropped.
 */
export const withTelegram = async (work) => {
  const platform = { onMessage: () => {}, onEdit: () => {} };
  let lastId = 0;
  const server = createServer({ keepAliveTimeout: 60_000 }, (request, response) => {
    const chunks = [];
    const isMessage = /\/send(Rich)?Message$/.test(request.url);
    const isEdit = request.url.endsWith("/editMessageText");
    request.on("data", (chunk) => (isMessage || isEdit) && chunks.push(chunk));
    request.on("end", () => {
      const sent = isMessage || isEdit ? JSON.parse(Buffer.concat(chunks)) : {};
      const chat = { id: Number(sent.chat_id), type: "private" };
      const message_id = sent.message_id ?? ++lastId;
      const message = { message_id, date: Math.floor(Date.now() / 1000), chat, from: BOT, text: sent.text };
      const result = request.url.endsWith("/getMe") ? BOT : request.url.endsWith("/sendChatAction") || message;
      const retry_after = isMessage ? platform.retryAfter : undefined;
      const refusal = retry_after && { error_code: 429, description: "Too Many Requests", parameters: { retry_after } };
      const body = JSON.stringify(refusal ? { ok: false, ...refusal } : { ok: true, result });
      response
        .writeHead(refusal ? 429 : 200, {
          "content-type": "application/json",
          "content-length": Buffer.byteLength(body),
        })
        .end(body);
      if (isMessage) platform.onMessage(Object.assign(sent, { message_id }));
      if (isEdit) platform.onEdit(sent);
    });
  });
  await once(server.listen({ port: 0, host: "127.0.0.1", backlog: 4096 }), "listening");
  platform.url = `http://127.0.0.1:${server.address().port}`;
  try {
    return await work(platform);
  } finally {
    server.close().closeAllConnections();
  }
};

export const withPool = async (url, work) => {
  const pool = new Pool(url);
  const post = async (path, headers, json) => {
    const answer = await pool.request({
      ...{ path, method: "POST", body: JSON.stringify(json) },
      headers: { "content-type": "application/json", ...headers },
    });
    const text = await answer.body.text();
    if (answer.statusCode >= 300) throw new Error(`${path} answered ${answer.statusCode}: ${text}`);
    return text;
  };
  try {
    return await work(post);
  } finally {
    await pool.destroy();
  }
};

/** Posts a direct message to the bot's webhook. */
export const postUpdate = (post, id, chatId, text) => {
  const person = { id: chatId, first_name: "Someone" };
  const message = {
    message_id: id,
    date: Math.floor(Date.now() / 1000),
    text,
    chat: { ...person, type: "private" },
    from: { ...person, is_bot: false },
  };
  return post("/hooks/bot", { "x-telegram-bot-api-secret-token": WEBHOOK_SECRET }, { update_id: id, message });
};

/** A job that posts one update, and ends once it is acknowledged and the platform has had the same text back. */
export const conversing = (platform, post, chats = CHATS, earlierUpdates = 0) => {
  const waiting = new Map();
  let updates = earlierUpdates;
  platform.onMessage = ({ chat_id, text }) => waiting.get(`${chat_id} ${text}`)?.();
  return async () => {
    const id = ++updates;
    const chatId = 10_000 + (id % chats);
    const text = `Hello number ${id} how are you today`;
    const key = `${chatId} ${text}`;
    const answered = new Promise((resolve) => waiting.set(key, resolve));
    await postUpdate(post, id, chatId, text);
    await answered;
    waiting.delete(key);
  };
};

export const webhookToReply = (platform, server, atOnce, seconds, chats) =>
  withPool(server.url, async (post) => {
    let cpuMs;
    const result = await throughput(atOnce, conversing(platform, post, chats), seconds, () => {
      cpuMs = server.cpuMs();
    });
    return { ...result, cpuMicros: ((server.cpuMs() - cpuMs) * 1000) / result.count };
  });
