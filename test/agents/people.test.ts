import { describe, expect } from "@effect/vitest";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { followUp } from "../../src/index.js";
import { Accounts } from "../../src/services/account/Accounts.js";
import { retryEvent } from "../../src/services/admin/Repair.js";
import { Adapter } from "../../src/services/ports/Adapter.js";
import { Values } from "../../src/services/ports/store/Values.js";
import { postponePrompt } from "../../src/services/turn/people/PostponedPrompts.js";
import { faultAt, qaChannel } from "../../src/testing/index.js";
import { FAILED, STAFF, withAgent } from "./world.js";

const REFUND = { kind: "approval", text: "Refund *$80*?" };
const WAITING = expect.stringContaining("asked our staff");
const never = () => new Promise(() => {});
const has = (text) => expect.stringContaining(text);
const deciding = async function* (turn) {
  yield "Let me ask.";
  const { status, approved, by } = await turn.ask(REFUND);
  yield `${status} ${approved} ${by?.id}`;
};

describe("steps", () => {
  withAgent("replay results and failures, and repeat only what is idempotent", {}, function* (w) {
    const runs = [];
    const work = (name, result) => () => {
      runs.push(name);
      return result();
    };
    let isFirst = true;
    const hangsOnce = () => (isFirst ? never() : "again");
    w.agent = async (turn) => {
      const results = await Promise.allSettled([
        turn.step(
          "a",
          work("a1", () => ({ at: new Date(0) })),
          { input: { card: "4242", x: 1 } },
        ),
        turn.step(
          "a",
          work("a2", () => 2),
          { input: isFirst ? { card: "4242", x: 1 } : { x: 1, card: "4242" } },
        ),
        turn.step(
          "b",
          work("b", () => Promise.reject(new Error("no"))),
        ),
        turn.step("c", work("c", hangsOnce), { idempotent: true }),
        turn.step("d", work("d", hangsOnce), { input: "4242" }),
      ]);
      return {
        type: "final",
        format: "plain",
        text: JSON.stringify(results.map(({ value, reason }) => value ?? reason.outcomeUnknown ?? reason.message)),
      };
    };
    yield* w.say("go");
    isFirst = false;
    yield* w.gateway.restart;
    yield* w.gateway.advance("5 seconds");
    expect(JSON.parse(w.room.texts()[0])).toEqual([{ at: "1970-01-01T00:00:00.000Z" }, 2, has("no"), "again", true]);
    expect(runs).toEqual(["a1", "a2", "b", "c", "d", "c"]);
    expect(w.logged()).toMatch(/Step \\"d\\".*outcome is unknown/);
    expect(w.logged()).not.toContain("4242");
  });

  withAgent("are bounded in number and in size", {}, function* (w) {
    let count = 0;
    w.agent = async (turn) => {
      while (true)
        await turn.step("s", () => {
          count++;
          return turn.text === "big" ? "x".repeat(300_000) : 1;
        });
    };
    yield* w.say("many");
    yield* w.say("big", { sender: "bo" });
    expect(count).toBe(101);
    expect((yield* w.records).map(({ reason }) => reason)).toEqual([
      has("more than 100 steps"),
      has("ran, but its result is longer"),
    ]);
  });

  withAgent("of a failed turn are known to the next, and a retry repeats only the one that failed", {}, function* (w) {
    const runs = [];
    w.agent = async (turn) => {
      if (turn.text === "what?")
        return JSON.stringify((await turn.transcript())[0].actions.map(({ outcome }) => outcome));
      await turn.step("pay", () => runs.push("pay") && "paid");
      await turn.step("mail", () => runs.push("mail") > 2 || Promise.reject(new Error("down")));
      return "done";
    };
    yield* w.say("go");
    yield* w.say("what?");
    yield* w.gateway.run(retryEvent((yield* w.records)[0]));
    yield* w.gateway.advance("5 seconds");
    expect(w.room.texts()).toEqual([FAILED, expect.stringMatching(/paid.*failed/), "done"]);
    expect(runs).toEqual(["pay", "mail", "mail"]);
  });
});

