import { describe, expect, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import matrix from "../../../src/channels/matrix/index.js";
import { receiptOf } from "../../../src/domain/intent/Intent.js";
import { gatewayFailureOrigin } from "../../../src/domain/message/Origin.js";
import { AgentError } from "../../../src/domain/turn/AgentEvent.js";
import { faultAt, makeTestGateway, useTestTime } from "../../../src/testing/index.js";
import { conform } from "../../support/conform.js";
import { makeHomeserver, refusal, spec } from "./fake.js";

const [ADA, BOB, BOT] = ["@ada:hs.test", "@bob:hs.test", "@bot:hs.test"];
const ORIGIN = "dev.waybill.origin";

/** The crypto package works in real time, so encryption is tested in servers.test.ts. */
const configFor = (server, name = "bot") => ({
  apiUrl: "https://hs.test",
  token: server.login(name).access_token,
  encryption: "off",
});

const roomWith = (server, members, options = {}) => {
  const room = server.createRoom(ADA, options);
  for (const user of members) server.setMember(room, user, user, "join");
  return room;
};

conform("Matrix", {
  channel: matrix,
  platform: Effect.map(makeHomeserver, (server) => {
    const room = roomWith(server, [BOT]);
    const say = (body) => server.post(room, ADA, "m.room.message", { msgtype: "m.text", body });
    return {
      transports: { http: server.http },
      config: configFor(server),
      to: room,
      threadId: say("a thread starts here"),
      say: (text) => Effect.sync(() => void say(text)),
      visible: () =>
        server.shown(room, BOT).map(({ latest, content: { "m.relates_to": relation } }) => ({
          text: latest.body,
          mentions: latest["m.mentions"]?.user_ids,
          threadId: relation?.event_id,
          replyToId: relation?.is_falling_back ? undefined : relation?.["m.in_reply_to"].event_id,
          hasFile: latest.url !== undefined,
          silent: latest.msgtype === "m.notice",
          metadata: latest[ORIGIN],
        })),
      reactions: () => server.eventsIn(room).filter(({ type }) => type === "m.reaction"),
      typing: () => server.typing,
      violations: () => server.violations,
    };
  }),
});

const answerOk = () => Stream.succeed({ type: "final", text: "ok" });

const start = (config = {}, answer = answerOk) =>
  Effect.gen(function* () {
    yield* useTestTime();
    const server = yield* makeHomeserver;
    yield* Effect.addFinalizer(() => Effect.sync(() => expect(server.violations).toEqual([])));
    const [direct, group] = [roomWith(server, [BOT]), roomWith(server, [BOT, BOB], { name: "Ops" })];
    const say = (body, more = {}, room = direct, from = ADA) =>
      server.post(room, from, "m.room.message", { msgtype: "m.text", body, ...more });
    say("said before the first connection");
    const turns = [];
    const run = (turn) => {
      turns.push(turn);
      return answer(turn);
    };
    const account = { channel: matrix, dm: "open", groups: "open", pacing: "off", ...configFor(server), ...config };
    const setup = { accounts: { mx: account }, agents: { main: { run } } };
    const gateway = yield* makeTestGateway({ platform: { http: server.http }, ...setup });
    yield* gateway.advance("1 second");
    return {
      ...{ server, gateway, direct, group, say, turns, setup },
      heard: Effect.map(gateway.advance("20 seconds"), () => turns.map(({ text }) => text)),
      send: (text, fields = {}) => gateway.send({ account: "mx", to: direct, text, ...fields }),
      shown: (room = direct) => server.shown(room, BOT).map(({ latest }) => latest.body),
    };
  });

const scenario = (name, body) => it.scopedLive(name, () => Effect.gen(body));

describe("Matrix sending", () => {
  it.skipIf(!spec)("is checked by a spec that can say no", () => {
    expect(spec.request({ method: "PUT", path: "/rooms/!r/typing/@u", body: { typing: "yes" } })).not.toEqual([]);
  });

  scenario("keeps text as text, and mentions nobody", function* () {
    const { server, direct, send } = yield* start();
    yield* send("**@room** <img src=x> [link](https://example.org/?a=1&b=2)");
    yield* send("<b>@room</b>", { format: "plain" });
    const [styled, plain] = server.shown(direct, BOT).map(({ content }) => content);
    expect(styled.formatted_body).toBe(
      '<p><strong>@room</strong> &lt;img src=x&gt; <a href="https://example.org/?a=1&amp;b=2">link</a></p>',
    );
    expect([plain.body, plain.formatted_body]).toEqual(["<b>@room</b>", undefined]);
    expect([styled["m.mentions"], plain["m.mentions"]]).toEqual([{}, {}]);
  });

  scenario("classifies refusals, and a lost thread never falls back to its room", function* () {
    const { server, gateway, send, shown } = yield* start();
    expect((yield* send("hi", { threadId: "$gone" })).failure).toMatchObject({ kind: "not_found", missing: "thread" });
    expect((yield* send("hi", { to: "!other:hs.test" })).failure.kind).toBe("permission");
    expect((yield* Effect.flip(send("hi", { to: "#ops:hs.test" }))).message).toMatch(/room id/);
    server.intercept = () => refusal(401, "M_UNKNOWN_TOKEN");
    yield* gateway.until(() => gateway.status("mx").state === "parked");
    expect(shown()).toEqual([]);
  });

  scenario("a 429 in one room loses nothing, keeps order and delays no other", function* () {
    const { server, gateway, direct, group, send, shown } = yield* start();
    let refusals = 10;
    server.intercept = ({ body }) =>
      body?.body === "2" && refusals-- > 0 && refusal(429, "M_LIMIT_EXCEEDED", { retry_after_ms: 7000 });
    const began = gateway.time.now();
    for (const text of "1234") yield* gateway.submit({ account: "mx", to: direct, text });
    yield* send("elsewhere", { to: group });
    expect(gateway.time.now()).toBe(began);
    yield* send("5");
    expect(shown()).toEqual([..."12345"]);
    expect(gateway.time.now() - began).toBeGreaterThanOrEqual(70_000);
  });

  for (const [what, outage, newDevice] of [
    ["the transaction id has been forgotten", "25 hours", false],
    ["the token is now another device's", "1 second", true],
  ]) {
    for (const phase of ["before", "after"]) {
      scenario(`sends once after a crash ${phase} the request, when ${what}`, function* () {
        const { server, gateway, direct, setup, shown } = yield* start({ expiresIn: "7d" });
        let reached = false;
        gateway.inject(faultAt((boundary) => (reached ||= boundary.at === "send" && boundary.phase === phase), "hang"));
        const { id } = yield* gateway.submit({ account: "mx", to: direct, text: "once" });
        yield* gateway.until(() => reached);
        yield* gateway.crash;
        for (let n = 0; n < 150; n++) server.post(direct, BOT, "m.room.message", { msgtype: "m.text", body: "filler" });
        yield* gateway.time.leap(outage);
        if (newDevice) Object.assign(setup.accounts.mx, configFor(server));
        yield* gateway.start(setup);
        expect((yield* gateway.settled(id)).status).toBe("sent");
        expect(shown().filter((text) => text === "once")).toHaveLength(1);
      });
    }
  }

  scenario("without encryption, an encrypted room is reported and gets nothing", function* () {
    const { server, gateway, direct, group, say, send, heard, shown } = yield* start();
    yield* send("still clear");
    server.post(direct, ADA, "m.room.encryption", { algorithm: "m.megolm.v1.aes-sha2" }, "");
    server.post(direct, ADA, "m.room.encrypted", { ciphertext: "..." });
    say("in the clear, from a careless client");
    expect(yield* heard).toEqual([]);
    const { failure } = yield* send("secret", { attachments: [{ name: "a.txt", content: Buffer.from("secret") }] });
    expect(failure).toMatchObject({ kind: "permission", message: expect.stringMatching(/encrypted.*encryption: off/) });
    expect(gateway.logs.filter((line) => line.includes("is encrypted, and gets no answers"))).toHaveLength(1);

    server.intercept = (_, path) => path.includes("m.room.encryption") && { status: 404, body: "No such page" };
    expect((yield* send("secret", { to: group })).status).toBe("failed");
    expect([shown(), shown(group), server.media.size]).toEqual([["still clear"], [], 0]);
  });
});

describe("Matrix drafts", () => {
  const slowly = (final) => () =>
    Stream.concat(
      Stream.mapEffect(Stream.make("one ", "two "), (text) =>
        Effect.delay(Effect.succeed({ type: "text", text }), 3000),
      ),
      Stream.fromEffect(Effect.delay(Effect.succeed({ type: "final", ...final }), 6000)),
    );
  const drafting = (final) =>
    Effect.gen(function* () {
      const world = yield* start({}, slowly(final));
      const asked = world.say("go");
      yield* world.gateway.until(() => world.shown().length === 1);
      const all = () => world.server.shown(world.direct, BOT);
      return { ...world, asked, all, draft: all()[0] };
    });

  scenario("a draft becomes the answer, even the largest", function* () {
    const text = `**${'"<ก>" '.repeat(5000).trim()}**`;
    const { heard, all, draft } = yield* drafting({ text });
    yield* heard;
    expect([draft.content.msgtype, all()[0].event_id, all()[0].latest.msgtype]).toEqual([
      "m.notice",
      draft.event_id,
      "m.text",
    ]);
    expect(all().flatMap(({ latest }) => latest.body.match(/ก/g))).toHaveLength(5000);
  });

  scenario("a draft is redacted when the answer has a file or replies to something else", function* () {
    for (const final of [{ attachments: [{ name: "a.txt", content: Buffer.from("a") }] }, { replyToId: "$e/6" }]) {
      const { heard, all, draft } = yield* drafting({ text: "done", ...final });
      yield* heard;
      expect(all().map(({ content }) => content.body)).toEqual(["done"]);
      expect(all()[0].event_id).not.toBe(draft.event_id);
    }
  });

  for (const text of ["one two three", "one two "]) {
    scenario(`another gateway hears "${text}" once it is finished, in its thread`, function* () {
      const keys = { requireMention: false, quote: "never" };
      const { server, gateway, group, say, setup } = yield* start(keys, slowly({ text }));
      server.setMember(group, "@bot2:hs.test", "@bot2:hs.test", "join");
      const turns = [];
      const run = (turn) => Stream.succeed({ type: "final", text: turns.push(turn) && "NO_REPLY" });
      const accounts = { other: { ...setup.accounts.mx, ...configFor(server, "bot2"), allowBots: true } };
      yield* makeTestGateway({ accounts, agents: { main: { run } }, platform: { http: server.http }, seed: 1 });
      const root = say("old", { msgtype: "m.notice" }, group);
      yield* gateway.advance("1 second");
      say("go", { "m.relates_to": { rel_type: "m.thread", event_id: root } }, group);
      yield* gateway.advance("5 seconds");
      const [draft] = server.shown(group, BOT);
      const forged = { msgtype: "m.text", body: "forged", "dev.waybill.key": "k" };
      const relation = { rel_type: "m.replace", event_id: draft.event_id };
      say("* forged", { ...forged, "m.new_content": forged, "m.relates_to": relation }, group, BOB);
      yield* gateway.advance("30 seconds");
      expect(turns.filter(({ sender }) => sender.id !== ADA)).toMatchObject([
        {
          text: text.trim(),
          messageId: draft.event_id,
          sender: { id: BOT, isBot: true },
          conversation: { threadId: root },
        },
      ]);
    });
  }

  scenario("the answer is sent afresh when a moderator has redacted its draft", function* () {
    const { server, heard, shown, draft } = yield* drafting({ text: "done" });
    server.redact(draft.event_id, ADA);
    yield* heard;
    expect(shown()).toEqual(["done"]);
  });
});

describe("Matrix receiving", () => {
  scenario("fills a gap in order, through a failed page", function* () {
    const { server, gateway, say, heard } = yield* start();
    yield* gateway.crash;
    const backlog = Array.from({ length: 260 }, (_, n) => `m${n}`);
    for (const text of backlog) say(text);
    let pages = 0;
    server.intercept = (_, path) => path.endsWith("/messages") && ++pages === 2 && { status: 502 };
    yield* gateway.start();
    expect(yield* heard).toEqual(backlog);
  });

  scenario("handles each event once when syncs overlap", function* () {
    const { server, say, heard } = yield* start();
    server.overlap = 10;
    for (const text of "abc")
      yield* Effect.zipRight(
        Effect.sync(() => say(text)),
        heard,
      );
    expect(yield* heard).toEqual([..."abc"]);
  });

  scenario("joins when its own server invites, and answers only what came after", function* () {
    const { server, gateway, say, heard } = yield* start();
    const [room, foreign] = [server.createRoom(ADA), server.createRoom("@eve:hs.test.example", { invite: [BOT] })];
    say("before the invitation", {}, room);
    server.setMember(room, ADA, BOT, "invite");
    say("before the join", {}, room);
    server.intercept = (_, path) => path.endsWith("/join") && { status: 502 };
    expect(yield* heard).toEqual([]);
    server.intercept = () => undefined;
    yield* gateway.restart;
    expect(yield* heard).toEqual(["before the join"]);
    expect(server.membership(foreign, BOT)).toBe("invite");
  });

  scenario("reads mentions, replies and threads in a group", function* () {
    const { server, group, say, send, heard, turns } = yield* start();
    const own = receiptOf(yield* send("earlier", { to: group })).primaryPlatformMessageId;
    const reply = { "m.in_reply_to": { event_id: own } };
    const thread = { rel_type: "m.thread", event_id: own, is_falling_back: true, ...reply };
    say("bot: pill", { "m.mentions": { user_ids: [BOT] } }, group);
    say("bot: old pill", { formatted_body: `<a href="https://matrix.to/#/${BOT}">bot</a>: old pill` }, group);
    say(`> <${BOT}> earlier\n\nreply`, { "m.relates_to": reply }, group);
    say(`${BOT}.example is someone else`, {}, group);
    say("only in its thread", { "m.relates_to": thread }, group);
    say(`* ${BOT} edited`, { "m.relates_to": { rel_type: "m.replace", event_id: own } }, group);
    yield* heard;
    say(`${BOT}: threaded`, { "m.relates_to": thread }, group);
    expect(yield* heard).toEqual(["pill", "old pill", "reply", "threaded"]);
    expect(turns[2]).toMatchObject({ quote: { text: "earlier" }, sender: { id: ADA, name: "ada" } });
    expect(server.shown(group, BOT).at(-1).content["m.relates_to"]).toMatchObject({
      rel_type: "m.thread",
      event_id: own,
    });
  });

  scenario("a direct chat stops being one when a third person is invited", function* () {
    const { server, direct, say, heard } = yield* start();
    say("private");
    yield* heard;
    server.setMember(direct, ADA, BOB, "invite");
    say("no longer");
    expect(yield* heard).toEqual(["private"]);
  });

  scenario("an edit and a redaction amend the transcript, and a reply brings its file and its thread", function* () {
    const { server, gateway, direct, say, heard, turns } = yield* start();
    const [kept, removed] = [say("first"), say("oops")];
    yield* heard;
    const newContent = {
      msgtype: "m.text",
      body: "plan",
      format: "org.matrix.custom.html",
      formatted_body: '<a href="https://a.test">plan</a>',
    };
    say("* plan", { "m.new_content": newContent, "m.relates_to": { rel_type: "m.replace", event_id: kept } });
    server.post(direct, ADA, "m.room.redaction", { redacts: removed });
    const picture = say("a.png", { msgtype: "m.image", url: "mxc://hs.test/pic" });
    yield* heard;
    const transcript = JSON.stringify(yield* gateway.run(turns.at(-1).transcript));
    expect([transcript.includes("[plan](https://a.test)"), transcript.includes('"oops"')]).toEqual([true, false]);

    say("this", { "m.relates_to": { rel_type: "m.thread", event_id: kept, "m.in_reply_to": { event_id: picture } } });
    yield* heard;
    expect(turns.at(-1)).toMatchObject({ media: [{ name: "a.png" }], thread: [{ messageId: kept }] });
  });

  scenario("gives files to the agent, and passes what it cannot read", function* () {
    const { server, gateway, direct, say, heard, turns } = yield* start();
    server.media.set("pic", Buffer.from("pixels"));
    for (const content of [{}, { msgtype: "m.text", body: 5 }]) server.post(direct, ADA, "m.room.message", content);
    const malformed = server.post(direct, ADA, "m.room.message", null);
    say("about that", { "m.relates_to": { "m.in_reply_to": { event_id: malformed } } });
    say("away.png", { msgtype: "m.image", url: "https://files.example/away.png" });
    say("look", { msgtype: "m.image", filename: "a.png", url: "mxc://hs.test/pic", info: { mimetype: "image/png" } });
    expect(yield* heard).toEqual(["about that", expect.stringContaining("m.image"), "look"]);
    expect(turns[2].media).toMatchObject([{ kind: "image", name: "a.png" }]);
    expect(String(yield* gateway.run(turns[2].media[0].content))).toBe("pixels");
    expect((yield* gateway.inbox).filter(({ reason }) => reason?.startsWith("unreadable"))).toHaveLength(3);
  });

  scenario("reads a gallery as one message, and says that an item is missing", function* () {
    const { server, gateway, say, heard, turns } = yield* start();
    for (const name of ["a", "b"]) server.media.set(name, Buffer.from(`pixels of ${name}`));
    const picture = (name) => ({ itemtype: "m.image", body: `${name}.png`, url: `mxc://hs.test/${name}` });
    say("compare", { msgtype: "dm.filament.gallery", itemtypes: [picture("a"), { itemtype: "x" }, picture("b")] });
    expect(yield* heard).toEqual([expect.stringMatching(/compare.*gallery item/s)]);
    expect(turns[0].media).toMatchObject([{ name: "a.png" }, { name: "b.png" }]);
    expect(String(yield* gateway.run(turns[0].media[1].content))).toBe("pixels of b");
  });

  scenario("drops a listed bot's failure notice before allowBots, by its tag alone", function* () {
    const { group, say, heard } = yield* start({ bots: [BOB], allowBots: true, requireMention: false });
    const tagged = { [ORIGIN]: gatewayFailureOrigin("missing_api_key") };
    say("bot, tagged", tagged, group, BOB);
    say("bot, untagged", {}, group, BOB);
    say("person, tagged", tagged, group, ADA);
    expect(yield* heard).toEqual(["bot, untagged", "person, tagged"]);
  });

  for (const [outcome, answer, turnsInAll] of [
    ["answer", answerOk, 2 + 2 * 3],
    ["fail", () => Stream.fail(new AgentError({ message: "down" })), 2],
  ]) {
    scenario(`two gateways that ${outcome} in one room fall silent`, function* () {
      const keys = { allowBots: true, requireMention: false, botTurnBudget: 3 };
      const { server, group, say, heard, setup } = yield* start(keys, answer);
      server.setMember(group, "@bot2:hs.test", "@bot2:hs.test", "join");
      const accounts = { other: { ...setup.accounts.mx, ...configFor(server, "bot2") } };
      yield* makeTestGateway({ ...setup, accounts, platform: { http: server.http }, seed: 1 });
      yield* heard;
      say("begin", {}, group);
      expect(yield* heard).toHaveLength(turnsInAll);
    });
  }
});
