// One seed's run: traffic under a storm of faults, a calm in which all of it must end, and the verdict.
import * as Effect from "effect/Effect";
import * as FiberRef from "effect/FiberRef";
import type * as Layer from "effect/Layer";
import * as LogLevel from "effect/LogLevel";
import * as Runtime from "effect/Runtime";
import * as RuntimeFlags from "effect/RuntimeFlags";
import * as RuntimeFlagsPatch from "effect/RuntimeFlagsPatch";
import { Accounts } from "../src/services/account/Accounts.js";
import type { Storage } from "../src/services/ports/store/Storage.js";
import { StoreError } from "../src/services/ports/store/StoreError.js";
import type { FaultPlan } from "../src/testing/Faults.js";
import { makeTestGateway, type TestGateway } from "../src/testing/Gateway.js";
import { useTestTime } from "../src/testing/Time.js";
import { makeChance } from "./Chance.js";
import { type Feed, makeChannel, makeFeed } from "./Channel.js";
import { judge, type Tally } from "./Judge.js";
import { makePlatform, type Platform, SECRET } from "./Platform.js";
import { askGateway } from "./Told.js";
import { ACCOUNT, makeTraffic, type Traffic } from "./Traffic.js";
import { CHATS, drawSetup, SEND_TIMEOUT_MS, type Setup, type Violation, type World } from "./World.js";

export interface Episode extends Tally {
  readonly seed: number;
  readonly setup: Setup;
  readonly crashes: number;
  readonly violations: ReadonlyArray<Violation>;
  readonly history: ReadonlyArray<string>;
}

interface Stage {
  readonly world: World;
  readonly gateway: TestGateway;
  readonly platform: Platform;
  readonly feed: Feed;
  readonly traffic: Traffic;
}

const MOVES = 60;
const LONGEST_CALM_MS = 30 * 60_000;
const COMMIT_FAILED = new StoreError({ message: "The commit failed" });

/** Sets a condition, and lifts it after a while. */
const spell = ({ chance, note, after }: World, name: string, set: (on: boolean) => void): void => {
  note(`${name} begins`);
  set(true);
  after(chance.between(100, 3 * SEND_TIMEOUT_MS), () => {
    note(`${name} ends`);
    set(false);
  });
};

const storeOutage = ({ world, gateway, platform }: Stage): void => {
  if (platform.conditions.storeDown) return;
  spell(world, "a store outage", (on) => {
    platform.conditions.storeDown = on;
    gateway.setStoreDown(on);
    platform.noteGatewayFault();
  });
};

/** An operator pauses the account, which cuts short what it is doing, and soon resumes it. */
const pause = ({ world, gateway, platform }: Stage): Effect.Effect<void> => {
  const set = (paused: boolean): Effect.Effect<void, unknown> =>
    Effect.suspend(() => {
      world.note(paused ? "a pause" : "the pause is lifted");
      platform.conditions.paused = paused;
      if (paused) platform.noteGatewayFault();
      return gateway.call(Effect.flatMap(Accounts, (accounts) => accounts.setPaused(ACCOUNT, paused)));
    });
  const resume = Effect.eventually(Effect.delay(set(false), world.chance.between(1, 1000)));
  return Effect.zipRight(Effect.ignore(set(true)), resume);
};

const boundaryFaults =
  (stage: Stage): FaultPlan =>
  ({ at, phase }) => {
    const { world, platform } = stage;
    const { chance, setup } = world;
    const crashes = chance.happens(setup.crashRate);
    if (!crashes && (at !== "commit" || !chance.happens(setup.commitFailureRate))) return undefined;
    world.note(`${crashes ? "CRASH" : "store error"} ${phase} a ${at}`);
    platform.noteGatewayFault();
    if (!crashes && chance.happens(0.2)) storeOutage(stage);
    return crashes ? "crash" : COMMIT_FAILED;
  };

