import { describe, expect, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import discord from "../../../src/channels/discord/index.js";
import { gatewayFailureOrigin } from "../../../src/domain/message/Origin.js";
import { AgentError } from "../../../src/domain/turn/AgentEvent.js";
import { faultAt, useTestTime } from "../../../src/testing/index.js";
import { conform } from "../../support/conform.js";
import { specPath } from "../../support/required.js";
import { slowly, withBotOn } from "../../support/withBot.js";
import { BOT, DM, GUILD, HIDDEN, makeDiscord, PERSON, ROLE, ROOM, THREAD } from "./fake.js";

conform("Discord", { channel: discord, platform: Effect.map(useTestTime(), ({ now }) => makeDiscord(now)) });

const withBot = withBotOn(discord, makeDiscord);
const POST = "POST /channels/:/messages";
const everyone = { settings: { requireMention: false } };
const texts = (fake) => fake.visible().map(({ text }) => text);
const ops = (fake) => fake.greetings.map(({ op }) => (op === 2 ? "identify" : "resume"));

/** The gateway dies with a send in flight, and is down for a while. */
const outageDuring = ({ gateway, fake }, text, phase, duration, meanwhile) =>
  Effect.gen(function* () {
    let struck = false;
    gateway.inject(faultAt((boundary) => (struck ||= boundary.at === "send" && boundary.phase === phase), "hang"));
    const { id } = yield* gateway.submit({ account: "bot", to: fake.to, text });
    yield* gateway.until(() => struck);
    yield* gateway.crash;
    meanwhile?.();
    yield* gateway.advance(duration);
    yield* gateway.start();
    return yield* gateway.settled(id);
  });

describe("Discord: sending", () => {
  it.skipIf(!specPath("discord/openapi.json"))("is checked by a spec that can refuse a request", () =>
    Effect.gen(function* () {
      const fake = makeDiscord((yield* useTestTime()).now);
      const headers = { authorization: "Bot secret-token", "user-agent": "DiscordBot (test, 1)" };
      const body = { content: "x", allowed_mentions: { parse: [] }, nonce: "n".repeat(26) };
      const url = new URL(`https://discord.test/api/v10/channels/${ROOM}/messages`);
      yield* Effect.fork(fake.transports.http({ method: "POST", url, headers, body }));
      yield* (yield* useTestTime()).adjust(10);
      expect(fake.violations().join()).toContain("more than 25 characters");
    }).pipe(Effect.scoped, Effect.runPromise),
  );

  it(
    "keeps text as text, in the Markdown that Discord has",
    withBot(function* ({ send, fake }) {
      yield* send({ text: "<@1> ||x|| -# y", format: "plain" });
      yield* send({ text: "##### deep\n\n---\n\n````\n```\n````" });
      expect(texts(fake)).toEqual(["\\<@1> \\|\\|x\\|\\| -# y", "### deep\n\n───\n\n```\n``\u200b`\n```"]);
    }),
  );

  it(
    "splits a long code block into whole ones",
    withBot(function* ({ send, fake }) {
      const code = Array.from({ length: 500 }, (_, line) => `line number ${line}`).join("\n");
      yield* send({ text: `\`\`\`js ${"x".repeat(1990)}\n${code}\n\`\`\`` });
      expect(
        texts(fake)
          .slice(1)
          .map((text) => /```js\n(.*)\n```$/s.exec(text)[1])
          .join("\n"),
      ).toBe(code);
      expect(texts(fake).join().match(/x/g)).toHaveLength(1990);
    }),
  );

  it.each([
    [403, 50013, {}, { kind: "permission" }],
    [400, 50083, { threadId: THREAD }, { kind: "permission" }],
    [404, 10003, {}, { kind: "not_found", missing: "conversation" }],
    [404, 10003, { threadId: THREAD }, { kind: "not_found", missing: "thread" }],
  ])("fails on %i with code %i", (status, code, address, failure) =>
    withBot(function* ({ send, fake }) {
      fake.answerOnce(POST, { status, json: { code, message: "No" } });
      expect(yield* send({ text: "hi", ...address })).toMatchObject({ status: "failed", failure });
      expect(fake.visible()).toEqual([]);
    })(),
  );

  it(
    "holds every channel back for a global rate limit",
    withBot(function* ({ gateway, send, fake }) {
      fake.answerOnce(POST, { status: 429, json: { message: "Slow down", retry_after: 7.5, global: true } });
      yield* gateway.submit({ account: "bot", to: ROOM, text: "one" });
      yield* gateway.advance("1 second");
      yield* send({ to: `user:${PERSON.id}`, text: "two" });
      const [first, second] = fake.callsTo(POST);
      expect(second.at - first.at).toBeGreaterThanOrEqual(7500);
      expect(fake.visible().find(({ text }) => text === "two").channel_id).toBe(DM);
    }),
  );

  it(
    "drops a quote that it may not make, and says too many buttons in words",
    withBot(function* ({ send, fake }) {
      fake.answerOnce(POST, { status: 400, json: { code: 160002, message: "No history" } });
      yield* send({ text: "hi", replyToId: "1" });
      yield* send({
        text: "Pick",
        buttons: Array.from({ length: 26 }, (_, n) => ({ label: `b${n}`, value: `b${n}` })),
      });
      expect(fake.visible()).toMatchObject([
        { replyToId: undefined },
        { hasButtons: false, text: expect.stringContaining("b25") },
      ]);
    }),
  );

  it(
    "does not bring back a message that was deleted before its nonce was repeated",
    withBot(function* (bot) {
      const intent = yield* outageDuring(bot, "hi", "after", "10 seconds", () => bot.fake.messages.pop());
      expect([intent.status, bot.fake.visible()]).toEqual(["sent", []]);
    }),
  );

  it(
    "after the nonce has lapsed, finds a message by its looks, but not an earlier twin",
    withBot(function* (bot) {
      expect((yield* outageDuring(bot, "same", "after", "10 minutes")).possibleDuplicate).toBeFalsy();
      yield* bot.send({ text: "same" });
      expect((yield* outageDuring(bot, "same", "before", "10 minutes")).possibleDuplicate).toBe(true);
      expect(texts(bot.fake)).toEqual(["same", "same", "same"]);
    }),
  );
});

describe("Discord: previews", () => {
  const file = { name: "a.txt", content: Buffer.from("abc") };
  it.each([
    ["media", () => slowly({ type: "final", text: "done", attachments: [file] }), { text: "done", hasFile: true }],
    [
      "an explicit reply",
      () => slowly({ type: "final", text: "done", replyToId: "7" }),
      { text: "done", replyToId: "7" },
    ],
    [
      "an error",
      () => Stream.fail(new AgentError({ message: "billing" })),
      { text: expect.not.stringMatching(/draft|billing/) },
    ],
  ])("gives way to a fresh message on %s", (_, ending, final) =>
    withBot(
      function* ({ gateway, fake }) {
        yield* fake.say("hi", { channel_id: DM });
        yield* gateway.until(() => fake.visible().length > 0);
        const [draft] = fake.visible();
        expect(draft).toMatchObject({ text: "draft", silent: true });
        yield* gateway.advance("20 seconds");
        expect(fake.visible()).toMatchObject([{ ...final, silent: false }]);
        expect(fake.visible()[0].id).not.toBe(draft.id);
      },
      { answer: () => Stream.concat(slowly("draft", " more", " yet"), ending()) },
    )(),
  );
});

describe("Discord: receiving", () => {
  it(
    "answers a mention in its thread, for a role, and ignores notices and other talk",
    withBot(
      function* ({ gateway, fake, turns }) {
        const mentions = [BOT];
        yield* fake.say("chatter");
        yield* fake.say(`<@${BOT.id}>`, { type: 6, mentions });
        yield* fake.say(`<@${BOT.id}> hook`, { webhook_id: "1", mentions });
        yield* fake.say(5);
        yield* fake.say(`<@${BOT.id}> hello`, { channel_id: THREAD, mentions });
        yield* gateway.advance("5 seconds");
        expect(turns).toMatchObject([{ text: "hello", conversation: { id: ROOM, threadId: THREAD, parentId: GUILD } }]);
        expect(fake.visible()).toMatchObject([{ text: "re: hello", threadId: THREAD }]);
      },
      { settings: { groups: "allowlist", allowFrom: [`role:${ROLE}`] } },
    ),
  );

  it(
    "brings back a long button value, and answers the press",
    withBot(function* ({ gateway, fake, send, heard }) {
      const value = "v".repeat(300);
      yield* send({
        text: "Pick",
        buttons: [
          { label: "A", value },
          { label: "B", value },
          { label: "C", url: "https://x.test" },
        ],
      });
      const [message] = fake.visible();
      const data = message.components[0].components[1];
      const where = { channel_id: ROOM, guild_id: GUILD, member: { user: PERSON } };
      yield* fake.dispatch("INTERACTION_CREATE", {
        id: fake.nextId(),
        type: 3,
        token: "press-token",
        ...where,
        message,
        data,
      });
      yield* gateway.advance("1 second");
      expect(heard()).toEqual([value]);
      expect(fake.callsTo("POST /interactions/:/press-token/callback")).toMatchObject([{ body: { type: 6 } }]);
    }),
  );

  it(
    "downloads a file from a fresh address, and stores none",
    withBot(function* ({ gateway, fake, turns }) {
      yield* fake.say("", {
        channel_id: DM,
        attachments: [{ id: "5", content_type: "image/png", url: "https://cdn.test/a?hm=sig" }],
      });
      yield* gateway.until(() => turns.length > 0);
      expect(JSON.stringify(yield* gateway.inbox)).not.toContain("hm=sig");
      expect(String(yield* gateway.run(turns[0].media[0].content))).toBe("bytes");
    }),
  );

  it(
    "drops another account's failure notice by its receipt, but not the same words",
    withBot(
      function* ({ gateway, fake, send, heard }) {
        // The notice comes back under its own id, as another bot in the room would see it.
        const other = { id: "900000000000000010", bot: true };
        const id = fake.nextId();
        fake.answerOnce(POST, { json: { id } });
        yield* send({ text: "It failed", origin: gatewayFailureOrigin("missing_api_key") });
        yield* fake.say("It failed", { id, author: other });
        yield* gateway.advance("5 seconds");
        expect((yield* gateway.inbox).at(-1).reason).toBe("gateway_failure_echo");
        yield* fake.say("It failed", { author: other });
        yield* gateway.advance("5 seconds");
        expect(heard()).toEqual(["It failed"]);
      },
      { settings: { allowBots: true, requireMention: false } },
    ),
  );
});

describe("Discord: the gateway", () => {
  it(
    "resumes after a drop, a request to reconnect, unanswered heartbeats and a restart",
    withBot(function* ({ gateway, fake, heard }) {
      yield* fake.drop(4000);
      yield* fake.say("one");
      yield* gateway.advance("5 minutes");
      fake.gatewayRules.answersHeartbeats = false;
      yield* gateway.until(() => fake.greetings.length === 3, "90 seconds");
      fake.gatewayRules.answersHeartbeats = true;
      yield* fake.frame({ op: 7 });
      yield* gateway.advance("5 seconds");
      yield* gateway.crash;
      yield* fake.say("two");
      yield* gateway.start();
      yield* gateway.advance("5 seconds");
      expect([ops(fake), heard()]).toEqual([
        ["identify", "resume", "resume", "resume", "resume"],
        ["one", "two"],
      ]);
    }, everyone),
  );

  it(
    "keeps its session through a network outage",
    withBot(function* ({ gateway, fake, connected }) {
      fake.gatewayRules.reachable = false;
      yield* fake.drop();
      yield* gateway.advance("3 seconds");
      fake.gatewayRules.reachable = true;
      yield* connected;
      expect(ops(fake)).toEqual(["identify", "resume"]);
    }),
  );

  it(
    "reads from history what a lost session missed, through a rate limit and a crash",
    withBot(
      function* (bot) {
        const { gateway, fake, heard } = bot;
        yield* fake.say("before", { channel_id: DM });
        yield* gateway.advance("5 seconds");
        yield* gateway.crash;
        fake.endSession();
        const missed = Array.from({ length: 120 }, (_, n) => `m${n}`);
        for (const text of missed) yield* fake.say(text);
        yield* fake.say("secret", { channel_id: HIDDEN });
        yield* fake.say("in thread", { channel_id: THREAD });
        yield* fake.say("direct", { channel_id: DM });
        yield* gateway.advance("10 minutes");
        const history = "GET /channels/:/messages";
        fake.answerOnce(history, { status: 429, json: { message: "Slow down", retry_after: 2 } }, 3);
        yield* gateway.start();
        yield* gateway.until(() => fake.callsTo(history).length === 4);
        yield* gateway.restart;
        yield* gateway.advance("10 seconds");
        // A turn that the crash interrupted runs again, under the same id.
        const once = [...new Map(bot.turns.map((turn) => [turn.id, turn.text])).values()];
        expect(once.filter((text) => /^m\d/.test(text))).toEqual(missed);
        expect(heard().filter((text) => !/^m\d/.test(text))).toEqual(["before", "direct", "in thread"]);
        expect(fake.logins()).toHaveLength(2);
      },
      {
        settings: { requireMention: false, groups: "allowlist", allowFrom: [`role:${ROLE}`] },
        answer: () => Stream.succeed({ type: "final", text: "NO_REPLY" }),
      },
    ),
  );

  it(
    "never answers what was said before its first connection",
    withBot(function* ({ gateway, fake, heard, connected }) {
      fake.messages.push({
        id: String(BigInt(fake.nextId()) - (5000n << 22n)),
        channel_id: ROOM,
        author: PERSON,
        content: "old",
      });
      yield* fake.say("new");
      yield* fake.drop(4009);
      yield* gateway.advance("10 seconds");
      yield* connected;
      expect([ops(fake), heard()]).toEqual([["identify", "identify"], ["new"]]);
    }, everyone),
  );

  it.each([
    ["a close", (connection) => connection.close(4000)],
    ["a session said to be resumable", (connection) => connection.send('{"op":9,"d":true}')],
  ])("ends a resume loop of %s: the delay grows, and then it identifies", (_, onResume) =>
    withBot(function* ({ gateway, fake, status }) {
      yield* gateway.advance("1 minute");
      Object.assign(fake.gatewayRules, { onResume, closeOnIdentify: 4000 });
      yield* fake.drop();
      yield* gateway.advance("3 minutes");
      expect(ops(fake).slice(1, 5)).toEqual(["resume", "resume", "resume", "identify"]);
      const gaps = fake.greetings.slice(2).map(({ at }, index) => at - fake.greetings[index + 1].at);
      expect(gaps[0]).toBeLessThan(1500);
      expect(Math.min(...gaps.slice(7))).toBeGreaterThan(15_000);
      fake.gatewayRules.closeOnIdentify = undefined;
      yield* gateway.until(() => status().state === "connected", "2 minutes");
    })(),
  );

  it.each([true, false])(
    "stays inside ten logins a day through a storm of restarts (Discord counts: %s)",
    (countsLogins) =>
      withBot(
        function* ({ gateway, fake, status }) {
          for (let restarts = 0; restarts < 14; restarts++) {
            fake.endSession();
            yield* gateway.restart;
            yield* gateway.advance("8 seconds");
          }
          expect(fake.logins()).toHaveLength(9);
          expect(status()).toMatchObject({
            state: "reconnecting",
            reason: expect.stringMatching(/10 logins a day.*2027-01-02/),
          });
          yield* gateway.time.leap("24 hours");
          yield* gateway.until(() => status().state === "connected", "1 minute");
        },
        { fake: { allowance: 10, countsLogins } },
      )(),
  );

  it(
    "connects without the content intent, and says what is missing",
    withBot(
      function* ({ status }) {
        yield* Effect.void;
        expect(status().warnings).toEqual([expect.stringContaining("Message Content Intent")]);
      },
      { fake: { contentIntent: false } },
    ),
  );

  it(
    "parks on a fatal close, and spends no more logins",
    withBot(function* ({ gateway, fake, status }) {
      yield* fake.drop(4014);
      yield* gateway.advance("2 minutes");
      expect(status()).toMatchObject({ state: "parked", reason: expect.stringContaining("Message Content Intent") });
      expect(ops(fake)).toEqual(["identify"]);
    }),
  );
});
