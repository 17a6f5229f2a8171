// One seed's run: it builds the gateway and the world around it, runs the phases, and has the outcome judged.

import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as FiberRef from "effect/FiberRef";
import type * as Layer from "effect/Layer";
import * as LogLevel from "effect/LogLevel";
import * as Runtime from "effect/Runtime";
import * as RuntimeFlags from "effect/RuntimeFlags";
import * as RuntimeFlagsPatch from "effect/RuntimeFlagsPatch";
import type * as Scope from "effect/Scope";
import type { AgentService } from "../src/services/ports/Agent.js";
import type { Storage } from "../src/services/ports/store/Storage.js";
import { StartedInFull } from "../src/services/supervisor/AccountBuilder.js";
import { makeTestGatewayWith, type TestConfig, type TestGateway } from "../src/testing/Gateway.js";
import { useTestTime } from "../src/testing/Time.js";
import { makeAccount, type SimulatedAccount, worldOfAnotherAccount } from "./Account.js";
import { apiPhase } from "./ApiPhase.js";
import { makeCallbacks } from "./Callbacks.js";
import { makeChains, withKickedChats } from "./Chains.js";
import { makeFeed, type OnLogin } from "./Channel.js";
import { makeDefects } from "./Defects.js";
import { isErasedChat } from "./Erasures.js";
import { WAITING_PERSON } from "./Fairness.js";
import { reportOf } from "./GatewayReport.js";
import { makeGateways } from "./Gateways.js";
import { judge, type Totals } from "./Judge.js";
import { makePeople, PEOPLE } from "./People.js";
import { faultPhase, recoveryPhase, type Simulation } from "./Phases.js";
import { makePlatform, SECRET } from "./Platform.js";
import { makeRandom } from "./Random.js";
import { FIRST_CONFIG, makeReloads, type Reloadable } from "./Reloads.js";
import { ENCRYPTION, RUNTIME_ACCOUNT } from "./RuntimeAccount.js";
import { GUEST_ROLE, type Outcomes } from "./Scenario.js";
import { makeScenarios } from "./Scenarios.js";
import { withSteps } from "./Steps.js";
import { ACCOUNT } from "./Traffic.js";
import { makeWebhookFeed, WEBHOOK_ACCOUNT } from "./Webhooks.js";
import { drawFeatures, drawSetup, type Features, type Setup, type Violation, type World, wordsIn } from "./World.js";

export interface Episode extends Totals {
  readonly seed: number;
  readonly setup: Setup;
  readonly features: Features;
  readonly crashes: number;
  /** How many of them landed where. */
  readonly crashSites: ReadonlyMap<string, number>;
  readonly defects: number;
  readonly violations: ReadonlyArray<Violation>;
  readonly history: ReadonlyArray<string>;
}

export interface EpisodeOptions {
  /** Left out, the seed chooses these two. */
  readonly features?: Features;
  readonly crashRate?: number;
  /** How long the faults last. */
  readonly steps?: number;
  /** These two are how a test applies a mutation: by replacing services, or calls to the gateway. */
  readonly layer?: Layer.Layer<never, never, Storage>;
  readonly wrap?: (gateway: TestGateway) => TestGateway;
}

const STEPS = 60;

