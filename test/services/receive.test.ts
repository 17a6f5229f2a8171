import { describe, expect } from "@effect/vitest";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { gatewayFailureOrigin } from "../../src/domain/message/Origin.js";
import { AgentError } from "../../src/domain/turn/AgentEvent.js";
import { OriginCodec } from "../../src/services/account/OriginCodec.js";
import { approvePairing, listPairings, revokePairing } from "../../src/services/inbound/Pairings.js";
import { Inbox } from "../../src/services/ports/store/Inbox.js";
import { faultAt } from "../../src/testing/index.js";
import { ALICE } from "../channels/telegram/fake.js";
import { agentOf, NOTICE, onQa, onTelegram, openQa } from "./harness.js";

const slow = (turn) => [5000, `re: ${turn.text}`];
const GROUP = { conversation: "room", mentioned: true };
/** The webhook's body is the events themselves. */
const rawEvents = { webhook: ({ body }, receiver) => Effect.as(receiver.accept(...JSON.parse(body)), {}) };
const post = (w, events, cursor?) => w.gateway.webhook("chat", { body: cursor ? [events, cursor] : [events] });
const eventOf = (id, text = id, more = {}) => ({
  kind: "message",
  key: id,
  message: { id, text, target: { kind: "direct", id: "you" }, sender: { id: "you" }, ...more },
});

describe("ack policies", () => {
  const choosing = (point) => ({
    receive: {
      ackPolicy: "manual",
      webhook: ({ body }, receiver) =>
        Effect.as(
          Effect.flatMap(receiver.accept(...JSON.parse(body)), (points) => points[point]),
          {},
        ),
    },
  });
  const policy = (ack) => ({ ack, adapter: { receive: rawEvents } });

  // The event arrives at the start of another's five-second turn, and then has its own.
  for (const [name, options, ms, status] of [
    ["after_receive_record, the default", policy(undefined), 0, "pending"],
    ["after_agent_dispatch", policy("after_agent_dispatch"), 5000, "running"],
    ["after_durable_send", policy("after_durable_send"), 10_000, "done"],
    ["manual, once recorded", { adapter: choosing("recorded") }, 0, "pending"],
    ["manual, once dispatched", { adapter: choosing("dispatched") }, 5000, "running"],
    ["manual, once completed", { adapter: choosing("completed") }, 10_000, "done"],
  ]) {
    onQa(name, { ...options, agent: slow }, function* (w) {
      const began = w.gateway.time.now();
      yield* post(w, [eventOf("a"), eventOf("b")]);
      expect([w.gateway.time.now() - began, (yield* w.gateway.inbox)[1].status]).toEqual([ms, status]);
      w.gateway.setStoreDown(true);
      if (!options.adapter.receive.ackPolicy) expect((yield* post(w, [eventOf("c")])).status).toBe(503);
    });
  }

  const lossy = { adapter: { capabilities: { receive: { lossWindow: "Nothing is redelivered." } } } };
  for (const [name, options] of [
    ["immediate", { ack: "immediate" }],
    ["a platform that never redelivers", lossy],
  ]) {
    onQa(`${name}: events wait in order for the store`, options, function* (w) {
      yield* w.wait(0);
      w.gateway.setStoreDown(true);
      expect([(yield* w.say("a")).status, (yield* w.say("b")).status]).toEqual([200, 200]);
      w.gateway.setStoreDown(false);
      yield* Effect.all([w.say("c"), w.wait()]);
      expect(w.heard()).toEqual(["a", "b", "c"]);
    });
  }

  onTelegram(
    "a shared cursor moves once events are stored, whatever the policy",
    { ack: "after_durable_send", agent: slow },
    function* (w) {
      yield* w.wait(0);
      w.gateway.setStoreDown(true);
      w.fake.say("hi", { threadId: 7 });
      yield* w.wait();
      expect(w.fake.unacknowledged()).toHaveLength(1);
      w.gateway.setStoreDown(false);
      yield* w.gateway.until(() => w.fake.unacknowledged().length === 0);
      expect(w.texts()).toEqual([]);
      yield* Effect.all([w.gateway.restart, w.wait()]);
      expect(w.fake.visible(ALICE.id)).toMatchObject([{ text: "re: hi", threadId: 7 }]);
    },
  );
});

