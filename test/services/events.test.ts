import { describe, expect, it } from "@effect/vitest";
import { Chunk, Effect, Fiber, Logger, LogLevel, Metric, Stream } from "effect";
import { EventLog, Events, followEvents, updateGauges } from "../../src/index.js";
import { makeQaRoom, makeTestGateway, qaChannel } from "../../src/testing/index.js";

const open = (account = "a") =>
  Effect.gen(function* () {
    const gateway = yield* makeTestGateway({
      accounts: { [account]: { channel: qaChannel(makeQaRoom()), dm: "open" }, other: { channel: "qa" } },
    });
    return {
      gateway,
      events: yield* gateway.run(Events),
      send: (text, more) => gateway.send({ account, to: "x", text, ...more }),
    };
  });

const sentIn = (events) => events.flatMap(({ intent }) => (intent?.status === "sent" ? intent.message.body.text : []));

describe("in this process", () => {
  it.scoped("a listener that throws, rejects or never returns stops no send and no other listener", () =>
    Effect.gen(function* () {
      const { gateway, events, send } = yield* open();
      const [thrower, healthy] = [[], []];
      yield* events.listen((event) => {
        thrower.push(event);
        throw new Error("a listener's bug");
      });
      yield* events.listen(() => Promise.reject(new Error("an async bug")));
      yield* Effect.forkScoped(Stream.runForEach(yield* events.subscribe, () => Effect.never));
      yield* events.listen((event) => healthy.push(event));
      yield* send("one");
      yield* send("two");
      yield* gateway.advance("1 second");
      expect([sentIn(thrower), sentIn(healthy)]).toEqual([
        ["one", "two"],
        ["one", "two"],
      ]);
    }).pipe(Logger.withMinimumLogLevel(LogLevel.None)),
  );

  it.scoped("a subscriber that falls behind gets what was kept, and is then told", () =>
    Effect.gen(function* () {
      const { events, send } = yield* open();
      const intent = yield* send("small");
      const large = {
        ...intent,
        status: "pending",
        message: { ...intent.message, body: { text: "x".repeat(2 ** 20) } },
      };
      const stream = yield* events.subscribe;
      for (let count = 0; count < 100; count++) events.publish({ type: "intent", intent: large });
      let read = 0;
      const error = yield* Effect.flip(Stream.runForEach(stream, () => Effect.sync(() => read++)));
      expect([read, error._tag]).toEqual([16, "SubscriberLagged"]);
    }),
  );

  it.scoped("slow subscribers share one limit, and one that keeps up loses nothing", () =>
    Effect.gen(function* () {
      const { events, send } = yield* open();
      const intent = yield* send("small");
      const large = {
        ...intent,
        status: "pending",
        message: { ...intent.message, body: { text: "x".repeat(2 ** 20) } },
      };
      const slow = yield* Effect.replicateEffect(events.subscribe, 4);
      let [heard, kept] = [0, 0];
      yield* events.listen(() => heard++);
      for (let count = 1; count <= 30; count++) {
        events.publish({ type: "intent", intent: large });
        while (heard < count) yield* Effect.yieldNow();
      }
      for (const stream of slow) yield* Effect.flip(Stream.runForEach(stream, () => Effect.sync(() => kept++)));
      expect([heard, kept]).toEqual([30, 16]);
    }),
  );

  it.scoped("counters and gauges are Effect metrics", () =>
    Effect.gen(function* () {
      const { gateway, send } = yield* open("counted");
      yield* send("one");
      yield* send("two");
      yield* gateway.run(updateGauges);
      const state = (all, name, labels) =>
        all.find(({ metricKey }) => metricKey.name === name && `${metricKey.tags.map(({ value }) => value)}` === labels)
          .metricState;
      const all = yield* Metric.snapshot;
      expect(state(all, "waybill_sends_total", "counted,sent").count).toBe(2);
      expect(state(all, "waybill_send_delay_seconds", "counted").count).toBe(2);
      expect(state(all, "waybill_account_state", "counted,connected").value).toBe(1);
    }),
  );
});

describe("the durable log", () => {
  const take = (options, count) =>
    Effect.map(Stream.runCollect(Stream.take(followEvents(options), count)), Chunk.toArray);

  it.scoped("resumes after an id, across a crash, with one account's events and no body", () =>
    Effect.gen(function* () {
      const { gateway, send } = yield* open();
      const first = yield* send("a private word");
      const [sent] = yield* gateway.run(take({ after: "start" }, 1));
      expect(sent).toMatchObject({ type: "intent", data: { id: first.id, status: "sent" } });
      yield* gateway.send({ account: "other", to: "x", text: "elsewhere" });
      const second = yield* send("a private word");
      yield* gateway.restart;
      const resumed = yield* Effect.fork(gateway.call(take({ after: sent.id, accounts: ["a"] }, 2)));
      const third = yield* send("later");
      yield* gateway.advance("100 millis");
      const events = yield* Fiber.join(resumed);
      expect(events.map(({ data }) => [data.id, data.status])).toEqual([second, third].map(({ id }) => [id, "sent"]));
      expect(JSON.stringify(events)).not.toContain("private");
    }),
  );

  it.scoped("logs the acceptance of a send that cannot leave at once", () =>
    Effect.gen(function* () {
      const { gateway } = yield* open();
      const { id } = yield* gateway.submit({ account: "a", to: "x", text: "later", sendAt: gateway.time.now() + 5000 });
      const [accepted] = yield* gateway.run(take({ after: "start", types: ["intent"] }, 1));
      expect(accepted.data).toMatchObject({ id, status: "pending" });
    }),
  );

  it.scoped("ends a follower whose unread events were pruned", () =>
    Effect.gen(function* () {
      const { gateway, send } = yield* open();
      const log = yield* gateway.run(EventLog);
      const after = yield* log.latest;
      yield* send("one");
      yield* gateway.run(log.prune(gateway.time.now() + 1));
      expect((yield* Effect.flip(gateway.run(take({ after }, 1))))._tag).toBe("CursorExpired");
    }),
  );
});
