import { describe, expect } from "@effect/vitest";
import * as Effect from "effect/Effect";
import { scene } from "./world.js";

const ids = ({ items }) => items.map(({ id }) => id);

describe("trace", () => {
  scene(
    "each of a turn's four ids tells one story, across a crash",
    function* ({ gateway, room, say, call }) {
      room.fail({ answer: "hang" });
      yield* say("a private word", { id: "100%_m" });
      const [[event], [intent]] = [yield* gateway.inbox, yield* gateway.intents];
      expect((yield* call("trace", { id: intent.id })).stories[0].timeline.at(-1)).toMatchObject({ event: "attempt" });
      yield* gateway.restart;
      yield* gateway.settled(intent.id);

      const told = yield* Effect.forEach([event.id, intent.id, "100%_m", room.visible()[0].id], (id) =>
        call("trace", { id }),
      );
      for (const one of told) expect(one).toEqual(told[0]);
      const [{ timeline }] = told[0].stories;
      expect(timeline.map(({ event }) => event)).toEqual([
        "received",
        "done",
        "accepted",
        "attempt",
        "doubted",
        "attempt",
        "delivered",
      ]);
      expect(timeline[4].detail).toContain("The gateway stopped");
      expect(JSON.stringify(told)).not.toContain("private");
      expect((yield* call("trace", { id: event.id, bodies: true })).stories[0].events[0].body.text).toBe(
        "a private word",
      );
    },
    { recovery: "key" },
  );

  scene("an id matches whole, and a shared one gives each story", function* ({ send, say, call, refusal }) {
    yield* Effect.all([send("on a"), send("on b", { account: "b" }), say("hello", { id: "abc" })]);
    expect((yield* call("trace", { id: "1" })).stories).toHaveLength(2);
    expect((yield* call("trace", { id: "1", account: "b" })).stories).toHaveLength(1);
    for (const id of ["a_c", "%", "ABC"]) expect(yield* refusal("trace", { id })).toMatchObject({ _tag: "NotFound" });
  });
});

describe("lists", () => {
  scene("each filter finds its own, newest first", function* ({ gateway, send, failed, held, submit, call }) {
    const early = yield* send("early");
    yield* gateway.advance("2 hours");
    const threaded = yield* send("threaded", { to: "😀", threadId: "t" });
    const [lost, doubted] = [yield* failed("lost", { to: "😀 too" }), yield* held("doubted", { account: "b" })];
    const later = yield* submit("later", { sendAt: gateway.time.now() + 1e6 });
    yield* call("pauseAccount", { id: "a" });
    const waiting = yield* submit("waiting");
    for (const [filter, expected] of [
      [{ status: "sent" }, [threaded, early]],
      [{ status: "failed" }, [lost]],
      [{ status: "held" }, [doubted]],
      [{ status: "scheduled" }, [later]],
      [{ status: "waiting" }, [waiting]],
      [{ status: "pending" }, [waiting, later]],
      [{ account: "b" }, [doubted]],
      [{ to: "😀" }, [threaded]],
      [{ until: "1h" }, [early]],
      [{ until: "2027-01-01T01:00Z" }, [early]],
      [{ since: early.createdAt + 1, status: "sent" }, [threaded]],
    ]) {
      expect(ids(yield* call("listIntents", filter)), JSON.stringify(filter)).toEqual(ids({ items: expected }));
    }
  });

  scene("pages neither skip nor repeat while sends arrive, and hide bodies", function* ({ send, call }) {
    const sent = yield* Effect.forEach([1, 2, 3, 4], (n) => send(`secret ${n}`));
    const first = yield* call("listIntents", { limit: 2 });
    yield* send("newer");
    const second = yield* call("listIntents", { limit: 2, cursor: first.next });
    expect([...ids(first), ...ids(second)]).toEqual(ids({ items: sent }).reverse());
    expect(second.next).toBeUndefined();
    expect(JSON.stringify([first, second])).not.toContain("secret");
    expect((yield* call("listIntents", { bodies: true })).items[1].body.text).toBe("secret 4");
  });
});

describe("status", () => {
  scene(
    "it is well until something needs an operator, and again once that is seen to",
    function* ({ gateway, say, failed, held, submit, call }) {
      yield* say("hello");
      expect(yield* call("getStatus")).toMatchObject({
        ok: true,
        accounts: [{ id: "a", state: "connected" }, { id: "b" }],
      });
      yield* Effect.all([failed("lost"), held("doubted"), call("pauseAccount", { id: "a" })]);
      const { id, createdAt } = yield* submit("waits");
      yield* submit("waits too");
      yield* gateway.restart;
      yield* gateway.advance("16 minutes");
      const { ok, problems, accounts } = yield* call("getStatus");
      expect(accounts[0]).toMatchObject({
        lastReceiveAt: (yield* gateway.inbox)[0].receivedAt,
        sends: { waiting: 2, held: 1, failed: 1, scheduled: 0, oldest: { id, createdAt } },
      });
      expect([ok, problems.map(({ kind }) => kind)]).toEqual([false, ["paused", "stalled", "held", "failed"]]);
      yield* Effect.all([call("resumeAccount", { id: "a" }), call("prune", { failed: true, held: true })]);
      yield* gateway.advance("1 second");
      expect((yield* call("getStatus")).problems).toEqual([]);
    },
  );

  scene(
    "work of an account that left the config is shown, and not retried",
    function* ({ gateway, config, failed, call, refusal }) {
      const { id } = yield* failed("lost", { account: "b" });
      yield* gateway.stop;
      yield* gateway.start({ ...config(), accounts: { a: config().accounts.a } });
      expect((yield* call("getStatus")).accounts[1]).toMatchObject({ id: "b", state: "removed" });
      expect((yield* refusal("retryIntent", { id })).message).toContain('no account "b"');
    },
  );

  scene(
    "the series counts each step, and times sends that were not scheduled",
    function* ({ gateway, room, say, send, failed, call }) {
      yield* Effect.all([say("hello"), failed("lost")]);
      yield* gateway.advance("1 minute");
      room.fail({ answer: { kind: "rate_limit", certainty: "not_sent", message: "slow", retryAfterMs: 4000 } });
      const slow = yield* send("slow");
      yield* Effect.all([send("quick"), send("scheduled", { sendAt: gateway.time.now() + 20_000 })]);
      expect((yield* call("getSeries", { window: "3m", points: 3 })).points).toMatchObject([
        { received: 0, accepted: 0, delayMs: undefined },
        { received: 1, accepted: 2, failed: 1 },
        { received: 0, accepted: 3, failed: 0, delayMs: { p50: 0, p95: slow.updatedAt - slow.createdAt } },
      ]);
    },
  );

  scene(
    "the doctor names an account whose credentials are refused, and the remedy",
    function* ({ gateway, room, call }) {
      expect((yield* call("doctor")).ok).toBe(true);
      room.fail({ operation: "login", answer: { kind: "auth", certainty: "not_sent", message: "Unauthorized" } });
      yield* gateway.restart;
      yield* gateway.advance("1 second");
      const { ok, checks } = yield* call("doctor");
      expect([ok, checks.filter(({ result }) => result !== "ok")]).toMatchObject([
        false,
        [
          {
            subject: "account a",
            message: expect.stringContaining("Unauthorized"),
            remedy: expect.stringContaining("accounts.a"),
          },
        ],
      ]);
    },
  );
});
