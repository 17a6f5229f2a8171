import { describe, expect, it } from "@effect/vitest";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as fc from "effect/FastCheck";
import * as Fiber from "effect/Fiber";
import * as Layer from "effect/Layer";
import * as Schema from "effect/Schema";
import * as TestClock from "effect/TestClock";
import telegram from "../../../src/channels/telegram/index.js";
import { render } from "../../../src/channels/telegram/render.js";
import { TransportsLive } from "../../../src/layers/transport/index.js";
import { AccountHost, Adapter, parseMarkdown } from "../../../src/sdk/index.js";
import { fakeTransports } from "../../../src/testing/transport/index.js";
import { serveFake } from "../../support/serveFake.js";
import { ALICE, BOT, makeTelegramFake, TOKEN } from "./fake.js";
import { checkText } from "./rules.js";

const GROUP = -1009007199254740;
const DIRECT = { kind: "direct", id: String(ALICE.id) };
const HOOK = { mode: "webhook", webhookSecret: "hush" };

const build = (config = {}, fake = makeTelegramFake(), transports = fakeTransports(fake)) =>
  Effect.gen(function* () {
    const values = new Map();
    const state = {
      get: (key) => Effect.sync(() => values.get(key)),
      set: (key, value) => Effect.sync(() => values.set(key, value)),
    };
    const layer = telegram.layer(Schema.decodeSync(telegram.config)({ token: TOKEN, ...config }));
    const context = yield* Layer.build(Layer.provide(layer, [transports, Layer.succeed(AccountHost, { state })]));
    const adapter = Context.get(context, Adapter);
    yield* Effect.addFinalizer(() => Effect.sync(() => expect(fake.violations).toEqual([])));

    const store = { events: [], cursor: undefined, ready: false, broken: false };
    const receiver = {
      accept: (events, cursor) =>
        store.broken
          ? Effect.fail({ _tag: "StoreError" })
          : Effect.sync(() => Object.assign(store, { cursor, events: [...store.events, ...events] })),
      cursor: Effect.sync(() => store.cursor),
      ready: Effect.sync(() => Object.assign(store, { ready: true })),
      alive: Effect.void,
    };
    const start = Effect.suspend(() => adapter.receive.source(receiver)).pipe(
      Effect.scoped,
      Effect.flip,
      Effect.forkScoped,
      Effect.zipLeft(TestClock.adjust(0)),
    );
    const hook = (update, secret = "hush") =>
      adapter.receive.webhook(
        {
          method: "POST",
          headers: { "x-telegram-bot-api-secret-token": secret },
          body: Buffer.from(JSON.stringify(update)),
        },
        receiver,
      );
    const eventFor = (update) => Effect.map(hook(update), () => store.events.at(-1));
    const send = (fields) => adapter.send.send(part(fields));
    return { fake, adapter, store, start, hook, eventFor, send };
  });

const part = ({ target = DIRECT, silent = undefined, ...fields } = {}) => ({
  key: "k-0",
  kind: "text",
  text: "hi",
  target,
  message: { target, silent },
  ...fields,
});
const scenario = (name, config, body) =>
  it.scoped(name, () => Effect.flatMap(build(config), (world) => Effect.gen(() => body(world))));
const texts = (store) => store.events.map((event) => event.message?.text ?? event.reason);
const polls = (fake) => fake.calls.filter(({ method }) => method === "getUpdates");

describe("set-up", () => {
  scenario("the identity is the bot's id", {}, function* ({ adapter, fake }) {
    expect(fake.calls).toEqual([]);
    expect(yield* adapter.login).toEqual({ identity: "4242" });
  });

  for (const token of ["1:revoked", "malformed"]) {
    scenario(`the token ${token} is said to be wrong`, { token }, function* ({ adapter }) {
      expect(yield* Effect.flip(adapter.login)).toMatchObject({
        kind: "auth",
        message: expect.stringContaining("token is wrong"),
      });
    });
  }

  it("webhook mode needs a secret that Telegram takes", () => {
    for (const webhookSecret of [undefined, "has spaces"]) {
      expect(() => Schema.decodeSync(telegram.config)({ token: TOKEN, mode: "webhook", webhookSecret })).toThrow(
        "webhookSecret",
      );
    }
  });

  scenario("addresses are checked", {}, function* ({ adapter: { resolveTarget, budgets, login } }) {
    yield* login;
    expect(resolveTarget(" 12 ")).toEqual({ kind: "direct", id: "12" });
    expect(resolveTarget("@some_channel", "7")).toEqual({ kind: "group", id: "@some_channel", threadId: "7" });
    expect(resolveTarget("-100", "1")).toEqual({ kind: "group", id: "-100" });
    for (const bad of [["alice"], ["1e5"], [""], ["12", "general"]]) expect(resolveTarget(...bad)).toBeTypeOf("string");
    expect(budgets({ id: "-1", threadId: "2" })).toEqual(budgets({ id: "-1", threadId: "3" }));
  });
});

