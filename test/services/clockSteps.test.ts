// The system clock is set forward or back while work waits.
import { describe, expect } from "@effect/vitest";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { decodeConfig } from "../../src/layers/config/Config.js";
import { superviseSchedules } from "../../src/layers/config/Schedules.js";
import { makeDeliver } from "../../src/layers/notify/Deliver.js";
import { changeMessage } from "../../src/services/admin/SentMessages.js";
import { Values } from "../../src/services/ports/store/Values.js";
import { valueTable } from "../../src/services/ports/store/ValueTable.js";
import { ask } from "../layers/admin/world.js";
import { onQa, refusal } from "./harness.js";

const HOUR = 3_600_000;
const DAY = 24 * HOUR;
const limited = (retryAfterMs, more) => ({ answer: refusal("rate_limit", { retryAfterMs, ...more }) });

const keepSchedule = ({ gateway }, keys) =>
  Effect.flatMap(
    decodeConfig({ schedules: { s: { account: "chat", to: "you", text: "tick", ...keys } } }, "."),
    ({ schedules }) =>
      Effect.forkScoped(gateway.call(Effect.scoped(Effect.zipRight(superviseSchedules(schedules), Effect.never)))),
  );

describe.each([2 * DAY, -2 * DAY])("after a step of %i ms", (step) => {
  onQa("a retry-after lasts as long as the platform said", {}, function* (w) {
    w.fail(limited(10_000));
    yield* w.submit("first");
    yield* w.wait("2 seconds");
    w.gateway.time.stepClock(step);
    yield* w.submit("second");
    yield* w.wait("7 seconds");
    expect(w.texts()).toEqual([]);
    yield* w.wait("2 seconds");
    expect(w.texts()).toEqual(["first", "second"]);
  });

  onQa("an edit does not change how long a send waits", {}, function* (w) {
    w.fail(limited(10_000));
    const { id } = yield* w.submit("old");
    yield* w.wait("2 seconds");
    w.gateway.time.stepClock(step);
    yield* w.gateway.run(changeMessage("edit", { id }, { text: "new" }));
    yield* w.wait("7 seconds");
    expect(w.texts()).toEqual([]);
    yield* w.wait("2 seconds");
    expect(w.texts()).toEqual(["new"]);
  });

  const budgets = () => [{ key: "bot", intervalMs: 1000, burst: 1 }];
  onQa("pacing goes on evenly", { adapter: { budgets } }, function* (w) {
    for (const text of ["a", "b", "c"]) yield* w.submit(text);
    w.gateway.time.stepClock(step);
    yield* w.wait(1500);
    expect(w.texts()).toEqual(["a", "b"]);
  });

  onQa("a send in doubt is still repeated within its key's window", { recovery: "key" }, function* (w) {
    w.fail({ answer: "reset", accepted: true });
    const intent = yield* w.submit("once");
    yield* w.wait(0);
    w.gateway.time.stepClock(step);
    const { receipt } = yield* w.settled(intent);
    expect([w.texts(), receipt.possibleDuplicate]).toEqual([["once"], undefined]);
  });

  onQa("a fallback starts after its wait", {}, function* (w) {
    w.fail(limited(HOUR, { scope: "conversation" }));
    yield* w.submit("page", { fallback: [{ account: "chat", to: "other", afterMs: 60_000 }] });
    yield* w.wait("5 seconds");
    w.gateway.time.stepClock(step);
    yield* w.wait("25 seconds");
    expect(w.texts("other")).toEqual([]);
    yield* w.wait("35 seconds");
    expect(w.texts("other")).toEqual(["page"]);
  });

  onQa("a stored value does not expire at once", {}, function* (w) {
    const table = valueTable("test", Schema.String);
    const put = table.put("key", "kept", w.gateway.time.now() + HOUR);
    yield* w.gateway.run(Effect.flatMap(Values, (values) => values.commit([put])));
    w.gateway.time.stepClock(step);
    expect(yield* w.gateway.run(Effect.flatMap(Values, (values) => table.get(values, "key")))).toBe("kept");
  });

  onQa("an interval schedule keeps its beat", {}, function* (w) {
    yield* keepSchedule(w, { every: "5s" });
    yield* w.wait("11 seconds");
    w.gateway.time.stepClock(step);
    yield* w.wait("60 seconds");
    expect(w.texts().length).toBeGreaterThanOrEqual(13);
    expect(w.texts().length).toBeLessThanOrEqual(15);
  });
});

