// Beyond the first hundred, an account that only waits for webhooks is unloaded while it is idle.
import { it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import { expect } from "vitest";
import { Accounts } from "../../src/services/account/Accounts.js";
import { makeQaRoom, makeTestGateway, qaChannel } from "../../src/testing/index.js";
import { makeTelegramFake, TOKEN } from "../channels/telegram/fake.js";
import { WEBHOOK_SECRET } from "./support.js";

const hooked = {
  channel: "telegram",
  token: TOKEN,
  mode: "webhook",
  webhookSecret: WEBHOOK_SECRET,
  dm: "open",
  live: "off",
  pacing: "off",
};

it.scoped("unloads an idle account, which stays connected and loses no work, settings or dedupe keys", () =>
  Effect.gen(function* () {
    const fake = makeTelegramFake();
    const channel = qaChannel(makeQaRoom());
    const first = Object.fromEntries(Array.from({ length: 100 }, (_, n) => [`first${n}`, { channel }]));
    const slow = {
      run: () => Stream.as(Stream.fromEffect(Effect.sleep("7 minutes")), { type: "final", text: "at last" }),
    };
    const accounts = { ...first, hooked, busy: { ...hooked, agent: "slow" } };
    const agents = { main: { type: "echo" }, slow };
    const gateway = yield* makeTestGateway({ accounts, agents, platform: { http: fake.http } });
    const isBuilt = (id) => gateway.run(Effect.map(Accounts, ({ find }) => find(id) !== undefined));
    const stateOf = (id) => gateway.run(Effect.map(Accounts, ({ statuses }) => statuses([id])[0].state));
    const post = (id, body) =>
      gateway.webhook(id, { headers: { "x-telegram-bot-api-secret-token": WEBHOOK_SECRET }, body });

    yield* gateway.advance("1 second");
    expect([yield* isBuilt("hooked"), yield* stateOf("hooked")]).toEqual([false, "connected"]);

    // A caller must be told to try again, and not that there is no such account.
    gateway.setStoreDown(true);
    const refusal = yield* Effect.flip(gateway.submit({ account: "hooked", to: "1001", text: "lost" }));
    expect(refusal._tag).toBe("StoreError");
    gateway.setStoreDown(false);

    const update = fake.say("one");
    yield* post("hooked", update);
    yield* post("busy", fake.say("think"));
    yield* gateway.advance("6 minutes");
    expect([yield* isBuilt("hooked"), yield* isBuilt("busy")]).toEqual([false, true]);
    expect(gateway.events.filter(({ status }) => status?.state === "standby")).toEqual([]);

    yield* gateway.reload({ accounts: { ...accounts, hooked: { ...hooked, dm: "disabled" } }, agents });
    expect(yield* isBuilt("hooked")).toBe(false);
    yield* post("hooked", update);
    yield* post("hooked", fake.say("two"));
    yield* gateway.send({ account: "hooked", to: "1001", text: "three" });
    yield* gateway.advance("70 seconds");
    expect(fake.texts("1001")).toEqual(["one", "three", "at last"]);
    expect((yield* gateway.inbox).map(({ status, attempts }) => [status, attempts])).toEqual([
      ["done", 1],
      ["done", 1],
      ["dropped", 0],
    ]);
  }),
);
