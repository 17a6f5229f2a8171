// The rows of bench:features. Each has:
//   input(setup, size)  prepares one use, untimed. `size` is 1, or up to the row's `large`
//   run(via, input)     is timed, with `via` as the library or as HTTP. A string is the name of an API operation
//   cli(input)          gives the arguments of the same thing as a command, where there is one
//   config(setup)       adds to the gateway's config
import { createHmac, randomBytes } from "node:crypto";
import { once } from "node:events";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { API_TOKEN } from "./processes.mjs";
import { postUpdate, telegramAccount, WEBHOOK_SECRET } from "./telegram.mjs";

const runningTurns = new Set();
let lastId = 100_000;
const nextId = () => ++lastId;
const times = (count, make) => Array.from({ length: count }, (_, n) => make(n));
const all = (count, make) => Promise.all(times(count, make));
const words = (length) => "Some **bold** words and `code`. ".repeat(Math.ceil(length / 32));
const message = (fields) => ({ account: "bot", to: String(nextId()), text: "Hello", wait: true, ...fields });
const flags = (fields) =>
  Object.entries(fields).flatMap(([key, value]) => [
    `--${key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`,
    ...(value === true ? [] : [typeof value === "object" ? JSON.stringify(value) : String(value)]),
  ]);

const sending = (large, input, config) => ({
  ...{ large, input, config },
  run: async ({ api }, request) => {
    const { outcome, failure } = await api.sendMessage(request);
    if (outcome !== "sent") throw new Error(`A send ended as ${outcome}: ${failure?.message}`);
  },
  cli: (request) => ["send", ...flags(request)],
});

const reading = (operation, command, fields = {}) => ({
  input: () => fields,
  run: operation,
  cli: command && (() => [...command.split(" "), ...flags(fields)]),
});

/** Makes `size` things the first time that a size is asked for, and gives the same result from then on. */
const made = (make) => (setup, size) => {
  setup.made[size] ??= make(setup, size);
  return setup.made[size];
};

/** Sends to an account that is paused, so that they wait. Gives the last. */
const waiting = async ({ api }, size) => {
  await api.pauseAccount({ id: "bot" });
  const request = message({ wait: false });
  await all(size - 1, () => api.sendMessage(request));
  return api.sendMessage(request);
};

const notifying = (format, large, payloadOf, settings) => ({
  large,
  config: () => ({ notify: { it: { format, token: API_TOKEN, account: "bot", to: "1", ...settings } } }),
  input: (_, size) => JSON.stringify(payloadOf(size, `id${nextId()}`)),
  run: async ({ api, request }, body) => {
    const signature = `sha256=${createHmac("sha256", API_TOKEN).update(body).digest("hex")}`;
    await request("/notify/it", { body, headers: { "x-github-event": "push", "x-hub-signature-256": signature } });
    const [{ id }] = (await api.listIntents({ limit: 1 })).items;
    await api.getIntent({ id, wait: true });
  },
});

/** Does `action`, and gives the next message that the platform gets. */
const replyTo = async ({ signals }, action) => (await Promise.all([once(signals, "message"), action()]))[0][0];
const say = (via, chat, text) => replyTo(via, () => postUpdate(via.post, nextId(), chat, text));
const drained = async ({ api }) => {
  for (const { id } of (await api.listIntents({ status: "waiting", limit: 1 })).items)
    await api.getIntent({ id, wait: true });
};
const agent = (main) => () => ({ agents: { main } });
const localChat = (settings) => ({ local: { channel: "qa", dm: "open", ack: "after_durable_send", ...settings } });

const visit = (via, token, query, init) =>
  via.request(`/hooks/site${query}`, { ...init, headers: { authorization: `Bearer ${token}` } });
const webChat = () => ({
  accounts: {
    site: {
      ...{ channel: "web", dm: "open", ack: "after_durable_send" },
      perAddress: { requestsPerMinute: 100_000, messagesPerMinute: 100_000 },
    },
  },
});

