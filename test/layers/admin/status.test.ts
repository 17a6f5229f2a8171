import { describe, expect } from "@effect/vitest";
import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import { raiseAlerts } from "../../../src/services/admin/Alerts.js";
import { applyRetention } from "../../../src/services/admin/Retention.js";
import { REFUSED, scene } from "./world.js";

const limited = (retryAfterMs) => ({ kind: "rate_limit", certainty: "not_sent", message: "Slow down", retryAfterMs });

/** The problems in status, and all that the alerts chat has been told after two more rounds of alerts. */
const look = Effect.fnUntraced(function* ({ gateway, other, call }) {
  const { problems } = yield* call("getStatus");
  for (const _ of [1, 2]) {
    yield* gateway.run(raiseAlerts({ account: "b", to: "ops", every: 900_000 }));
    yield* gateway.advance("10 millis");
  }
  return { problems, alerts: other.texts("ops") };
});

const one = (kind, cause, alert) => ({
  problems: [{ kind, account: "a", cause: expect.stringContaining(cause), remedy: expect.any(String) }],
  alerts: [expect.stringContaining(alert)],
});

describe("status and alerts", () => {
  scene("expired sends show until they are retried, and cancelled ones do not", function* (world) {
    const { gateway, room, submit, call } = world;
    room.fail({ answer: limited(10_000) });
    const { id } = yield* submit("invoice", { expiresInMs: 3000 });
    yield* call("cancelIntent", { id: (yield* submit("unwanted")).id });
    yield* gateway.advance("11 seconds");
    expect(yield* look(world)).toMatchObject(one("expired", "Slow down", "account a has an expired send"));
    expect((yield* call("listIntents", { status: "expired" })).items).toMatchObject([{ id }]);
    yield* call("retryIntents", { status: "expired" });
    yield* gateway.advance("2 seconds");
    expect([room.texts(), (yield* call("getStatus")).ok]).toEqual([["invoice"], true]);
  });

  scene("prune --failed clears expired sends", function* ({ gateway, submit, call }) {
    yield* call("pauseAccount", { id: "a" });
    yield* submit("late", { expiresInMs: 1000 });
    yield* Effect.all([gateway.advance("3 seconds"), call("resumeAccount", { id: "a" }), gateway.advance("1 second")]);
    expect((yield* call("getStatus")).problems).toMatchObject([{ kind: "expired" }]);
    yield* call("prune", { failed: true });
    expect((yield* call("getStatus")).ok).toBe(true);
  });

  scene("a failed send shows its cause, which the alert leaves out", function* (world) {
    yield* world.failed("lost");
    const seen = yield* look(world);
    expect(seen).toMatchObject(one("failed", REFUSED.message, "has a failed send"));
    expect(seen.alerts[0]).not.toContain(REFUSED.message);
  });

  scene("a person who blocks the bot is a warning, and ages out", function* (world) {
    const { gateway, room, send, call } = world;
    room.fail({ answer: { ...REFUSED, blocked: true } });
    expect((yield* send("hello")).status).toBe("failed");
    expect(yield* look(world)).toEqual({ problems: [], alerts: [] });
    expect((yield* call("getStatus")).accounts[0]).toMatchObject({
      sends: { failed: 1, blocked: 1 },
      warnings: [expect.stringContaining("blocked the bot")],
    });
    yield* gateway.run(applyRetention(1));
    expect(yield* gateway.intents).toEqual([]);
  });

  scene("an agent that refuses is named", function* (world) {
    world.agent.broken = true;
    yield* world.say("hello");
    expect(yield* look(world)).toMatchObject(one("failed_events", "out of credit", "agent main could not answer"));
  });

  scene("an agent that keeps throwing shows before its attempts run out", function* (world) {
    world.agent.run = () => Stream.die(new Error("boom"));
    yield* world.gateway.stop;
    yield* world.gateway.start(world.config());
    yield* world.say("hello");
    yield* world.gateway.advance("2 seconds");
    expect(yield* look(world)).toMatchObject(one("agent_failing", "boom", "agent main has failed"));
  });

  scene("a turn that waits for a person's answer is not stalled", function* ({ gateway, agent, config, say, call }) {
    agent.run = (turn) => Stream.drain(Stream.fromEffect(turn.ask({ text: "Shall I?" })));
    yield* Effect.all([gateway.stop, gateway.start(config()), say("hello"), gateway.time.leap("20 minutes")]);
    expect(yield* call("getStatus")).toMatchObject({ problems: [], accounts: [{ events: { waiting: 1 } }, {}] });
  });

  scene("a long rate limit shows at once, and a short one does not", function* (world) {
    const { gateway, room, submit, call } = world;
    room.fail({ answer: limited(20_000), matching: "short" });
    yield* Effect.all([submit("short"), gateway.advance("1 second")]);
    expect((yield* call("getStatus")).ok).toBe(true);
    room.fail({ answer: limited(600_000), matching: "long" });
    yield* Effect.all([submit("long", { to: "other" }), gateway.advance("1 second")]);
    expect(yield* look(world)).toMatchObject(one("rate_limited", "Slow down", "is rate limited for 10 minutes"));
  });

  scene("short rate limits that never end add up", function* (world) {
    world.room.fail({ answer: limited(10_000), times: 99 });
    yield* Effect.all([world.submit("one"), world.gateway.advance("70 seconds")]);
    expect(yield* look(world)).toMatchObject(one("rate_limited", "Slow down", "is rate limited"));
  });

  scene("a long queue that is moving is not stalled", function* ({ gateway, room, submit, call }) {
    yield* call("pauseAccount", { id: "a" });
    for (const text of ["first", "second"]) yield* submit(text);
    yield* gateway.time.leap("20 minutes");
    expect((yield* call("getStatus")).problems).toMatchObject([{ kind: "paused" }, { kind: "stalled" }]);
    room.fail({ answer: limited(20_000), matching: "second" });
    yield* Effect.all([call("resumeAccount", { id: "a" }), gateway.advance("2 seconds")]);
    expect([room.texts(), (yield* call("getStatus")).problems]).toEqual([["first"], []]);
  });

  scene("a run of refused webhooks shows, across a restart, until one is accepted", function* (world) {
    const { gateway, say, call } = world;
    const forge = Effect.replicateEffect(gateway.webhook("a", { body: { text: "forged" } }), 4);
    yield* forge;
    expect((yield* call("getStatus")).ok).toBe(true);
    yield* Effect.all([forge, gateway.restart, gateway.advance("1 second")]);
    expect(yield* look(world)).toMatchObject(one("webhooks_refused", "", "has refused 5 webhooks in a row"));
    yield* say("real");
    expect((yield* call("getStatus")).ok).toBe(true);
  });

  scene("once the secret has worked, refused webhooks are a warning with an alert", function* (world) {
    const { gateway, say, call } = world;
    yield* Effect.all([say("real"), gateway.restart, gateway.advance("1 second")]);
    yield* Effect.replicateEffect(gateway.webhook("a", { body: { text: "forged" } }), 50);
    const refused = expect.stringMatching(/has refused 5 webhooks in a row.*stranger.*Check that/);
    expect(yield* look(world)).toEqual({ problems: [], alerts: [refused] });
    expect(yield* call("getStatus")).toMatchObject({ ok: true, accounts: [{ warnings: [refused] }, {}] });
    yield* say("real");
    expect((yield* call("getStatus")).accounts[0].warnings).toEqual([]);
  });
});
