// One account, "chat", on the real gateway, with a scripted agent. Its platform is qa, or Telegram's fake.
import { expect, it } from "@effect/vitest";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Stream from "effect/Stream";
import telegram from "../../src/channels/telegram/index.js";
import { viewOf } from "../../src/domain/intent/IntentView.js";
import { Adapter } from "../../src/sdk/index.js";
import { makeQaRoom, makeTestGateway, qaChannel } from "../../src/testing/index.js";
import { ALICE, makeTelegramFake, TOKEN } from "../channels/telegram/fake.js";

export const NOTICE = "Sorry, something went wrong and I could not answer.";
/** Three parts, where `maxLength` is 20. */
export const PARTS = ["the first part", "the second part", "the third part"];
export const LONG = PARTS.join("\n\n");
export const FILE = { name: "a.png", mimeType: "image/png", content: new Uint8Array([1, 2, 3]) };

export const refusal = (kind, details = {}) => ({ kind, certainty: "not_sent", message: `no: ${kind}`, ...details });

const play = (step) => {
  if (typeof step === "number") return Stream.drain(Effect.sleep(step));
  if (typeof step === "string") return Stream.make({ type: "text", text: step });
  return Effect.isEffect(step) ? Stream.drain(step) : Stream.make(step);
};

/** A script is a list of pauses in milliseconds, pieces of text, effects and events; or a stream. */
export const agentOf = (script, turns = []) => ({
  run: (turn) => {
    turns.push(turn);
    const steps = typeof script === "function" ? script(turn) : script;
    return Array.isArray(steps) ? Stream.flatMap(Stream.fromIterable(steps), play) : steps;
  },
});

const isPlain = (value) => value?.constructor === Object;
const overlaid = (base, patch) =>
  isPlain(base) && isPlain(patch)
    ? { ...base, ...Object.fromEntries(Object.entries(patch).map(([key, value]) => [key, overlaid(base[key], value)])) }
    : patch;

/** The channel, with what `patch` makes of its adapter laid over that adapter. */
export const altered = (channel, patch) => ({
  ...channel,
  layer: (config) =>
    Layer.map(channel.layer(config), (built) => {
      const real = Context.get(built, Adapter);
      return Context.make(Adapter, overlaid(real, typeof patch === "function" ? patch(real) : patch));
    }),
});

const open = (own, to, platform, options) =>
  Effect.gen(function* () {
    const {
      agent = (turn) => [`re: ${turn.text}`],
      adapter = {},
      accounts,
      agents,
      routes,
      provide,
      graceMs,
      transcribe,
      ...keys
    } = options;
    const turns = [];
    const configWith = (changes = {}) => ({
      accounts: {
        chat: { dm: "open", ...own, channel: altered(own.channel, adapter), ...keys, ...changes },
        ...accounts,
      },
      agents: { main: agentOf(agent, turns), ...agents },
      routes,
      transcribe,
    });
    const gateway = yield* makeTestGateway({ ...configWith(), platform, provide, graceMs });
    const request = (text, more) => ({ account: "chat", to, text, ...more });
    const settled = ({ id }) => Effect.map(gateway.settled(id), viewOf);
    const submit = (text, more?) => gateway.submit(request(text, more));
    return {
      gateway,
      turns,
      request,
      submit,
      settled,
      /** Gives the intent as its caller sees it, once it has ended or is held. */
      send: (text, more?) => Effect.flatMap(submit(text, more), settled),
      wait: (duration = "10 seconds") => gateway.advance(duration),
      heard: () => turns.map(({ text }) => text),
      /** How each event ended. */
      endings: Effect.map(gateway.inbox, (records) => records.map(({ status, reason }) => `${status}: ${reason}`)),
      /** A crash, and a start with these keys changed. */
      restartWith: (changes) => Effect.zipRight(gateway.crash, gateway.start(configWith(changes))),
    };
  });

export const openQa = ({ platform = {}, ...options } = {}) =>
  Effect.gen(function* () {
    const room = makeQaRoom();
    const clock = { now: () => 0 };
    const calls = [];
    const everShown = [];
    room.watchers.add((change) =>
      "operation" in change
        ? calls.push({ ...change, at: clock.now() })
        : change.fromBot && everShown.push(change.text),
    );
    const world = yield* open({ channel: qaChannel(room) }, "you", platform, options);
    clock.now = world.gateway.time.now;
    return {
      ...world,
      room,
      everShown,
      texts: room.texts,
      fail: room.fail,
      calls: (operation = "send") => calls.filter((call) => call.operation === operation),
      say: (text, { account = "chat", ...more } = {}) =>
        world.gateway.webhook(account, { fromOperator: true, body: { text, ...more } }),
    };
  });

const openTelegram = (options) =>
  Effect.gen(function* () {
    const fake = makeTelegramFake();
    const world = yield* open({ channel: telegram, token: TOKEN }, String(ALICE.id), fake, options);
    yield* Effect.addFinalizer(() => Effect.sync(() => expect(fake.violations).toEqual([])));
    return {
      ...world,
      fake,
      fail: fake.fail,
      texts: (chat = ALICE.id) => fake.texts(chat),
      calls: (method = "sendMessage") => fake.calls.filter((call) => call.method === method),
    };
  });

/** `options` are the account's keys, and `agent`, `adapter`, `accounts`, `agents`, `routes` and `provide`. */
const on = (opener) => (name, options, body) =>
  it.scoped(name, () =>
    Effect.flatMap(opener(typeof options === "function" ? options() : options), (world) =>
      Effect.gen(() => body(world)),
    ),
  );

export const onQa = on(openQa);
export const onTelegram = on(openTelegram);
