import { describe, expect, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import * as FastCheck from "effect/FastCheck";
import { retryEvent } from "../../../src/services/admin/Repair.js";
import { approvePairing, listPairings, revokePairing } from "../../../src/services/inbound/Pairings.js";
import { makeTurnSlots } from "../../../src/services/turn/TurnSlots.js";
import { whileWaiting } from "../../../src/services/turn/Waiting.js";
import { peopleSaid, ROOM, said, withEvents } from "./world.js";

const range = (n) => Array.from({ length: n }, (_, index) => index);
const slow = (ms) => ({ agent: () => [ms, "ok"], live: "off" });

describe("turn slots", () => {
  for (const [who, eventOf] of Object.entries({
    sender: (n) => ({ sender: "loud", target: { kind: "group", id: `room${n}` } }),
    group: (n) => ({ sender: `p${n}`, target: { kind: "group", id: "room", threadId: `${n}` } }),
  })) {
    withEvents(
      `one ${who} cannot take them all`,
      { ...slow(1000), groups: "open", maxConcurrentTurns: 4 },
      function* (w) {
        yield* w.arrive(...range(10).map((n) => said(`${n}`, "flood", { mentioned: true, ...eventOf(n) })));
        yield* w.arrive(said("quiet", "quiet"));
        expect(w.heard()).toEqual(["flood", "flood", "quiet"]);
        yield* w.wait(6000);
        expect(w.calls().length).toBe(11);
      },
    );
  }

  const asking = (turn) =>
    turn.text === "ask"
      ? [whileWaiting({ reason: "a person", pausesTimeout: true }, Effect.sleep(8000)), 1000, "asked"]
      : [4000, "ok"];
  withEvents(
    "a turn that waits holds no slot and no time, and queues for a slot afterwards",
    { agent: asking, live: "off", maxConcurrentTurns: 1, turnTimeout: "5s" },
    function* (w) {
      yield* w.arrive(said("1", "ask", { sender: "ann" }));
      yield* w.wait(7000);
      yield* w.arrive(said("2", "work"));
      yield* w.wait(4500);
      expect([w.texts("you"), w.texts("ann")]).toEqual([["ok"], []]);
      yield* w.wait(600);
      expect(w.texts("ann")).toEqual(["asked"]);
    },
  );

  it("never exceed their number, and never leave a newcomer waiting beside a free one", () => {
    const step = FastCheck.record({ lane: FastCheck.nat(30), release: FastCheck.boolean() });
    const property = FastCheck.property(
      FastCheck.integer({ min: 1, max: 8 }),
      FastCheck.array(step),
      (capacity, steps) => {
        const slots = makeTurnSlots(() => capacity);
        const holders = new Set();
        const senderOf = (lane) => lane % 4;
        for (const { lane, release } of steps) {
          const message = { sender: { id: `${senderOf(lane)}` }, target: { id: `${lane}` } };
          if (release) {
            holders.delete(lane);
            slots.release(`${lane}`);
          } else if (slots.tryAcquire(`${lane}`, message)) holders.add(lane);
          else slots.enqueue(`${lane}`, message, () => holders.add(lane));
          const busy = [...holders].map(senderOf);
          const newcomerWaits = range(31).some((one) => slots.isQueued(`${one}`) && !busy.includes(senderOf(one)));
          expect(holders.size).toBeLessThanOrEqual(capacity);
          expect(newcomerWaits && holders.size < capacity).toBe(false);
        }
      },
    );
    FastCheck.assert(property, { seed: 14, numRuns: 100 });
  });
});

describe("crashes", () => {
  const crowd = (count) => range(count).map((n) => said(`${n}`, "q", { sender: `p${n}` }));
  const tally = (w) =>
    Effect.map(w.gateway.inbox, (records) => records.filter(({ status }) => status === "dead").map(({ key }) => key));

  for (const [kills, answeredWithinMs] of [
    [2, 3500],
    [3, 5500],
    [4, 10_500],
  ]) {
    withEvents(`after ${kills} unrelated kills, turns still run side by side`, slow(3000), function* (w) {
      yield* w.arrive(...crowd(40));
      for (const _ of range(kills)) yield* Effect.zipRight(w.wait(500), w.gateway.restart);
      yield* w.arrive(said("new", "q"));
      yield* w.wait(3100);
      expect(w.texts("you")).toEqual(["ok"]);
      yield* w.wait(answeredWithinMs - 3100);
      expect(w.calls().length).toBe(41);
    });
  }

  for (const [count, everyMs] of [
    [1, 2500],
    [3, 2500],
    [1, 45_000],
  ]) {
    withEvents(`a kill every ${everyMs} ms makes none of ${count} turns dead`, slow(60_000), function* (w) {
      yield* w.arrive(...crowd(count));
      for (const _ of range(15)) yield* Effect.zipRight(w.wait(everyMs), w.gateway.restart);
      yield* w.wait("5 minutes");
      expect([yield* tally(w), w.calls().length]).toEqual([[], count]);
    });
  }

  withEvents("a turn's twentieth crash tells its sender, and an operator can retry it", slow(60_000), function* (w) {
    yield* w.arrive(said("1", "q"));
    for (const _ of range(45)) yield* Effect.zipRight(w.wait(2500), w.gateway.restart);
    const [record] = yield* w.gateway.inbox;
    expect([record.status, record.interruptions, w.texts()]).toEqual(["dead", 20, [expect.stringContaining("Sorry")]]);
    yield* Effect.zipRight(w.gateway.run(retryEvent(record)), w.wait("2 minutes"));
    expect(w.texts().at(-1)).toBe("ok");
  });

  for (const [delays, mostCrashes] of [
    [[40_000], 7],
    [[100], 7],
    [[100, 700, 2000], 19],
  ]) {
    const host = { killed: false };
    const kill = Effect.sync(() => Object.assign(host, { killed: true }));
    const agent = ({ text }) => (text === "q" ? [60_000, "ok"] : [Number(text), kill, Effect.never]);
    withEvents(`only the ${delays.length} that kill the process end as dead`, { agent, live: "off" }, function* (w) {
      const deadly = delays.map((ms) => said(`kill ${ms}`, `${ms}`, { sender: `k${ms}` }));
      yield* w.arrive(...deadly, ...crowd(12));
      while (yield* w.gateway.time.runUntil(() => host.killed, "5 minutes")) {
        host.killed = false;
        yield* w.gateway.restart;
        yield* w.arrive(said(`late ${w.gateway.crashes()}`, "q", { sender: `late${w.gateway.crashes()}` }));
      }
      expect(yield* tally(w)).toEqual(deadly.map(({ key }) => key));
      expect(w.texts().filter((text) => text === "ok").length).toBe(12 + w.gateway.crashes());
      expect(w.gateway.crashes()).toBeLessThanOrEqual(mostCrashes);
    });
  }
});

describe("revoked access", () => {
  withEvents(
    "stops the running turn, and drops what waited, a decision too",
    { ...slow(5000), dm: "pairing" },
    function* (w) {
      yield* w.arrive(said("0", "hello"));
      const [{ code }] = yield* w.gateway.run(listPairings);
      yield* w.gateway.run(approvePairing(code));
      yield* w.arrive(said("1", "running"), said("2", "waiting"), said("3", "/approve"));
      yield* w.gateway.run(revokePairing("you"));
      yield* w.wait(100);
      expect((yield* w.endings).slice(1)).toEqual(range(3).map(() => "dropped: access_revoked"));
      yield* w.wait();
      expect([w.heard(), w.texts("you").length, yield* peopleSaid(w)]).toEqual([["running"], 1, []]);
    },
  );

  withEvents(
    "is judged by the settings of the time",
    { ...slow(5000), dm: "allowlist", allowFrom: ["you", "ann"] },
    function* (w) {
      yield* w.arrive(said("1", "mine"), said("2", "hers", { sender: "ann" }));
      yield* w.arrive(said("3", "chat", { target: ROOM }));
      yield* w.restartWith({ allowFrom: ["ann"] });
      yield* w.wait();
      expect(yield* w.endings).toEqual(["dropped: access_revoked", "done: answered", "context: not_mentioned"]);
      yield* w.arrive(said("4", "news?", { sender: "ann", target: ROOM, mentioned: true }));
      expect(w.turns.at(-1)).toMatchObject({ text: "news?", history: [] });
    },
  );
});

withEvents("a flood of strangers keeps no newcomer out of the pairing list", { dm: "pairing" }, function* (w) {
  yield* w.arrive(...range(40).map((n) => said(`${n}`, "spam", { sender: `p${n}` })), said("a", "hi"), said("b", "hi"));
  const listed = yield* w.gateway.run(listPairings);
  const newcomer = listed.find(({ sender }) => sender === "you");
  expect([listed.length, newcomer.codeUnsent, w.calls().length]).toEqual([41, true, 30]);
  yield* w.wait("61 seconds");
  for (const id of ["c", "d"]) yield* w.arrive(said(id, "still there?"));
  expect(w.texts("you")).toEqual([expect.stringContaining(newcomer.code)]);
});
