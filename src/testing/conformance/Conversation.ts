// Receiving, and answers that stream.
import assert from "node:assert/strict";
import * as Effect from "effect/Effect";
import type { MessageCapabilities } from "../../domain/message/Capabilities.js";
import type { TestWebhook } from "../Gateway.js";
import { ACCOUNT, type Case, STREAMED, type World } from "./World.js";

const answeredOnce = Effect.fnUntraced(function* (world: World): Effect.fn.Return<void> {
  yield* world.gateway.until(() => world.showing("answer1").length > 0, "10 minutes");
  yield* world.gateway.advance("20 seconds");
  assert.deepEqual(
    world.turns.map(({ text }) => text),
    ["hello"],
  );
  assert.equal(world.showing("answer1").length, 1);
});

const once: Case = {
  name: "a message gets one turn, through redelivery and a restart",
  run: Effect.fnUntraced(function* (world) {
    const hook = yield* world.say("hello");
    yield* answeredOnce(world);
    yield* world.gateway.restart;
    if (hook) assert((yield* world.gateway.webhook(ACCOUNT, hook)).status < 300, "A redelivery must be acknowledged");
    yield* answeredOnce(world);
  }),
};

const storeDown: Case = {
  name: "a message that comes while the store is down is not lost",
  run: Effect.fnUntraced(function* (world) {
    world.gateway.setStoreDown(true);
    const hook = yield* world.simulateInbound("hello");
    const refused = hook && (yield* world.gateway.webhook(ACCOUNT, hook)).status >= 500;
    yield* world.gateway.advance("2 seconds");
    world.gateway.setStoreDown(false);
    if (hook && refused) yield* world.gateway.webhook(ACCOUNT, hook);
    yield* answeredOnce(world);
  }),
};

const gatewayDown: Case = {
  name: "a message that comes while the gateway is down is not lost",
  run: Effect.fnUntraced(function* (world) {
    yield* world.gateway.advance("2 seconds");
    yield* world.gateway.crash;
    const hook = yield* world.simulateInbound("hello");
    yield* world.gateway.start();
    if (hook) yield* world.gateway.webhook(ACCOUNT, hook);
    yield* answeredOnce(world);
  }),
};

/** The same request from someone who has no signature and knows none of the config. */
const forged = ({ method, headers, body }: TestWebhook, config: World["platform"]["config"]): TestWebhook => {
  const text =
    typeof body === "string" || body instanceof Uint8Array ? Buffer.from(body).toString() : JSON.stringify(body);
  const secrets = Object.values(config).filter((value) => typeof value === "string");
  return {
    method,
    headers: { "content-type": headers?.["content-type"] },
    body: secrets.reduce((rest, secret) => rest.replaceAll(secret, "guess"), text),
  };
};

const forgery: Case = {
  name: "a forged or malformed webhook is refused, and nothing is stored",
  run: Effect.fnUntraced(function* ({ gateway, platform, simulateInbound }) {
    const hook = yield* simulateInbound("hello");
    assert(hook);
    for (const request of [forged(hook, platform.config), { body: "\u0000{" }]) {
      const { status } = yield* gateway.webhook(ACCOUNT, request);
      assert(status >= 400 && status < 500, `It was answered with ${status}`);
    }
    assert.deepEqual(yield* gateway.inbox, []);
  }),
};

const wholeAnswerAlone = Effect.fnUntraced(function* (world: World): Effect.fn.Return<void> {
  yield* world.gateway.until(() => world.showing("hotel").length > 0, "10 minutes");
  yield* world.gateway.advance("1 minute");
  const shown = world.showing("alpha").map(({ text }) => STREAMED.filter((word) => text.includes(word)));
  assert.deepEqual(shown, [STREAMED]);
});

const streaming = (live: string, declared: MessageCapabilities): ReadonlyArray<Case> => [
  {
    name: `a streamed answer appears once (live: ${live})`,
    settings: { live },
    run: Effect.fnUntraced(function* (world) {
      yield* world.say("stream");
      yield* world.gateway.until(() => world.turns.length > 0);
      yield* world.gateway.advance("6 seconds");
      if (live === "partial") {
        const previews = declared.live?.edit && declared.live.delete ? 1 : 0;
        assert.equal(world.showing("alpha").length, previews, "A draft shows if, and only if, it can be changed");
      }
      yield* wholeAnswerAlone(world);
    }),
  },
  {
    name: `a crash in mid-stream leaves one answer and no draft (live: ${live})`,
    settings: { live },
    run: Effect.fnUntraced(function* (world) {
      yield* world.say("stream");
      yield* world.gateway.until(() => world.turns.length > 0);
      yield* world.gateway.advance("4500 millis");
      yield* world.gateway.restart;
      yield* wholeAnswerAlone(world);
    }),
  },
];

const typing: Case = {
  name: "shows typing, and stops",
  settings: { live: "off" },
  run: Effect.fnUntraced(function* (world) {
    yield* world.say("stream");
    yield* wholeAnswerAlone(world);
    const calls = world.platform.typing?.() ?? 0;
    yield* world.gateway.advance("1 minute");
    assert(calls > 0 && world.platform.typing?.() === calls, `The platform saw ${calls} typing calls, or later ones`);
  }),
};

export const conversationCases = (
  declared: MessageCapabilities,
  usesWebhooks: boolean,
): ReadonlyArray<Case | false> => [
  once,
  storeDown,
  declared.receive?.lossWindow === undefined && gatewayDown,
  usesWebhooks && forgery,
  ...streaming("partial", declared),
  ...(declared.live?.nativeStream ? streaming("native", declared) : []),
  declared.live?.typingMs !== undefined && typing,
];
