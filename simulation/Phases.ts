// The phases of an episode: traffic under injected faults, and then a time without faults in which all work must end.
import * as Effect from "effect/Effect";
import { Accounts } from "../src/services/account/Accounts.js";
import { StoreError } from "../src/services/ports/store/StoreError.js";
import type { Boundary, FaultPlan } from "../src/testing/Faults.js";
import type { TestGateway } from "../src/testing/Gateway.js";
import type { SimulatedAccount } from "./Account.js";
import type { Callbacks } from "./Callbacks.js";
import type { Chains } from "./Chains.js";
import type { Defects } from "./Defects.js";
import { judgeFairness } from "./Fairness.js";
import { unfinishedOf } from "./GatewayReport.js";
import type { Gateways } from "./Gateways.js";
import type { People } from "./People.js";
import { THROTTLED_MS } from "./Platform.js";
import type { Reloads } from "./Reloads.js";
import type { Scenario } from "./Scenario.js";
import { CHATS, SEND_TIMEOUT_MS, type World } from "./World.js";

export interface Simulation {
  readonly world: World;
  readonly gateway: TestGateway;
  readonly gateways: Gateways;
  /** The first receives through a source. */
  readonly accounts: readonly [SimulatedAccount, ...Array<SimulatedAccount>];
  /** Those, and the accounts of scenarios. */
  readonly allAccounts: ReadonlyArray<SimulatedAccount>;
  readonly scenarios: ReadonlyArray<Scenario>;
  readonly defects: Defects;
  readonly chains?: Chains;
  readonly callbacks?: Callbacks;
  readonly people?: People;
  readonly reloads?: Reloads;
  readonly setFaults: (on: boolean) => void;
  /** Puts the gateway's clock this far ahead of the true time. */
  readonly setClockError: (ms: number) => void;
}

const LONGEST_RECOVERY_MS = 30 * 60_000;
/** About as many as lie between two boundaries. */
const MOST_OPERATIONS_BEFORE_CRASH = 400;
const MOST_CRASHES_WITHOUT_COMMIT = 12;
const MOST_CRASHES_AT_ONE_TIME = 200;
const COMMIT_FAILED = new StoreError({ message: "The commit failed" });
/** The longest is past the default expiry and `maxEventAge`. */
const CLOCK_ERRORS_MS = [10_000, 120_000, 3 * 3_600_000, 50 * 3_600_000] as const;

const noteGatewayFault = ({ allAccounts }: Simulation): void => {
  for (const { platform } of allAccounts) platform.noteGatewayFault();
};

/** Sets a condition, and lifts it after a while. */
const forAWhile = ({ random, note, after }: World, name: string, set: (on: boolean) => void): void => {
  note(`${name} begins`);
  set(true);
  after(random.between(100, 3 * SEND_TIMEOUT_MS), () => {
    note(`${name} ends`);
    set(false);
  });
};

const storeOutage = (simulation: Simulation): void => {
  const { world, gateway, accounts, allAccounts } = simulation;
  if (accounts[0].platform.conditions.storeDown) return;
  forAWhile(world, "a store outage", (on) => {
    for (const { platform } of allAccounts) platform.conditions.storeDown = on;
    gateway.setStoreDown(on);
    noteGatewayFault(simulation);
  });
};

/** An operator pauses the account, which cuts short what it is doing, and soon resumes it. */
const pause = (gateway: TestGateway, { id, world, platform }: SimulatedAccount): Effect.Effect<void> => {
  const set = (paused: boolean): Effect.Effect<void, unknown> =>
    Effect.suspend(() => {
      world.note(paused ? "a pause" : "the pause is lifted");
      platform.conditions.paused = paused;
      if (paused) platform.noteGatewayFault();
      return gateway.call(Effect.flatMap(Accounts, (accounts) => accounts.setPaused(id, paused)));
    });
  const resume = Effect.eventually(Effect.delay(set(false), world.random.between(1, 1000)));
  return Effect.zipRight(Effect.ignore(set(true)), resume);
};

/**
 * With many conversations at work, nearly every start would crash at one of their first requests, and the same state
 * would be recovered thousands of times. So crashes pause until there is a commit, or until time has passed.
 */
