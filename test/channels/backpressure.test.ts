// Channels whose client acknowledges a message before Waybill has it must lose none to a long outage or a stop.
import { expect, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import signal from "../../src/channels/signal/index.js";
import whatsapp from "../../src/channels/whatsapp/index.js";
import zalo from "../../src/channels/zalo-personal/index.js";
import { onClock } from "../support/onClock.js";
import { startBot } from "../support/withBot.js";
import { signalPlatform } from "./signal/fake.js";
import { linkedPlatform } from "./whatsapp/linkedFake.js";
import { makeZaloWeb } from "./zalo-personal/fake.js";

const LARGE = "x".repeat(2 ** 21);

it.scoped.each([
  ["linked WhatsApp", whatsapp, linkedPlatform(), (fake) => fake.live().ws.socket],
  ["Zalo Personal", zalo, onClock(makeZaloWeb), (fake) => fake.socket],
])("%s stops reading its socket while the store is down and memory is full", ([, channel, platform, socketOf]) =>
  Effect.gen(function* () {
    const { gateway, fake } = yield* startBot(channel, platform, { dm: "disabled" });
    const socket = socketOf(fake);
    gateway.setStoreDown(true);
    let said = 0;
    for (; !socket.isPaused && said < 30; said++) yield* Effect.zipRight(fake.say(LARGE), gateway.advance(10));
    expect(socket.isPaused).toBe(true);
    gateway.setStoreDown(false);
    yield* gateway.advance("1 minute");
    expect([socket.isPaused, (yield* gateway.inbox).length]).toEqual([false, said]);
  }),
);

it.scoped("Signal stores what signal-cli hands over while the gateway is stopping", () =>
  Effect.gen(function* () {
    const { gateway, fake, texts } = yield* startBot(signal, signalPlatform(), { dm: "open" });
    fake.beforeUnsubscribe = () => fake.deliver({ dataMessage: { message: "last words" } });
    yield* gateway.stop;
    fake.beforeUnsubscribe = undefined;
    yield* gateway.start();
    yield* gateway.advance("10 seconds");
    expect(texts()).toEqual(["re: last words"]);
  }),
);
