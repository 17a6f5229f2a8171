import { describe, expect, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Fiber from "effect/Fiber";
import { decodeConfig } from "../../src/layers/config/Config.js";
import { resolveRuntimeConfig } from "../../src/layers/config/ResolveConfig.js";
import { superviseSchedules } from "../../src/layers/config/Schedules.js";
import { timingOf } from "../../src/layers/config/ScheduleTiming.js";
import { Accounts } from "../../src/services/account/Accounts.js";
import { afterRestore } from "../../src/services/admin/AfterRestore.js";
import { followUp } from "../../src/services/automation/FollowUp.js";
import { keepCursorsOf } from "../../src/services/automation/ScheduleCursor.js";
import { fakeTransports, faultAt } from "../../src/testing/index.js";
import { withChat } from "./world.js";

const HOUR = 3_600_000;

/** Keeps one schedule in each life of the gateway, as a node does. */
const keep = ({ gateway }, keys) =>
  Effect.flatMap(decodeConfig({ schedules: { s: { account: "a", to: "you", ...keys } } }, "."), ({ schedules }) =>
    Effect.forkScoped(
      Effect.forever(
        Effect.delay(
          Effect.ignore(gateway.call(Effect.scoped(Effect.zipRight(superviseSchedules(schedules), Effect.never)))),
          500,
        ),
      ),
    ),
  );

/** When each message came, to the minute. The test clock starts at midnight UTC. */
const times = ({ room }) => room.visible().map(({ at }) => new Date(at).toISOString().slice(11, 16));

/** A jump in place of the hours of ticks that it stands for. */
const skip = ({ gateway }, duration) => Effect.zipRight(gateway.time.leap(duration), gateway.advance("5 seconds"));

describe("cron lines", () => {
  it.each([
    ["a time that is skipped, at the jump", "30 2 * * *", "America/New_York", "03-13T12:00", "03-14T07:00 03-15T06:30"],
    ["a time that is repeated, once", "30 1 * * *", "America/New_York", "11-06T12:00", "11-07T05:30 11-08T06:30"],
    ["not again from inside the repeat", "30 2 * * *", "Europe/Berlin", "10-31T01:10", "11-01T01:30"],
    ["hourly through the repeat", "0 * * * *", "Europe/Berlin", "10-30T23:30", "10-31T00:00 10-31T01:00 10-31T02:00"],
    ["a midnight that is skipped", "@daily", "America/Santiago", "09-04T12:00", "09-05T04:00 09-06T03:00"],
    ["weekdays, at a half-hour offset", "0 9 * * MON-FRI", "Asia/Kolkata", "01-01T04:00", "01-04T03:30 01-05T03:30"],
  ])("fire %s", (_name, cron, timezone, from, expected) => {
    const { next } = Either.getOrThrow(timingOf({ cron, timezone }));
    let time = Date.parse(`2027-${from}Z`);
    for (const firing of expected.split(" ")) {
      time = next(time, 0);
      expect(new Date(time).toISOString().slice(5, 16)).toBe(firing);
    }
  });

  const CRON = { cron: "0 9 * * *", timezone: "UTC" };
  it.each([
    [{ ...CRON, cron: "61 9 * * *" }, "cron: "],
    [{ ...CRON, cron: "0 0 9 * * *" }, "cron: expected five fields"],
    [{ ...CRON, cron: "@reboot" }, "cron: "],
    [{ ...CRON, cron: "2027-01-01T09:00:00" }, "cron: expected five fields"],
    [{ ...CRON, cron: "0 0 30 2 *" }, "cron: names a day that never comes"],
    [{ ...CRON, timezone: "Europe/Berlim" }, "timezone: expected an IANA time zone"],
    [{ ...CRON, timezone: "BST" }, "timezone: expected an IANA time zone"],
    [{ cron: CRON.cron }, "timezone: is required"],
    [{ ...CRON, every: "1h" }, "every: cannot go with `cron`"],
    [{ every: "0s" }, "every: must be at least 1s"],
    [{ every: 30 }, "every: expected a duration"],
    [{}, "cron: is required"],
    [{ ...CRON, text: undefined }, "text: is required"],
    [{ ...CRON, prompt: "x" }, "text: cannot go with `prompt`"],
    [{ ...CRON, catchUp: "1s" }, "catchUp: must be at least 1m"],
    [{ ...CRON, account: "locl" }, 'account: there is no account "locl"'],
    [{ ...CRON, text: undefined, prompt: "x", agent: "none" }, 'agent: there is no agent "none"'],
  ])("name the key that is wrong in %j", async (keys, words) => {
    const schedules = { s: { account: "local", to: "you", text: "x", ...keys } };
    const runtimeConfig = Effect.flatMap(decodeConfig({ schedules }, "."), (config) =>
      resolveRuntimeConfig(config, "."),
    );
    const { message } = await Effect.runPromise(Effect.flip(Effect.provide(runtimeConfig, fakeTransports({}))));
    expect(message).toContain(`schedules.s.${words}`);
  });
});

describe("schedules", () => {
  withChat("text is sent at its zone's time, and not for the past", {}, function* (w) {
    yield* w.gateway.time.leap("2 minutes");
    yield* keep(w, { cron: "1,3 9 * * *", timezone: "Asia/Tokyo", text: "Good morning" });
    yield* w.gateway.advance("3 minutes");
    expect(times(w)).toEqual(["00:03"]);
    expect(yield* w.relations).toEqual([{ kind: "system", reason: "cron" }]);
  });

  for (const content of [{ text: "tick" }, { prompt: "tick" }]) {
    const [kind] = Object.keys(content);
    for (const phase of ["before", "after"]) {
      withChat(`a ${kind} fires once through a crash ${phase} its commit`, {}, function* (w) {
        yield* keep(w, { every: "1m", ...content });
        yield* w.gateway.advance("30 seconds");
        w.gateway.inject(faultAt({ at: "commit", phase }, "crash"));
        yield* w.gateway.advance("140 seconds");
        expect([w.gateway.crashes(), ...times(w)]).toEqual([1, "00:01", "00:02"]);
      });
    }

    withChat(`a ${kind} fires once while two nodes both think it theirs`, {}, function* (w) {
      yield* Effect.replicateEffect(keep(w, { every: "1m", ...content }), 2);
      yield* w.gateway.advance("150 seconds");
      expect(times(w)).toEqual(["00:01", "00:02"]);
    });

    withChat(`a ${kind} that was due before a restore is held, and the next is not`, {}, function* (w) {
      yield* keep(w, { every: "10m", ...content });
      yield* w.gateway.advance("5 seconds");
      yield* w.gateway.crash;
      yield* w.gateway.time.leap("11 minutes");
      yield* w.gateway.start();
      yield* w.gateway.run(afterRestore);
      yield* w.gateway.advance("5 seconds");
      const records = [...(yield* w.gateway.intents), ...(yield* w.gateway.inbox)];
      expect(records.map(({ held, status }) => held ?? status === "held")).toEqual([true]);
      yield* skip(w, "9 minutes");
      expect(times(w)).toEqual(["00:20"]);
    });

    withChat(`${kind} firings do not pile up behind a paused account`, {}, function* (w) {
      const pause = (paused) => w.gateway.run(Effect.flatMap(Accounts, (accounts) => accounts.setPaused("a", paused)));
      yield* pause(true);
      yield* keep(w, { every: "1m", ...content });
      yield* w.gateway.advance("210 seconds");
      yield* pause(false);
      yield* w.gateway.advance("1 minute");
      expect(times(w)).toEqual(["00:03", "00:04"]);
      expect(w.gateway.logs.join()).toContain("still waiting");
    });
  }

  withChat("downtime is made up by one firing, within catchUp", {}, function* (w) {
    yield* keep(w, { cron: "0 * * * *", timezone: "UTC", catchUp: "20m", text: "chime" });
    const downFor = function* (duration) {
      yield* w.gateway.advance("5 seconds");
      yield* w.gateway.crash;
      yield* w.gateway.time.leap(duration);
      yield* w.gateway.start();
      yield* w.gateway.advance("5 seconds");
    };
    yield* downFor(5.25 * HOUR);
    yield* downFor(1.25 * HOUR);
    yield* skip(w, "30 minutes");
    expect(times(w)).toEqual(["05:15", "07:00"]);
    expect(w.gateway.logs.join()).toContain("later than its catchUp");
  });

  withChat("a firing waits out a store that is down", {}, function* (w) {
    yield* keep(w, { every: "1m", text: "tick" });
    yield* w.gateway.advance("30 seconds");
    w.gateway.setStoreDown(true);
    yield* w.gateway.advance("2 minutes");
    w.gateway.setStoreDown(false);
    yield* w.gateway.advance("20 seconds");
    expect(times(w)).toEqual(["00:02"]);
  });

  withChat("one that was retimed or put back starts afresh", {}, function* (w) {
    const briefly = (keys) => Effect.tap(keep(w, { text: "tick", ...keys }), () => w.gateway.advance("5 seconds"));
    yield* Fiber.interrupt(yield* briefly({ every: "10m" }));
    yield* skip(w, "15 minutes");
    yield* Fiber.interrupt(yield* briefly({ every: "5m" }));
    yield* w.gateway.run(keepCursorsOf([]));
    yield* skip(w, "15 minutes");
    yield* briefly({ every: "5m" });
    yield* skip(w, "5 minutes");
    expect(times(w)).toEqual(["00:35"]);
  });

  withChat("an address that cannot be used is logged, and not retried", {}, function* (w) {
    yield* keep(w, { every: "1m", to: "x".repeat(600), text: "tick" });
    yield* w.gateway.advance("90 seconds");
    expect(w.gateway.logs.filter((line) => line.includes("Schedule s could not fire"))).toHaveLength(1);
  });

  withChat("a heartbeat is a turn in the session, and its silence leaves no trace", { allowBots: true }, function* (w) {
    const group = { conversation: "team", mentioned: true };
    yield* w.say("remind me", group);
    const calls = [];
    w.room.watchers.add((call) => calls.push(call));
    w.answer = () => Effect.as(Effect.sleep(5000), [{ type: "text", text: "NO_REPLY" }]);
    yield* keep(w, { every: "10s", to: "team", prompt: "Anything due?" });
    yield* w.gateway.advance("89 seconds");
    expect([w.turns.length, calls]).toEqual([9, []]);

    w.answer = () => "Now!";
    yield* w.gateway.advance("3 seconds");
    expect(w.turns.at(-1)).toMatchObject({
      sessionKey: w.turns[0].sessionKey,
      conversation: { kind: "group" },
      trigger: { reason: "cron", schedule: "s" },
      transcript: ["remind me", "re: remind me"],
    });
    expect((yield* w.relations).at(-1)).toEqual({ kind: "system", reason: "cron" });
    yield* w.say("thanks", group);
    expect(w.turns.at(-1).transcript.slice(2)).toEqual(["Anything due?", "Now!"]);
  });

  withChat("a prompt from before the first login shares the session that people then join", {}, function* (w) {
    yield* w.gateway.stop;
    w.room.fail({ operation: "login", answer: "reset", times: 4 });
    yield* w.gateway.start(w.config({ name: "fresh" }));
    const kept = yield* keep(w, { every: "1s", prompt: "hello", agent: "other" });
    yield* w.gateway.advance("2 seconds");
    yield* Fiber.interrupt(kept);
    expect((yield* w.gateway.inbox)[0].identity).toContain("unbound");
    yield* w.gateway.advance("30 seconds");
    yield* w.gateway.run(followUp({ sessionKey: w.turns[0].sessionKey, text: "more" }));
    yield* w.say("hi");
    expect(w.turns).toMatchObject([{ agent: "other" }, { agent: "main", transcript: ["hello", "re: hello", "more"] }]);
  });
});