const makeCrashChance = ({ random, setup, now }: World): ((boundary: Boundary) => boolean) => {
  let [sinceCommit, atThisTime, time] = [0, 0, 0];
  return ({ at, phase }) => {
    if (at === "commit" && phase === "after") sinceCommit = 0;
    if (now() !== time) [atThisTime, time] = [0, now()];
    if (sinceCommit >= MOST_CRASHES_WITHOUT_COMMIT || atThisTime >= MOST_CRASHES_AT_ONE_TIME) return false;
    if (!random.happens(setup.crashRate)) return false;
    sinceCommit++;
    atThisTime++;
    return true;
  };
};

const boundaryFaults = (simulation: Simulation): FaultPlan => {
  const { world, gateways } = simulation;
  const { random, setup, note } = world;
  const crashesAt = makeCrashChance(world);
  return ({ at, phase }) => {
    const crashes = crashesAt({ at, phase });
    if (!crashes && (at !== "commit" || !random.happens(setup.commitFailureRate))) return undefined;
    if (crashes && phase === "after" && random.happens(0.3)) {
      gateways.crashAfter(random.between(1, MOST_OPERATIONS_BEFORE_CRASH), () => {
        note("CRASH between two operations, soon after a boundary");
        noteGatewayFault(simulation);
      });
      return undefined;
    }
    const where = at === "commit" ? `a commit of ${gateways.commitSubject()}` : `the platform's ${at}`;
    note(`${crashes ? "CRASH" : "store error"} ${phase} ${where}`);
    noteGatewayFault(simulation);
    if (!crashes && random.happens(0.2)) storeOutage(simulation);
    return crashes ? "crash" : COMMIT_FAILED;
  };
};

/** The traffic and the faults that only some episodes have. */
const optionalStep = Effect.fnUntraced(function* (simulation: Simulation) {
  const { world, gateway, accounts, defects, chains, people, reloads } = simulation;
  const { random, features } = world;
  if (chains && random.happens(0.3)) yield* Effect.fork(chains.send(gateway));
  if (defects.strikes("the values offered")) yield* Effect.fork(accounts[0].traffic.offerUnstorable(gateway));
  if (people && random.happens(0.25)) people.act();
  if (reloads && random.happens(0.12)) yield* Effect.fork(reloads.change);
  for (const { chance, act } of simulation.scenarios) if (random.happens(chance)) yield* Effect.fork(act(gateway));
  if (features.clockSteps && random.happens(0.1))
    simulation.setClockError(random.oneOf([-1, 0, 1]) * random.oneOf(CLOCK_ERRORS_MS));
});

export const faultPhase = Effect.fnUntraced(function* (simulation: Simulation, steps: number) {
  const { world, gateway, accounts } = simulation;
  const { random, setup } = world;
  const withdraw = gateway.inject(boundaryFaults(simulation));
  simulation.setFaults(true);
  for (let step = 0; step < steps; step++) {
    const account = accounts.length > 1 ? random.oneOf(accounts) : accounts[0];
    const { conditions } = account.platform;
    // A start can fail while the store is down. As under any supervisor, it is tried again.
    if (gateway.status(account.id) === undefined) yield* Effect.ignore(gateway.start());
    const chat = random.oneOf(CHATS);
    const roll = random.between(1, 100);
    if (roll <= 30) account.traffic.write(chat);
    else if (roll <= 60) yield* Effect.fork(account.traffic.send(gateway, chat));
    else if (roll <= 62 && setup.commitFailureRate > 0) storeOutage(simulation);
    else if (roll > 63 && roll <= 66 && !conditions.down && setup.platformFaultRate > 0) {
      forAWhile(account.world, "a platform outage", (on) => (conditions.down = on));
    } else if (roll === 63) yield* Effect.fork(pause(gateway, account));
    else if (roll > 66 && random.happens(3 * setup.crashRate)) {
      const clean = random.happens(0.1);
      world.note(clean ? "a clean stop" : "CRASH while every fiber waits");
      noteGatewayFault(simulation);
      yield* clean ? gateway.stop : gateway.crash;
      if (random.happens(0.2)) yield* gateway.advance(random.between(1, 6000));
      yield* Effect.ignore(gateway.start());
    }
    yield* optionalStep(simulation);
    if (random.happens(0.8)) yield* gateway.advance(random.between(0, 1200));
  }
  withdraw();
  simulation.setFaults(false);
  simulation.setClockError(0);
  yield* gateway.until(() =>
    accounts.every(({ platform: { conditions } }) => !conditions.down && !conditions.storeDown),
  );
  yield* Effect.orDie(gateway.start());
});

