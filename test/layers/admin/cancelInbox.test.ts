import { expect } from "@effect/vitest";
import * as Effect from "effect/Effect";
import { onQa } from "../../services/harness.js";
import { ask } from "./world.js";

const call = (w, name, input?) => w.gateway.run(ask(name, input));
const CANCELLED = { status: "dropped", reason: "cancelled by an operator" };

for (const live of ["off", "partial"]) {
  onQa(
    `inbox cancel stops a running turn and withdraws a waiting one, with live: ${live}`,
    { live, agent: (turn) => ["A draft of some length", 20_000, ` for ${turn.text}`] },
    function* (w) {
      for (const text of ["running", "waiting", "kept"]) yield* w.say(text);
      yield* w.wait("5 seconds");
      const [running, waiting, kept] = yield* w.gateway.inbox;
      expect(running.live !== undefined).toBe(live === "partial");
      for (const { id } of [waiting, running])
        expect(yield* call(w, "cancelInboxEvent", { id })).toMatchObject(CANCELLED);
      yield* w.wait("21 seconds");
      expect(w.heard()).toEqual(["running", "kept"]);
      expect(w.texts("you")).toEqual(["A draft of some length for kept"]);
      expect(yield* w.gateway.run(ask("cancelInboxEvent", { id: kept.id }).pipe(Effect.flip))).toMatchObject({
        _tag: "InvalidState",
      });
    },
  );
}

onQa(
  "events say what they wait for, and can be cancelled in bulk",
  { maxConcurrentTurns: 1, agent: [5000, "ok"] },
  function* (w) {
    yield* w.say("first", { sender: "ann" });
    yield* w.say("second", { sender: "bob" });
    const { items } = yield* call(w, "listInbox", { status: "pending" });
    expect(items).toMatchObject([{ sender: "bob", waitingFor: { message: "a turn slot" } }]);
    expect(yield* call(w, "cancelInboxEvents", { status: "pending" })).toMatchObject({ changed: 1 });
    yield* w.say("third", { sender: "cy" });
    yield* w.wait("11 seconds");
    expect(w.heard()).toEqual(["first", "third"]);
  },
);