describe("polling", () => {
  scenario("an update is acknowledged only once it is stored", {}, function* ({ fake, store, start }) {
    fake.say("one");
    store.broken = true;
    expect((yield* Fiber.join(yield* start))._tag).toBe("StoreError");
    expect(fake.unacknowledged()).toHaveLength(1);
    store.broken = false;
    yield* start;
    fake.say("two");
    yield* TestClock.adjust(0);
    expect([texts(store), fake.unacknowledged(), store.ready]).toEqual([["one", "two"], [], true]);
  });

  scenario("a restart goes on from the cursor", {}, function* ({ fake, store, start }) {
    fake.say("one");
    fake.fail({ method: "getUpdates", when: ({ offset }) => offset !== undefined, answer: "refuse" });
    yield* Fiber.join(yield* start);
    yield* start;
    expect([texts(store), fake.unacknowledged()]).toEqual([["one"], []]);
  });

  for (const running of [true, false]) {
    scenario(
      `ids that start again lose nothing, ${running ? "while running" : "while down"}`,
      {},
      function* ({ fake, store, start }) {
        const first = fake.say("before");
        const source = yield* start;
        if (!running) yield* Fiber.interrupt(source);
        yield* TestClock.adjust(running ? "31 seconds" : "7 days");
        fake.restartUpdateIds(first.update_id);
        fake.say("after");
        yield* running ? TestClock.adjust(0) : start;
        expect(texts(store)).toEqual(["before", "after"]);
        expect(store.events[0].key).not.toBe(store.events[1].key);
      },
    );
  }

  it.scoped("a server that never holds a poll is not hammered", () =>
    Effect.gen(function* () {
      const fake = makeTelegramFake();
      const http = (request) => fake.http({ ...request, body: { ...request.body, timeout: 0 } });
      yield* (yield* build({}, fake, fakeTransports({ http }))).start;
      yield* TestClock.adjust("2 seconds");
      expect(polls(fake).length).toBeGreaterThan(2);
      expect(polls(fake).length).toBeLessThan(8);
    }),
  );

  scenario("a 409 names its causes, and the webhook is left alone", {}, function* ({ fake, store, start }) {
    fake.webhook = { url: "https://theirs.test" };
    expect(yield* Fiber.join(yield* start)).toMatchObject({
      kind: "conflict",
      message: expect.stringContaining("Another program"),
    });
    expect([store.ready, fake.calls.length]).toEqual([false, 1]);
  });

  scenario("an unreadable update holds up no other", {}, function* ({ fake, store, start }) {
    fake.say("rounded", { chat: { id: 2 ** 60 } });
    fake.push({ edited_message: {} });
    fake.say("fine");
    yield* start;
    expect(store.events.map(({ kind }) => kind)).toEqual(["ignored", "ignored", "message"]);
  });
});

describe("the webhook", () => {
  scenario(
    "is registered, and refuses forged and malformed posts",
    { ...HOOK, webhookUrl: "https://me.test/hooks/a" },
    function* ({ fake, store, start, hook }) {
      yield* start;
      expect(fake.webhook).toMatchObject({ url: "https://me.test/hooks/a", secret_token: "hush" });
      expect((yield* Effect.flip(hook(fake.say("forged"), "guess"))).status).toBe(401);
      expect((yield* Effect.flip(hook({}))).status).toBe(400);
      const update = fake.say("real");
      yield* Effect.all([hook(update), hook(update)]);
      expect([texts(store), store.events[0].key]).toEqual([["real", "real"], store.events[1].key]);
    },
  );

  scenario("a press is answered once stored, and keeps a long value", HOOK, function* ({ fake, store, hook, send }) {
    const value = "ä".repeat(33);
    yield* send({
      buttons: [
        { label: "Long", value },
        { label: "Short", value: "s" },
        { label: "Site", url: "https://a.test" },
      ],
    });
    const press = fake.press(ALICE.id, "Long");
    store.broken = true;
    yield* Effect.zipRight(Effect.flip(hook(press)), TestClock.adjust(0));
    expect(fake.answeredPresses).toEqual([]);
    store.broken = false;
    yield* Effect.all([hook(press), hook(fake.press(ALICE.id, "Short")), TestClock.adjust(0)]);
    expect([texts(store), store.events[0].kind, fake.answeredPresses.length]).toEqual([[value, "s"], "interaction", 2]);
  });
});

