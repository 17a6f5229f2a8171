import { describe, expect } from "@effect/vitest";
import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import { AgentError } from "../../src/domain/turn/AgentEvent.js";
import { Journal } from "../../src/layers/storage/Journal.js";
import { retryEvent } from "../../src/services/admin/Repair.js";
import { Inbox } from "../../src/services/ports/store/Inbox.js";
import { faultAt } from "../../src/testing/index.js";
import { ALICE } from "../channels/telegram/fake.js";
import { FILE, NOTICE, onQa, onTelegram, refusal } from "./harness.js";

const slow = (turn) => [5000, `re: ${turn.text}`];
const block = (text) => ({ type: "block", text });
const GROUP = { conversation: "room", mentioned: true };

describe("queue modes", () => {
  for (const [queue, answers] of [
    ["queue", ["re: a", "re: b", "re: c"]],
    ["collect", ["re: a", "re: b\n\nc"]],
    ["interrupt", ["re: c"]],
  ]) {
    onQa(queue, { queue, agent: slow }, function* (w) {
      for (const text of "abc") yield* Effect.all([w.say(text), w.wait(1000)]);
      yield* w.wait("20 seconds");
      expect(w.texts()).toEqual(answers);
      expect((yield* w.gateway.inbox).map(({ status }) => status)).toEqual(["done", "done", "done"]);
    });
  }

  onQa(
    "collect never puts one person's words in another's turn",
    { queue: "collect", groups: "open", agent: slow },
    function* (w) {
      for (const [text, sender] of ["ax", "bx", "cy", "dy"]) yield* w.say(text, { ...GROUP, sender });
      yield* w.wait("20 seconds");
      expect(w.turns.map(({ sender, text }) => [sender.id, text])).toEqual([
        ["x", "a"],
        ["x", "b"],
        ["y", "c\n\nd"],
      ]);
    },
  );

  onQa("a redelivery interrupts nothing", { queue: "interrupt", agent: slow }, function* (w) {
    yield* Effect.all([w.say("a", { id: "e" }), w.wait(1000), w.say("a", { id: "e" }), w.wait()]);
    expect(w.texts()).toEqual(["re: a"]);
  });

  onQa("no more turns run at once than the cap", { maxConcurrentTurns: 2, agent: slow }, function* (w) {
    for (const sender of "abcde") yield* w.say(sender, { sender });
    expect(w.heard()).toEqual(["a", "b"]);
    yield* w.wait("15 seconds");
    expect(w.texts()).toHaveLength(5);
  });

  const endless = { groups: "open", allowFrom: ["owner"], agent: ["thinking", Effect.never] };
  onQa("Stop waits in line", endless, function* (w) {
    yield* Effect.all([w.say("go", GROUP), w.say("more", GROUP), w.say("/stop", GROUP), w.wait()]);
    expect(w.texts()).toEqual(["thinking"]);
    yield* Effect.all([w.say("/stop", { ...GROUP, sender: "owner" }), w.wait(1)]);
    expect([w.texts(), w.heard()]).toEqual([["Stopped."], ["go"]]);
    expect(yield* w.endings).toEqual([
      "done: stopped",
      "dropped: stopped",
      "dropped: command_not_allowed",
      "done: command",
    ]);
  });

  const reading = (turn) =>
    Effect.map(
      Effect.forEach(turn.media, ({ content }) => content),
      (files) => ({ type: "final", text: `${turn.text}: ${files.map((bytes) => Buffer.from(bytes))}` }),
    );
  const slowDownload = (real) => ({ receive: { download: (file) => Effect.delay(real.receive.download(file), 3000) } });
  onTelegram("Album split", { agent: reading, adapter: slowDownload }, function* (w) {
    const item = (id, caption?) => {
      w.fake.addFile(id, Buffer.from(id));
      w.fake.say(undefined, { caption, media_group_id: "album", photo: [{ file_id: id, width: 1, height: 1 }] });
    };
    item("one", "holiday");
    item("two");
    yield* Effect.all([w.wait(1000), w.gateway.crash, w.wait()]);
    item("three");
    yield* Effect.all([w.gateway.start(), w.wait("20 seconds")]);
    expect([w.texts(), w.turns.length]).toEqual([["holiday: one,two,three"], 1]);
  });
});