export const FEATURES = {
  "One Markdown block": sending([100_000, "characters"], (_, size) => message({ text: words(size) })),
  Card: sending([200, "rows"], (_, size) =>
    message({
      card: {
        title: "Orders",
        table: { header: times(20, String), rows: times(size, (row) => times(20, (n) => `cell ${row} ${n}`)) },
        buttons: [{ label: "Refund", value: "refund" }],
      },
    }),
  ),
  "Button press": {
    large: [25, "buttons"],
    input: (setup, size) => {
      const buttons = times(size, (n) => ({ label: `Choice ${n}`, value: `choice ${n}` }));
      return replyTo(setup, () => setup.api.sendMessage(message({ buttons })));
    },
    run: (via, { chat_id, message_id, reply_markup }) => {
      const [id, chat] = [nextId(), { id: Number(chat_id), type: "private" }];
      const callback_query = {
        ...{ id: String(id), chat_instance: "1", data: reply_markup.inline_keyboard.flat().at(-1).callback_data },
        from: { id: chat.id, is_bot: false, first_name: "Someone" },
        message: { message_id, chat, date: Math.floor(Date.now() / 1000) },
      };
      const headers = { "x-telegram-bot-api-secret-token": WEBHOOK_SECRET };
      return replyTo(via, () => via.post("/hooks/bot", headers, { update_id: id, callback_query }));
    },
  },
  Mentions: sending([5000, "mentions"], (_, size) =>
    message({
      mentions: times(Math.min(size, 50), (n) => ({ id: String(n + 1), name: `Person${n}` })),
      text: times(size, (n) => `Hi @Person${n % 50}.`).join(" "),
    }),
  ),
  "`updateKey`": sending([200, "earlier updates"], async (setup, size) => {
    const request = await made(async ({ api }) => {
      const first = message({ updateKey: "deploy" });
      for (let n = 0; n < size; n++) await api.sendMessage({ ...first, text: `Step ${n}` });
      return first;
    })(setup, size);
    return { ...request, text: `Step ${nextId()}` };
  }),
  Fallback: sending(
    [5, "steps"],
    async ({ post }, size) => {
      const answer = { kind: "not_found", certainty: "not_sent", message: "No such chat" };
      await post("/hooks/local", {}, { fault: { answer, times: size } });
      const fallback = times(size, (n) => ({ account: n < size - 1 ? "local" : "bot", to: String(nextId()) }));
      return message({ account: "local", fallback });
    },
    () => ({ accounts: localChat() }),
  ),
  Callback: {
    large: [200, "sends at once"],
    config: ({ helperUrl }) => ({
      callbacks: { it: { url: helperUrl, secret: "whsec_YmVuY2htYXJr", events: ["message"] } },
    }),
    input: (_, size) => size,
    run: ({ api, signals }, size) =>
      all(size, () => {
        const request = message({ wait: false });
        return Promise.all([once(signals, `callback ${request.to}`), api.sendMessage(request)]);
      }),
  },
  "Edit a waiting send": {
    large: [1000, "waiting"],
    input: async (setup, size) => ({ id: (await made(waiting)(setup, size)).id, text: `Edit ${nextId()}` }),
    run: "editMessage",
    cli: ({ id, text }) => ["edit", id, text],
  },
  "Delete a waiting send": {
    large: [1000, "waiting"],
    input: async (setup, size) => {
      const { to } = await setup.api.showIntent({ id: (await made(waiting)(setup, size)).id });
      return { id: (await setup.api.sendMessage(message({ to, wait: false }))).id };
    },
    run: "deleteMessage",
    cli: ({ id }) => ["delete", id],
  },
  "Notify, `alertmanager`": notifying("alertmanager", [2000, "alerts"], (size, id) => ({
    groupKey: id,
    alerts: times(size, (n) => ({
      ...{ status: "firing", fingerprint: `${id}-${n}`, annotations: { summary: "The disk is full" } },
      labels: { alertname: "DiskFull", instance: `host${n}`, severity: "critical" },
    })),
  })),
  "Notify, `slack`": notifying("slack", [2000, "lines"], (size, id) => ({
    text: `${id}\n${"*Deployed* <https://example.com/a|a build> in `2s`\n".repeat(size)}`,
  })),
  "Notify, `github`": notifying("github", [2000, "commits"], (size, id) => ({
    ...{ ref: `refs/heads/${id}`, repository: { full_name: "shop/site" } },
    commits: times(size, (n) => ({ id: `${id}${n}`, message: "Fix a typo", url: "https://example.com/c" })),
  })),
  "Notify, `json`": notifying(
    "json",
    [2000, "items"],
    (size, id) => ({ id, items: times(size, (n) => ({ count: n, name: "A *blue* mug" })) }),
    { template: "**Order {{id}}**\n{{#items}}\n- {{count}} × {{name}}\n{{/items}}" },
  ),
  "Resume the event log": {
    large: [1000, "sends"],
    input: made(async (setup, size) => {
      const events = setup.events({})[Symbol.asyncIterator]();
      await setup.api.sendMessage(message());
      const after = (await events.next()).value.id;
      await events.return();
      await all(size - 1, () => setup.api.sendMessage(message()));
      return { after, lastId: (await setup.api.sendMessage(message())).id };
    }),
    run: ({ followUntil }, { after, lastId }) => followUntil(after, lastId),
  },
  "List sends": {
    large: [500, "in a page"],
    input: made(async ({ api }, limit) => all(limit, () => api.sendMessage(message())).then(() => ({ limit }))),
    run: "listIntents",
    cli: (fields) => ["intents", "list", ...flags(fields)],
  },
  "Filter by address": reading("listIntents", "intents list", { to: "nobody" }),
  "Filter by account": {
    ...reading("listIntents", "intents list", { account: "local" }),
    config: () => ({ accounts: localChat() }),
  },
  "Filter by status": reading("listInbox", "inbox list", { status: "dropped" }),
  "Find by idempotency key": reading("listIntents", undefined, { idempotencyKey: "unused" }),
  "List conversations": reading("listConversations"),
  "Search for a name": reading("listConversations", undefined, { search: "nobody" }),
  "Show a conversation": reading("showConversation", undefined, { account: "bot", to: "7" }),
  Summary: reading("getSummary"),
  Status: reading("getStatus", "status"),
  "Trace, with tool steps": {
    large: [100, "steps"],
    config: agent(async (turn) => {
      for (let n = 0; n < Number(turn.text); n++) await turn.step("look up", () => words(2000), { input: n });
      return turn.id;
    }),
    input: made(async (setup, size) => ({ id: (await say(setup, nextId(), String(size))).text, bodies: true })),
    run: "trace",
    cli: ({ id }) => ["trace", id, "--bodies"],
  },
  "Tool steps": {
    large: [100, "steps of 8 kB"],
    config: agent(async (turn) => {
      for (let n = 0; n < Number(turn.text); n++) await turn.step("look up", () => words(8000), { input: n });
      return "Done";
    }),
    input: (_, size) => String(size),
    run: (via, steps) => say(via, nextId(), steps),
  },
  Questions: {
    large: [50, "in a turn"],
    config: agent(async (turn) => {
      for (let n = 0; n < Number(turn.text); n++) await turn.ask(`Question ${n}?`);
      return "Done";
    }),
    input: (_, size) => size,
    run: async (via, size) => {
      const chat = nextId();
      for (let said = await say(via, chat, String(size)); said.text !== "Done"; ) said = await say(via, chat, "Blue");
    },
  },
  "List questions": {
    large: [500, "open"],
    config: agent((turn) => turn.ask("Which colour?").then(() => "Done")),
    input: made(async ({ api, post }, size) => {
      const open = async () => (await api.listQuestions()).items.length;
      await all(size - (await open()), () => postUpdate(post, nextId(), nextId(), "Hello"));
      while ((await open()) < size) await setTimeout(500);
      return {};
    }),
    run: "listQuestions",
  },
  "Hand-off, a relayed message": {
    large: [4000, "characters"],
    config: ({ platformUrl }) => ({
      accounts: { bot: { ...telegramAccount(platformUrl), staff: { to: "1" } } },
      agents: {
        async *main() {
          yield { type: "handoff" };
        },
      },
    }),
    input: async (setup, size) => {
      const chat = nextId();
      await say(setup, chat, "A person, please");
      await drained(setup);
      return { chat, text: "word ".repeat(Math.ceil(size / 5)) };
    },
    run: (via, { chat, text }) => say(via, chat, text).then(() => drained(via)),
  },
  "Cancel inbound events": {
    large: [200, "events"],
    config: agent(async ({ signal }) => {
      const stopped = once(signal, "abort");
      runningTurns.add(stopped);
      await stopped;
      runningTurns.delete(stopped);
      return "NO_REPLY";
    }),
    input: async ({ post }, size) => {
      await Promise.all(runningTurns);
      await all(size, () => postUpdate(post, nextId(), nextId(), "Hello"));
      while (runningTurns.size < size) await setTimeout(5);
      return { status: "waiting" };
    },
    // The turns stop after the call has returned, and that is most of the work.
    run: ({ api }, fields) => Promise.all([api.cancelInboxEvents(fields), ...runningTurns]),
    cli: (fields) => ["inbox", "cancel", ...flags(fields)],
  },
  Transcribe: {
    large: [1000, "kB"],
    config: ({ helperUrl }) => ({ transcribe: { baseUrl: helperUrl }, accounts: localChat() }),
    input: (_, size) => [{ kind: "voice", mimeType: "audio/ogg", ref: randomBytes(size * 1000).toString("base64") }],
    run: ({ post, signals }, attachments) =>
      Promise.all([
        once(signals, "audio"),
        post("/hooks/local", {}, { text: "", sender: `s${nextId()}`, attachments }),
      ]),
  },
  "Web chat, a turn": {
    large: [500, "earlier messages"],
    config: webChat,
    input: async (setup, size) => {
      const token = randomBytes(16).toString("hex");
      await visit(setup, token, "", { body: JSON.stringify({ id: "first", text: "Hello" }) });
      const [{ to }] = (await setup.api.listInbox({ limit: 1 })).items;
      await all(size, () => setup.api.sendMessage(message({ account: "site", to })));
      return token;
    },
    run: async (via, token) => {
      await visit(via, token, "", { method: "GET" });
      await visit(via, token, "", { body: JSON.stringify({ id: "second", text: "Hello" }) });
    },
  },
  "Create a key": {
    large: [10_000, "accounts"],
    input: (_, size) => ({ name: "shop", accounts: times(size, (n) => `a${n}`), scopes: ["read"] }),
    run: "createKey",
    cli: ({ name, accounts }) => ["keys", "create", name, "--accounts", accounts.join(), "--scopes", "read"],
  },
  "Send and list with a key": {
    large: [10_000, "accounts"],
    input: made(({ api }, size) =>
      api.createKey({ name: "shop", accounts: ["bot", ...times(size - 1, (n) => `a${n}`)], scopes: ["read", "send"] }),
    ),
    run: async ({ post, request }, { key }) => {
      const headers = { authorization: `Bearer ${key}` };
      await post("/v1/messages?wait=true", headers, message({ wait: undefined }));
      await request("/v1/intents?limit=1", { method: "GET", headers });
    },
  },
  "Add an account": {
    large: [300, "added before"],
    input: async (setup, size) => {
      const account = () => ({ id: `a${nextId()}`, ...telegramAccount(setup.platformUrl) });
      await made(({ api }) => all(size, () => api.putAccount(account())))(setup, size);
      return account();
    },
    run: "putAccount",
    cli: ({ id, ...keys }) => ["accounts", "add", id, ...Object.entries(keys).map((pair) => pair.join("="))],
  },
  Verify: {
    config: () => ({ accounts: localChat() }),
    input: () => ({ id: "local", to: `s${nextId()}`, replyWithin: 0 }),
    run: "verifyAccount",
    cli: ({ id, to }) => ["verify", id, "--to", to, "--reply-within", "0s"],
  },
  "Erase a sender": {
    large: [200, "turns"],
    input: async (setup, size) => {
      const sender = nextId();
      for (let n = 0; n < size; n++) await say(setup, sender, "Hello");
      return { account: "bot", sender: String(sender) };
    },
    run: "erase",
    cli: (fields) => ["erase", ...flags(fields)],
  },
  Backup: {
    sqliteOnly: true,
    input: ({ folder }) => join(folder, `backup${nextId()}`),
    run: ({ api }) => api.backup(),
    cli: (path) => ["backup", path],
  },
};