describe("what comes in", () => {
  const entity = (type, offset, length, more = {}) => ({ entities: [{ type, offset, length, ...more }] });
  const file = { file_id: "f", file_size: 3 };
  const channel = { id: -1005, type: "channel", title: "News" };

  for (const [name, text, fields, expected] of [
    ["a mention", "😀 @Waybill_Bot hi", entity("mention", 3, 12), { mentioned: true, textForAgent: "😀 hi" }],
    ["a longer name", "@waybill_bot2 hi", entity("mention", 0, 13), { mentioned: false, textForAgent: undefined }],
    ["the name in code", "@waybill_bot", entity("code", 0, 12), { mentioned: false }],
    ["a mention by id", "Bot hi", entity("text_mention", 0, 3, { user: BOT }), { mentioned: true, textForAgent: "hi" }],
    ["our command", "/new@waybill_bot x", entity("bot_command", 0, 16), { mentioned: true, textForAgent: "/new x" }],
    [
      "a link",
      "see this",
      entity("text_link", 4, 4, { url: "https://a.test" }),
      { textForAgent: "see [this](https://a.test)" },
    ],
    [
      "a reply to the bot",
      "why",
      { reply_to_message: { message_id: 5, from: BOT, text: "a b" }, quote: { text: "b" } },
      { mentioned: true, quote: { messageId: "5", text: "b" } },
    ],
    [
      "a topic",
      "hi",
      { threadId: 9, reply_to_message: { message_id: 9, from: BOT, forum_topic_created: {} } },
      { mentioned: false, quote: undefined, target: { threadId: "9" } },
    ],
    [
      "a chain of replies",
      "hi",
      { message_thread_id: 9, date: 7 },
      { timestamp: 7000, target: { kind: "group", id: "-1009007199254740", threadId: undefined } },
    ],
    [
      "a forward",
      "/stop",
      { forward_origin: { chat: channel } },
      { text: "[Forwarded message]", forwarded: { text: "/stop", sender: { id: "-1005" } } },
    ],
    [
      "a chat as sender",
      "hi",
      { from: { id: 136817688, is_bot: true }, sender_chat: channel },
      { sender: { id: "-1005", name: "News", isBot: undefined } },
    ],
    [
      "an album item",
      undefined,
      { caption: "look", media_group_id: "77", photo: [{ file_id: "small" }, file] },
      { text: "look", albumId: "77", attachments: [{ kind: "image", ref: "f" }] },
    ],
    ["a voice note", undefined, { voice: file }, { text: "", attachments: [{ kind: "voice", size: 3 }] }],
    ["a sticker", undefined, { sticker: { emoji: "👋" } }, { text: "[Sticker: 👋]" }],
    [
      "a location",
      undefined,
      { location: { latitude: 0, longitude: 4.5 }, venue: { title: "Pier" } },
      { text: "[Location: Pier, 0, 4.5]" },
    ],
    ["a contact", undefined, { contact: { first_name: "Bo", phone_number: "+31" } }, { text: "[Contact: Bo +31]" }],
  ]) {
    scenario(name, HOOK, function* ({ fake, eventFor }) {
      expect((yield* eventFor(fake.say(text, { chatId: GROUP, ...fields }))).message).toMatchObject(expected);
    });
  }

  scenario("another bot's command and a service message start nothing", HOOK, function* ({ fake, eventFor }) {
    expect((yield* eventFor(fake.say("/new@other_bot", entity("bot_command", 0, 14)))).kind).toBe("ignored");
    expect((yield* eventFor(fake.say(undefined, { new_chat_title: "x" }))).kind).toBe("ignored");
  });

  scenario("a reaction is the emoji that was added", HOOK, function* ({ fake, eventFor }) {
    const message_reaction = {
      chat: { id: 1001 },
      message_id: 3,
      user: ALICE,
      old_reaction: [{ emoji: "👍" }],
      new_reaction: [{ emoji: "👍" }, { emoji: "🔥" }],
    };
    expect(yield* eventFor(fake.push({ message_reaction }))).toMatchObject({
      kind: "reaction",
      message: { id: "3", text: "🔥" },
    });
  });
});