describe("interrupted turns", () => {
  onQa("a whole turn costs three commits, and a send two", {}, function* (w) {
    const commits = w.gateway.run(Effect.map(Journal, ({ counts }) => counts().commits));
    const [, before, , , afterTurn, , afterSend] = yield* Effect.all([
      w.wait(0),
      commits,
      w.say("hi"),
      w.wait(),
      commits,
      w.send("hi"),
      commits,
    ]);
    expect([afterTurn - before, afterSend - afterTurn]).toEqual([3, 2]);
  });

  onQa("an answer outlives a crash before it is sent, and its turn does not run again", {}, function* (w) {
    w.gateway.inject(faultAt({ at: "send" }, "crash"));
    yield* Effect.all([Effect.ignore(w.say("hi")), w.wait()]);
    expect([w.texts(), w.turns.length, w.gateway.crashes()]).toEqual([["re: hi"], 1, 1]);
  });

  const talkative = [block("one"), block("one"), { type: "media", attachment: FILE }, 5000, "done"];
  onQa("a rerun has the same id, knows what it said, and says none of it twice", { agent: talkative }, function* (w) {
    yield* Effect.all([w.say("hi"), w.wait(1000), w.gateway.restart, w.wait()]);
    expect(w.turns).toMatchObject([
      { attempt: 1, said: [] },
      { id: w.turns[0].id, attempt: 2, said: ["one", "one"] },
    ]);
    expect(w.texts()).toEqual(["one", "one", "", "done"]);
  });

  onQa("a clean shutdown gives the attempt back", { agent: slow }, function* (w) {
    yield* w.say("hi");
    yield* Effect.repeatN(Effect.all([w.wait(100), w.gateway.stop, w.gateway.start()]), 7);
    yield* w.wait();
    expect([w.texts(), w.turns.at(-1).attempt]).toEqual([["re: hi"], 1]);
  });

  onQa("Two owners of one reply", {}, function* (w) {
    w.fail({ times: 2, answer: refusal("transient") });
    w.fail({ answer: refusal("invalid_payload") });
    yield* Effect.all([w.say("hi", { id: "e" }), w.wait(100), w.gateway.restart, w.say("hi", { id: "e" }), w.wait()]);
    expect([w.texts(), (yield* w.gateway.intents).length]).toEqual([["re: hi"], 1]);
  });

  const poisoned = (turn) => (turn.text === "A" ? [Effect.die("unclassified")] : [`re: ${turn.text}`]);
  onQa("Poison update", { agent: poisoned }, function* (w) {
    yield* Effect.all([w.say("A"), w.say("B"), w.say("C", { sender: "them" }), w.wait(1)]);
    expect(w.texts()).toEqual(["re: C"]);
    yield* w.wait("1 minute");
    expect([w.heard().join(""), w.texts("you")]).toEqual(["ACAAAAB", [NOTICE, "re: B"]]);
    expect((yield* w.endings)[0]).toBe("dead: unclassified");
  });

  const host = { killed: false };
  const kill = Effect.sync(() => Object.assign(host, { killed: true }));
  const deadly = (turn) => (turn.text === "kill" ? [100, kill, Effect.never] : [1000, "survived"]);
  onQa(
    "Turn that survives restarts: it is stopped at its cap, and takes no other with it",
    { agent: deadly },
    function* (w) {
      yield* Effect.all([w.say("kill"), w.say("innocent", { sender: "them" })]);
      while (yield* w.gateway.time.runUntil(() => host.killed, "10 seconds")) {
        host.killed = false;
        yield* w.gateway.restart;
      }
      expect([w.gateway.crashes(), w.texts("them"), w.texts("you")]).toEqual([5, ["survived"], [NOTICE]]);
      expect(yield* w.endings).toEqual(["dead: It did not finish in 5 attempts", "done: answered"]);
    },
  );

  onQa("Turn that survives restarts: a redelivered command runs once", {}, function* (w) {
    yield* Effect.repeatN(Effect.all([w.say("/new", { id: "e" }), w.wait(1), w.gateway.restart]), 2);
    expect(w.texts()).toEqual(["Started a new conversation."]);
  });

  const failing = [new AgentError({ message: "down" })];
  onQa("Lifecycle spam: failure notices are throttled across restarts", { agent: failing }, function* (w) {
    yield* Effect.repeatN(Effect.all([w.say("hi"), w.wait(500), w.gateway.restart]), 99);
    expect([w.texts(), w.turns.length]).toEqual([[NOTICE], 100]);
    // The other 99 share one at the end of the minute.
    yield* w.wait("5 minutes");
    expect(w.texts()).toEqual([NOTICE, NOTICE]);
  });

  const moody = (turn) => (turn.text === "fine" ? ["ok"] : failing);
  onQa(
    "a failure notice is put off only for someone who has just had it",
    { agent: moody, groups: "open" },
    function* (w) {
      for (const [text, sender] of [
        ["a", "ann"],
        ["b", "ann"],
        ["c", "bob"],
        ["fine", "bob"],
        ["d", "ann"],
      ])
        yield* Effect.all([w.say(text, { ...GROUP, sender }), w.wait(1000)]);
      expect(w.texts()).toEqual([NOTICE, NOTICE, "ok", NOTICE]);
      yield* w.wait("57 seconds");
      expect(w.texts().slice(4)).toEqual([NOTICE]);
      w.gateway.time.stepClock(-86_400_000);
      yield* Effect.all([w.wait("61 seconds"), w.say("e", { ...GROUP, sender: "ann" }), w.wait(1000)]);
      expect(w.texts().length).toBe(6);
    },
  );

  onQa(
    "Lock expires mid-turn: a long turn is never overlapped",
    { agent: (turn) => [150_000, turn.text] },
    function* (w) {
      yield* Effect.all([w.say("a"), w.say("b"), w.wait("149 seconds")]);
      expect(w.heard()).toEqual(["a"]);
    },
  );

  onQa(
    "Lock expires mid-turn: a worker that lost its turn has its answer refused",
    { agent: slow, live: "off" },
    function* (w) {
      yield* Effect.all([w.say("a"), w.wait(1000)]);
      const [before] = yield* w.gateway.inbox;
      const after = { ...before, status: "done", reason: "by another", version: before.version + 1 };
      yield* Effect.all([w.gateway.run(Effect.flatMap(Inbox, ({ update }) => update(before, after, []))), w.wait()]);
      expect([w.texts(), yield* w.endings]).toEqual([[], ["done: by another"]]);
    },
  );

  const mended = (turn) => [block("so far"), ...(turn.said.length === 0 ? failing : ["at last"])];
  onQa("an operator's retry goes on from what was said", { agent: mended }, function* (w) {
    yield* Effect.all([w.say("hi"), w.wait(1)]);
    yield* Effect.all([w.gateway.run(retryEvent((yield* w.gateway.inbox)[0])), w.wait()]);
    expect(w.texts()).toEqual(["so far", NOTICE, "at last"]);
  });
});