const storm = (stage: Stage): Effect.Effect<void> =>
  Effect.gen(function* () {
    const { world, gateway, platform, traffic } = stage;
    const { chance, setup } = world;
    const { conditions } = platform;
    const withdraw = gateway.inject(boundaryFaults(stage));
    for (let move = 0; move < MOVES; move++) {
      // A start can fail while the store is down. As under any supervisor, it is tried again.
      if (gateway.status(ACCOUNT) === undefined) yield* Effect.ignore(gateway.start());
      const chat = chance.oneOf(CHATS);
      const roll = chance.between(1, 100);
      if (roll <= 30) traffic.write(chat);
      else if (roll <= 60) yield* Effect.fork(traffic.send(gateway, chat));
      else if (roll <= 62 && setup.commitFailureRate > 0) storeOutage(stage);
      else if (roll > 63 && roll <= 66 && !conditions.down && setup.platformFaultRate > 0) {
        spell(world, "a platform outage", (on) => (conditions.down = on));
      } else if (roll === 63) yield* Effect.fork(pause(stage));
      else if (roll > 66 && chance.happens(3 * setup.crashRate)) {
        const clean = chance.happens(0.1);
        world.note(clean ? "a clean stop" : "CRASH");
        platform.noteGatewayFault();
        yield* clean ? gateway.stop : gateway.crash;
        if (chance.happens(0.2)) yield* gateway.advance(chance.between(1, 6000));
        yield* Effect.ignore(gateway.start());
      }
      if (chance.happens(0.8)) yield* gateway.advance(chance.between(0, 1200));
    }
    withdraw();
    world.stormy = false;
    yield* gateway.until(() => !conditions.down && !conditions.storeDown);
    yield* Effect.orDie(gateway.start());
  });

/** Waits until nothing is left to do, outside the chat that is `spared`, and gives what is left if that never comes. */
const drain = ({ gateway, feed, traffic }: Stage, spared?: string): Effect.Effect<ReadonlyArray<string>> =>
  Effect.gen(function* () {
    for (let waitMs = 2 * SEND_TIMEOUT_MS; ; waitMs *= 1.5) {
      yield* gateway.advance(Math.ceil(waitMs));
      const left = [
        ...feed.unacknowledged().map(({ key }) => `${key} is not acknowledged`),
        ...traffic.waitingIn().map((chat) => `a caller waits in ${chat}`),
        ...(yield* askGateway(gateway)).unfinished,
      ].filter((work) => spared === undefined || !work.includes(spared));
      if (left.length === 0 || waitMs > LONGEST_CALM_MS) return left;
    }
  });

const calm = (stage: Stage): Effect.Effect<void> =>
  Effect.gen(function* () {
    const { world, gateway, platform, traffic } = stage;
    const chat = world.chance.oneOf(CHATS);
    world.note("the calm begins");
    traffic.write(chat);
    yield* Effect.fork(traffic.send(gateway, chat));
    if (world.chance.happens(0.2)) {
      platform.conditions.throttled = "bob";
      for (const work of yield* drain(stage, "bob")) world.violate("held up by another chat", work);
      platform.conditions.throttled = undefined;
    }
    for (const work of yield* drain(stage)) world.violate("never ended", work);
  });

/** `provide` replaces services of the gateway, which is how a test plants a fault. */
export const runEpisode = (seed: number, provide?: Layer.Layer<never, never, Storage>): Effect.Effect<Episode> =>
  Effect.gen(function* () {
    const chance = makeChance(seed);
    const setup = drawSetup(chance);
    const time = yield* useTestTime();
    yield* Effect.locallyScoped(FiberRef.currentMaxOpsBeforeYield, setup.stepsBeforeYield);
    yield* Effect.locallyScoped(FiberRef.currentMinimumLogLevel, setup.logs ? LogLevel.Debug : LogLevel.None);
    const fork = Runtime.runFork(yield* Effect.runtime<never>());
    const began = time.now();
    const history: Array<string> = [];
    const violations: Array<Violation> = [];
    const world: World = {
      setup,
      chance,
      now: time.now,
      after: (ms, action) => void fork(Effect.map(Effect.sleep(ms), () => void action())),
      note: (line) => history.push(`${time.now() - began} ${line}`),
      violate: (rule, detail) => violations.push({ rule, detail }),
      utterances: [],
      stormy: true,
    };
    const platform = makePlatform(world);
    const feed = makeFeed(world);
    const traffic = makeTraffic(world, feed);
    const channel = makeChannel(world, platform, feed);
    const gateway = yield* makeTestGateway({
      seed,
      provide,
      agents: { main: traffic.agent },
      accounts: {
        [ACCOUNT]: { channel, token: SECRET, dm: "allowlist", allowFrom: ["ann", "bob"], ...setup.settings },
      },
    }).pipe(Effect.orDie);
    const stage = { world, gateway, platform, feed, traffic };

    yield* storm(stage);
    yield* calm(stage);
    const tally = judge(world, platform.posts, yield* askGateway(gateway), gateway.logs);
    yield* gateway.stop;
    return { seed, setup, crashes: gateway.crashes(), violations, history, ...tally };
  }).pipe(Effect.scoped, Effect.withRuntimeFlagsPatch(RuntimeFlagsPatch.disable(RuntimeFlags.RuntimeMetrics)));
