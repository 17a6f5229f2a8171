import { describe, expect, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import * as FastCheck from "effect/FastCheck";
import * as Stream from "effect/Stream";
import { readable } from "../../../src/channels/slack/blocks.js";
import slack from "../../../src/channels/slack/index.js";
import { gatewayFailureOrigin } from "../../../src/domain/message/Origin.js";
import { AgentError } from "../../../src/domain/turn/AgentEvent.js";
import { maybeSent } from "../../../src/sdk/index.js";
import { faultAt, useTestTime } from "../../../src/testing/index.js";
import { conform } from "../../support/conform.js";
import { slowly, withBotOn } from "../../support/withBot.js";
import { ALL_SCOPES, BOT, DM, makeSlack, PERSON, ROOM, ROOT, signed } from "./fake.js";

const platform = (options) => Effect.map(useTestTime(), ({ now }) => makeSlack(now, options));
conform("Slack by the Events API", { channel: slack, platform: platform({ inThread: true }) });
conform("Slack by Socket Mode", { channel: slack, platform: platform({ mode: "socket", inThread: true }) });

const withBot = withBotOn(slack, makeSlack);
const lostAnswer = () => faultAt({ at: "send", phase: "after" }, maybeSent("lost"));
const hear = ({ gateway, fake }, event, wait = "5 seconds") =>
  Effect.gen(function* () {
    const { status } = yield* gateway.webhook("bot", yield* fake.emit(event));
    expect(status).toBe(200);
    yield* gateway.advance(wait);
  });
const mention = (fake, fields) => fake.post({ text: `<@${BOT}> hello`, ...fields });

describe("Slack: sending", () => {
  it(
    "styles with rich text, in which no text is markup or a mention",
    withBot(function* ({ send, fake }) {
      yield* send({ text: "**a _b_** \\*c\\* <!channel> [d](https://x.test/?a|b&c)\n\n> q\n\n```\n<@U1>\n```" });
      const [{ blocks, mrkdwn }] = fake.visible();
      const [words, quote, , code] = blocks[0].elements;
      expect(words.elements.slice(0, 4)).toMatchObject([
        { text: "a ", style: { bold: true } },
        { text: "b", style: { bold: true, italic: true } },
        { type: "text", text: " *c* <!channel> " },
        { type: "link", text: "d" },
      ]);
      expect([quote.type, code]).toEqual([
        "rich_text_quote",
        { type: "rich_text_preformatted", elements: [{ type: "text", text: "<@U1>" }] },
      ]);
      expect(mrkdwn).toContain("&lt;!channel&gt; <https://x.test/?a%7Cb&amp;c|d>");
      expect(mrkdwn).not.toMatch(/<[!@]/);
    }),
  );

  it.each([
    ["not_in_channel", "permission", /Invite the bot/],
    ["channel_not_found", "not_found", /channel_not_found/],
    ["restricted_action_thread_locked", "permission", /locked/],
    ["something_new", "unknown", /something_new/],
  ])("fails on %s as %s", (error, kind, message) =>
    withBot(function* ({ send, fake }) {
      fake.answerOnce("chat.postMessage", { json: { ok: false, error } });
      expect(yield* send({ text: "hi" })).toMatchObject({
        status: "failed",
        failure: { kind, message: expect.stringMatching(message) },
      });
    })(),
  );

  it(
    "waits out a rate limit, and looks before it repeats after fatal_error",
    withBot(function* ({ send, fake, gateway }) {
      const start = gateway.time.now();
      fake.answerOnce("chat.postMessage", {
        status: 429,
        headers: { "retry-after": "90" },
        json: { ok: false, error: "ratelimited" },
      });
      yield* send({ text: "one" });
      expect(gateway.time.now() - start).toBeGreaterThanOrEqual(90_000);
      expect(fake.callsTo("conversations.history")).toEqual([]);
      fake.answerOnce("chat.postMessage", { json: { ok: false, error: "fatal_error" } });
      yield* send({ text: "two" });
      expect(fake.callsTo("conversations.history")).not.toEqual([]);
      expect(fake.visible().map(({ text }) => text)).toEqual(["one", "two"]);
    }),
  );

  it(
    "says buttons in words when Slack refuses them",
    withBot(function* ({ send, fake }) {
      yield* send({ text: "Pick", buttons: [{ label: "x".repeat(80), value: "v" }] });
      expect(fake.visible()).toMatchObject([{ hasButtons: false, text: expect.stringContaining("x".repeat(80)) }]);
    }),
  );

  it(
    "takes back a post that Slack moved out of a lost thread",
    withBot(function* ({ send, fake }) {
      const intent = yield* send({ text: "private", threadId: "1600000000.000001" });
      expect(intent).toMatchObject({ status: "failed", failure: { missing: "thread" } });
      expect(fake.visible()).toEqual([]);
    }),
  );

  it(
    "takes it back too when a lookup finds it",
    withBot(function* ({ send, fake }) {
      const threadId = "1600000000.000001";
      fake.loseAnswerOnce("chat.postMessage");
      expect(yield* send({ text: "private", threadId })).toMatchObject({
        status: "failed",
        failure: { missing: "thread" },
      });
      expect(fake.visible()).toEqual([]);
    }),
  );

  it(
    "shares no file for a lost thread",
    withBot(function* ({ send, fake }) {
      const intent = yield* send({ attachments: [{ content: Buffer.from("abc") }], threadId: "1600000000.000001" });
      expect(intent).toMatchObject({ status: "failed", failure: { missing: "thread" } });
      expect(fake.visible()).toEqual([]);
    }),
  );

  it(
    "reacts by name, takes a repeat for done, and says what to do about an emoji that it cannot name",
    withBot(function* ({ send, fake }) {
      const react = (emoji) => send({ reaction: { messageId: ROOT, emoji } });
      for (const emoji of ["👍🏽", "👍", "👍", "❤", ":party-parrot:"])
        expect((yield* react(emoji)).status).toBe("sent");
      expect(fake.reactions()).toEqual(
        ["+1::skin-tone-4", "+1", "heart", "party-parrot"].map((name) => `${ROOT} ${name}`),
      );
      expect((yield* react("🦩")).failure.message).toMatch(/give its name/);
    }),
  );

  it(
    "refuses a reaction at once where the scope is missing",
    withBot(
      function* ({ send, status }) {
        expect(status().warnings).toEqual([expect.stringContaining("Add reactions:write")]);
        expect((yield* Effect.flip(send({ reaction: { messageId: ROOT, emoji: "👍" } }))).message).toMatch(
          /no reactions/,
        );
      },
      { fake: { scopes: ALL_SCOPES.filter((scope) => scope !== "reactions:write") } },
    ),
  );

  it(
    "shows a status in a thread only, and clears it when the turn says nothing",
    withBot(
      function* (world) {
        const { fake, gateway } = world;
        yield* hear(world, fake.post({ text: "hi", channel: DM }), "20 seconds");
        expect(fake.typing()).toBe(0);
        yield* hear(world, mention(fake, { thread_ts: ROOT }));
        expect(fake.statuses.get(ROOT)).toBe("is typing…");
        yield* gateway.advance("10 seconds");
        expect(fake.statuses.get(ROOT)).toBe("");
      },
      { answer: () => slowly(10, "NO_REPLY") },
    ),
  );

  it.each([{ to: "#general" }, { threadId: "1700000000.0001" }])("refuses the address %o", (address) =>
    withBot(function* ({ send }) {
      expect((yield* Effect.flip(send({ text: "hi", ...address }))).message).toMatch(/A Slack (address|thread id) is/);
    })(),
  );

  it(
    "parks the account on a wrong token",
    withBot(
      function* ({ gateway, status }) {
        yield* gateway.until(() => status().state === "parked");
        expect(status().reason).toMatch(/invalid_auth.*xoxb-/);
      },
      { settings: { token: "wrong" }, connects: false },
    ),
  );
});

describe("Slack: lookups", () => {
  it.each([
    ["a conversation", () => ({})],
    ["a thread", () => ({ threadId: ROOT })],
    ["the thread of a reply", (fake) => ({ threadId: fake.post({ text: "reply", thread_ts: ROOT }).ts })],
    ["a person's conversation", () => ({ to: PERSON })],
  ])("finds a post in %s, on a later page", (_, address) =>
    withBot(
      function* ({ gateway, fake, send }) {
        const chatter = () =>
          [1, 2, 3].map(() => [fake.post({ text: "x" }), fake.post({ text: "x", thread_ts: ROOT })]);
        chatter();
        gateway.inject(faultAt(({ at }) => at === "lookup" && !chatter(), "hang"));
        gateway.inject(lostAnswer());
        const intent = yield* send({ text: "once", ...address(fake) });
        expect(intent.parts.map((part) => part.platformMessageId)).toEqual(fake.visible().map(({ ts }) => ts));
        expect(fake.callsTo("chat.postMessage")).toHaveLength(1);
      },
      { fake: { pageSize: 2 } },
    )(),
  );

  it(
    "does not believe a key in someone else's message",
    withBot(function* ({ gateway, fake, send }) {
      const copyKey = ({ at, part }) => at === "send" && fake.post({ metadata: { event_payload: { key: part.key } } });
      gateway.inject(faultAt(copyKey, maybeSent("lost")));
      yield* send({ text: "once" });
      expect(fake.visible()).toHaveLength(1);
    }),
  );

  it(
    "lowers the guarantee where a history scope is missing, and says why",
    withBot(
      function* ({ gateway, send, status, fake }) {
        expect(status()).toMatchObject({
          guarantee: "at least once",
          warnings: [expect.stringContaining("Add im:history under")],
        });
        gateway.inject(lostAnswer());
        expect((yield* send({ to: DM, text: "twice" })).possibleDuplicate).toBe(true);
        gateway.inject(lostAnswer());
        yield* send({ text: "once" });
        expect(fake.visible().map(({ text }) => text)).toEqual(["twice", "twice", "once"]);
      },
      { fake: { scopes: ALL_SCOPES.filter((scope) => scope !== "im:history") } },
    ),
  );

  it(
    "finds a send in doubt when this machine's clock is an hour ahead",
    withBot(
      function* ({ gateway, send, texts }) {
        gateway.inject(lostAnswer());
        yield* send({ text: "once" });
        expect(texts()).toEqual(["once"]);
      },
      { fake: { behindMs: 3_600_000 } },
    ),
  );

  it(
    "finds an upload by its file id",
    withBot(function* ({ gateway, send, fake }) {
      gateway.inject(faultAt({ at: "send", phase: "after" }, "crash"));
      const intent = yield* send({ attachments: [{ name: "a.txt", content: Buffer.from("abc") }] });
      expect(fake.visible()).toMatchObject([{ files: [{ id: intent.parts[0].platformMessageId }] }]);
    }),
  );
});

describe("Slack: receiving", () => {
  it(
    "records a reaction once, and starts no turn",
    withBot(function* (world) {
      const item = { type: "message", channel: ROOM, ts: ROOT };
      const event = {
        type: "reaction_added",
        user: PERSON,
        reaction: "+1::skin-tone-2",
        item,
        event_ts: "1700000001.000100",
      };
      for (const _ of [1, 2]) yield* hear(world, event);
      expect(yield* world.gateway.inbox).toMatchObject([
        { messageId: ROOT, reason: expect.stringMatching(/reaction/) },
      ]);
      expect(world.turns).toEqual([]);
    }),
  );

  it(
    "answers the URL check, and refuses a stale or altered request",
    withBot(function* ({ gateway }) {
      const body = '{"type":"url_verification","challenge":"abc"}';
      const fresh = signed(body, gateway.time.now());
      expect(JSON.stringify(yield* gateway.webhook("bot", fresh))).toContain("abc");
      expect((yield* gateway.webhook("bot", signed(body, gateway.time.now() - 301_000))).status).toBe(401);
      expect((yield* gateway.webhook("bot", { ...fresh, body: `${body} ` })).status).toBe(401);
    }),
  );

  it(
    "runs one turn for a mention, however it is labelled and repeated",
    withBot(function* (bot) {
      const { gateway, fake, heard } = bot;
      const message = mention(fake);
      const retry = yield* fake.emit(message);
      yield* gateway.webhook("bot", { ...retry, headers: { ...retry.headers, "x-slack-retry-num": "1" } });
      yield* hear(bot, { ...message, type: "app_mention" }, "6 minutes");
      yield* gateway.restart;
      yield* hear(bot, message);
      expect(heard()).toEqual(["hello"]);
      expect(fake.visible()).toMatchObject([{ text: "re: hello", threadId: message.ts }]);
    }),
  );

  it(
    "answers in the channel with replyInThread off",
    withBot(
      function* (bot) {
        yield* hear(bot, mention(bot.fake));
        expect(bot.fake.visible()).toMatchObject([{ threadId: undefined }]);
      },
      { settings: { replyInThread: false } },
    ),
  );

  it(
    "starts nothing for notices, joins, its own posts, unmentioned talk or an unreadable event",
    withBot(function* (bot) {
      const { fake, gateway } = bot;
      for (const fields of [
        { subtype: "message_changed" },
        { subtype: "channel_join" },
        { user: BOT },
        { text: "hi" },
        { text: 5 },
      ]) {
        yield* hear(bot, mention(fake, fields), 0);
      }
      expect((yield* gateway.inbox).map(({ reason }) => reason)).toEqual([
        "a notice from Slack",
        "a notice from Slack",
        "self_echo",
        "not_mentioned",
        "unreadable: text is missing or of the wrong type",
      ]);
    }),
  );

  it(
    "tags a failure notice, and drops a tagged echo but not the same words untagged",
    withBot(
      function* (bot) {
        const { fake, heard } = bot;
        yield* hear(bot, fake.post({ text: "fail" }));
        const [{ text, metadata }] = fake.visible();
        expect(metadata).toMatchObject(gatewayFailureOrigin("agent_failed_before_reply"));
        const other = { user: "U0OTHER", bot_id: "B0OTHER", text };
        yield* hear(bot, fake.post({ ...other, metadata: { event_type: "any", event_payload: metadata } }));
        expect(heard()).toEqual(["fail"]);
        yield* hear(bot, fake.post(other));
        expect(heard()).toEqual(["fail", text]);
      },
      {
        settings: { allowBots: true, requireMention: false },
        answer: ({ text }) => (text === "fail" ? Stream.fail(new AgentError({ message: "billing" })) : undefined),
      },
    ),
  );

  it.each(["webhook", "socket"])("turns a button press into a turn in its thread (%s)", (mode) =>
    withBot(
      function* ({ gateway, fake, send, turns }) {
        yield* send({ text: "Pick", threadId: ROOT, buttons: [{ label: "Go", value: "go & see" }] });
        const [message] = fake.visible();
        const actions = [{ ...message.blocks[1].elements[0], action_ts: "1.000001" }];
        const hook = yield* fake.deliver({
          type: "block_actions",
          user: { id: PERSON },
          channel: { id: ROOM },
          message,
          actions,
        });
        if (hook) yield* gateway.webhook("bot", hook);
        yield* gateway.advance("2 seconds");
        expect(turns).toMatchObject([{ text: "go & see", conversation: { id: ROOM, threadId: ROOT } }]);
      },
      { fake: { mode } },
    )(),
  );

  it(
    "sends the token for Slack's own files only",
    withBot(function* (bot) {
      const files = ["files.slack.com", "files.slack.com.example"].map((host) => ({
        url_private: `https://${host}/a`,
      }));
      yield* hear(bot, bot.fake.post({ channel: DM, subtype: "file_share", files }));
      const [own, foreign] = bot.turns[0].media;
      expect(String(yield* bot.gateway.run(own.content))).toBe("bytes");
      expect((yield* Effect.flip(bot.gateway.run(foreign.content))).message).toContain("not kept by Slack");
    }),
  );

  it(
    "acknowledges an envelope only once it is stored, and reconnects when told",
    withBot(
      function* ({ gateway, fake, heard }) {
        gateway.setStoreDown(true);
        yield* fake.emit(mention(fake));
        yield* gateway.advance("1 second");
        expect(fake.unacknowledged.size).toBe(1);
        gateway.setStoreDown(false);
        yield* gateway.until(() => fake.unacknowledged.size === 0);
        const opened = fake.callsTo("apps.connections.open").length;
        yield* fake.frame({ type: "disconnect", reason: "refresh_requested" });
        yield* gateway.advance("2 seconds");
        expect([fake.callsTo("apps.connections.open").length, heard()]).toEqual([opened + 1, ["hello"]]);
      },
      { fake: { mode: "socket" } },
    ),
  );

  it("reads text back as it was typed", () => {
    expect(
      readable("<@U1> <#C1|dev> <!here> <https://a.test/?x&amp;y|see> <http://b.test|b.test> <https://c.test>"),
    ).toBe("@U1 #dev @here [see](https://a.test/?x&y) b.test https://c.test");
    const typed = FastCheck.array(FastCheck.constantFrom("<", ">", "&", "|", "@", "amp;", "lt;", "a", " ")).map((all) =>
      all.join(""),
    );
    const escaped = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
    FastCheck.assert(
      FastCheck.property(typed, (text) => readable(escaped(text)) === text),
      { seed: 1 },
    );
  });
});

describe("Slack: live: native", () => {
  const streaming = (...steps) => ({ settings: { live: "native" }, answer: () => slowly(...steps) });
  const texts = (fake) => fake.visible().map(({ text }) => text);

  it(
    "appends in a thread, with no mention, and ends as one message",
    withBot(
      function* (bot) {
        const { fake } = bot;
        yield* hear(bot, mention(fake), "30 seconds");
        const sent = [...fake.callsTo("chat.startStream"), ...fake.callsTo("chat.appendStream")].map(
          (call) => call.markdown_text,
        );
        expect(sent.length).toBeGreaterThan(2);
        expect(sent.join("")).toBe("one **two three** @\u200bhere four end");
        expect(fake.callsTo("chat.postMessage")).toEqual([]);
        expect(fake.visible()).toMatchObject([{ text: "one two three @here four end", streaming: false }]);
      },
      streaming("one ", "**two ", "three** ", "@here ", "four", 5, " end"),
    ),
  );

  it(
    "edits a draft in a direct chat with no thread",
    withBot(
      function* (bot) {
        yield* hear(bot, bot.fake.post({ channel: DM, text: "hi" }), "2 seconds");
        expect(texts(bot.fake)).toEqual(["one"]);
        yield* bot.gateway.advance("10 seconds");
        expect([texts(bot.fake), bot.fake.callsTo("chat.startStream")]).toEqual([["one two three"], []]);
      },
      streaming("one ", "two ", "three"),
    ),
  );

  it(
    "edits a draft when a stream is refused",
    withBot(
      function* (bot) {
        bot.fake.answerOnce("chat.startStream", { json: { ok: false, error: "channel_type_not_supported" } });
        yield* hear(bot, mention(bot.fake), "3500 millis");
        expect(texts(bot.fake)).toEqual([expect.stringContaining("one two")]);
        yield* bot.gateway.advance("10 seconds");
        expect(texts(bot.fake)).toEqual(["one two three four"]);
      },
      streaming("one ", "two ", "three ", "four"),
    ),
  );

  it(
    "goes on by edits, with no gap, when Slack closes the stream",
    withBot(
      function* (bot) {
        yield* hear(bot, mention(bot.fake), "2 minutes");
        bot.fake.messages.at(-1).streaming = false;
        yield* bot.gateway.advance("183 seconds");
        expect(texts(bot.fake)).toEqual(["one two"]);
        yield* bot.gateway.advance("1 minute");
        expect(texts(bot.fake)).toEqual(["one two three"]);
      },
      streaming("one ", 300, "two ", 9, "three"),
    ),
  );

  it(
    "continues in new messages, in the thread, when the answer outgrows one",
    withBot(
      function* (bot) {
        const message = mention(bot.fake);
        yield* hear(bot, message, "30 seconds");
        expect(texts(bot.fake).join(" ").match(/word/g)).toHaveLength(1800);
        expect(new Set(bot.fake.visible().map(({ threadId }) => threadId))).toEqual(new Set([message.ts]));
      },
      streaming(...Array(3).fill("word ".repeat(600))),
    ),
  );
});