describe("bad agents", () => {
  const repeating = (event) => Stream.repeatValue(event);

  for (const [name, bad, reason] of [
    ["hangs", [Effect.never], "took longer than 20 s"],
    ["cannot be interrupted", [Effect.uninterruptible(Effect.sleep(25_000)), block("late")], "took longer than 20 s"],
    ["gives rubbish", [{ type: "text", text: 7 }], "not an event"],
    ["gives no stream", "hello", "dead: "],
    ["streams without end", repeating({ type: "text", text: "x".repeat(1000) }), "grew past 500000"],
    ["answers at too great a length", [{ type: "final", text: "x".repeat(500_001) }], "longer than 500,000"],
    ["names a path", [{ type: "media", attachment: { url: "file:///tmp/a.png" } }], "http or https"],
    ["dies in mid-stream", ["half", 1000, new AgentError({ message: "reset" })], "failed: reset"],
  ]) {
    const agent = (turn) => (turn.text === "bad" ? bad : [`re: ${turn.text}`]);
    onQa(
      `one that ${name} ends its own turn with a reason, and delays no other chat`,
      { agent, turnTimeout: "20s" },
      function* (w) {
        yield* Effect.all([w.say("bad"), w.say("next"), w.say("other", { sender: "them" }), w.wait(1)]);
        expect(w.texts("them")).toEqual(["re: other"]);
        yield* w.wait("40 seconds");
        expect([w.texts("you"), (yield* w.endings)[0]]).toEqual([
          [NOTICE, "re: next"],
          expect.stringContaining(reason),
        ]);
      },
    );
  }

  onQa("one that floods the chat is cut off", { agent: repeating(block("again")) }, function* (w) {
    yield* Effect.all([w.say("hi"), w.wait()]);
    expect([w.texts().length, w.texts().at(-1)]).toEqual([201, NOTICE]);
  });

  const billing = [{ type: "progress", text: "working" }, 2000, new AgentError({ message: "MARKED billing error" })];
  onQa("Errors and reasoning shown", { agent: billing, groups: "open" }, function* (w) {
    yield* Effect.all([w.say("a", GROUP), w.say("b", GROUP), w.wait()]);
    expect(w.texts()).toEqual([NOTICE]);
    expect(w.everShown.join()).not.toContain("MARKED");
    expect(w.gateway.logs.join()).toContain("MARKED billing error");
  });
});