describe("what goes out", () => {
  const formatted = (markdown) => render.format(parseMarkdown(markdown), { body: {}, target: { kind: "direct" } });

  scenario("a silent reply in a topic", {}, function* ({ fake, send }) {
    fake.say("question", { chatId: GROUP, threadId: 9 });
    const receipt = yield* send({ target: { id: String(GROUP), threadId: "9" }, replyToId: "1", silent: true });
    expect(receipt).toEqual({ platformMessageId: "2", threadId: "9", replyToId: "1" });
    expect(fake.visible(GROUP)).toMatchObject([{ text: "hi", threadId: 9, replyTo: 1, silent: true }]);
  });

  scenario("styles are entities, and a plain part has none", {}, function* ({ fake, send }) {
    const styled = formatted("😀 **a** [b](https://a.test/) [c](tg://user?id=1) 1<2_");
    yield* Effect.all([send(styled), send({ ...styled, plain: true })]);
    const [first, second] = fake.visible(ALICE.id);
    expect(first.text).toMatch(/^😀 a b .*1<2_$/);
    expect(first.entities).toEqual([
      { type: "bold", offset: 3, length: 1 },
      { type: "text_link", offset: 5, length: 1, url: "https://a.test/" },
    ]);
    expect(second.entities).toBeUndefined();
  });

  it("any Markdown gives entities that Telegram keeps", () => {
    const pieces = [
      "**",
      "*",
      "~~",
      "`",
      "\n```js\n",
      "\n> ",
      "\n> > ",
      "\n# ",
      "\n- ",
      "[",
      "](https://a.test)",
      "](mailto:a@b.test)",
      "](http://localhost)",
      "a",
      "😀",
      " ",
      "\n\n",
      "**`a`**",
      "[`a`](https://a.test)",
    ];
    fc.assert(
      fc.property(fc.array(fc.constantFrom(...pieces), { maxLength: 30, size: "max" }), (chosen) => {
        const { text, data } = formatted(chosen.join(""));
        expect(() => checkText(text, data, {}, 4096, "too long")).not.toThrow();
      }),
      { seed: 1, numRuns: 500 },
    );
  });

  it("a link that Telegram would refuse is written out, and styles stop around code", () => {
    expect(formatted("- [mail](mailto:a@b.test)")).toEqual({ text: "• mail (mailto:a@b.test)" });
    expect(formatted("**a`b`c**").data.map(({ type, offset }) => [type, offset])).toEqual([
      ["bold", 0],
      ["code", 1],
      ["bold", 2],
    ]);
  });

  it("too many entities count as too long, so the text is split and keeps its styles", () => {
    const size = (markdown, times) => render.measure(formatted(markdown.repeat(times)));
    expect(size("**a** ", 100)).toBe(199);
    expect(size("**a** ", 101)).toBeGreaterThan(4096);
    expect(size(`[a](https://a.test/${"x".repeat(500)}) `, 20)).toBeGreaterThan(4096);
  });

  scenario("each file goes in the form that Telegram takes", {}, function* ({ fake, send }) {
    const upload = (kind, mimeType, size = 1) =>
      send({ attachment: { kind, mimeType }, content: new Blob([Buffer.alloc(size)]) });
    yield* Effect.all([
      upload("image", "image/png"),
      upload("image", "image/png", 11_000_000),
      upload("image", "image/svg+xml"),
      upload("voice", "audio/ogg"),
      upload("video", "video/mp4"),
    ]);
    fake.fail({ method: "sendPhoto", answer: { status: 400, description: "Bad Request: PHOTO_INVALID_DIMENSIONS" } });
    yield* upload("image", "image/png");
    yield* send({ attachment: { kind: "audio", url: "https://a.test/a.mp3" } });
    expect(fake.visible(ALICE.id).map(({ media }) => media.field)).toEqual([
      "photo",
      "document",
      "document",
      "voice",
      "video",
      "document",
      "audio",
    ]);
  });

  it.scopedLive("files cross a real connection both ways", () =>
    Effect.gen(function* () {
      const fake = makeTelegramFake();
      const { adapter, send } = yield* build({ apiUrl: (yield* serveFake(fake.http)).url }, fake, TransportsLive);
      yield* send({ ...formatted("**42**"), attachment: { kind: "file", name: "é.txt" }, content: new Blob(["abc"]) });
      const [{ text, entities, media }] = fake.visible(ALICE.id);
      expect([text, entities.length, media.file.name, yield* Effect.promise(() => media.file.text())]).toEqual([
        "42",
        1,
        "é.txt",
        "abc",
      ]);
      fake.addFile("f", Buffer.from("def"));
      expect(String(yield* adapter.receive.download({ ref: "f" }))).toBe("def");
      fake.addFile("big", Buffer.alloc(21 * 1024 * 1024));
      expect((yield* Effect.flip(adapter.receive.download({ ref: "big" }))).message).toContain("too big");
    }),
  );

  scenario("an edit can be repeated, until its message is gone", {}, function* ({ fake, adapter, send }) {
    for (const fields of [{}, { attachment: { kind: "file" }, content: new Blob(["x"]) }]) {
      const receipt = yield* send(fields);
      const edit = adapter.send.edit(part({ text: "final" }), receipt);
      expect([yield* edit, yield* edit, fake.texts(ALICE.id)]).toEqual([receipt, receipt, ["final"]]);
      yield* adapter.send.delete(DIRECT, receipt);
      for (const late of [edit, adapter.send.delete(DIRECT, receipt)]) {
        expect(yield* Effect.flip(late)).toMatchObject({ kind: "not_found", missing: "message" });
      }
    }
  });

  scenario(
    "polls, reactions, typing and drafts",
    {},
    function* ({
      fake,
      adapter: {
        send: { react },
        live,
      },
      send,
    }) {
      yield* send({ poll: { question: "Tea?", options: ["yes", "no"], multiple: true } });
      yield* react(part(), { messageId: "1", emoji: "❤️" });
      yield* live.typing({ target: DIRECT });
      const draft = yield* live.stream.start(part());
      const { id } = fake.chat(ALICE.id).draft;
      yield* live.stream.update(part({ key: "k-1", text: "hi there" }), draft, "hi");
      expect(fake.chat(ALICE.id)).toMatchObject({
        typing: 1,
        draft: { id, text: "hi there" },
        messages: [{ reaction: "❤", poll: { options: ["yes", "no"], multiple: true } }],
      });
      expect([DIRECT, { id: "-5" }].map((target) => live.stream.supports({ target }))).toEqual([true, false]);
    },
  );
});

