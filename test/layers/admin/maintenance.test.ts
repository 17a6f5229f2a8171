import { describe, expect } from "@effect/vitest";
import * as Effect from "effect/Effect";
import { Blobs } from "../../../src/index.js";
import { Database } from "../../../src/layers/storage/Database.js";
import { raiseAlerts } from "../../../src/services/admin/Alerts.js";
import { applyRetention } from "../../../src/services/admin/Retention.js";
import { Values } from "../../../src/services/ports/store/Values.js";
import { scene } from "./world.js";

const DAY = 86_400_000;
const FILE = { attachments: [{ name: "a.bin", content: new Uint8Array([1]) }] };

const census = Effect.gen(function* () {
  const { execute } = yield* Database;
  const counts = { blobs: (yield* (yield* Blobs).list).length };
  for (const table of ["intents", "intent_contents", "receipts", "inbox", "transcripts"]) {
    counts[table] = (yield* execute(`SELECT COUNT(*) AS n FROM ${table}`))[0].n;
  }
  return counts;
});

describe("retention", () => {
  scene(
    "it takes what ended long ago with all that belongs to it, and nothing else",
    function* ({ gateway, agent, say, send, submit, failed, held, call }) {
      yield* say("old");
      for (let count = 0; count < 300; count++) yield* submit("old");
      const [lost, doubted, late] = [yield* failed("lost", FILE), yield* held("doubted"), yield* failed("late")];
      const scheduled = yield* submit("scheduled", { sendAt: gateway.time.now() + 30 * DAY, ...FILE });
      yield* call("cancelIntent", {
        id: (yield* submit("given up", { sendAt: gateway.time.now() + DAY, ...FILE })).id,
      });
      agent.broken = true;
      yield* say("unanswered");
      yield* gateway.run(Effect.flatMap(Blobs, (blobs) => blobs.put("out_orphan.0", new Blob(["x"]))));
      yield* gateway.run(
        Effect.flatMap(Values, (values) => values.put({ scope: "s", key: "k" }, 1, gateway.time.now() + DAY)),
      );

      yield* gateway.time.leap("13 days");
      const before = yield* gateway.run(census);
      yield* gateway.run(applyRetention(14 * DAY));
      expect(yield* gateway.run(census)).toEqual({ ...before, blobs: 3 });
      const expired = Effect.flatMap(Database, ({ execute }) =>
        execute("SELECT 1 FROM stored_values WHERE scope = 's'"),
      );
      expect(yield* gateway.run(expired)).toEqual([]);

      yield* call("retryIntent", { id: late.id });
      const fresh = yield* send("fresh");
      yield* gateway.time.leap("2 days");
      yield* gateway.run(applyRetention(14 * DAY));
      expect((yield* gateway.intents).map(({ id }) => id).sort()).toEqual(
        [lost, doubted, late, scheduled, fresh].map(({ id }) => id).sort(),
      );
      expect(yield* gateway.run(census)).toEqual({
        intents: 5,
        intent_contents: 5,
        receipts: 2,
        inbox: 1,
        transcripts: 0,
        blobs: 2,
      });
    },
  );

  scene(
    "prune clears failed and held work only when asked, and an event's key stays",
    function* ({ gateway, room, agent, say, failed, held, call }) {
      agent.broken = true;
      yield* Effect.all([say("unanswered", { id: "m" }), failed("lost", FILE), held("doubted")]);
      expect(yield* call("prune")).toMatchObject({ intents: 0, events: 0 });
      expect(yield* call("prune", { failed: true, held: true, olderThan: "30d" })).toMatchObject({
        intents: 0,
        events: 0,
      });
      expect(yield* call("prune", { failed: true })).toMatchObject({ intents: 1, events: 1, more: false });
      expect(yield* gateway.run(census)).toMatchObject({ intents: 2, blobs: 0 });
      expect(yield* call("prune", { held: true })).toMatchObject({ intents: 1 });
      agent.broken = false;
      yield* say("unanswered", { id: "m" });
      expect(room.texts()).toHaveLength(1);
      expect(JSON.stringify(yield* gateway.inbox)).not.toContain("unanswered");
    },
  );

  scene(
    "a short age takes an event's words, and leaves its key until a redelivery would be too old",
    function* ({ gateway, room, say, call }) {
      const redelivered = { id: "m", timestamp: gateway.time.now() };
      yield* say("private", redelivered);
      expect(yield* call("prune", { olderThan: "0s" })).toMatchObject({ events: 1, intents: 1 });
      expect(JSON.stringify(yield* gateway.inbox)).not.toContain("private");
      yield* gateway.time.leap("2 days");
      yield* gateway.run(applyRetention(1000));
      yield* say("private", redelivered);
      expect(room.texts()).toHaveLength(1);
      yield* gateway.time.leap("2 days");
      yield* gateway.run(applyRetention(1000));
      expect(yield* gateway.inbox).toEqual([]);
    },
    { maxEventAge: "3d" },
  );
});

describe("alerts", () => {
  const alerts = raiseAlerts({ account: "b", to: "ops", every: 600_000 });

  scene("held sends are told once, throttled across a crash, and never lost", function* ({ gateway, other, held }) {
    const tick = Effect.zipRight(gateway.run(alerts), gateway.advance("1 second"));
    yield* Effect.all([tick, held("private one"), tick, tick, held("private two"), gateway.restart, tick]);
    expect(other.texts("ops")).toEqual([expect.stringContaining("account a has a held send")]);
    yield* Effect.all([gateway.advance("10 minutes"), tick, gateway.advance("10 minutes"), tick]);
    expect(other.texts("ops").slice(1)).toEqual([expect.stringContaining("account a has 2 held sends")]);
    expect(other.texts().join()).not.toContain("private");
  });

  scene("a clock that is set back does not lengthen the throttle", function* ({ gateway, other, held }) {
    const tick = Effect.zipRight(gateway.run(alerts), gateway.advance("1 second"));
    yield* Effect.all([held("one"), tick]);
    gateway.time.stepClock(-DAY);
    yield* Effect.all([held("two"), tick]);
    expect(other.texts("ops")).toHaveLength(1);
    yield* Effect.all([gateway.advance("10 minutes"), tick]);
    expect(other.texts("ops")).toHaveLength(2);
  });

  scene("an alert that is held raises no other", function* ({ gateway, other, held }) {
    other.fail({ answer: "reset", times: 99 });
    yield* held("doubted");
    for (let round = 0; round < 3; round++) yield* Effect.zipRight(gateway.run(alerts), gateway.advance("11 minutes"));
    expect((yield* gateway.intents).map(({ accountId, held }) => [accountId, held])).toEqual([
      ["a", true],
      ["b", true],
    ]);
  });

  scene("a parked account is told of, unless it carries the alerts", function* ({ gateway, room, other }) {
    for (const each of [room, other])
      each.fail({ operation: "login", answer: { kind: "auth", certainty: "not_sent", message: "no" } });
    yield* Effect.all([gateway.restart, gateway.advance("1 second"), gateway.run(alerts), gateway.run(alerts)]);
    yield* Effect.all([gateway.restart, gateway.advance("1 second")]);
    expect(other.texts("ops")).toEqual([expect.stringContaining("account a is parked")]);
  });
});