const makeWorld = Effect.fnUntraced(function* (seed: number, features: Features, crashRate?: number) {
  const random = makeRandom(seed);
  const setup = { ...drawSetup(random), ...(crashRate && { crashRate }) };
  const time = yield* useTestTime();
  yield* Effect.locallyScoped(FiberRef.currentMinimumLogLevel, setup.logs ? LogLevel.Debug : LogLevel.None);
  const fork = Runtime.runFork(yield* Effect.runtime<never>());
  const began = time.now();
  const history: Array<string> = [];
  const violations: Array<Violation> = [];
  let [words, clockError, faults] = [0, 0, false];
  const underWay = new Set<{ readonly name: string }>();
  const awaited: World["awaited"] = (name, work) => {
    const entry = { name };
    underWay.add(entry);
    return Effect.map(work, () => void underWay.delete(entry));
  };
  const world: World = {
    ...{ setup, features, random, fork, awaited, expectedMessages: [] },
    now: () => time.now() - clockError,
    nextWord: () => `w${words++}x`,
    after: (ms, action) =>
      void fork(
        awaited(
          "a delayed action",
          Effect.map(Effect.sleep(ms), () => void action()),
        ),
      ),
    underWay: () => Array.from(underWay, ({ name }) => name),
    note: (line) => history.push(`${world.now() - began} ${line}`),
    violate: (rule, detail) => {
      violations.push({ rule, detail });
      world.note(`VIOLATION: ${rule}: ${detail}`);
    },
    get injectingFaults() {
      return faults;
    },
  };
  const setClockError = (ms: number): void => {
    if (ms !== clockError) world.note(`the clock steps by ${ms - clockError} ms`);
    time.stepClock(ms - clockError);
    clockError = ms;
  };
  const setFaults = (on: boolean): void => {
    faults = on;
  };
  return { world, history, violations, setClockError, setFaults };
});

type Cast = Omit<Simulation, "setClockError" | "setFaults">;

const startGateway = Effect.fnUntraced(function* (
  seed: number,
  world: World,
  { layer, wrap = (gateway) => gateway }: EpisodeOptions,
): Effect.fn.Return<Cast, never, Scope.Scope> {
  const { features } = world;
  const noteFault = (): void => {
    for (const { platform } of allAccounts) platform.noteGatewayFault();
  };
  const defects = makeDefects(world, noteFault);
  const first = makeAccount(ACCOUNT, world, withKickedChats(makePlatform(world)), makeFeed(world, defects), defects);
  const accounts: [SimulatedAccount, ...Array<SimulatedAccount>] = [first];
  const webhookAccount = (id: string, onLogin?: OnLogin): SimulatedAccount => {
    const own = worldOfAnotherAccount(world, id);
    const feed = makeWebhookFeed(id, own, defects, () => gateway);
    return makeAccount(id, own, withKickedChats(makePlatform(own)), feed, defects, onLogin);
  };
  if (features.webhooks || features.handoffs) accounts.push(webhookAccount(WEBHOOK_ACCOUNT));
  const { all: scenarios, settings, ...extra } = makeScenarios(world, defects, accounts, webhookAccount);
  const allAccounts = [...accounts, ...extra.accounts];
  const chains = features.chains ? makeChains(world, accounts) : undefined;
  const callbacks = chains && makeCallbacks(world);
  const last = accounts.at(-1) ?? first;
  const people = features.reloads ? makePeople(last.world, last.platform, last.feed) : undefined;

  const ofTraffic: AgentService = {
    run: (turn) => (allAccounts.find(({ id }) => id === turn.account) ?? first).traffic.agent.run(turn),
  };
  const usual = features.steps ? withSteps(world, ofTraffic) : ofTraffic;
  const agentFor = (sender: string): AgentService =>
    scenarios.find(({ agent }) => agent && sender.startsWith(agent.guests))?.agent ?? usual;
  // A prompt has no person as its sender, so it goes to the agent of the guest whose chat it is in.
  const main: AgentService = {
    run: (turn, host) => agentFor(turn.trigger ? turn.conversation.id : turn.sender.id).run(turn, host),
  };
  const agents = {
    main,
    echo: { type: "echo" },
    ...(people && { people: people.agent }),
  } as const;
  const routes = [
    { sender: WAITING_PERSON, agent: "echo" },
    ...(people ? PEOPLE.map((sender) => ({ sender, agent: "people" })) : []),
  ];
  const configOf = ({ people: allowed, ...keys }: Reloadable): TestConfig => {
    const shared = {
      token: SECRET,
      dm: "allowlist",
      allowFrom: ["ann", "bob", WAITING_PERSON, `role:${GUEST_ROLE}`, ...allowed],
      ...keys,
    } as const;
    const own = allAccounts
      .filter(({ id }) => id !== RUNTIME_ACCOUNT)
      .map(({ id, channel, world }) => [id, { channel, ...shared, ...world.setup.settings, ...settings[id] }]);
    return { agents, routes, accounts: Object.fromEntries(own) };
  };
  const onRestart = (restarting: boolean): void => {
    for (const { platform } of allAccounts) platform.conditions.restarting = restarting;
    noteFault();
  };

  const services = features.idleAccounts ? Context.add(ENCRYPTION, StartedInFull, accounts.length) : ENCRYPTION;
  const gateways = makeGateways(world, { defects, callbacks, scenarios, services });
  const gateway: TestGateway = yield* makeTestGatewayWith(gateways.makeInstances, {
    seed,
    provide: layer,
    ...configOf(FIRST_CONFIG),
  }).pipe(Effect.map(wrap), Effect.orDie);
  const reloads = people && makeReloads(world, people, { gateway, configOf, onRestart });
  return { world, gateway, gateways, accounts, allAccounts, scenarios, defects, chains, callbacks, people, reloads };
});

