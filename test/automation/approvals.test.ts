import { describe, expect, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import { AgentError } from "../../src/domain/turn/AgentEvent.js";
import { retryEvent } from "../../src/services/admin/Repair.js";
import { faultAt, makeQaRoom, makeTestGateway, qaChannel } from "../../src/testing/index.js";
import { ALICE, makeTelegramFake, TOKEN } from "../channels/telegram/fake.js";
import { withChat } from "./world.js";

const OWNER = { allowFrom: ["you"], requireMention: false };
const NOT_OPEN = expect.stringContaining("not open");

/** Its agent asks about whatever it is told, and reports each decision. */
const asking = (name, settings, body) =>
  withChat(name, { ...OWNER, ...settings }, function* (world) {
    world.answer = ({ approval, text }) =>
      approval ? `${approval.id}: ${approval.approved}` : [{ type: "approval", id: text, text: `May I ${text}?` }];
    const button = (label, index = 0) =>
      world.room
        .visible()
        .filter(({ buttons }) => buttons)
        [index].buttons.find((each) => each.label === label).value;
    const decisions = () => world.turns.flatMap(({ approval }) => approval ?? []);
    yield* body(Object.assign(world, { button, decisions }));
  });

describe("approvals", () => {
  asking("a button decides once, and the agent is told by whom", {}, function* (w) {
    yield* w.say("deploy");
    expect(yield* w.relations).toEqual([{ kind: "system", reason: "approval" }]);
    yield* w.say(w.button("Approve"), { kind: "interaction" });
    yield* w.say(w.button("Deny"), { kind: "interaction" });
    expect(w.room.texts()).toEqual(["May I deploy?", "deploy: true", NOT_OPEN]);
    expect(w.turns[1]).toMatchObject({ sender: { id: "you" }, transcript: ["deploy", "May I deploy?"] });
    expect(w.decisions()).toEqual([{ id: "deploy", approved: true }]);
  });

  asking("a text reply needs its code only while several are open", {}, function* (w) {
    yield* w.say("one");
    yield* w.say("two");
    yield* w.say("/approve");
    expect(w.room.texts().at(-1)).toContain(w.button("Deny", 1).slice(-8));
    yield* w.say(w.button("Deny", 1).replace("/", "!").toUpperCase());
    yield* w.say("/approve");
    expect(w.decisions()).toEqual([
      { id: "two", approved: false },
      { id: "one", approved: true },
    ]);
  });

  asking("a reply sent twice does not approve the next question unseen", {}, function* (w) {
    yield* w.say("first");
    w.answer = () => Effect.as(Effect.sleep(5000), [{ type: "approval", id: "second", text: "And the rest?" }]);
    yield* w.say("/approve");
    yield* w.say("/approve");
    yield* w.gateway.advance("20 seconds");
    expect(w.decisions()).toEqual([{ id: "first", approved: true }]);
  });

  asking("only those allowed decide, and only where it was asked", {}, function* (w) {
    yield* w.say("deploy", { conversation: "team", sender: "guest" });
    const approve = w.button("Approve");
    yield* w.say(approve, { conversation: "team", sender: "guest", kind: "interaction" });
    yield* w.say(approve);
    yield* w.say(approve, { conversation: "team", threadId: "elsewhere" });
    expect(w.decisions()).toEqual([]);
    expect(yield* w.reasons).toEqual(["answered", "command_not_allowed", "no_open_approval", "no_open_approval"]);
    yield* w.say(approve, { conversation: "team" });
    expect(w.room.texts("team").at(-1)).toBe("deploy: true");
  });

  asking("commandsFrom names who decides, in place of allowFrom", { commandsFrom: ["boss"] }, function* (w) {
    yield* w.say("deploy", { conversation: "team" });
    yield* w.say("/approve", { conversation: "team" });
    yield* w.say("/deny", { conversation: "team", sender: "boss" });
    expect(w.decisions()).toEqual([{ id: "deploy", approved: false }]);
  });

  asking("the agent that asked is told", { routes: [{ sender: "guest", agent: "other" }] }, function* (w) {
    yield* w.say("deploy", { conversation: "team", sender: "guest" });
    yield* w.say("/approve", { conversation: "team" });
    expect(w.turns.map(({ agent }) => agent)).toEqual(["other", "other"]);
  });

  asking("it is closed after a day", {}, function* (w) {
    yield* w.say("deploy");
    yield* w.gateway.time.leap("25 hours");
    yield* w.say(w.button("Approve"));
    expect(w.room.texts()).toEqual(["May I deploy?", NOT_OPEN]);
  });

  asking("a decision whose turn failed stands, and a retry tells it again", {}, function* (w) {
    yield* w.say("deploy");
    const { answer } = w;
    w.answer = () => new AgentError({ message: "down" });
    yield* w.say("/approve");
    w.answer = answer;
    yield* w.say(w.button("Deny"));
    expect(w.room.texts().at(-1)).toEqual(NOT_OPEN);
    yield* w.gateway.run(retryEvent((yield* w.gateway.inbox)[1]));
    yield* w.gateway.advance("5 seconds");
    expect(w.room.texts().at(-1)).toBe("deploy: true");
    expect(w.decisions().map(({ approved }) => approved)).toEqual([true, true]);
  });

  for (const phase of ["before", "after"]) {
    for (const commit of [1, 2, 3, 4]) {
      asking(`it survives a restart, and a crash ${phase} commit ${commit} of its decision`, {}, function* (w) {
        yield* w.say("deploy");
        yield* w.gateway.restart;
        yield* w.gateway.advance("1 second");
        let seen = 0;
        w.gateway.inject(faultAt((at) => at.at === "commit" && at.phase === phase && ++seen === commit, "crash"));
        const press = w.say(w.button("Approve"), { id: "press", kind: "interaction" });
        yield* Effect.ignore(press);
        yield* w.gateway.advance("2 minutes");
        yield* press;
        yield* w.say(w.button("Deny"));
        expect(w.gateway.crashes()).toBe(2);
        expect(w.room.texts()).toEqual(["May I deploy?", "deploy: true", NOT_OPEN]);
        expect(new Set(w.turns.slice(1).map(({ id }) => id)).size).toBe(1);
      });
    }
  }

  it("Telegram's buttons decide it, for the owner alone", () =>
    Effect.gen(function* () {
      const fake = makeTelegramFake();
      const run = ({ approval }) =>
        Effect.succeed(
          approval ? { type: "final", text: `${approval.approved}` } : { type: "approval", id: "a", text: "OK?" },
        );
      const gateway = yield* makeTestGateway({
        platform: { http: fake.http },
        accounts: { a: { channel: "telegram", token: TOKEN, dm: "open", allowFrom: [ALICE.id] } },
        agents: { main: { run } },
      });
      yield* gateway.advance("1 second");
      fake.say("go");
      yield* gateway.advance("5 seconds");
      fake.press(ALICE.id, "Deny", { ...ALICE, id: ALICE.id + 1 });
      fake.press(ALICE.id, "Approve");
      fake.press(ALICE.id, "Deny");
      yield* gateway.advance("10 seconds");
      expect(fake.texts(ALICE.id)).toEqual(["OK?", "true", NOT_OPEN]);
    }).pipe(Effect.scoped, Effect.runPromise));

  const INTERRUPTED = {
    type: "RUN_FINISHED",
    threadId: "t",
    runId: "r",
    outcome: { type: "interrupt", interrupts: [{ id: "call-1", reason: "tool_call", message: "May I?" }] },
  };
  it.each([
    ["JSON", { json: { approval: { id: "call-1", text: "May I?" } } }],
    ["AG-UI", { headers: { "content-type": "text/event-stream" }, body: `data: ${JSON.stringify(INTERRUPTED)}\n\n` }],
  ])("an http agent that asks in %s is given the decision after a restart", (_name, question) =>
    Effect.gen(function* () {
      const room = makeQaRoom();
      const requests = [];
      const http = (request) => (requests.push(request.body) === 1 ? question : { json: { text: "Left alone." } });
      const gateway = yield* makeTestGateway({
        platform: { http: (request) => Effect.sync(() => http(request)) },
        accounts: { a: { channel: qaChannel(room), ...OWNER } },
        agents: { main: { type: "http", url: "http://127.0.0.1/agent" } },
      });
      yield* gateway.webhook("a", { fromOperator: true, body: { text: "clean up" } });
      yield* gateway.until(() => room.texts().length === 1);
      yield* gateway.restart;
      yield* gateway.webhook("a", { fromOperator: true, body: { text: room.visible()[0].buttons[1].value } });
      yield* gateway.until(() => room.texts().length === 2);
      expect(room.texts()).toEqual([expect.stringMatching(/^May I\?/), "Left alone."]);
      expect(requests[1]).toMatchObject({
        threadId: requests[0].threadId,
        approval: { id: "call-1", approved: false },
        resume: [{ interruptId: "call-1", status: "resolved", payload: { approved: false } }],
      });
    }).pipe(Effect.scoped, Effect.runPromise),
  );
});
