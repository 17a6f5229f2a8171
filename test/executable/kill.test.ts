import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import * as Effect from "effect/Effect";
import * as Schedule from "effect/Schedule";
import * as Stream from "effect/Stream";
import { expect, it } from "vitest";
import { IntentStore, ReceiptStore, receiptOf, sqliteStorage } from "../../src/index.js";
import { ALICE } from "../channels/telegram/fake.js";
import { eventually, makeInstallation } from "../support/gatewayProcess.js";
import { saidIn, serve, serveTelegram } from "./support.js";

const KILLS = 21;
const SLOW = { timeout: 240_000 };

/** Like a careful caller, it keeps each request until it is accepted, and makes them in order. */
const makeCaller = () => {
  const owed = [];
  const answers = [];
  const flush = async (gateway) => {
    while (owed.length > 0) {
      const answer = await gateway.request(...owed[0]).catch(() => undefined);
      if (answer === undefined) return;
      expect(answer.status).toBeLessThan(300);
      answers.push(answer.body);
      owed.shift();
    }
  };
  return { answers, flush, add: (path, body) => owed.push([path, body]) };
};

/** Each text's intent, as found in a stopped gateway's store from the platform's id for its last copy. */
const receiptsIn = (folder, chatId, messages) =>
  Effect.gen(function* () {
    const receipts = new Map();
    for (const [text, id] of new Map(messages.map(({ text, id }) => [text, String(id)]))) {
      const [found] = yield* (yield* ReceiptStore).find({ accountId: "bot", targetId: chatId, platformMessageId: id });
      receipts.set(text, found && receiptOf(yield* (yield* IntentStore).get(found.intentId)));
    }
    return receipts;
  }).pipe(Effect.provide(sqliteStorage(join(folder, ".waybill"))), Effect.runPromise);

it("on Telegram, kills lose nothing, keep the order, and flag every duplicate", SLOW, async () => {
  const { fake, account } = await serveTelegram();
  const { start, folder } = makeInstallation({ accounts: { bot: account } });
  const caller = makeCaller();
  const chats = [];
  const say = (chat) => {
    const [heard, sent] = [`in ${chat.id} ${chat.heard.length}`, `out ${chat.id} ${chat.sent.length}`];
    chat.heard.push(heard);
    chat.sent.push(sent);
    fake.say(heard, { from: { ...ALICE, id: Number(chat.id) } });
    caller.add("/v1/messages", { account: "bot", to: chat.id, text: sent, idempotencyKey: sent });
  };
  const cutShort = [];

  for (let life = 0; life < KILLS; life++) {
    const gateway = await start();
    // A new chat has no backlog, so this life is sure to reach its moment. The others go on from where they were cut.
    const fresh = { id: String(2000 + life), heard: [], sent: [] };
    chats.push(fresh);
    const moment = ["reply accepted", "send accepted", "update taken"][life % 3];
    const killed = new Promise((resolve) => {
      fake.onAccepted = (method, { text }) => {
        const now =
          moment === "update taken"
            ? method === "getUpdates" && fake.texts(fresh.id).length > 0
            : text === `${moment === "reply accepted" ? "in" : "out"} ${fresh.id} 1`;
        if (!now) return undefined;
        fake.onAccepted = undefined;
        if (text) cutShort.push(text);
        resolve(gateway.kill());
        return Effect.never;
      };
    });
    while (fake.onAccepted) {
      for (const chat of chats.slice(-3)) say(chat);
      await caller.flush(gateway);
      await setTimeout(10);
    }
    await killed;
  }

  const gateway = await start();
  await caller.flush(gateway);
  await eventually(() => chats.every(({ id, heard }) => new Set(fake.texts(id)).size === 2 * heard.length), 90_000);
  await eventually(() => fake.unacknowledged().length === 0);
  for (const { id } of caller.answers)
    expect((await gateway.request(`/v1/intents/${id}?wait=true`)).body.status).toBe("sent");
  // A lane is in order, so once this is sent nothing before it is still to be resent.
  for (const { id } of chats) await gateway.request("/v1/messages?wait=true", { account: "bot", to: id, text: "end" });
  expect(await gateway.kill("SIGTERM")).toBe(0);

  const doubled = [];
  for (const { id, heard, sent } of chats) {
    const texts = fake.texts(id);
    const once = texts.filter((text, index) => text !== texts[index - 1]);
    expect(once.filter((text) => text.startsWith("in"))).toEqual(heard);
    expect(once.filter((text) => text.startsWith("out"))).toEqual(sent);
    const receipts = await receiptsIn(folder, id, fake.visible(id));
    expect([...receipts.values()]).not.toContain(undefined);
    for (const text of texts.filter((text, index) => text === texts[index - 1])) {
      expect(receipts.get(text).possibleDuplicate, text).toBe(true);
      doubled.push(text);
    }
  }
  expect(cutShort).toHaveLength((KILLS * 2) / 3);
  expect(doubled).toEqual(expect.arrayContaining(cutShort));
  expect(fake.violations).toEqual([]);
});

