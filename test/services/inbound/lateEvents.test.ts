// Events that come late or out of order, and context that does not fit.
import { expect } from "@effect/vitest";
import { DEFAULT_NOTICES } from "../../../src/domain/settings/Notices.js";
import { deleted, edited, ROOM, said, withEvents } from "./world.js";

const DAY = 86_400_000;
const GROUPS = { groups: "open" };

withEvents("the agent is told when the group said more than its history holds", GROUPS, function* (w) {
  for (const count of [50, 51]) {
    yield* w.arrive(...Array.from({ length: count }, (_, n) => said(`${count}.${n}`, `talk ${n}`, { target: ROOM })));
    yield* w.arrive(said(`ask ${count}`, "well?", { target: ROOM, mentioned: true }));
    yield* w.wait("1 second");
  }
  expect(w.turns.map(({ history, omitted }) => [history.length, history[0].text, omitted])).toEqual([
    [50, expect.stringContaining("talk 0"), undefined],
    [50, expect.stringContaining("talk 1"), [expect.stringContaining("older messages are left out")]],
  ]);
});

const CLOSED = { ...GROUPS, dm: "pairing", allowFrom: ["you", "bo"] };
withEvents("a message that is too old gets one notice, if it would have been answered", CLOSED, function* (w) {
  const timestamp = w.gateway.time.now() - 2 * DAY;
  yield* w.arrive(said("1", "a", { timestamp }), said("2", "b", { timestamp }));
  yield* w.arrive(
    said("3", "c", { timestamp }),
    said("4", "stranger", { timestamp, sender: "eve" }),
    said("5", "group talk", { timestamp, target: ROOM }),
    said("6", "perhaps a replay", { timestamp: timestamp - 30 * DAY, sender: "bo" }),
  );
  yield* w.gateway.time.leap("2 hours");
  yield* w.arrive(said("1", "a", { timestamp }));
  yield* w.wait("1 second");
  expect([w.heard(), w.texts("you"), (yield* w.gateway.intents).length]).toEqual([[], [DEFAULT_NOTICES.tooOld], 1]);
});

withEvents("an edit or a deletion that overtakes its message is applied, even across a restart", {}, function* (w) {
  const forged = edited("3", "forged", { sender: "eve", target: { kind: "direct", id: "you" } });
  yield* w.arrive(edited("1", "the"), deleted(["2"]), forged, deleted(["3"], { senderId: "eve" }));
  yield* w.gateway.restart;
  yield* w.arrive(said("1", "teh"));
  yield* w.arrive(said("2", "secret"));
  yield* w.arrive(said("3", "mine"));
  yield* w.arrive(edited("4", "same batch"), said("4", "sme btch"));
  yield* w.wait();
  expect(w.heard()).toEqual(["the", "mine", "same batch"]);
  expect(JSON.stringify(yield* w.gateway.inbox)).not.toMatch(/teh|secret/);
});

withEvents("they are applied to a message that is redelivered hours later", {}, function* (w) {
  const timestamp = w.gateway.time.now();
  yield* w.arrive(edited("1", "the"), deleted(["2"]));
  yield* w.gateway.time.leap("5 hours");
  yield* w.arrive(said("0", "new"), said("1", "teh", { timestamp }), said("2", "secret", { timestamp }));
  yield* w.wait();
  expect(w.heard()).toEqual(["new", "the"]);
});

withEvents("a mention whose edit arrives first is answered once", GROUPS, function* (w) {
  const mention = { target: ROOM, mentioned: true };
  yield* w.arrive(edited("1", "the", mention));
  yield* w.arrive(said("1", "teh", mention));
  yield* w.wait();
  expect(w.heard()).toEqual(["the"]);
});
