import { expect } from "@effect/vitest";
import { followUp } from "../../src/services/automation/FollowUp.js";
import { httpAgent, withAgent } from "./world.js";

const PRIVATE = { dm: "disabled", commands: { salary: { description: "My salary", private: true } } };
const inGroup = (sender) => ({ conversation: "team", mentioned: true, sender });

withAgent(
  "a private command asks its questions in the direct chat, and takes the answers there",
  PRIVATE,
  function* (w) {
    w.agent = async (turn) => {
      const year = await turn.ask({ text: "Which year?", choices: ["2025", "2026"] });
      const why = await turn.ask("Why?");
      const { approved } = await turn.ask({ kind: "approval", text: "Read the payroll?" });
      return `${year.value} ${why.value} ${approved}`;
    };
    const [owner, last] = [{ sender: "owner" }, () => w.room.visible("owner").at(-1)];
    yield* w.say("/salary", inGroup("owner"));
    yield* w.say(last().buttons[0].value, { sender: "bo" });
    yield* w.press(last(), "2026", owner);
    yield* w.say("Taxes", { ...owner, quote: { messageId: last().id, text: "" } });
    yield* w.press(last(), "Approve", owner);
    expect([w.room.texts("team"), last().text]).toEqual([[], "2026 Taxes true"]);
  },
);

withAgent("a private approval is decided only by someone who may decide in its group", PRIVATE, function* (w) {
  w.agent = async function* ({ approval }) {
    yield approval ? `approved: ${approval.approved}` : { type: "approval", id: "read", text: "Read the payroll?" };
  };
  for (const sender of ["owner", "guest"]) {
    yield* w.say("/salary", inGroup(sender));
    yield* w.press(w.room.visible(sender)[0], "Approve", { sender });
  }
  expect(w.room.texts("owner").at(-1)).toBe("approved: true");
  expect(w.room.texts("guest")).toEqual(["Read the payroll?", expect.stringContaining("not allowed")]);
  expect(w.room.texts("team")).toEqual([]);
});

withAgent("a turn that was answered privately is in that person's transcript alone", PRIVATE, function* (w) {
  const seen = {};
  let sessionKey = "";
  w.agent = async ({ text, sender, command, transcript, ...turn }) => {
    sessionKey = turn.sessionKey;
    if (command) return "90,000";
    if (text === "pin") return { type: "final", text: "1234", privateTo: sender.id };
    seen[sender.id] = (await transcript()).map(({ text }) => text);
    return "ok";
  };
  for (const text of ["/salary", "pin", "hi"]) yield* w.say(text, inGroup("ann"));
  yield* w.gateway.run(followUp({ sessionKey, text: "Your bonus is 500", privateTo: "ann" }));
  yield* w.say("What did Ann get?", inGroup("bo"));
  expect(seen).toEqual({ ann: ["/salary", "90,000", "pin", "1234"], bo: ["hi", "ok"] });
});

withAgent(
  "an agent with its own memory gets a thread for each person's private commands",
  { ...PRIVATE, agent: httpAgent },
  function* (w) {
    w.serve = () => ({ json: { text: "ok" } });
    for (const [text, sender] of [
      ["hi", "ann"],
      ["/salary", "ann"],
      ["/salary", "bo"],
      ["hi", "bo"],
      ["/salary", "ann"],
    ])
      yield* w.say(text, inGroup(sender));
    const threads = w.requests.map(({ body }) => body.threadId);
    expect(threads.map((id) => threads.indexOf(id))).toEqual([0, 1, 2, 0, 1]);
  },
);