it("on qa, with a key and with a lookup, kills lose nothing and double nothing", SLOW, async () => {
  const names = ["key", "lookup"];
  const accounts = Object.fromEntries(
    names.map((recovery) => [recovery, { channel: "qa", dm: "open", recovery, sendTimeout: "2s" }]),
  );
  const { start } = makeInstallation({ accounts });
  const caller = makeCaller();
  const chats = [];
  const say = (chat) => {
    const [heard, sent] = [`in ${chat.id} ${chat.heard.length}.`, `out ${chat.id} ${chat.sent.length}.`];
    chat.heard.push(heard);
    chat.sent.push(sent);
    for (const account of names) {
      caller.add(`/hooks/${account}`, { id: heard, sender: chat.id, text: heard });
      caller.add("/v1/messages", { account, to: chat.id, text: sent, idempotencyKey: `${account} ${sent}` });
    }
  };
  const everywhere = async (gateway, check) =>
    (await Promise.all(names.map((account) => saidIn(gateway, account)))).every(check);

  for (let life = 0; life < KILLS; life++) {
    const gateway = await start();
    const fresh = { id: `chat${life}`, heard: [], sent: [] };
    chats.push(fresh);
    // Two lives in three end with a message accepted and no receipt. The third ends before the platform has seen one.
    const accepted = life % 3 !== 2;
    const stuck = `${life % 2 ? "in" : "out"} ${fresh.id} 1.`;
    for (const account of names) {
      await gateway.request(`/hooks/${account}`, { fault: { matching: stuck, accepted, answer: "hang" } });
    }
    for (const chat of [...chats.slice(-2), fresh]) say(chat);
    await caller.flush(gateway);
    const shown = accepted ? stuck : fresh.sent[0];
    await eventually(() => everywhere(gateway, (said) => said.some(({ text }) => text === shown)));
    for (const chat of chats.slice(-3)) say(chat);
    await Promise.all([caller.flush(gateway), setTimeout(life).then(() => gateway.kill())]);
  }

  const gateway = await start();
  for (const account of names) for (const { id } of chats) caller.add(`/hooks/${account}`, { sender: id, text: "end" });
  await caller.flush(gateway);
  const ended = (said) => said.filter(({ text }) => text === "end").length === KILLS;
  await eventually(() => everywhere(gateway, ended), 90_000);

  for (const account of names) {
    const said = await saidIn(gateway, account);
    for (const { id, heard, sent } of chats) {
      const texts = said.filter(({ conversation }) => conversation === id).map(({ text }) => text);
      expect(texts.filter((text) => text.startsWith("in"))).toEqual(heard);
      expect(texts.filter((text) => text.startsWith("out"))).toEqual(sent);
    }
  }
  for (const { id } of caller.answers.filter(({ status }) => status)) {
    const { body } = await gateway.request(`/v1/intents/${id}`);
    expect([body.status, body.receipt.possibleDuplicate]).toEqual(["sent", undefined]);
  }
});

const WORDS = Array.from({ length: 40 }, (_, index) => `word${index} `);
const STREAMS = {
  openai: {
    agent: (baseUrl) => ({ type: "openai", baseUrl, model: "m" }),
    piece: (content) => ({ choices: [{ delta: { content } }] }),
    end: { choices: [{ finish_reason: "stop" }] },
  },
  http: {
    agent: (url) => ({ type: "http", url }),
    piece: (delta) => ({ type: "TEXT_MESSAGE_CHUNK", messageId: "m", delta }),
    end: { type: "RUN_FINISHED", threadId: "t", runId: "r" },
  },
};

/** An agent whose answer to one request, counted from 1, never ends. */
const serveAgent = async ({ agent, piece, end }, endless) => {
  const requests = [];
  const events = (list) => Stream.fromIterable(list.map((event) => `data: ${JSON.stringify(event)}\n\n`));
  const url = await serve(({ body }) =>
    Effect.sync(() => ({
      headers: { "content-type": "text/event-stream" },
      stream:
        requests.push(body) === endless
          ? Stream.schedule(Stream.forever(events([piece("draft ")])), Schedule.spaced(50))
          : events([...WORDS.map(piece), end]),
    })),
  );
  return { requests, config: agent(url) };
};

it("a kill in mid-stream leaves one whole answer and no draft", async () => {
  const { fake, account } = await serveTelegram();
  const [model, script] = [await serveAgent(STREAMS.openai, 2), await serveAgent(STREAMS.http, 1)];
  const { start } = makeInstallation({
    agents: { main: model.config, script: script.config },
    accounts: { bot: account, local: { channel: "qa", dm: "open", agent: "script" } },
  });
  const first = await start();
  // A model's first answer is not previewed, because it has not yet shown how it marks reasoning.
  fake.say("Tell me", { from: { ...ALICE, id: ALICE.id + 1 } });
  await eventually(() => fake.texts(ALICE.id + 1).length > 0);
  fake.say("Tell me");
  await first.request("/hooks/local", { text: "Tell me" });
  // A draft that has been edited is one whose receipt the gateway has.
  const drafts = async () => [fake.visible(ALICE.id), await saidIn(first, "local")];
  await eventually(async () => (await drafts()).every(([draft]) => draft?.edits > 0));
  await first.kill();

  const second = await start();
  const answer = WORDS.join("").trim();
  const shown = async () => [fake.texts(ALICE.id), (await saidIn(second, "local")).map(({ text }) => text)];
  await expect.poll(shown, { timeout: 30_000 }).toEqual([[answer], [answer]]);
  expect(await second.kill("SIGTERM")).toBe(0);
  expect(fake.texts(ALICE.id)).toEqual([answer]);
  expect(script.requests.map(({ id, attempt }) => [id, attempt])).toEqual(
    [1, 2].map((n) => [script.requests[0].id, n]),
  );
});
