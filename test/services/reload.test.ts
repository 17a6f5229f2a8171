// What a reload and a failed start may not disturb.
import { expect, it } from "@effect/vitest";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { makeCore } from "../../src/layers/Core.js";
import { resolveRuntimeConfig } from "../../src/layers/config/ResolveConfig.js";
import { MemoryStorage } from "../../src/layers/storage/Sqlite.js";
import { Accounts } from "../../src/services/account/Accounts.js";
import { Outbox } from "../../src/services/outbound/Outbox.js";
import { startWhenBuilt } from "../../src/services/runtime/StartGate.js";
import { fakeTransports, makeQaRoom, qaChannel } from "../../src/testing/index.js";
import { useTestTime } from "../../src/testing/Time.js";
import { agentOf, onQa } from "./harness.js";

/** Applies the running config again, with these settings and agents. */
const reload = (w, settings, agents = {}) =>
  w.gateway.run(
    Effect.gen(function* () {
      const accounts = yield* Accounts;
      const config = accounts.find("chat").account.runtimeConfig();
      yield* accounts.apply({
        ...config,
        accounts: config.accounts.map((spec) => ({ ...spec, settings: { ...spec.settings, ...settings } })),
        agents: new Map([...config.agents, ...Object.entries(agents)]),
      });
    }),
  );

const slowly = ({ send }) => ({ send: { send: (part) => Effect.tap(send.send(part), () => Effect.sleep(3000)) } });
const options = { dm: "allowlist", allowFrom: ["you"], recovery: "none", adapter: slowly, agent: [2000, "old"] };

onQa("a change of access and agents reruns no turn and repeats no send", options, function* (w) {
  const bob = { conversation: "bob", sender: "bob" };
  yield* w.say("hi");
  const slow = yield* w.submit("slow", { to: "other" });
  yield* w.say("refused", bob);
  yield* w.wait(100);
  const before = w.gateway.status("chat");
  yield* reload(w, { allowFrom: ["you", "bob"] }, { main: agentOf(["new"]) });
  yield* w.say("admitted", bob);
  yield* w.wait();
  expect([w.heard(), w.texts("you"), w.texts("bob"), w.texts("other")]).toEqual([["hi"], ["old"], ["new"], ["slow"]]);
  expect([(yield* w.settled(slow)).attempt, w.gateway.status("chat").since]).toEqual([1, before.since]);
});

it.scoped.each([
  ["fails", Effect.fail("the port is taken"), []],
  ["succeeds", Effect.void, ["waiting"]],
])("nothing is sent during a start that %s", ([, listen, sent]) =>
  Effect.gen(function* () {
    const time = yield* useTestTime();
    const room = makeQaRoom();
    const input = { accounts: { chat: { channel: qaChannel(room) } }, agents: {}, routes: [] };
    const core = Layer.scopedContext(Effect.flatMap(resolveRuntimeConfig(input, "."), makeCore));
    const lastStep = (services) =>
      Effect.gen(function* () {
        yield* Context.get(services, Outbox).submit({ account: "chat", to: "you", text: "waiting" });
        yield* time.adjust("5 seconds");
        expect(room.texts()).toEqual([]);
        yield* listen;
      });
    const gateway = startWhenBuilt(Layer.tap(startWhenBuilt(core), lastStep));
    yield* Effect.ignore(Layer.build(Layer.provide(gateway, Layer.merge(MemoryStorage, fakeTransports({})))));
    yield* time.adjust("5 seconds");
    expect(room.texts()).toEqual(sent);
  }),
);
