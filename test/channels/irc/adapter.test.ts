import { readFileSync } from "node:fs";
import { describe, expect, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import * as fc from "effect/FastCheck";
import * as Stream from "effect/Stream";
import { parse } from "yaml";
import irc from "../../../src/channels/irc/index.js";
import { formatLine, parseLine, parseMask } from "../../../src/channels/irc/line.js";
import { receiptOf } from "../../../src/domain/intent/Intent.js";
import { followUp } from "../../../src/services/automation/FollowUp.js";
import { makeTestGateway, useTestTime } from "../../../src/testing/index.js";
import { conform } from "../../support/conform.js";
import { specPath } from "../../support/required.js";
import { play, withBotOn } from "../../support/withBot.js";
import { makeIrcServer } from "./fake.js";

const subject = (ircv3, channel) => ({
  channel,
  platform: Effect.sync(() => {
    const { transports, config, messages, violations, say } = makeIrcServer({ ircv3 });
    return { transports, config, to: "#room", visible: () => messages, say, violations: () => violations };
  }),
});

conform("IRC with IRCv3", subject(true, irc));
// A reply can be marked only where messages have ids.
conform("Plain IRC", subject(false, { ...irc, capabilities: { ...irc.capabilities, threads: undefined } }));

describe("the IRC line format", () => {
  const vectors = (name, check) => {
    const path = specPath(`irc-${name}.yaml`);
    it.skipIf(!path)(`agrees with the ${name} vectors`, () => {
      const { tests } = parse(readFileSync(path, "utf8"));
      expect(tests.length).toBeGreaterThan(5);
      tests.forEach(check);
    });
  };
  const whole = (atoms) => ({ tags: {}, params: [], ...atoms });
  vectors("msg-split", ({ input, atoms }) => expect(parseLine(input), input).toEqual(whole(atoms)));
  vectors("msg-join", ({ atoms, matches }) => expect(matches).toContain(formatLine(whole(atoms))));
  vectors("userhost-split", ({ source, atoms }) => expect(parseMask(source)).toEqual({ user: "", host: "", ...atoms }));

  it("reads back what it writes, and survives anything", () => {
    const word = fc.stringMatching(/^[a-z#][!-~]{0,8}$/);
    const text = fc.fullUnicodeString();
    const line = fc.record({
      tags: fc.dictionary(
        fc.stringMatching(/^\+?[a-z/.]{1,8}$/),
        fc.oneof(text, fc.stringMatching(/^[; \\\r\ns:=]*$/)),
      ),
      source: fc.option(word, { nil: undefined }),
      verb: fc.stringMatching(/^[A-Z]{1,8}$/),
      params: fc.tuple(fc.array(word), text).map(([middle, last]) => [...middle, last]),
    });
    const roundTrip = fc.property(line, text, (written, noise) => {
      expect(parseLine(formatLine(written))).toEqual(written);
      expect(parseLine(noise)?.verb).not.toBe("");
    });
    fc.assert(roundTrip, { seed: 1, numRuns: 300 });
  });
});

const start = (serverOptions = {}, config = {}, prepare = (_server) => {}) =>
  Effect.gen(function* () {
    yield* useTestTime();
    const server = makeIrcServer(serverOptions);
    prepare(server);
    const turns = [];
    const run = (turn) => {
      turns.push(turn);
      return Stream.succeed({ type: "final", text: "ok" });
    };
    const gateway = yield* makeTestGateway({
      platform: server.transports,
      accounts: { irc: { channel: irc, dm: "open", groups: "open", ...server.config, ...config } },
      agents: { main: { run } },
    });
    yield* gateway.advance("1 second");
    const send = (text, fields = {}) => gateway.send({ account: "irc", to: "#room", text, ...fields });
    const heard = (verb) => server.heard.filter((line) => line.verb === verb);
    return { server, gateway, turns, send, heard };
  });

describe("a late answer to a direct message", () => {
  const withBot = withBotOn(irc, (_, ircv3) => Object.assign(makeIrcServer({ ircv3 }), { violations: undefined }));
  const elsewhere = { user: "eve", host: "other.example" };

  it.each([
    ["goes to the same mask", false, {}, { user: "ada", host: "home.example" }, undefined],
    ["goes to the same account at a new mask", true, { account: "Ada" }, { ...elsewhere, account: "Ada" }, undefined],
    ["does not go to another mask", false, {}, elsewhere, /no longer the person/],
    [
      "does not go to another account",
      true,
      { account: "Ada" },
      { ...elsewhere, account: "Eve" },
      /no longer the person/,
    ],
    ["fails when the nickname is gone", true, {}, undefined, /nobody by that name/],
  ])("%s", (_, ircv3, tags, holder, failure) =>
    withBot(
      function* ({ fake, gateway, hear }) {
        fake.ada = holder;
        yield* hear(fake.say("hi", { to: "waybill", tags }), 70);
        expect(fake.messages.map(({ text }) => text)).toEqual(failure ? [] : ["one", "two"]);
        expect(fake.heard.filter(({ verb }) => verb === "WHOIS")).toHaveLength(1);
        const [intent] = yield* gateway.intents;
        expect(intent.failure?.message).toEqual(failure && expect.stringMatching(failure));
      },
      { fake: ircv3, answer: () => play(60, "one\n\ntwo") },
    )(),
  );

  it(
    "two people who use one nickname in turn share no transcript and no follow-up",
    withBot(
      function* ({ fake, gateway, hear, turns }) {
        yield* hear(fake.say("my secret", { to: "waybill" }));
        fake.ada = elsewhere;
        yield* hear(fake.say("what was said?", { to: "waybill", from: "Ada!eve@other.example" }));
        const said = (turn) => Effect.map(gateway.run(turn.transcript), (entries) => entries.map(({ text }) => text));
        expect(yield* said(turns[0])).toEqual(["my secret", "re: my secret"]);
        expect(yield* said(turns[1])).toEqual(["what was said?", "re: what was said?"]);

        const follow = ({ sessionKey }) => gateway.run(followUp({ sessionKey, text: "later", wait: true }));
        expect((yield* follow(turns[0])).intent.failure.message).toMatch(/no longer the person/);
        expect((yield* follow(turns[1])).intent.status).toBe("sent");
      },
      { fake: false },
    ),
  );
});

describe("IRC sending", () => {
  it.scopedLive("fits any text into relayed lines, with no loss and no command or CTCP of its own", () =>
    Effect.gen(function* () {
      const { server, send, heard } = yield* start({ host: "h".repeat(64) }, { username: "abcdefghij" });
      const piece = fc.constantFrom(
        "a",
        "é",
        "ก",
        "😀",
        "x".repeat(200),
        " ",
        "\r\nQUIT",
        "\n",
        "\x01",
        "\0",
        "\x03",
        "\r",
      );
      const kept = (text) => text.replace(/[\s\p{Cc}]/gu, "");
      for (const pieces of fc.sample(fc.array(piece, { minLength: 20, maxLength: 60 }), { seed: 2, numRuns: 15 })) {
        const text = `start ${pieces.join("")}${"😀".repeat(150)}`;
        server.messages.length = 0;
        expect((yield* send(text, { format: "plain" })).status).toBe("sent");
        const shown = server.messages.map((message) => message.text).join("");
        expect(kept(shown)).toBe(kept(text));
        expect(shown).not.toMatch(/\p{Cc}/u);
      }
      expect([server.violations, heard("QUIT")]).toEqual([[], []]);
    }),
  );

  it.scopedLive("splits again when its mask has outgrown a stored line", () =>
    Effect.gen(function* () {
      const { server, gateway } = yield* start();
      const { id } = yield* gateway.submit({ account: "irc", to: "#room", text: "x".repeat(3000) });
      yield* gateway.advance("1 second");
      server.host = "h".repeat(120);
      yield* server.push(`:irc.example 396 waybill ${server.host} :is now your host`);
      expect((yield* gateway.settled(id)).status).toBe("sent");
      expect(server.messages.map(({ text }) => text).join("")).toBe("x".repeat(3000));
      expect(server.violations).toEqual([]);
      expect(server.messages.at(-2).text.length).toBeLessThan(server.messages[0].text.length);
    }),
  );

  it.scopedLive("styles with control codes, a line at a time", () =>
    Effect.gen(function* () {
      const { server, send } = yield* start();
      yield* send("**bold** *it* `code` [docs](https://example.org)\n\n- one\n- two");
      expect(server.messages.map(({ text }) => text)).toEqual([
        "\x02bold\x02 \x1dit\x1d \x11code\x11 docs (https://example.org)",
        "• one",
        "• two",
      ]);
    }),
  );

  it.scopedLive("paces lines across conversations", () =>
    Effect.gen(function* () {
      const { gateway, send, heard } = yield* start();
      yield* gateway.submit({ account: "irc", to: "ada", text: "a\nb\nc\nd" });
      yield* send("1\n2\n3\n4");
      yield* gateway.advance("20 seconds");
      const times = heard("PRIVMSG").map(({ at }) => at);
      expect(times.map((at) => at - times[0])).toEqual([0, 0, 0, 0, 2000, 4000, 6000, 8000]);
    }),
  );

  for (const ircv3 of [true, false]) {
    it.scopedLive(`gives each refusal to the line that caused it (IRCv3: ${ircv3})`, () =>
      Effect.gen(function* () {
        const { server, gateway, send } = yield* start({ ircv3 }, { pacing: "off" });
        server.refuse = ({ verb, params }) =>
          verb === "PRIVMSG" && params[0] === "gone" && ["401", "gone", "secret words"];
        const addresses = ["gone", "#room", "#elsewhere", "ada"];
        const ids = yield* Effect.forEach(addresses, (to) => gateway.submit({ account: "irc", to, text: "hi" }));
        const ended = yield* Effect.forEach(ids, ({ id }) => gateway.settled(id));
        expect(ended.map(({ failure }) => failure?.kind)).toEqual(["not_found", undefined, "permission", undefined]);
        expect(ended[0].failure.message).not.toContain("secret");
        expect(receiptOf(ended[1]).platformMessageIds).toHaveLength(ircv3 ? 1 : 0);
        for (const to of ["a,b", "#a,#b", "$*.example", "a b", "@#room", "#*.example"]) {
          expect((yield* Effect.flip(send("hi", { to })))._tag).toBe("InvalidMessage");
        }
      }),
    );
  }

  it.scopedLive("joins again after a kick, and names what keeps it out", () =>
    Effect.gen(function* () {
      const { server, gateway, send } = yield* start();
      yield* server.push(":op!o@h KICK #room WAYBILL :out");
      yield* gateway.advance("1 second");
      server.refuse = ({ verb }) => verb === "JOIN" && ["474", "#room", "Banned"];
      expect((yield* send("hi")).failure).toMatchObject({
        kind: "permission",
        message: expect.stringMatching(/banned/),
      });
      server.refuse = () => undefined;
      expect((yield* send("hi")).status).toBe("sent");
    }),
  );
});

describe("the IRC connection", () => {
  for (const length of [6, 292, 400]) {
    it.scopedLive(`logs in by SASL with a password of ${length} characters`, () =>
      Effect.gen(function* () {
        const password = "p".repeat(length);
        const { gateway } = yield* start({ password }, { sasl: { account: "bot", password } });
        expect(gateway.status("irc").state).toBe("connected");
      }),
    );
  }

  it.scopedLive("parks on a wrong SASL password, and never goes on without SASL", () =>
    Effect.gen(function* () {
      const sasl = { account: "bot", password: "wrong" };
      expect((yield* start({}, { sasl })).gateway.status("irc")).toMatchObject({ state: "parked" });
      const { gateway, heard } = yield* start({ ircv3: false }, { sasl });
      expect(gateway.status("irc").reason).toMatch(/does not offer SASL/);
      expect(heard("JOIN")).toEqual([]);
    }),
  );

  it.scopedLive("takes a spare nickname, and its own back when that is free", () =>
    Effect.gen(function* () {
      const taken = ["waybill"];
      const { server, gateway, turns } = yield* start({ taken });
      yield* server.say("waybill1: one");
      taken.pop();
      yield* gateway.advance("2 minutes");
      yield* server.say("waybill: two");
      yield* gateway.advance("1 second");
      expect(turns.map(({ text }) => text)).toEqual(["one", "two"]);
    }),
  );

  it.scopedLive("answers PING, and leaves a server that has gone quiet", () =>
    Effect.gen(function* () {
      const { server, gateway, heard } = yield* start();
      yield* server.push("PING :are you there");
      yield* gateway.advance("10 minutes");
      expect([heard("PONG")[0].params, server.connections]).toEqual([["are you there"], 1]);
      server.mute = true;
      yield* gateway.until(() => server.connections === 2, "4 minutes");
    }),
  );
});

describe("IRC receiving", () => {
  it.scopedLive("knows people by account or mask, never by nickname", () =>
    Effect.gen(function* () {
      const allowFrom = ["account:ada", "bob!b@bob.example", "eve"];
      const { server, gateway, turns } = yield* start({}, { dm: "allowlist", allowFrom });
      const to = "Waybill";
      yield* server.say("1", { to, from: "anyone!a@x", tags: { account: "Ada" } });
      yield* server.say("2", { to, from: "Bob!b@bob.example" });
      for (const from of ["ada!a@x", "bob!b@other.example", "eve!e@x"]) yield* server.say("no", { to, from });
      yield* gateway.advance("5 seconds");
      expect(turns.map(({ text, conversation }) => [text, conversation.id])).toEqual([
        ["1", "anyone"],
        ["2", "bob"],
      ]);
    }),
  );

  it.scopedLive("reads mentions, actions, colours and Latin-1, and passes the rest", () =>
    Effect.gen(function* () {
      const { server, gateway, turns } = yield* start();
      yield* server.say("\x02WayBill\x02, \x0304,01red");
      yield* server.say("\x01ACTION waves at waybill\x01");
      yield* server.push(Buffer.from(":a!a@h PRIVMSG #ROOM :waybill: café", "latin1"));
      yield* server.say("waybills are papers");
      yield* server.say("\x01VERSION\x01", { to: "waybill" });
      yield* server.say("waybill: operators only", { to: "@#room" });
      yield* server.say("waybill: beep", { tags: { bot: "" } });
      for (const line of [":a!a@h NOTICE waybill :hi", "", "@", ":x", ":a!a@h PRIVMSG"]) yield* server.push(line);
      yield* gateway.advance("10 seconds");
      expect(turns.map(({ text }) => text)).toEqual(["red", "* Ada waves at waybill", "café"]);
      expect(server.connections).toBe(1);
    }),
  );

  it.scopedLive("asks CHATHISTORY for what it missed, page by page, and checks a nickname before answering it", () =>
    Effect.gen(function* () {
      const { server, gateway, turns } = yield* start({ history: true });
      const log = (msgid, to = "#room", offset = 0) => {
        const tags = { msgid, time: new Date(gateway.time.now() + offset).toISOString() };
        server.log.push({ tags, source: "Ada!ada@home.example", verb: "PRIVMSG", params: [to, `waybill: ${msgid}`] });
        return tags;
      };
      log("before", "#room", -5000);
      yield* gateway.advance("1 second");
      yield* server.say("waybill: live", { tags: log("live") });
      yield* gateway.advance("5 seconds");
      yield* gateway.crash;
      for (const n of [1, 2, 3]) log(`missed${n}`, "#room", n);
      // Thirty more pages.
      for (let n = 10; n < 40; n++)
        server.log.push({
          ...server.log[0],
          tags: { msgid: `talk${n}`, time: new Date(gateway.time.now() + n).toISOString() },
          params: ["#room", "talk"],
        });
      log("private", "waybill", 4);
      log("quit", "#room", 5);
      server.log.at(-1).source = "HistServ!HistServ@localhost";
      log("far", "#room", 40);
      server.log.sort((a, b) => a.tags.time.localeCompare(b.tags.time));
      server.ada = { user: "eve", host: "elsewhere.example" };
      yield* gateway.start();
      yield* gateway.advance("30 seconds");
      yield* gateway.restart;
      yield* gateway.advance("30 seconds");
      const heard = turns.flatMap(({ text }) => text.split("\n\n"));
      expect(heard.toSorted()).toEqual(["far", "live", "missed1", "missed2", "missed3", "private"]);
      expect(server.messages.filter(({ to }) => to !== "#room")).toEqual([]);
    }),
  );

  it.scopedLive("joins the pieces of a long paste, and brings the line that a reply names", () =>
    Effect.gen(function* () {
      const { server, gateway, turns } = yield* start();
      const piece = "word ".repeat(80).trim();
      yield* server.say(`waybill: ${piece}`, { tags: { msgid: "first" } });
      yield* gateway.advance("1 second");
      yield* server.say("the end");
      yield* gateway.advance("5 seconds");
      yield* server.say("waybill: this", { tags: { "+reply": "first" } });
      yield* gateway.advance("5 seconds");
      expect(turns).toMatchObject([{ text: `${piece}\nthe end` }, { text: "this", quote: { text: piece } }]);
    }),
  );

  it.scopedLive("answers from playback only what it missed", () =>
    Effect.gen(function* () {
      const played = (msgid) => ({
        tags: { msgid },
        source: "a!a@h",
        verb: "PRIVMSG",
        params: ["#room", `waybill: ${msgid}`],
      });
      const { server, gateway, turns } = yield* start({}, {}, ({ playback }) => playback.push(played("before")));
      yield* server.say("waybill: live", { tags: { msgid: "live" } });
      yield* gateway.advance("1 second");
      server.playback.push(played("live"), played("missed"));
      yield* gateway.restart;
      yield* gateway.advance("10 seconds");
      expect(turns.map(({ text }) => text)).toEqual(["live", "missed"]);
    }),
  );
});