describe("the inbox", () => {
  const raw = { adapter: { receive: rawEvents } };

  onQa("an unreadable event is recorded and passed", raw, function* (w) {
    yield* post(w, [
      { kind: "message", key: "bad" },
      { kind: "ignored", key: "odd", reason: "a sticker" },
      eventOf("a"),
    ]);
    expect(yield* w.endings).toEqual([
      "dropped: the channel gave a malformed event",
      "dropped: a sticker",
      "done: answered",
    ]);
  });

  onQa("Matrix sync repeats itself", raw, function* (w) {
    for (const [cursor, ids] of Object.entries({ t1: "bc", t2: "cab", t3: "dda" }))
      yield* post(
        w,
        [...ids].map((id) => eventOf(id)),
        cursor,
      );
    expect(w.heard()).toEqual(["b", "c", "a", "d"]);
  });

  onQa("Retries thrown away", {}, function* (w) {
    yield* Effect.all([w.say("hi", { id: "e" }), w.wait("6 minutes"), w.say("hi", { id: "e" }), w.wait()]);
    expect(w.heard()).toEqual(["hi"]);
  });

  onQa("Slack redelivery", { agent: slow }, function* (w) {
    const began = w.gateway.time.now();
    const copy = w.say("hi", { id: "e" });
    const [one, two, , three, four] = yield* Effect.all([copy, copy, w.gateway.restart, copy, copy]);
    expect([[one, two, three, four].map(({ status }) => status), w.gateway.time.now()]).toEqual([
      [200, 200, 200, 200],
      began,
    ]);
    yield* w.wait();
    expect([w.texts(), new Set(w.turns.map(({ id }) => id)).size]).toEqual([["re: hi"], 1]);
  });

  onQa("Marked seen before it was safe", { agent: slow }, function* (w) {
    yield* Effect.all([w.say("a"), w.say("b"), w.gateway.restart, w.wait("20 seconds")]);
    expect(w.texts()).toEqual(["re: a", "re: b"]);
  });

  const pausingWhenEmpty = Layer.effect(
    Inbox,
    Effect.map(Inbox, (real) => ({
      ...real,
      waiting: (...query) => Effect.tap(real.waiting(...query), (found) => Effect.sleep(found.length === 0 ? 500 : 0)),
    })),
  );
  onQa("Lost wake-up", { provide: pausingWhenEmpty, ...raw }, function* (w) {
    // It must be heard before the first sweep could find it.
    yield* Effect.all([post(w, [eventOf("a"), eventOf("b")]), w.wait(100), post(w, [eventOf("c")]), w.wait(1000)]);
    expect(w.heard()).toEqual(["a", "b", "c"]);
  });

  onQa("Gap during reconnect", {}, function* (w) {
    const ago = (ms) => ({ timestamp: w.gateway.time.now() - ms });
    yield* Effect.all([w.say("old", ago(30 * 86_400_000)), w.say("a", ago(60_000)), w.say("b", ago(1000)), w.wait()]);
    expect([w.heard(), (yield* w.endings)[0]]).toEqual([["a", "b"], "dropped: too_old"]);
  });
});

