import { describe, expect } from "@effect/vitest";
import * as Effect from "effect/Effect";
import { AgentError } from "../../src/domain/turn/AgentEvent.js";
import { followUp } from "../../src/services/automation/FollowUp.js";
import { withChat } from "./world.js";

const THREAD = { conversation: "team", threadId: "7", mentioned: true };

/** One turn has been taken in a group's thread, and `follow` addresses its session. */
const inSession = (name, settings, body) =>
  withChat(name, settings, function* (world) {
    yield* world.say("start", THREAD);
    const { sessionKey } = world.turns[0];
    const follow = (fields) => world.gateway.run(followUp({ sessionKey, wait: true, ...fields }));
    yield* body(Object.assign(world, { sessionKey, follow }));
  });

describe("follow-ups", () => {
  inSession("text goes to the session's own thread after a restart, and joins its transcript", {}, function* (w) {
    yield* w.say("unrelated");
    yield* w.gateway.restart;
    const { intent } = yield* w.follow({ text: "Build passed", reason: "task" });
    expect(intent.outcome).toBe("sent");
    expect((yield* w.gateway.intents).at(-1).message).toMatchObject({
      target: { kind: "group", id: "team", threadId: "7" },
      relation: { kind: "followup", sessionKey: w.sessionKey, reason: "task" },
    });
    yield* w.say("thanks", THREAD);
    expect(w.turns.at(-1).transcript).toEqual(["start", "re: start", "Build passed"]);
  });

  const routes = [{ sender: "you", agent: "other" }];
  inSession("a prompt is a turn of the session's agent, whose answer quotes nothing", { routes }, function* (w) {
    w.answer = () => [{ type: "final", text: "It found 3 bugs", reaction: "👍" }];
    const { event } = yield* w.follow({ prompt: "Result: 3", reason: "subagent" });
    expect(event).toMatchObject({ status: "done", reason: "answered", intentIds: [expect.any(String)] });
    expect(w.turns[1]).toMatchObject({
      agent: "other",
      sessionKey: w.sessionKey,
      trigger: { reason: "subagent" },
      transcript: ["start", "re: start"],
    });
    expect((yield* w.gateway.settled(event.intentIds[0])).status).toBe("sent");
    expect(w.room.visible()[1]).toMatchObject({ text: "It found 3 bugs", threadId: "7", replyToId: undefined });
    expect((yield* w.relations)[1]).toEqual({ kind: "followup", sessionKey: w.sessionKey, reason: "subagent" });
    yield* w.say("which?", THREAD);
    expect(w.turns[2].transcript.slice(2)).toEqual(["Result: 3", "It found 3 bugs"]);
  });

  inSession("a prompt can name its agent, for that turn alone", {}, function* (w) {
    yield* w.follow({ prompt: "one", agent: "other" });
    yield* w.follow({ prompt: "two" });
    expect(w.turns.map(({ agent }) => agent)).toEqual(["main", "other", "main"]);
  });

  inSession("a prompt is no command, and its failure is not announced", {}, function* (w) {
    w.answer = () => new AgentError({ message: "down" });
    expect((yield* w.follow({ prompt: "/new" })).event).toMatchObject({ status: "failed", reason: "down" });
    expect(w.room.texts()).toEqual(["re: start"]);
  });

  inSession("a prompt that was accepted is answered after a crash", {}, function* (w) {
    w.answer = ({ attempt }) => (attempt === 1 ? Effect.never : "done");
    yield* w.follow({ prompt: "go", wait: false });
    yield* w.gateway.advance("1 second");
    yield* w.gateway.restart;
    yield* w.gateway.advance("10 seconds");
    expect(w.room.texts()).toEqual(["re: start", "done"]);
  });

  for (const kind of ["text", "prompt"]) {
    inSession(`a key repeats a ${kind} safely, and refuses another`, {}, function* (w) {
      const first = yield* w.follow({ [kind]: "once", idempotencyKey: "k" });
      yield* w.gateway.restart;
      expect(yield* w.follow({ [kind]: "once", idempotencyKey: "k" })).toEqual(first);
      expect((yield* Effect.flip(w.follow({ [kind]: "twice", idempotencyKey: "k" })))._tag).toBe("KeyReused");
      yield* w.say("and?", THREAD);
      expect(w.turns.at(-1).transcript.filter((text) => text === "once")).toHaveLength(1);
    });
  }

  withChat("prompts wait behind the first turn, and neither end it nor merge", { queue: "interrupt" }, function* (w) {
    w.answer = ({ text }) => Effect.as(Effect.sleep(5000), `re: ${text}`);
    yield* w.say("start");
    for (const prompt of ["a", "b"]) yield* w.gateway.run(followUp({ sessionKey: w.turns[0].sessionKey, prompt }));
    yield* w.gateway.advance("1 minute");
    expect(w.room.texts()).toEqual(["re: start", "re: a", "re: b"]);
  });

  inSession("a session ends a month after its last turn", {}, function* (w) {
    yield* w.gateway.time.leap("20 days");
    yield* w.say("more", THREAD);
    yield* w.gateway.time.leap("29 days");
    expect((yield* w.follow({ text: "late" })).intent.outcome).toBe("sent");
    yield* w.gateway.time.leap("3 days");
    expect((yield* Effect.flip(w.follow({ text: "too late" })))._tag).toBe("NotFound");
  });

  inSession("another bot never speaks in it", {}, function* (w) {
    yield* w.gateway.stop;
    w.room.fail({ operation: "login", answer: "reset", times: 3 });
    yield* w.gateway.start(w.config({ name: "successor" }));
    expect((yield* w.follow({ text: "secret" })).intent.held).toBe(true);
    expect((yield* Effect.flip(w.follow({ text: "secret" }))).message).toContain("someone else");
    expect(w.room.texts()).toEqual(["re: start"]);
  });

  inSession("an observed session stays silent", { routes: [{ agent: "main", observeOnly: true }] }, function* (w) {
    expect((yield* Effect.flip(w.follow({ text: "hello" }))).message).toContain("observeOnly");
    expect((yield* w.follow({ prompt: "hello" })).event.reason).toBe("observed");
    expect(w.room.texts()).toEqual([]);
  });

  inSession("bad input is refused by name, and stores nothing", {}, function* (w) {
    for (const [fields, words] of [
      [{ sessionKey: "team", text: "x" }, '"sessionKey" is not one'],
      [{ sessionKey: w.sessionKey.replace("team", "others"), text: "x" }, "no such session"],
      [{ sessionKey: w.sessionKey.replace('"a"', '"b"'), text: "x" }, 'no account "b"'],
      [{ text: "x", to: "others" }, '"to" is not a known key'],
      [{ text: "x", prompt: "y" }, '"text" is for a message'],
      [{ prompt: "x", agent: "none" }, 'no agent "none"'],
      [{ text: "x", agent: "other" }, '"agent" is for a prompt'],
      [{ prompt: " " }, '"prompt" is empty'],
      [{ prompt: "x".repeat(500_001) }, '"prompt" is longer'],
      [{}, "nothing to send"],
    ]) {
      expect((yield* Effect.flip(w.follow(fields))).message).toContain(words);
    }
    expect([(yield* w.gateway.intents).length, (yield* w.gateway.inbox).length]).toEqual([1, 1]);
  });
});