describe("failures", () => {
  const fault =
    (answer, accepted = false) =>
    (fake) =>
      fake.fail({ answer, accepted });
  const chatIs = (state) => (fake) => Object.assign(fake.chat(ALICE.id), state);
  const maybe = { kind: "transient", certainty: "maybe_sent" };

  for (const [name, arrange, fields, expected] of [
    ["429", fault({ status: 429, retryAfter: 7 }), {}, { kind: "rate_limit", retryAfterMs: 7000 }],
    ["a refused connection", fault("refuse"), {}, { kind: "transient" }],
    ["502", fault({ status: 502 }), {}, maybe],
    ["a reset after acceptance", fault("reset", true), {}, maybe],
    ["a block", chatIs({ blocked: true }), {}, { kind: "permission" }],
    [
      "no rights",
      fault({ status: 400, description: "Bad Request: not enough rights to send text messages" }),
      {},
      { kind: "permission" },
    ],
    ["a lost chat", chatIs({ missing: true }), {}, { kind: "not_found", missing: "conversation" }],
    ["an upgraded group", chatIs({ movedTo: GROUP }), {}, { kind: "not_found", movedTo: String(GROUP) }],
    ["a lost quote", chatIs({}), { replyToId: "8" }, { kind: "not_found", missing: "quote" }],
    ["a lost topic", chatIs({}), { target: { ...DIRECT, threadId: "8" } }, { kind: "not_found", missing: "thread" }],
    [
      "a malformed topic",
      chatIs({}),
      { target: { ...DIRECT, threadId: "x" } },
      { kind: "not_found", missing: "thread" },
    ],
    ["too long a text", chatIs({}), { text: "x".repeat(4097) }, { kind: "invalid_payload" }],
    [
      "a bad entity",
      chatIs({}),
      { data: [{ type: "text_link", offset: 0, length: 1, url: "PRIVATE" }] },
      { kind: "invalid_payload" },
    ],
  ]) {
    scenario(name, {}, function* ({ fake, send }) {
      arrange(fake);
      const error = yield* Effect.flip(send(fields));
      expect(error).toMatchObject({ certainty: "not_sent", ...expected });
      expect(error.message).not.toMatch(/fake-token|PRIVATE/);
      expect(fake.calls.length).toBeLessThan(2);
    });
  }

  scenario("an answer that comes too late leaves the send in doubt", {}, function* ({ fake, send }) {
    fake.onAccepted = () => Effect.never;
    const sending = yield* Effect.fork(Effect.flip(send()));
    yield* TestClock.adjust("2 minutes");
    expect([(yield* Fiber.join(sending)).certainty, fake.texts(ALICE.id)]).toEqual(["maybe_sent", ["hi"]]);
  });

  scenario("a quote does not follow a chat that has moved", {}, function* ({ fake, send }) {
    fake.say("unrelated", { chatId: GROUP });
    yield* send({ target: { id: String(GROUP) }, message: { target: { id: "-5" } }, replyToId: "1" });
    expect(fake.visible(GROUP)).toMatchObject([{ replyTo: undefined }]);
  });
});