describe("a question in the conversation", () => {
  withAgent(
    "follows its lead-in, holds no slot, outlasts turnTimeout, and is decided by one who may",
    { maxConcurrentTurns: 1, turnTimeout: "10s" },
    function* (w) {
      const inTeam = { conversation: "team", mentioned: true };
      w.agent = (turn) => (turn.text === "refund" ? deciding(turn) : `re: ${turn.text}`);
      yield* w.say("refund", { ...inTeam, sender: "guest" });
      yield* w.say("later", { ...inTeam, sender: "bo" });
      yield* w.say("hi");
      yield* w.gateway.advance("30 seconds");
      const question = w.room.visible("team")[1];
      yield* w.press(question, "Approve", { ...inTeam, sender: "guest" });
      yield* w.say("/approve", { ...inTeam, sender: "owner" });
      yield* w.say(question.buttons[1].value, { ...inTeam, sender: "owner" });
      expect(w.room.texts("you")).toEqual(["re: hi"]);
      expect(w.room.texts("team")).toEqual([
        "Let me ask.",
        "Refund *$80*?\n\nApproved by owner.",
        has("not allowed"),
        "answered true owner",
        "re: later",
        has("not open"),
      ]);
      expect(w.room.visible("team")[1].buttons ?? []).toEqual([]);
    },
  );

  for (const queue of ["queue", "interrupt"])
    withAgent(`takes choices, text and forms, with queue: ${queue}`, { queue, cards: true }, function* (w) {
      w.agent = async (turn) => {
        const choices = ["Small", { label: "Large", value: "L" }];
        const pressed = await turn.ask({ text: "Size?", choices });
        const typed = await turn.ask({ text: "Size?", choices });
        const name = await turn.ask("Name?");
        const { values } = await turn.ask({
          text: "More?",
          form: { title: "Order", fields: [{ id: "n", label: "How many", type: "number" }] },
        });
        return [pressed.value, typed.value, name.value, values.n].join();
      };
      const last = () => w.room.visible().at(-1);
      yield* w.say("order");
      yield* w.press(last(), "Large");
      yield* w.say("small");
      yield* w.say("Ann");
      yield* w.say("", { press: { token: last().buttons[0].token, values: { n: "3" } } });
      expect(w.room.texts()).toEqual([
        has("you chose: Large"),
        has("you chose: Small"),
        has("Answered by you"),
        has("Answered by you"),
        "L,Small,Ann,3",
      ]);
    });

  withAgent(
    "keeps other words for later, and ends at its time-out or at /stop",
    { questionTimeout: "1m" },
    function* (w) {
      w.agent = (turn) => (turn.text === "refund" ? deciding(turn) : `re: ${turn.text}`);
      for (const text of ["refund", "yes"]) yield* w.say(text);
      yield* w.gateway.advance("1 minute");
      for (const text of ["refund", "/stop"]) yield* w.say(text);
      expect(w.room.texts()).toEqual([
        ...[
          "Let me ask.",
          has("Nobody answered in time"),
          has("answer my question first"),
          "timed_out false undefined",
          "re: yes",
        ],
        ...["Let me ask.", has("No longer needed"), "Stopped."],
      ]);
    },
  );

  withAgent("as an event runs the agent again with its answer, and not again up to it", {}, function* (w) {
    const runs = [];
    w.agent = async function* ({ answers, step }) {
      runs.push(await step("once", () => runs.length));
      yield answers ? `Hello ${answers[0].value}` : { type: "question", id: "name", text: "Name?" };
    };
    yield* w.say("hi");
    yield* w.gateway.restart;
    yield* w.say("Ann");
    expect(w.room.texts()).toEqual([has("Name?"), "Hello Ann"]);
    expect(runs).toEqual([0, 0]);
  });
});