const judgeEpisode = Effect.fnUntraced(function* (
  { world, gateway, accounts, allAccounts, scenarios, chains, callbacks, people }: Cast,
  totals: Totals,
) {
  const [intents, inbox] = [yield* gateway.intents, yield* gateway.inbox];
  const { unanswered } = reportOf([], inbox);
  const outcomes: Outcomes = {
    intents,
    inbox,
    hasFailed: (key) => unanswered.has(key) || inbox.some((record) => record.key === key && record.status === "failed"),
  };
  for (const scenario of scenarios) yield* scenario.judge?.(outcomes, gateway) ?? Effect.void;
  for (const account of allAccounts) {
    const isOwn = ({ accountId }: { readonly accountId: string }): boolean => accountId === account.id;
    const report = reportOf(intents.filter(isOwn), inbox.filter(isOwn));
    const posts = account.platform.posts.filter(({ chat }) => !isErasedChat(chat));
    judge(account.world, posts, report, totals);
    if (account === accounts.at(-1)) people?.judge(report);
  }
  chains?.judge(intents);
  callbacks?.judge(intents);
  for (const line of gateway.logs) if (line.includes(SECRET) || wordsIn(line).length > 0) world.violate("leak", line);
});

const crashSitesIn = (history: ReadonlyArray<string>): ReadonlyMap<string, number> => {
  const sites = new Map<string, number>();
  for (const line of history) {
    const site = /CRASH (.*)/.exec(line)?.[1];
    if (site) sites.set(site, (sites.get(site) ?? 0) + 1);
  }
  return sites;
};

export const runEpisode = (seed: number, options: EpisodeOptions = {}): Effect.Effect<Episode> =>
  Effect.gen(function* () {
    // The features have a generator of their own, so a seed has the same setup with any of them.
    const { features = drawFeatures(makeRandom(seed + 2 ** 52)), steps = STEPS } = options;
    const { world, history, violations, ...controls } = yield* makeWorld(seed, features, options.crashRate);
    const simulation = { ...(yield* startGateway(seed, world, options)), ...controls };
    const { gateway, defects } = simulation;
    const totals: Totals = { asked: 0, delivered: 0, flaggedDuplicates: 0, endedWithReason: 0 };
    let apiCrashes = 0;
    const phases = [
      faultPhase(simulation, steps),
      recoveryPhase(simulation),
      judgeEpisode(simulation, totals),
      gateway.stop,
      features.httpApi ? apiPhase(world, options, (crashes) => (apiCrashes = crashes)) : Effect.void,
    ];
    yield* Effect.catchAllDefect(Effect.all(phases), (defect) =>
      Effect.succeed(world.violate("did not end", String(defect))),
    );
    const counts = {
      crashes: gateway.crashes() + apiCrashes,
      crashSites: crashSitesIn(history),
      defects: defects.count(),
    };
    return { seed, setup: world.setup, features, violations, history, ...counts, ...totals };
  }).pipe(Effect.scoped, Effect.withRuntimeFlagsPatch(RuntimeFlagsPatch.disable(RuntimeFlags.RuntimeMetrics)));