describe("access", () => {
  const LISTED = { dm: "allowlist", allowFrom: ["ann"] };
  const ANN = { sender: "ann" };

  for (const [name, keys, message, ending] of [
    ["a listed sender", LISTED, ANN, "done: answered"],
    ["an unlisted one", LISTED, {}, "dropped: sender_not_allowed"],
    ["a stranger, by default", { dm: undefined }, {}, "dropped: pairing_required"],
    ["direct chats disabled", { ...LISTED, dm: "disabled" }, ANN, "dropped: sender_not_allowed"],
    ["a group, by default", {}, GROUP, "dropped: sender_not_allowed"],
    ["a listed group", { allowGroups: ["room"] }, GROUP, "done: answered"],
    ["a listed sender in any group", LISTED, { ...GROUP, ...ANN }, "done: answered"],
    ["groups disabled", { ...LISTED, groups: "disabled" }, { ...GROUP, ...ANN }, "dropped: groups_disabled"],
    ["no mention", { groups: "open", recordHistory: false }, { conversation: "room" }, "dropped: not_mentioned"],
    ["no mention needed", { groups: "open", requireMention: false }, { conversation: "room" }, "done: answered"],
    ["a button press", { groups: "open" }, { conversation: "room", kind: "interaction" }, "done: answered"],
    ["a bot", {}, { isBot: true }, "dropped: bots_not_allowed"],
    ["a bot, allowed", { allowBots: true }, { isBot: true }, "done: answered"],
    ["the account itself", { allowBots: true }, { sender: "waybill", isBot: true }, "dropped: self_echo"],
    ["a reaction", {}, { kind: "reaction" }, "done: reaction_starts_no_turn"],
    ["a command in one's own chat", {}, { text: "/new" }, "done: command"],
    ["a stranger's command to a group", { groups: "open" }, { ...GROUP, text: "/new" }, "dropped: command_not_allowed"],
    ["a stranger's decision", {}, { text: "/approve" }, "dropped: command_not_allowed"],
    ["commandsFrom", { ...LISTED, commandsFrom: ["bob"] }, { ...ANN, text: "/new" }, "dropped: command_not_allowed"],
  ]) {
    onQa(`${name}: ${ending}`, keys, function* (w) {
      yield* Effect.all([w.say("private words", message), w.wait(1)]);
      expect([yield* w.endings, w.turns.length]).toEqual([[ending], Number(ending === "done: answered")]);
      if (ending.startsWith("dropped")) expect(JSON.stringify(yield* w.gateway.inbox)).not.toContain("private words");
      expect(w.gateway.logs.join()).not.toContain("private words");
    });
  }

  onQa(
    "roles and aliases are matched, and names are not",
    { dm: "allowlist", allowFrom: ["ann", "role:mod"], adapter: { receive: rawEvents } },
    function* (w) {
      const senders = {
        role: { roles: ["mod"] },
        alias: { aliases: ["ann"] },
        name: { name: "ann", username: "ann" },
        id: { id: "role:mod" },
      };
      yield* post(
        w,
        Object.entries(senders).map(([how, sender]) => eventOf(how, how, { sender: { id: "x", ...sender } })),
      );
      expect(w.heard()).toEqual(["role", "alias"]);
    },
  );

  onQa(
    "pairing: one prompt, then approval lets the sender in, and revoking shuts them out",
    { dm: undefined },
    function* (w) {
      yield* Effect.all([w.say("a"), w.wait(1), w.gateway.restart, w.say("b"), w.wait()]);
      const [{ code }] = yield* w.gateway.run(listPairings);
      expect(w.texts()).toEqual([expect.stringContaining(code)]);
      expect((yield* Effect.flip(w.gateway.run(approvePairing("WRONG"))))._tag).toBe("NotFound");
      yield* Effect.all([w.gateway.run(approvePairing(code.toLowerCase())), w.say("c"), w.say("d", { sender: "eve" })]);
      yield* Effect.all([w.gateway.run(revokePairing("you")), w.say("e"), w.wait()]);
      expect(w.heard()).toEqual(["c"]);
    },
  );

  onQa("Pairing prompts to bystanders: replayed history", { dm: undefined }, function* (w) {
    yield* Effect.all([w.say("hi", { history: true }), w.wait()]);
    expect([w.texts(), yield* w.endings]).toEqual([[], ["dropped: history"]]);
  });

  onQa(
    "Pairing prompts to bystanders: a personal account",
    { dm: undefined, adapter: { capabilities: { personal: true } } },
    function* (w) {
      yield* Effect.all([w.say("hi"), w.wait()]);
      expect([w.texts(), yield* w.endings]).toEqual([[], ["dropped: sender_not_allowed"]]);
    },
  );

  onQa(
    "unmentioned talk is context for the next turn only, and a stranger's never is",
    { allowFrom: ["ann", "bob"] },
    function* (w) {
      for (const sender of ["bob", "eve"]) yield* w.say(`${sender} chats`, { conversation: "room", sender });
      yield* Effect.repeatN(w.say("well?", { ...GROUP, ...ANN }), 1);
      expect(w.turns.map(({ history }) => history)).toMatchObject([[{ name: "bob", text: "bob chats" }], []]);
    },
  );

  for (const [contextVisibility, author, quote, forwarded] of [
    ["allowlist", "eve", undefined, undefined],
    ["allowlist", "ann", "q", "f"],
    ["allowlist_quote", "eve", "q", undefined],
    ["all", "eve", "q", "f"],
  ]) {
    onQa(
      `contextVisibility: ${contextVisibility}, with words by ${author}`,
      { ...LISTED, contextVisibility },
      function* (w) {
        const sender = { id: author };
        yield* w.say("f", { ...ANN, quote: { text: "q", sender }, forwarded: { text: "f", sender } });
        yield* w.wait();
        const [turn] = w.turns;
        expect([turn.quote?.text, turn.forwarded?.text]).toEqual([quote, forwarded]);
        expect(turn.text).toMatch(forwarded ? "[Forwarded message]" : "withheld");
        expect(turn.omitted).toEqual(quote ? undefined : [expect.stringContaining("replies to was withheld")]);
      },
    );
  }
});