describe("an approval by staff", () => {
  withAgent("names its customer, survives any number of kills, and never crosses", STAFF, function* (w) {
    w.agent = deciding;
    for (const sender of ["ann", "bo"]) yield* w.say("refund", { sender });
    for (let kills = 0; kills < 7; kills++) yield* Effect.zipRight(w.gateway.restart, w.gateway.advance("1 second"));
    const [ann, bo] = w.desk.visible();
    yield* w.say(ann.buttons[0].value, { sender: "owner" });
    yield* w.press(ann, "Approve", { sender: "intern" });
    yield* w.staff("/approve");
    yield* w.staff("no", { quote: { messageId: bo.id, text: "" }, sender: "kim" });
    yield* w.press(ann, "Approve");
    expect(w.room.texts("ann")).toEqual(["Let me ask.", WAITING, "answered true sam"]);
    expect(w.room.texts("bo")).toEqual(["Let me ask.", WAITING, "answered false kim"]);
    expect(w.desk.texts()).toEqual([
      "About ann, on a:\n\nRefund *$80*?\n\nApproved by sam.",
      has("Denied by kim."),
      has("not allowed"),
      has("add its code"),
    ]);
  });

  withAgent("fails the turn if the staff chat refuses it", STAFF, function* (w) {
    w.agent = deciding;
    w.desk.fail({ answer: { kind: "not_found", certainty: "not_sent", message: "no such chat" } });
    yield* w.say("refund");
    yield* w.gateway.advance("10 seconds");
    expect(w.room.texts().at(-1)).toBe(FAILED);
    expect(w.logged()).toContain("no such chat");
  });

  for (const phase of ["before", "after"])
    withAgent(`leads to one refund, with a crash ${phase} each commit`, STAFF, function* (w) {
      const refunds = [];
      w.agent = async function* (turn) {
        yield "Let me ask.";
        if ((await turn.ask(REFUND)).approved)
          await turn.step("refund", () => refunds.push(turn.sender.id)).catch(() => {});
        yield "Done.";
      };
      for (let commit = 1, crashed = true; crashed; commit++) {
        const [sender, crashes] = [`c${commit}`, w.gateway.crashes()];
        let seen = 0;
        const remove = w.gateway.inject(
          faultAt((at) => at.at === "commit" && at.phase === phase && ++seen === commit, "crash"),
        );
        const twice = (send) => Effect.all([Effect.ignore(send), w.gateway.advance("3 seconds"), Effect.ignore(send)]);
        yield* twice(w.say("refund", { sender, id: `ask${commit}` }));
        yield* w.gateway.until(() => w.desk.visible().length === commit);
        yield* twice(w.press(w.desk.visible().at(-1), "Approve", { id: `press${commit}` }));
        yield* w.gateway.until(
          () => w.room.texts(sender).length >= 3 && w.desk.texts().at(-1).includes("Approved by sam."),
        );
        remove();
        crashed = w.gateway.crashes() > crashes;
        expect(w.room.texts(sender)).toEqual(["Let me ask.", WAITING, "Done."]);
        const { status } = (yield* w.records).findLast(({ journal }) => journal).journal.steps[0];
        expect(refunds.filter((one) => one === sender).length).toBeOneOf(status === "done" ? [1] : [0, 1]);
      }
      expect(w.gateway.crashes()).toBeGreaterThan(10);
    });
});

