// One seed's run: traffic under injected faults, a fault-free phase in which all work must end, and the checks.

import * as Effect from "effect/Effect";
import * as FiberRef from "effect/FiberRef";
import * as Layer from "effect/Layer";
import * as LogLevel from "effect/LogLevel";
import * as Runtime from "effect/Runtime";
import * as RuntimeFlags from "effect/RuntimeFlags";
import * as RuntimeFlagsPatch from "effect/RuntimeFlagsPatch";
import * as Scope from "effect/Scope";
import { Accounts } from "../src/services/account/Accounts.js";
import type { Storage } from "../src/services/ports/store/Storage.js";
import { StoreError } from "../src/services/ports/store/StoreError.js";
import { Events } from "../src/services/runtime/Events.js";
import type { FaultPlan } from "../src/testing/Faults.js";
import { makeTestGateway, type TestGateway } from "../src/testing/Gateway.js";
import { useTestTime } from "../src/testing/Time.js";
import { type Callbacks, makeCallbacks } from "./Callbacks.js";
import { BACKUP_ACCOUNT, type Chains, makeChains } from "./Chains.js";
import { type Feed, makeChannel, makeFeed } from "./Channel.js";
import { type Defects, makeDefects } from "./Defects.js";
import { readGatewayReport } from "./GatewayReport.js";
import { judge, type Totals } from "./Judge.js";
import { makePlatform, type Platform, SECRET } from "./Platform.js";
import { makeRandom } from "./Random.js";
import { hasSteps, withSteps } from "./Steps.js";
import { ACCOUNT, makeTraffic, type Traffic } from "./Traffic.js";
import { CHATS, drawSetup, SEND_TIMEOUT_MS, type Setup, type Violation, type World } from "./World.js";

export interface Episode extends Totals {
  readonly seed: number;
  readonly setup: Setup;
  readonly crashes: number;
  readonly defects: number;
  readonly violations: ReadonlyArray<Violation>;
  readonly history: ReadonlyArray<string>;
}

interface Simulation {
  readonly world: World;
  readonly gateway: TestGateway;
  readonly platform: Platform;
  readonly feed: Feed;
  readonly traffic: Traffic;
  readonly defects: Defects;
  readonly chains?: Chains;
  readonly callbacks?: Callbacks;
}

/** These episodes also have a second account, fallback chains, update keys and a callback receiver. */
export const hasChains = (seed: number): boolean => seed % 5 === 0;

const STEPS = 60;
const LONGEST_RECOVERY_MS = 30 * 60_000;
const COMMIT_FAILED = new StoreError({ message: "The commit failed" });

/** Sets a condition, and lifts it after a while. */
const forAWhile = ({ random, note, after }: World, name: string, set: (on: boolean) => void): void => {
  note(`${name} begins`);
  set(true);
  after(random.between(100, 3 * SEND_TIMEOUT_MS), () => {
    note(`${name} ends`);
    set(false);
  });
};

const storeOutage = ({ world, gateway, platform }: Simulation): void => {
  if (platform.conditions.storeDown) return;
  forAWhile(world, "a store outage", (on) => {
    platform.conditions.storeDown = on;
    gateway.setStoreDown(on);
    platform.noteGatewayFault();
  });
};

/** An operator pauses the account, which cuts short what it is doing, and soon resumes it. */
const pause = ({ world, gateway, platform }: Simulation): Effect.Effect<void> => {
  const set = (paused: boolean): Effect.Effect<void, unknown> =>
    Effect.suspend(() => {
      world.note(paused ? "a pause" : "the pause is lifted");
      platform.conditions.paused = paused;
      if (paused) platform.noteGatewayFault();
      return gateway.call(Effect.flatMap(Accounts, (accounts) => accounts.setPaused(ACCOUNT, paused)));
    });
  const resume = Effect.eventually(Effect.delay(set(false), world.random.between(1, 1000)));
  return Effect.zipRight(Effect.ignore(set(true)), resume);
};