describe("routing and sessions", () => {
  const agents = { sales: agentOf(["sales"]), vip: agentOf(["vip"]) };
  const routes = [
    { account: "other", agent: "vip" },
    { sender: "ann", agent: "vip" },
    { conversation: "room", thread: "quiet", agent: "main", observeOnly: true },
    { conversation: "room", agent: "sales" },
  ];
  const routed = { groups: "open", agents, routes, accounts: { other: { channel: "qa" } } };

  onQa("the first rule that matches picks the agent", routed, function* (w) {
    yield* Effect.all([w.say("a", { ...GROUP, sender: "ann" }), w.say("b", GROUP), w.say("c"), w.wait()]);
    expect(w.texts()).toEqual(["vip", "sales", "re: c"]);
  });

  const chatty = ["draft", 2000, { type: "block", text: "block" }, new AgentError({ message: "broken" })];
  onQa("an observer hears, and nothing of it is seen", { ...routed, agent: chatty }, function* (w) {
    yield* Effect.all([w.say("a", { ...GROUP, threadId: "quiet" }), w.wait()]);
    expect([w.heard(), w.everShown, w.calls("typing")]).toEqual([["a"], [], []]);
  });

  const recalling = (turn) =>
    Effect.map(turn.transcript, (past) => ({
      type: "final",
      text: `${turn.text}<${past.filter(({ role }) => role === "user").map(({ text }) => text)}`,
    }));
  onQa(
    "a transcript is bounded, lasts, stays in its thread, and ends at /new",
    { agent: recalling, transcriptTurns: 2 },
    function* (w) {
      yield* Effect.all([
        w.say("a"),
        w.say("b"),
        w.say("c"),
        w.gateway.restart,
        w.say("d"),
        w.say("t", { threadId: "1" }),
      ]);
      yield* Effect.all([w.say("o", { sender: "them" }), w.say("/new"), w.say("e"), w.wait()]);
      expect(w.texts()).toEqual(["a<", "b<a", "c<a,b", "d<b,c", "t<", "o<", "Started a new conversation.", "e<"]);
    },
  );

  onTelegram("Last route wins", { agent: slow, accounts: { other: { channel: "qa", dm: "open" } } }, function* (w) {
    w.fake.say("private");
    yield* w.wait(100);
    yield* w.gateway.webhook("other", { fromOperator: true, body: { text: "hello" } });
    yield* Effect.all([w.submit("notice", { to: "-9", sendAt: w.gateway.time.now() + 1000 }), w.wait()]);
    const other = yield* w.gateway.webhook("other", { fromOperator: true, method: "GET" });
    expect([w.texts(), w.texts(-9)]).toEqual([["re: private"], ["notice"]]);
    expect(JSON.stringify(other)).toSatisfy((chat) => chat.includes("re: hello") && !/private|notice/.test(chat));
  });

  const wordy = (turn) => [
    {
      type: "final",
      text: `**${turn.text}** `.repeat(1500),
      attachments: [{ name: turn.text, content: new Uint8Array(1) }],
    },
  ];
  onTelegram("Thread forgotten", { agent: wordy, pacing: "off" }, function* (w) {
    w.fail({
      times: 2,
      answer: { status: 400, description: "Bad Request: can't parse entities" },
      when: ({ entities }) => entities?.length,
    });
    w.gateway.inject(
      faultAt(({ at, phase, part }) => at === "send" && phase === "before" && part.index === 1, "crash"),
    );
    for (const threadId of [11, 22]) w.fake.say(`t${threadId}`, { threadId });
    yield* w.wait();
    for (const threadId of [11, 22]) {
      const parts = w.fake.visible(ALICE.id).filter((part) => part.threadId === threadId);
      expect(parts.flatMap(({ text }) => text.match(/t\d+/g) ?? [])).toEqual(Array(1500).fill(`t${threadId}`));
      expect(parts.at(-1).media.file.name).toBe(`t${threadId}`);
    }
    expect(w.gateway.crashes()).toBe(1);
  });
});