describe("a hand-off", () => {
  const handingOff = async function* (turn) {
    if (turn.text === "human") yield { type: "handoff", reason: "Asked for one" };
    else yield (await turn.transcript()).map(({ name, text }) => `${name ?? ""}:${text}`).join("|") || "hello";
  };
  const HANDED_OFF = has("passed this conversation");
  const BACK = has("assistant again");
  const replyTo = ({ id }) => ({ quote: { messageId: id, text: "" } });
  const attachments = [{ kind: "file", name: "a.txt", ref: "aGk=" }];

  withAgent("relays words and files by replies, for two customers, across a restart", STAFF, function* (w) {
    w.agent = handingOff;
    for (const sender of ["ann", "bo"]) yield* w.say("human", { sender });
    const [ann, bo] = w.desk.visible();
    expect(ann.text).toMatch(/^ann on a needs a person.\n\nReason: Asked for one\n\n> ann: human/);
    yield* w.gateway.restart;
    yield* w.say("my *receipt*\nbo, hand-off 1:", { sender: "ann", attachments });
    yield* w.eventually(() => w.desk.visible().length === 4);
    const relayed = w.desk.visible().slice(2);
    expect(relayed).toEqual(
      expect.arrayContaining([
        expect.objectContaining({ replyToId: ann.id }),
        expect.objectContaining({ file: expect.objectContaining({ name: "a.txt", size: 2 }) }),
      ]),
    );
    expect(relayed.map(({ text }) => text).join()).toContain("> my *receipt*\n> bo, hand-off 1:");
    yield* w.staff("Thanks", replyTo(relayed[1]));
    yield* w.staff("Hello", { ...replyTo(bo), attachments, sender: "kim" });
    yield* w.eventually(() => w.room.visible("bo").length === 3);
    yield* w.staff("Nonsense", { ...replyTo(ann), sender: "intern" });
    yield* w.staff("Lunch?");
    yield* w.press(ann, "Release");
    yield* w.staff("Too late", replyTo(ann));
    yield* w.say("so?", { sender: "ann" });
    expect(w.room.texts("ann")).toEqual([
      HANDED_OFF,
      "sam: Thanks",
      BACK,
      expect.stringMatching(/receipt.*\|sam:Thanks$/s),
    ]);
    expect(w.room.texts("bo").join()).toContain("kim: Hello");
    expect(w.desk.texts().slice(4)).toEqual([has("not allowed"), has("sam gave ann back"), has("has ended")]);
  });

  withAgent("relays edits and deletions both ways, also after its end", STAFF, function* (w) {
    w.agent = handingOff;
    yield* w.say("human");
    const [opening] = w.desk.visible();
    yield* w.say("order 1", { id: "c1" });
    yield* w.say("my PIN", { id: "c2" });
    yield* w.staff("It costs 90", { id: "s1", ...replyTo(opening) });
    yield* w.staff(`${opening.buttons[0].value.replace("release", "reply")} Rude`, { id: "s2" });
    w.gateway.inject(faultAt({ at: "edit", phase: "after" }, "crash"));
    for (const text of ["order 2", "order 3", "order 3"]) yield* w.say(text, { id: "c1", kind: "edit" });
    yield* w.say("my new PIN", { id: "c2", kind: "edit" });
    yield* w.say("", { id: "c2", kind: "delete" });
    yield* w.staff("It costs 9", { id: "s1", kind: "edit" });
    yield* w.gateway.advance("1 minute");
    expect(w.desk.texts().slice(1)).toEqual([expect.stringMatching(/:\n> order 3 \(edited\)$/)]);
    yield* w.press(opening, "Release");
    yield* w.staff("", { id: "s2", kind: "delete" });
    yield* w.say("so?");
    const known = ":order 3|:[Deleted message]|sam:It costs 9|sam:[Deleted message]";
    expect(w.room.texts()).toEqual([HANDED_OFF, "sam: It costs 9 (edited)", BACK, has(known)]);
    expect((yield* w.gateway.intents).filter(({ status }) => status !== "sent")).toEqual([]);
  });

  withAgent("is released with one notice to each side, with a crash after each commit", STAFF, function* (w) {
    w.agent = handingOff;
    for (let commit = 1, crashed = true; crashed; commit++) {
      const [sender, crashes, shown] = [`c${commit}`, w.gateway.crashes(), w.desk.texts().length];
      yield* w.say("human", { sender });
      const release = Effect.ignore(w.press(w.desk.visible().at(-1), "Release", { id: `press${commit}` }));
      let seen = 0;
      const remove = w.gateway.inject(
        faultAt((at) => at.at === "commit" && at.phase === "after" && ++seen === commit, "crash"),
      );
      yield* Effect.all([release, w.gateway.advance("1 minute")]);
      remove();
      crashed = w.gateway.crashes() > crashes;
      expect(w.room.texts(sender)).toEqual([HANDED_OFF, BACK]);
      expect(w.desk.texts().slice(shown + 1)).toEqual([has(`sam gave ${sender} back`)]);
    }
    expect(w.gateway.crashes()).toBeGreaterThan(3);
  });

  withAgent("runs a follow-up's prompt once it has ended", STAFF, function* (w) {
    let sessionKey = "";
    w.agent = (turn) => {
      sessionKey = turn.sessionKey;
      return turn.trigger ? `re: ${turn.text}` : { type: "handoff" };
    };
    yield* w.say("human");
    for (const prompt of ["one", "two"]) yield* w.gateway.run(followUp({ sessionKey, reason: "task", prompt }));
    yield* Effect.all([w.gateway.advance(1000), w.gateway.restart, w.gateway.advance(1000)]);
    expect(w.room.texts()).toEqual([HANDED_OFF]);
    yield* w.press(w.desk.visible()[0], "Release");
    yield* w.gateway.advance("1 minute");
    expect(w.room.texts()).toEqual([HANDED_OFF, BACK, "re: one", "re: two"]);
  });

  withAgent("answers a prompt once if it ends before the run that postponed the prompt has", STAFF, function* (w) {
    let sessionKey = "";
    w.agent = (turn) => {
      sessionKey = turn.sessionKey;
      return turn.trigger ? `re: ${turn.text}` : { type: "handoff" };
    };
    const setPaused = (paused) => w.gateway.run(Effect.flatMap(Accounts, (all) => all.setPaused("a", paused)));
    yield* w.say("human");
    yield* setPaused(true);
    const { event } = yield* w.gateway.run(followUp({ sessionKey, prompt: "one" }));
    // This is what a run leaves that crashes after it has postponed the prompt.
    const handoff = { account: "a", code: /\/release (\w+)/.exec(w.desk.texts()[0])[1] };
    yield* w.gateway.run(Effect.flatMap(Values, (values) => postponePrompt(values, handoff, event)));
    yield* w.press(w.desk.visible()[0], "Release");
    yield* setPaused(false);
    yield* w.gateway.advance("1 minute");
    expect(w.room.texts()).toEqual([HANDED_OFF, BACK, "re: one"]);
  });

  const having = (capabilities) => (room) => {
    const channel = qaChannel(room);
    const changed = (adapter) => ({ ...adapter, capabilities: { ...adapter.capabilities, ...capabilities } });
    return {
      ...channel,
      layer: (config) =>
        Layer.map(channel.layer(config), (built) => Context.make(Adapter, changed(Context.get(built, Adapter)))),
    };
  };
  const threaded = having({ threads: { reply: false, nativeThread: true } });

  const unchangeable = having({ live: { edit: false, delete: false } });
  withAgent("posts a change where messages cannot be changed", { ...STAFF, channel: unchangeable }, function* (w) {
    w.agent = handingOff;
    yield* w.say("human");
    for (const [text, kind] of [["a"], ["b", "edit"], ["", "delete"]]) yield* w.say(text, { id: "c1", kind });
    const [, first, ...changes] = w.desk.visible();
    expect(changes).toMatchObject([{ text: has("> b (edited)"), replyToId: first.id }, { text: has("was deleted") }]);
  });

  withAgent(
    "uses a thread where there are no replies, and ends when idle or at /new",
    { staff: { ...STAFF.staff, idleTimeout: "2m" }, channel: threaded },
    function* (w) {
      w.agent = handingOff;
      for (const sender of ["ann", "bo"]) yield* w.say("human", { sender });
      const [ann, bo] = w.desk.visible();
      yield* w.gateway.advance("90 seconds");
      yield* w.say("still here", { sender: "ann" });
      expect(w.desk.visible().at(-1).threadId).toBe(ann.id);
      yield* w.staff("In thread", { threadId: ann.id });
      yield* w.staff(`${bo.buttons[0].value.replace("release", "reply")} By code`);
      yield* w.say("/new", { sender: "bo" });
      yield* w.gateway.advance("90 seconds");
      expect(w.room.texts("ann")).toEqual([HANDED_OFF, "sam: In thread"]);
      yield* w.gateway.advance("70 seconds");
      expect(w.room.texts("ann").at(-1)).toEqual(BACK);
      expect(w.room.texts("bo")).toEqual([HANDED_OFF, "sam: By code", "Started a new conversation."]);
      expect(w.desk.texts().slice(3)).toEqual([has("bo started a new"), has("ann was idle")]);
    },
  );

  withAgent("fails the turn on an account without staff", {}, function* (w) {
    w.agent = handingOff;
    yield* w.say("human");
    expect(w.room.texts()).toEqual([FAILED]);
    expect(w.logged()).toContain("has no staff");
  });
});

withAgent("a press on another message does not answer a question", {}, function* (w) {
  const offer = { type: "final", text: "Tea?", buttons: [{ label: "Yes", value: "Yes" }] };
  w.agent = (turn) => (turn.text === "tea" ? offer : turn.choice ? "Tea it is" : deciding(turn));
  yield* w.say("tea", { sender: "owner" });
  const tea = w.room.visible().at(-1);
  yield* w.say("refund", { sender: "owner" });
  const question = w.room.visible().at(-1);
  yield* w.press(tea, "Yes", { sender: "owner" });
  yield* w.press(question, "Deny", { sender: "owner" });
  expect(w.room.texts().slice(-2)).toEqual(["answered false owner", "Tea it is"]);
});
