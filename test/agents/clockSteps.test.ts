// The system clock is set forward or back while the gateway waits for a person.
import { describe, expect } from "@effect/vitest";
import * as Effect from "effect/Effect";
import { listPairings } from "../../src/index.js";
import { STAFF, withAgent } from "./world.js";

const DAY = 86_400_000;
const asking = (question) => async (turn) => {
  const { status, value, approved } = await turn.ask({ text: "Well?", timeoutMs: 60_000, ...question });
  return `${status} ${value ?? approved}`;
};

describe.each([2 * DAY, -2 * DAY])("after a step of %i ms", (step) => {
  const stepClock = (w) => {
    w.gateway.time.stepClock(step);
    return w.gateway.advance("40 seconds");
  };

  withAgent("a question times out when it would have", {}, function* (w) {
    w.agent = asking({ kind: "approval" });
    yield* w.say("go");
    yield* stepClock(w);
    expect(w.room.texts().join()).not.toContain("timed");
    yield* w.gateway.advance("25 seconds");
    expect(w.room.texts().at(-1)).toMatch(/^timed.*out false$/);
  });

  withAgent("a question takes a typed answer", {}, function* (w) {
    w.agent = asking({});
    yield* w.say("go");
    yield* stepClock(w);
    yield* w.say("blue");
    expect(w.room.texts().at(-1)).toBe("answered blue");
  });

  withAgent("an approval is still open", {}, function* (w) {
    w.agent = ({ approval }) => (approval ? `${approval.approved}` : { type: "approval", id: "a", text: "Pay?" });
    yield* w.say("go", { sender: "owner" });
    yield* stepClock(w);
    yield* w.press(w.room.visible().at(-1), "Approve", { sender: "owner" });
    expect(w.room.texts().at(-1)).toBe("true");
  });

  withAgent("an approval takes a decision with no code", {}, function* (w) {
    w.agent = ({ approval }) => (approval ? `${approval.approved}` : { type: "approval", id: "a", text: "Pay?" });
    yield* w.say("go", { sender: "owner" });
    yield* stepClock(w);
    yield* w.say("/approve", { sender: "owner" });
    expect(w.room.texts().at(-1)).toBe("true");
  });

  withAgent("a later press of the same button counts again", {}, function* (w) {
    w.agent = ({ choice }) =>
      choice ? "fresh" : { type: "final", text: "Hi", buttons: [{ label: "Refresh", value: "r" }] };
    yield* w.say("go");
    const offer = w.room.visible().at(-1);
    yield* w.press(offer, "Refresh");
    yield* stepClock(w);
    yield* w.press(offer, "Refresh");
    expect(w.room.texts()).toEqual(["Hi", "fresh", "fresh"]);
  });

  withAgent("a hand-off ends when it has been idle", { staff: { ...STAFF.staff, idleTimeout: "2m" } }, function* (w) {
    w.agent = () => ({ type: "handoff" });
    yield* w.say("human");
    yield* stepClock(w);
    yield* w.gateway.advance("40 seconds");
    expect(w.room.texts()).toHaveLength(1);
    yield* w.gateway.advance("2 minutes");
    expect(w.room.texts()).toHaveLength(2);
  });
});

describe.each([-2 * DAY, -DAY / 48])("a step of %i ms lengthens no time limit", (step) => {
  const stepBackAndWait = (w, duration) => {
    w.gateway.time.stepClock(step);
    return Effect.zipRight(w.gateway.advance("2 seconds"), w.gateway.time.leap(duration));
  };

  withAgent("of an approval", {}, function* (w) {
    w.agent = ({ approval }) => (approval ? `${approval.approved}` : { type: "approval", id: "a", text: "Pay?" });
    yield* w.say("go", { sender: "owner" });
    yield* stepBackAndWait(w, DAY);
    yield* w.press(w.room.visible().at(-1), "Approve", { sender: "owner" });
    expect(w.room.texts().at(-1)).toContain("not open");
  });

  withAgent("of a pairing code, and shortens none that is given afterwards", { dm: "pairing" }, function* (w) {
    const listed = Effect.map(w.gateway.run(listPairings), (all) => all.map(({ sender }) => sender));
    yield* w.say("hi", { sender: "ann" });
    yield* stepBackAndWait(w, "20 minutes");
    yield* w.say("hi", { sender: "bo" });
    yield* w.gateway.time.leap("41 minutes");
    expect(yield* listed).toEqual(["bo"]);
    yield* w.say("hi", { sender: "ann" });
    expect(new Set(w.room.texts("ann")).size).toBe(2);
  });

  withAgent("of the bot budget", { allowBots: true, botTurnBudget: 1 }, function* (w) {
    for (const text of ["1", "2"]) yield* w.say(text, { isBot: true });
    yield* stepBackAndWait(w, "30 minutes");
    yield* w.say("3", { isBot: true });
    expect(w.room.texts()).toEqual(["re: 1", "re: 3"]);
  });

  withAgent("of a send", {}, function* (w) {
    w.room.fail({ answer: { kind: "rate_limit", certainty: "not_sent", message: "Wait", retryAfterMs: 120_000 } });
    const { id } = yield* w.gateway.submit({ account: "a", to: "you", text: "Your code", expiresInMs: 60_000 });
    yield* w.gateway.advance("2 seconds");
    yield* stepBackAndWait(w, "3 minutes");
    expect([(yield* w.gateway.settled(id)).failure.message, w.room.texts()]).toEqual([
      expect.stringMatching(/^expired/),
      [],
    ]);
  });
});
