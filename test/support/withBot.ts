// One account, `bot`, on a fake platform, with a scripted agent: the setting of a channel's own tests.
import { expect } from "@effect/vitest";
import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import { makeTestGateway, useTestTime } from "../../src/testing/index.js";
import { onClock } from "./onClock.js";

/** An agent's answer. A step is an event, a piece of text, or seconds to wait. */
export const play = (...steps) =>
  Stream.flatMap(Stream.fromIterable(steps), (step) =>
    typeof step === "number"
      ? Stream.drain(Stream.fromEffect(Effect.sleep(step * 1000)))
      : Stream.succeed(typeof step === "string" ? { type: "text", text: step } : step),
  );

/** The same, with a second before each step that has no wait of its own. */
export const slowly = (...steps) =>
  play(...steps.flatMap((step, at) => ([step, steps[at - 1]].some(Number.isFinite) ? [step] : [1, step])));

/**
 * Makes test bodies: `it(name, withBot(function* (world) { ... }, options))`. `platform` is an Effect that gives a
 * fresh fake, or a function of the time and `options.fake`. The account is open to all, unless `options.settings` differ.
 */
export const withBotOn =
  (channel, platform) =>
  (body, { fake, settings, ...options } = {}) =>
  () =>
    startBot(
      channel,
      Effect.isEffect(platform) ? platform : onClock(platform, fake),
      { dm: "open", groups: "open", ...settings },
      options,
    ).pipe(
      Effect.flatMap((world) => Effect.gen(() => body(world))),
      Effect.scoped,
      Effect.runPromise,
    );

/**
 * The same world, with its channel's own access rules, for a test that starts it itself. The agent answers
 * `re: <text>` unless `answer` gives a stream. The fake must have seen no violation when the scope closes.
 */
export const startBot = (channel, platform, settings = {}, { answer, connects = true, ...gatewayOptions } = {}) =>
  Effect.gen(function* () {
    yield* useTestTime();
    const fake = yield* platform;
    const turns = [];
    const run = (turn, host) => {
      turns.push(turn);
      return answer?.(turn, host) ?? Stream.succeed({ type: "final", text: `re: ${turn.text}` });
    };
    const account = { channel: fake.channel ?? channel, ...fake.config, ...settings };
    const gateway = yield* makeTestGateway({
      platform: fake.transports,
      accounts: { bot: account },
      agents: { main: { run } },
      ...gatewayOptions,
    });
    yield* Effect.addFinalizer(() => Effect.sync(() => expect(fake.violations?.() ?? []).toEqual([])));
    const status = () => gateway.status("bot");
    const connected = gateway.until(() => status()?.state === "connected", "5 minutes");
    yield* connects ? connected : gateway.advance("1 second");
    return {
      ...{ gateway, fake, account, turns, status, connected },
      heard: () => turns.map(({ text }) => text),
      texts: () => fake.visible().map(({ text }) => text),
      reasons: Effect.map(gateway.inbox, (records) => records.map(({ reason }) => reason)),
      send: (fields) => gateway.send({ account: "bot", to: fake.to, ...fields }),
      /** Has the platform do something, posts its webhook if there is one, and lets `seconds` pass. */
      hear: (said, seconds = 5) =>
        Effect.flatMap(said, (hook) => (hook ? gateway.webhook("bot", hook) : Effect.void)).pipe(
          Effect.tap(() => gateway.advance(seconds * 1000)),
        ),
    };
  });
