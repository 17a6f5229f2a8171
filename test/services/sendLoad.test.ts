// Sends that compete: for a platform's rate limit, for slots and for memory.
import { describe, expect, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import * as FastCheck from "effect/FastCheck";
import * as Fiber from "effect/Fiber";
import * as Layer from "effect/Layer";
import { broadcast } from "../../src/services/automation/Broadcast.js";
import { makeSendMemory, SendMemory } from "../../src/services/outbound/SendMemory.js";
import { IntentStore } from "../../src/services/ports/store/IntentStore.js";
import { makeTimerQueue } from "../../src/services/runtime/TimerQueue.js";
import { ask } from "../layers/admin/world.js";
import { onQa, refusal } from "./harness.js";

const toChats = (w, count, fields = {}) =>
  w.gateway.run(
    broadcast({
      text: "news",
      targets: Array.from({ length: count }, (_, n) => ({ account: "chat", to: `c${n}` })),
      ...fields,
    }),
  );

/** A platform that takes ten messages a second, and notes each. */
const paced = (sent) => ({
  budgets: () => [{ key: "bot", intervalMs: 100, burst: 1 }],
  send: {
    send: ({ text, target }) => Effect.sync(() => ({ platformMessageId: `${sent.push({ text, to: target.id })}` })),
  },
});

describe("priority", () => {
  const sent = [];
  const options = () => {
    sent.length = 0;
    return { adapter: paced(sent) };
  };
  const textsTo = (chat) => sent.filter(({ to }) => to === chat).map(({ text }) => text);

  onQa("a reply passes more bulk sends than there are slots, but none in its own chat", options, function* (w) {
    yield* toChats(w, 600);
    // The first waits for a permit, the second for a slot, and the third has no bulk send.
    for (const sender of ["c400", "c599", "you"]) yield* w.say("hi", { sender });
    yield* w.wait(700);
    expect(["c400", "c599", "you"].map(textsTo)).toEqual([["news", "re: hi"], ["news", "re: hi"], ["re: hi"]]);

    yield* w.submit("stored", { to: "z", priority: "high" });
    yield* w.gateway.restart;
    yield* w.wait(300);
    expect(textsTo("z")).toEqual(["stored"]);
  });

  const reads = { count: 0 };
  const counting = Layer.effect(
    IntentStore,
    Effect.map(IntentStore, (store) => ({
      ...store,
      front: (...window) => {
        reads.count++;
        return store.front(...window);
      },
    })),
  );
  onQa(
    "a start does not read every paced conversation at once, ahead of the first reply",
    () => ({ ...options(), provide: counting }),
    function* (w) {
      yield* w.gateway.run(ask("pauseAccount", { id: "chat" }));
      yield* toChats(w, 300);
      yield* w.gateway.run(ask("resumeAccount", { id: "chat" }));
      yield* w.wait(250);
      expect(reads.count).toBeLessThan(150);
      yield* w.wait("31 seconds");
      expect(sent.length).toBe(300);
    },
  );

  onQa("every priority advances, and the higher ones faster", options, function* (w) {
    for (const priority of ["low", "normal", "high"]) {
      for (let n = 0; n < 40; n++) yield* w.submit(priority, { to: `${priority}${n}`, priority });
    }
    sent.length = 0;
    yield* w.wait("4 seconds");
    const count = (priority) => sent.filter(({ text }) => text === priority).length;
    expect([count("high"), count("normal"), count("low")]).toEqual([29, 7, 4]);
  });

  onQa("a chat's bulk sends are low again once its reply has left", options, function* (w) {
    yield* toChats(w, 30);
    yield* w.submit("urgent", { to: "x", priority: "high" });
    for (let n = 0; n < 20; n++) yield* w.submit("bulk", { to: "x", priority: "low" });
    yield* w.wait("2 seconds");
    expect(textsTo("x").slice(0, 1)).toEqual(["urgent"]);
    expect(textsTo("x").length).toBeLessThan(4);
  });
});

const ownRateLimits = ({ capabilities }) => ({ capabilities: { live: { ...capabilities.live, ownRateLimits: true } } });
onQa(
  "where edits have their own rate limit, a refused one does not delay the answer",
  { adapter: ownRateLimits, agent: ["one", 1000, " two", 3000, " three"] },
  function* (w) {
    w.fail({ operation: "edit", answer: refusal("rate_limit", { retryAfterMs: 60_000 }) });
    yield* w.say("hi");
    yield* w.wait("5 seconds");
    expect([w.texts(), w.calls("edit").length]).toEqual([["one two three"], 1]);
  },
);

describe("waiting chats", () => {
  const reads = { lanes: 0 };
  const counting = Layer.effect(
    IntentStore,
    Effect.map(IntentStore, (store) => ({
      ...store,
      front: (...args) => Effect.tap(store.front(...args), () => reads.lanes++),
    })),
  );

  for (const scope of ["conversation", "account"]) {
    let limited = true;
    const send = () => (limited ? Effect.fail(tooMany) : Effect.succeed({}));
    const tooMany = { _tag: "DeliveryError", ...refusal("rate_limit", { retryAfterMs: 60_000, scope }) };
    onQa(
      `are not read while the ${scope} is limited`,
      { provide: counting, adapter: { send: { send } } },
      function* (w) {
        yield* toChats(w, 50);
        yield* w.wait("1 second");
        Object.assign(reads, { lanes: 0 });
        yield* w.wait("50 seconds");
        expect(reads.lanes).toBe(0);
        limited = false;
        yield* w.wait("10 seconds");
        expect(new Set((yield* w.gateway.intents).map(({ status }) => status))).toEqual(new Set(["sent"]));
      },
    );
  }

  it("their timers come out in order, whatever is set and deleted", () => {
    const change = FastCheck.tuple(FastCheck.nat(20), FastCheck.option(FastCheck.nat(50)));
    FastCheck.assert(
      FastCheck.property(FastCheck.array(change, { maxLength: 80, size: "max" }), (changes) => {
        const [timers, model] = [makeTimerQueue(), new Map()];
        for (const [key, at] of changes) {
          if (at === null) for (const each of [timers, model]) each.delete(`${key}`);
          else for (const each of [timers, model]) each.set(`${key}`, at);
          expect(timers.earliest()?.at ?? Infinity).toBe(Math.min(...model.values()));
        }
        expect(timers.size()).toBe(model.size);
      }),
      { seed: 1, numRuns: 50 },
    );
  });
});

describe("memory", () => {
  const inFlight = { now: 0, most: 0 };
  const send = ({ text }) =>
    text.length < 100
      ? Effect.succeed({})
      : Effect.gen(function* () {
          inFlight.most = Math.max(inFlight.most, ++inFlight.now);
          yield* Effect.sleep(1000);
          inFlight.now--;
          return {};
        });
  const provide = Layer.succeed(SendMemory, makeSendMemory(200_000));

  onQa(
    "only so many large messages are read at once",
    { provide, maxLength: 20_000, adapter: { send: { send } } },
    function* (w) {
      yield* w.gateway.run(ask("pauseAccount", { id: "chat" }));
      yield* toChats(w, 30, { text: "x".repeat(10_000), format: "plain" });
      yield* w.gateway.run(ask("resumeAccount", { id: "chat" }));
      yield* w.wait(200);
      const reply = yield* w.send("small", { to: "c29", priority: "high" });
      expect(reply.updatedAt - reply.createdAt).toBeLessThanOrEqual(1000);
      yield* w.wait("20 seconds");
      expect((yield* w.gateway.intents).filter(({ status }) => status !== "sent")).toEqual([]);
      // Half of the limit is five of these, and the reply took one more along.
      expect(inFlight.most).toBeLessThanOrEqual(6);
    },
  );

  it.effect("a holder that never finishes leaves room for others, and an interrupted one leaves nothing", () =>
    Effect.gen(function* () {
      const memory = makeSendMemory(1000);
      const hold = (holder, bytes, work) => memory.hold(holder, bytes, work, () => {});
      const stuck = yield* Effect.forEach(Array(20), () => Effect.fork(hold("slow", 100, Effect.never)));
      yield* Effect.yieldNow();
      expect(yield* hold("other", 5000, Effect.succeed("ran"))).toBe("ran");
      expect(memory.hasRoom("slow", 100)).toBe(false);
      yield* Fiber.interruptAll(stuck);
      memory.take("slow", 1);
      expect(memory.hasRoom("slow", 998)).toBe(true);
    }),
  );
});