const boundaryFaults =
  (simulation: Simulation): FaultPlan =>
  ({ at, phase }) => {
    const { world, platform } = simulation;
    const { random, setup } = world;
    const crashes = random.happens(setup.crashRate);
    if (!crashes && (at !== "commit" || !random.happens(setup.commitFailureRate))) return undefined;
    world.note(`${crashes ? "CRASH" : "store error"} ${phase} a ${at}`);
    platform.noteGatewayFault();
    if (!crashes && random.happens(0.2)) storeOutage(simulation);
    return crashes ? "crash" : COMMIT_FAILED;
  };

const faultPhase = (simulation: Simulation): Effect.Effect<void> =>
  Effect.gen(function* () {
    const { world, gateway, platform, traffic, defects } = simulation;
    const { random, setup } = world;
    const { conditions } = platform;
    const withdraw = gateway.inject(boundaryFaults(simulation));
    for (let step = 0; step < STEPS; step++) {
      // A start can fail while the store is down. As under any supervisor, it is tried again.
      if (gateway.status(ACCOUNT) === undefined) yield* Effect.ignore(gateway.start());
      const chat = random.oneOf(CHATS);
      const roll = random.between(1, 100);
      if (roll <= 30) traffic.write(chat);
      else if (roll <= 60) yield* Effect.fork(traffic.send(gateway, chat));
      else if (roll <= 62 && setup.commitFailureRate > 0) storeOutage(simulation);
      else if (roll > 63 && roll <= 66 && !conditions.down && setup.platformFaultRate > 0) {
        forAWhile(world, "a platform outage", (on) => (conditions.down = on));
      } else if (roll === 63) yield* Effect.fork(pause(simulation));
      else if (roll > 66 && random.happens(3 * setup.crashRate)) {
        const clean = random.happens(0.1);
        world.note(clean ? "a clean stop" : "CRASH");
        platform.noteGatewayFault();
        yield* clean ? gateway.stop : gateway.crash;
        if (random.happens(0.2)) yield* gateway.advance(random.between(1, 6000));
        yield* Effect.ignore(gateway.start());
      }
      if (simulation.chains && random.happens(0.3)) yield* Effect.fork(simulation.chains.send(gateway));
      if (defects.strikes("the values offered")) yield* Effect.fork(traffic.offerUnstorable(gateway));
      if (random.happens(0.8)) yield* gateway.advance(random.between(0, 1200));
    }
    withdraw();
    world.injectingFaults = false;
    yield* gateway.until(() => !conditions.down && !conditions.storeDown);
    yield* Effect.orDie(gateway.start());
  });

/** Waits until nothing is left to do, outside the chat that is `except`, and gives what is left if that never comes. */
const drain = (
  { gateway, feed, traffic, chains, callbacks }: Simulation,
  except?: string,
): Effect.Effect<ReadonlyArray<string>> =>
  Effect.gen(function* () {
    for (let waitMs = 2 * SEND_TIMEOUT_MS; ; waitMs *= 1.5) {
      yield* gateway.advance(Math.ceil(waitMs));
      const left = [
        ...feed.unacknowledged().map(({ key }) => `${key} is not acknowledged`),
        ...traffic.waitingIn().map((chat) => `a caller waits in ${chat}`),
        ...(yield* readGatewayReport(gateway)).unfinished,
        ...(chains?.callersWaiting() ? ["a chain's caller waits"] : []),
        ...(callbacks?.awaited() ?? []).map((outcome) => `no callback says that ${outcome}`),
      ].filter((work) => except === undefined || !work.includes(except));
      if (left.length === 0 || waitMs > LONGEST_RECOVERY_MS) return left;
    }
  });