onQa("a clock that is wrong for a moment sends nothing early, and drops nothing", {}, function* (w) {
  const { time } = w.gateway;
  const written = time.now();
  yield* w.send("kept by retention");
  w.fail(limited(20_000));
  yield* w.submit("queued", { to: "limited" });
  yield* w.submit("tomorrow", { sendAt: time.now() + DAY });
  time.stepClock(400 * DAY);
  yield* w.say("hi", { timestamp: written });
  yield* w.wait("5 seconds");
  yield* w.gateway.run(ask("prune", { olderThan: "7d" }));
  time.stepClock(-400 * DAY);
  yield* w.wait("20 seconds");
  expect([w.texts("you"), w.texts("limited")]).toEqual([["kept by retention", "re: hi"], ["queued"]]);
  expect((yield* w.gateway.intents).length).toBe(4);
});

onQa("a scheduled send that comes due while the clock is ahead keeps its lifetime", {}, function* (w) {
  const { time } = w.gateway;
  w.fail(limited(20_000));
  yield* w.submit("due", { sendAt: time.now() + 2000 });
  time.stepClock(2 * DAY);
  yield* w.wait("10 seconds");
  time.stepClock(-2 * DAY);
  yield* w.wait("20 seconds");
  expect(w.texts()).toEqual(["due"]);
});

onQa("a backoff that is stored only after a step back is as short as was meant", {}, function* (w) {
  w.fail({ answer: "hang" });
  const intent = yield* w.submit("hi");
  yield* w.wait(0);
  w.gateway.setStoreDown(true);
  yield* w.wait("40 seconds");
  w.gateway.time.stepClock(-DAY);
  w.gateway.setStoreDown(false);
  expect((yield* w.gateway.settled(intent.id, "5 minutes")).status).toBe("sent");
});

const shortKey = { capabilities: { delivery: { keyWindowMs: 60_000 } } };
onQa("a key that has lapsed is not trusted when the clock shows its time again", { adapter: shortKey }, function* (w) {
  w.fail({ answer: "reset", accepted: true });
  w.fail(limited(70_000));
  const intent = yield* w.submit("hi");
  yield* w.wait("5 seconds");
  w.gateway.time.stepClock(-60_000);
  expect((yield* w.settled(intent)).receipt.possibleDuplicate).toBe(true);
});

onQa("a step forward that stays is believed in the end", {}, function* (w) {
  yield* w.submit("due", { sendAt: w.gateway.time.now() + 1.5 * DAY });
  w.fail(limited(HOUR));
  const stale = yield* w.submit("stale", { to: "limited" });
  w.gateway.time.stepClock(2 * DAY);
  yield* w.wait("35 seconds");
  expect(w.texts()).toEqual(["due"]);
  yield* w.gateway.time.leap("10 minutes");
  expect((yield* w.settled(stale)).failure.message).toBe("expired");
});

onQa("a daily schedule does not fire twice when the clock is set back over it", {}, function* (w) {
  yield* keepSchedule(w, { cron: "1 0 * * *", timezone: "UTC" });
  yield* w.wait("70 seconds");
  w.gateway.time.stepClock(-120_000);
  yield* w.wait("200 seconds");
  expect(w.texts()).toEqual(["tick"]);
  yield* w.gateway.time.leap(DAY - 60_000);
  yield* w.wait("5 seconds");
  expect(w.texts()).toEqual(["tick", "tick"]);
});

onQa("what a group said before a step back still reaches the next turn", { groups: "open" }, function* (w) {
  yield* w.say("earlier", { conversation: "room" });
  w.gateway.time.stepClock(-HOUR);
  yield* Effect.all([w.say("and?", { conversation: "room", mentioned: true }), w.wait(100)]);
  expect(w.turns[0].history.map(({ text }) => text)).toEqual(["earlier"]);
});

onQa("the same notification is a new one after its window, also across a step back", {}, function* (w) {
  const deliver = makeDeliver();
  const endpoint = { name: "n", targets: [{ account: "chat", to: "you" }] };
  const post = w.gateway.run(
    deliver.notifications(endpoint, [{ content: { text: "disk full" } }], undefined, () => "hash"),
  );
  yield* post;
  w.gateway.time.stepClock(-DAY);
  yield* Effect.all([post, w.wait("121 seconds"), post, post, w.wait(100)]);
  expect(w.texts()).toEqual(["disk full", "disk full"]);
});