describe("echoes", () => {
  const BOTS = { groups: "open", allowBots: true, requireMention: false };
  const FROM_BOT = { conversation: "room", sender: "peer", isBot: true };
  const origin = gatewayFailureOrigin("agent_failed_before_reply");

  for (const [name, provide, carried] of [
    ["native metadata", OriginCodec.native, ({ metadata }) => ({ metadata })],
    ["the receipt registry", OriginCodec.registry, ({ id }) => ({ id })],
  ]) {
    onQa(`a failure notice is known by ${name}, never by its words`, { ...BOTS, provide }, function* (w) {
      yield* w.send(NOTICE, { to: "room", origin });
      yield* w.gateway.restart;
      yield* Effect.all([w.say(NOTICE, { ...FROM_BOT, ...carried(w.room.get("1")) }), w.say(NOTICE, FROM_BOT)]);
      expect(yield* w.endings).toEqual(["dropped: gateway_failure_echo", "done: answered"]);
    });
  }

  const lateReceipt = (real) => ({ send: { send: (part) => Effect.zipLeft(real.send.send(part), Effect.sleep(500)) } });
  onQa("an echo that outruns its receipt waits for it", { ...BOTS, adapter: lateReceipt }, function* (w) {
    yield* Effect.all([w.submit(NOTICE, { to: "room", origin }), w.wait(1), w.say(NOTICE, { ...FROM_BOT, id: "1" })]);
    expect(yield* w.endings).toEqual(["dropped: gateway_failure_echo"]);
  });

  const reflecting = (real) => ({
    ...lateReceipt(real),
    receive: rawEvents,
    capabilities: { receive: { reflectsSends: true } },
  });
  onQa("Own echo", { adapter: reflecting }, function* (w) {
    const reflect = (id) => post(w, [eventOf(id, "hello", { possibleEcho: true })]);
    yield* Effect.all([w.submit("hello"), w.wait(1), reflect("early"), w.wait(), w.gateway.restart, reflect("early")]);
    yield* Effect.all([w.send("hello"), w.gateway.restart, reflect("late")]);
    expect(w.heard()).toEqual([]);
    yield* reflect("typed by a person");
    expect(w.heard()).toEqual(["hello"]);
  });

  for (const [name, agent, said] of [
    ["a turn budget ends the exchange", ["and you?"], Array(14).fill("and you?")],
    ["failure notices start no turns", [new AgentError({ message: "down" })], [NOTICE, NOTICE]],
  ]) {
    onQa(`Two bots: ${name}`, { ...BOTS, agent, name: "one" }, function* (one) {
      const both = [one, yield* openQa({ ...BOTS, agent, name: "two" })];
      const relayed = [];
      for (const w of both) yield* w.say("hello", { conversation: "room" });
      for (let round = 0; round < 20; round++) {
        for (const [from, to] of [both, both.toReversed()]) {
          for (const message of from.room.visible().filter((each) => !relayed.includes(each))) {
            relayed.push(message);
            yield* to.say(message.text, { ...FROM_BOT, metadata: message.metadata });
          }
        }
      }
      expect(relayed.map(({ text }) => text)).toEqual(said);
      expect(both.flatMap((w) => w.turns)).toHaveLength(said.length);
    });
  }
});
