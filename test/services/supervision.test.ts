// A mistake in one plugin, listener or account must not stop anything else, and must not go unseen.
import { describe, expect, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import * as FiberRef from "effect/FiberRef";
import * as Layer from "effect/Layer";
import * as Schema from "effect/Schema";
import { AccountStore, Accounts, Events, IntentStore, SendingHook } from "../../src/index.js";
import { resolveRuntimeConfig } from "../../src/layers/config/ResolveConfig.js";
import { AccountHost, defineChannelMessageAdapter } from "../../src/sdk/index.js";
import { localPlacement, Placement } from "../../src/services/ports/Placement.js";
import { fatalOnFailure, Supervisor } from "../../src/services/runtime/Supervisor.js";
import { makeTestGateway } from "../../src/testing/index.js";
import { onQa, refusal } from "./harness.js";

const plugin = (make) =>
  defineChannelMessageAdapter({
    id: "plugin",
    label: "Plugin",
    config: Schema.Struct({}),
    capabilities: { text: { maxLength: 1000 } },
    make,
  });
const sending = (send, more?) => plugin(() => Effect.succeed({ send: { send }, ...more }));
const recording = (seen) => sending(({ text }) => Effect.sync(() => ({ platformMessageId: String(seen.push(text)) })));
const wrapping = (tag, patch) =>
  Layer.effect(
    tag,
    Effect.map(tag, (real) => ({ ...real, ...patch(real) })),
  );
const failures = (gateway) => gateway.run(Effect.map(Supervisor, (supervisor) => supervisor.failures()));
const scenario = (name, body) => it.scoped(name, () => Effect.gen(body));

/** Dies on its first `times` uses, and records when each use was. */
const dying =
  (times, usedAt = []) =>
  (real) =>
    Effect.flatMap(Effect.clock, (clock) =>
      usedAt.push(clock.unsafeCurrentTimeMillis()) <= times ? Effect.dieMessage("a bug") : real,
    );

onQa("a listener that throws does not stop the conversation", {}, function* (w) {
  const sent = Effect.gen(function* () {
    yield* (yield* Events).listen(() => {
      throw new Error("a bug");
    });
    return [yield* w.send("one"), yield* w.send("two")];
  });
  yield* w.gateway.call(Effect.scoped(sent));
  expect(w.texts()).toEqual(["one", "two"]);
});

describe("a defect is logged, shown and restarted", () => {
  const breaking = (method, usedAt?) => {
    const guard = dying(3, usedAt);
    return { provide: wrapping(IntentStore, (real) => ({ [method]: (...args) => guard(real[method](...args)) })) };
  };

  for (const [method, name] of [
    ["due", "send timer"],
    ["front", "send lane"],
  ]) {
    onQa(
      `in the ${name}`,
      () => breaking(method),
      function* (w) {
        const { outcome } = yield* w.send("later", { sendAt: w.gateway.time.now() + 1000 });
        expect([outcome, w.texts()]).toEqual(["sent", ["later"]]);
        expect(yield* failures(w.gateway)).toMatchObject([{ name, cause: "a bug", restarts: 3 }]);
        expect(w.gateway.logs.filter((line) => line.includes(`The ${name}`))).toHaveLength(3);
      },
    );
  }

  onQa(
    "in a finder",
    () => breaking("conversationsWithWork"),
    function* (w) {
      yield* w.gateway.run(Effect.flatMap(Accounts, (accounts) => accounts.setPaused("chat", true)));
      const intent = yield* w.submit("waiting");
      yield* w.gateway.run(Effect.flatMap(Accounts, (accounts) => accounts.setPaused("chat", false)));
      expect((yield* w.settled(intent)).outcome).toBe("sent");
      expect(yield* failures(w.gateway)).toMatchObject([{ name: "send finder", account: "chat" }]);
    },
  );

  scenario("in the login loop", function* () {
    let logins = 0;
    const login = Effect.sync(() => ({ identity: "bot", warnings: logins++ === 0 ? 5 : [] }));
    const gateway = yield* makeTestGateway({
      accounts: { a: { channel: sending(() => Effect.succeed({}), { login }) } },
    });
    expect((yield* gateway.send({ account: "a", to: "x", text: "hi" })).status).toBe("sent");
    expect(yield* failures(gateway)).toMatchObject([{ name: "login", account: "a" }]);
  });

  scenario("in an account, after waits that grow and are jittered", function* () {
    const usedAt = [];
    const guard = dying(5, usedAt);
    const provide = wrapping(AccountStore, (real) => ({ takeOver: (id) => guard(real.takeOver(id)) }));
    const gateway = yield* makeTestGateway({ accounts: { a: { channel: recording([]) } }, provide });
    yield* gateway.until(() => gateway.status("a").state === "connected");
    const factors = usedAt.slice(1).map((at, index) => (at - usedAt[index]) / (250 * 2 ** index));
    expect(factors.filter((factor) => factor >= 0.8 && factor <= 1.2)).toHaveLength(5);
    expect(new Set(factors).size).toBeGreaterThan(1);
  });

  onQa("a fatal one parks the accounts, and reaches whoever waits for it", {}, function* (w) {
    yield* w.wait();
    yield* w.gateway.run(fatalOnFailure("writer", Effect.dieMessage("a bug")));
    const { message } = yield* w.gateway.run(Effect.flatMap(Supervisor, ({ awaitFatal }) => Effect.flip(awaitFatal)));
    yield* w.wait();
    expect(message).toBe("The writer failed, and cannot be restarted: a bug");
    expect(w.gateway.status("chat")).toMatchObject({ state: "parked", reason: message });
  });
});

describe("what an adapter returns that cannot be stored", () => {
  const circular = {};
  circular.self = circular;
  for (const [what, raw] of Object.entries({ BigInt: { id: 1n }, cycle: circular })) {
    scenario(`a receipt with a ${what} in raw is kept without it, and is not sent again`, function* () {
      let calls = 0;
      const channel = sending(() => Effect.sync(() => ({ platformMessageId: `m${++calls}`, raw })));
      const gateway = yield* makeTestGateway({ accounts: { a: { channel } } });
      const { id } = yield* gateway.send({ account: "a", to: "x", text: "hi" });
      yield* Effect.all([gateway.restart, gateway.advance("1 minute")]);
      const { status, parts } = yield* gateway.settled(id);
      expect([status, parts, calls]).toEqual(["sent", [{ platformMessageId: "m1", kind: "text", index: 0 }], 1]);
    });
  }

  scenario("an error that does not match the schema leaves the send in doubt", function* () {
    const channel = sending(() => Effect.fail({ _tag: "DeliveryError", ...refusal("odd", { scope: 1n }) }));
    const gateway = yield* makeTestGateway({ accounts: { a: { channel, onUnknown: "hold" } } });
    const { held, failure } = yield* gateway.send({ account: "a", to: "x", text: "hi" });
    expect([held, failure.message]).toEqual([true, expect.stringContaining("malformed error: no: odd")]);
  });
});

describe("foreign code leaves nothing behind", () => {
  const leaky = () => {
    const ref = FiberRef.unsafeMake("clean");
    const state = { saw: [], open: 0 };
    const close = Effect.sync(() => state.open--);
    const run = Effect.gen(function* () {
      state.saw.push(yield* FiberRef.getAndSet(ref, "dirty"));
      state.open += 2;
      yield* Effect.addFinalizer(() => close);
      yield* Effect.fork(Effect.ensuring(Effect.never, close));
      yield* Effect.yieldNow();
    });
    return { state, run };
  };

  for (const where of ["send", "sending hook", "webhook"]) {
    scenario(`in a ${where}`, function* () {
      const { state, run } = leaky();
      const only = (here, value) => () => Effect.as(here === where ? run : Effect.void, value);
      const channel = sending(only("send", {}), { receive: { webhook: only("webhook", {}) } });
      const provide = Layer.succeed(SendingHook, only("sending hook", { text: "hi" }));
      const gateway = yield* makeTestGateway({ accounts: { a: { channel } }, provide });
      const both = Effect.gen(function* () {
        const { sendQueue, webhook } = yield* (yield* Accounts).get("a");
        for (const to of ["x", "y"]) {
          yield* sendQueue.enqueue(yield* sendQueue.compose({ account: "a", to, text: "hi" }), []);
          yield* webhook({});
          yield* Effect.sleep(1000);
        }
        return { ...state };
      });
      expect(yield* gateway.run(both)).toEqual({ saw: ["clean", "clean"], open: 0 });
    });
  }
});

describe("a node that was deposed", () => {
  const depose = (peers?) =>
    Effect.gen(function* () {
      const world = { epoch: 0, seen: [], state: undefined };
      const counting = wrapping(AccountStore, (real) => ({
        takeOver: (id) => Effect.tap(real.takeOver(id), (epoch) => Object.assign(world, { epoch })),
      }));
      const channel = plugin(() =>
        Effect.map(AccountHost, ({ state }) => {
          world.state = state;
          return {
            send: { send: ({ text }) => Effect.sync(() => ({ platformMessageId: String(world.seen.push(text)) })) },
            receive: { webhook: () => Effect.as(state.set("token", "from a webhook"), {}) },
          };
        }),
      );
      const provide = Layer.merge(counting, Layer.succeed(Placement, { ...localPlacement, peers }));
      const gateway = yield* makeTestGateway({ accounts: { a: { channel } }, provide });
      yield* gateway.advance("1 second");
      yield* gateway.run(Effect.flatMap(AccountStore, (store) => store.takeOver("a")));
      const intent = yield* gateway.submit({ account: "a", to: "x", text: "hi" });
      yield* gateway.advance("1 minute");
      return { world, gateway, intent };
    });

  scenario("writes nothing for its adapter, and does not take the account back", function* () {
    const { world, gateway } = yield* depose();
    const refused = yield* gateway.run(Effect.flip(world.state.set("session", "stale")));
    expect([refused.message, world.epoch, world.seen]).toEqual(["Another node has taken this account", 2, []]);
    expect(gateway.status("a")).toMatchObject({ state: "parked", reason: expect.stringContaining("another gateway") });
  });

  scenario("in a cluster still takes webhooks, and runs the account again once no other node does", function* () {
    const unowned = yield* Effect.makeLatch(false);
    const { world, gateway, intent } = yield* depose({ untilUnowned: () => unowned.await, statusOf: (here) => here });
    expect([gateway.status("a").state, world.epoch, (yield* gateway.webhook("a", {})).status]).toEqual([
      "standby",
      2,
      200,
    ]);
    yield* unowned.open;
    expect([(yield* gateway.settled(intent.id)).status, world.epoch, world.seen]).toEqual(["sent", 3, ["hi"]]);
  });
});

scenario("an account that is slow to build delays no other account's sends or pause", function* () {
  const seen = [];
  const quick = { channel: recording(seen) };
  const slow = {
    channel: plugin(() => Effect.delay(Effect.succeed({ send: { send: () => Effect.succeed({}) } }), 60_000)),
  };
  const gateway = yield* makeTestGateway({ accounts: { quick } });
  yield* gateway.submit({ account: "quick", to: "x", text: "reminder", sendAt: gateway.time.now() + 10_000 });
  const config = yield* gateway.run(resolveRuntimeConfig({ accounts: { quick, slow }, agents: {}, routes: [] }, "."));
  yield* Effect.fork(gateway.call(Effect.flatMap(Accounts, (accounts) => accounts.apply(config))));
  yield* gateway.advance("11 seconds");
  expect(seen).toEqual(["reminder"]);
  yield* gateway.run(Effect.flatMap(Accounts, (accounts) => accounts.setPaused("quick", true)));
  yield* gateway.advance("1 second");
  expect([gateway.status("quick").state, gateway.status("slow")]).toEqual(["paused", undefined]);
  yield* gateway.advance("50 seconds");
  expect(gateway.status("slow").state).toBe("connected");
});