/** Waits until nothing is left to do, outside the chat that is `except`, and gives what is left if that never comes. */
const drain = Effect.fnUntraced(function* (simulation: Simulation, except?: string) {
  const { world, gateway, allAccounts: accounts, chains, callbacks } = simulation;
  for (let waitMs = 2 * SEND_TIMEOUT_MS; ; waitMs *= 1.5) {
    yield* gateway.advance(Math.ceil(waitMs));
    const left = [
      ...accounts.flatMap(({ feed }) => feed.unacknowledged()).map(({ key }) => `${key} is not acknowledged`),
      ...accounts.flatMap(({ traffic }) => traffic.waitingIn()).map((chat) => `a caller waits in ${chat}`),
      ...unfinishedOf(yield* gateway.intents, yield* gateway.inbox),
      ...world.underWay().map((name) => `${name} is under way`),
      ...(chains?.callersWaiting() ? ["a chain's caller waits"] : []),
      ...(callbacks?.awaited() ?? []).map((outcome) => `no callback says that ${outcome}`),
    ].filter((work) => except === undefined || !work.includes(except));
    if (left.length === 0 || waitMs > LONGEST_RECOVERY_MS) return left;
  }
});

/** Gives whether all work has ended. */
const finishWork = (simulation: Simulation): Effect.Effect<boolean> =>
  Effect.map(drain(simulation), (left) => {
    for (const work of left) simulation.world.violate("never ended", work);
    return left.length === 0;
  });

/** A send waits out a 429 while the clock steps by days, and must go when the wait is over. */
const judgeClockStep = Effect.fnUntraced(function* ({ gateway, accounts, setClockError }: Simulation, sign: 1 | -1) {
  const [{ id: account, world, platform }] = accounts;
  const to = `step${sign}`;
  platform.conditions.throttled = to;
  yield* Effect.orDie(gateway.submit({ account, to, text: "waiting" }));
  yield* gateway.advance(world.random.between(1, THROTTLED_MS - 1));
  setClockError(sign * Math.max(...CLOCK_ERRORS_MS));
  platform.conditions.throttled = undefined;
  yield* gateway.advance(THROTTLED_MS + SEND_TIMEOUT_MS);
  if (!platform.posts.some(({ chat }) => chat === to))
    world.violate("disturbed by a clock step", `nothing is in ${to}`);
  setClockError(0);
});

export const recoveryPhase = Effect.fnUntraced(function* (simulation: Simulation) {
  const { world, gateway, accounts, chains, callbacks, reloads } = simulation;
  const [first] = accounts;
  const chat = world.random.oneOf(CHATS);
  world.note("the faults have stopped");
  if (reloads) yield* Effect.orDie(gateway.run(reloads.restore));
  for (const { traffic } of accounts) {
    traffic.write(chat);
    yield* Effect.fork(traffic.send(gateway, chat));
  }
  if (chains) yield* Effect.fork(chains.send(gateway));
  for (const { act } of simulation.scenarios) yield* Effect.fork(act(gateway));
  if (world.random.happens(0.2)) {
    first.platform.conditions.throttled = "bob";
    for (const work of yield* drain(simulation, "bob")) world.violate("held up by another chat", work);
    first.platform.conditions.throttled = undefined;
  }
  if (!(yield* finishWork(simulation))) return;

  for (const { whenQuiet } of simulation.scenarios) if (whenQuiet) yield* whenQuiet(gateway);
  if (simulation.scenarios.length > 0 && !(yield* finishWork(simulation))) return;
  if (reloads) yield* reloads.judgeRevocation;
  if (world.features.clockSteps) yield* judgeClockStep(simulation, world.random.oneOf([1, -1]));
  if (world.features.priorities) yield* judgeFairness(gateway, accounts.at(-1) ?? first);
  // A callback that was in flight when the faults stopped holds up the others until it times out.
  if (callbacks) yield* gateway.advance("15 seconds");
  if (Object.values(world.features).includes(true)) yield* finishWork(simulation);
  for (const { last } of simulation.scenarios) if (last) yield* Effect.zipRight(last(gateway), finishWork(simulation));
});