describe("answers", () => {
  for (const [quote, quoted] of [
    [undefined, [undefined, "g"]],
    ["always", ["d", "g"]],
    ["never", [undefined, undefined]],
  ]) {
    onQa(`quote: ${quote ?? "groups, the default"}`, { quote, groups: "open" }, function* (w) {
      yield* Effect.all([w.say("a", { id: "d" }), w.say("b", { ...GROUP, id: "g" }), w.wait(1)]);
      expect(w.room.visible().map(({ replyToId }) => replyToId)).toEqual(quoted);
    });
  }

  const rich = [
    {
      type: "final",
      text: "Pick",
      reaction: "🦄",
      buttons: [{ label: "Go", value: "go" }],
      poll: { question: "Q", options: ["a", "b"] },
    },
  ];
  onTelegram(
    "buttons and a poll arrive, a refused reaction costs neither, and a press is a turn",
    { agent: rich },
    function* (w) {
      w.fake.say("hi");
      yield* w.wait();
      expect(w.fake.visible(ALICE.id)).toMatchObject([{ text: "Pick" }, { poll: { options: ["a", "b"] } }]);
      w.fake.press(ALICE.id, "Go");
      yield* w.wait();
      expect(w.heard()).toEqual(["hi", "go"]);
    },
  );

  const asking = ({ approval }) =>
    approval ? [`${approval.id}: ${approval.approved}`] : [{ type: "approval", id: "deploy", text: "May I?" }];
  onQa("an approval outlives a restart, and is decided once", { agent: asking, allowFrom: ["you"] }, function* (w) {
    yield* Effect.all([w.say("hi"), w.wait(), w.gateway.restart]);
    const [approve, deny] = w.room.visible()[0].buttons;
    yield* Effect.all([w.say(deny.value), w.say(approve.value), w.wait()]);
    expect(w.texts()).toEqual(["May I?", "deploy: false", expect.stringContaining("not open")]);
  });
});