const recoveryPhase = (simulation: Simulation): Effect.Effect<void> =>
  Effect.gen(function* () {
    const { world, gateway, platform, traffic } = simulation;
    const chat = world.random.oneOf(CHATS);
    world.note("the faults have stopped");
    traffic.write(chat);
    yield* Effect.fork(traffic.send(gateway, chat));
    if (simulation.chains) yield* Effect.fork(simulation.chains.send(gateway));
    if (world.random.happens(0.2)) {
      platform.conditions.throttled = "bob";
      for (const work of yield* drain(simulation, "bob")) world.violate("held up by another chat", work);
      platform.conditions.throttled = undefined;
    }
    for (const work of yield* drain(simulation)) world.violate("never ended", work);
  });

/** `provide` replaces services of the gateway, which is how a test applies a mutation. */
export const runEpisode = (seed: number, provide?: Layer.Layer<never, never, Storage>): Effect.Effect<Episode> =>
  Effect.gen(function* () {
    const random = makeRandom(seed);
    const setup = drawSetup(random);
    const time = yield* useTestTime();
    yield* Effect.locallyScoped(FiberRef.currentMaxOpsBeforeYield, setup.stepsBeforeYield);
    yield* Effect.locallyScoped(FiberRef.currentMinimumLogLevel, setup.logs ? LogLevel.Debug : LogLevel.None);
    const fork = Runtime.runFork(yield* Effect.runtime<never>());
    const began = time.now();
    const history: Array<string> = [];
    const violations: Array<Violation> = [];
    const world: World = {
      setup,
      random,
      now: time.now,
      after: (ms, action) => void fork(Effect.map(Effect.sleep(ms), () => void action())),
      note: (line) => history.push(`${time.now() - began} ${line}`),
      violate: (rule, detail) => violations.push({ rule, detail }),
      expectedMessages: [],
      injectingFaults: false,
    };
    const platform = makePlatform(world);
    const defects = makeDefects(world, platform.noteGatewayFault);
    const feed = makeFeed(world, defects);
    const traffic = makeTraffic(world, feed, defects);
    const chains = hasChains(seed) ? makeChains(world, platform) : undefined;
    const callbacks = chains && makeCallbacks(world);
    const channel = makeChannel(world, chains?.platform ?? platform, feed, defects);
    const backup = chains && makeChannel(world, chains.platform, makeFeed(world, defects), defects);
    const faulty = provide ? Layer.provideMerge(defects.layer, provide) : defects.layer;
    const gateway = yield* makeTestGateway({
      seed,
      platform: { http: callbacks?.http },
      provide: callbacks ? Layer.provideMerge(callbacks.layer, faulty) : faulty,
      agents: { main: hasSteps(seed) ? withSteps(world, traffic.agent) : traffic.agent },
      accounts: {
        [ACCOUNT]: { channel, token: SECRET, dm: "allowlist", allowFrom: ["ann", "bob"], ...setup.settings },
        ...(backup && { [BACKUP_ACCOUNT]: { channel: backup, token: SECRET, ...setup.settings } }),
      },
    }).pipe(Effect.orDie);
    const simulation = { world, gateway, platform, feed, traffic, defects, chains, callbacks };
    const listen = Effect.flatMap(Events, (events) => events.listen(() => defects.maybeThrow("a listener")));
    yield* Effect.orDie(gateway.call(Scope.extend(listen, yield* Effect.scope)));

    world.injectingFaults = true;
    yield* faultPhase(simulation);
    yield* recoveryPhase(simulation);
    // A callback that was in flight when the faults stopped holds up the others until it times out.
    if (callbacks) yield* Effect.zipRight(gateway.advance("15 seconds"), drain(simulation));
    const totals = judge(world, platform.posts, yield* readGatewayReport(gateway), gateway.logs);
    chains?.judge(yield* gateway.intents);
    callbacks?.judge(yield* gateway.intents);
    yield* gateway.stop;
    return { seed, setup, crashes: gateway.crashes(), defects: defects.count(), violations, history, ...totals };
  }).pipe(Effect.scoped, Effect.withRuntimeFlagsPatch(RuntimeFlagsPatch.disable(RuntimeFlags.RuntimeMetrics)));
