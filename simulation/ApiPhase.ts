// An episode's last phase. Its accounts would slow every start of the main gateway, so it has a gateway of its own.
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import * as Layer from "effect/Layer";
import * as Schema from "effect/Schema";
import slackChannel from "../src/channels/slack/index.js";
import webChannel from "../src/channels/web/index.js";
// The first change of an account imports this, and the test clock would not wait for a first load.
import "../src/layers/accounts/AccountChanges.js";
import { storedAccountsLayer } from "../src/layers/accounts/StoredAccountsLayer.js";
import { type Config, GatewayConfig } from "../src/layers/config/Config.js";
import { ConfigService } from "../src/layers/config/ConfigService.js";
import { KEY_VARIABLE } from "../src/layers/secrets/Keyring.js";
import { secretsLayer } from "../src/layers/secrets/SecretsLayer.js";
import { StoreError } from "../src/services/ports/store/StoreError.js";
import { Http } from "../src/services/ports/transport/Http.js";
import type { FaultPlan } from "../src/testing/Faults.js";
import { makeTestGatewayWith, type TestGateway } from "../src/testing/Gateway.js";
import { fakeHttp } from "../src/testing/transport/http.js";
import { makeRequest, type Request } from "./ApiClient.js";
import { makeApiKeys } from "./ApiKeys.js";
import { makeDefects } from "./Defects.js";
import type { EpisodeOptions } from "./Episode.js";
import { unfinishedOf } from "./GatewayReport.js";
import { type Gateways, makeGateways } from "./Gateways.js";
import { NEVER, offerAsBuiltIn } from "./RuntimeAccount.js";
import type { Scenario } from "./Scenario.js";
import { makeSlack, makeSlackInstall, SLACK_APPS } from "./SlackInstall.js";
import { makeWebChat, SLOW_ECHO, WEB_ACCOUNT } from "./WebChat.js";
import type { World } from "./World.js";

export interface ApiWorld {
  readonly world: World;
  readonly gateway: TestGateway;
  readonly request: Request;
  readonly failedCommits: () => number;
}

/** One feature's requests, which run under faults, and its rules, which are judged after a last restart. */
export interface ApiPart {
  readonly run: Effect.Effect<void>;
  readonly judge: Effect.Effect<void>;
}

const [OLD_KEY, NEW_KEY] = ["old".padEnd(32, "0"), "new".padEnd(32, "0")];
/** A request starts again after each crash, and one with four commits would hardly ever get through at the full rate. */
const SHARE_OF_CRASH_RATE = 1 / 3;
const COMMIT_FAILED = new StoreError({ message: "The commit failed" });

const CONFIG: Config = {
  ...Schema.decodeSync(GatewayConfig)({ slackApps: SLACK_APPS, data: "no such folder" }),
  ...{ folder: ".", namesAccounts: false, listens: false },
};
const SERVICES = Context.make(ConfigService, {
  config: () => CONFIG,
  replaced: () => NEVER,
  running: true,
  reload: NEVER,
});

const STORED_ACCOUNTS: Scenario = {
  chance: 0,
  act: () => Effect.void,
  start: (wiring) => {
    for (const channel of [slackChannel, webChannel]) offerAsBuiltIn(channel, wiring);
    return Effect.provide(Layer.build(storedAccountsLayer(true)), SERVICES);
  },
};

/** A gateway reads the variable when it starts. */
const setKeys = (keys: string | undefined): void => {
  if (keys === undefined) delete process.env[KEY_VARIABLE];
  else process.env[KEY_VARIABLE] = keys;
};

const makeFaults = ({ random, setup, note }: World, gateways: Gateways, onFailedCommit: () => void): FaultPlan => {
  return ({ at, phase }) => {
    const where = `${phase} ${at === "commit" ? "a commit" : "a channel's call"} of the API's gateway`;
    if (random.happens(setup.crashRate * SHARE_OF_CRASH_RATE)) {
      if (phase === "after" && random.happens(0.3)) {
        gateways.crashAfter(random.between(1, 400), () => note("CRASH between two operations of the API's gateway"));
        return undefined;
      }
      note(`CRASH ${where}`);
      return "crash";
    }
    if (at !== "commit" || !random.happens(setup.commitFailureRate)) return undefined;
    note(`store error ${where}`);
    onFailedCommit();
    return COMMIT_FAILED;
  };
};

export const apiPhase = Effect.fnUntraced(function* (
  episode: World,
  { layer = Layer.empty }: EpisodeOptions,
  onEnd: (crashes: number) => void,
) {
  const world = { ...episode, features: {}, setup: { ...episode.setup, defectRate: 0 }, injectingFaults: false };
  const { note, violate } = world;
  const ownKeys = process.env[KEY_VARIABLE];
  yield* Effect.addFinalizer(() => Effect.sync(() => setKeys(ownKeys)));
  setKeys(OLD_KEY);

  const slack = makeSlack(world);
  const http = Layer.scoped(
    Http,
    Effect.map(Effect.scope, (scope) => fakeHttp(slack.http, scope)),
  );
  // A start has the database among its services, which the type of `provide` does not say.
  const secrets = secretsLayer(CONFIG, true) as unknown as Layer.Layer<never>;
  const defects = makeDefects(world, () => {});
  const gateways = makeGateways(world, { defects, scenarios: [STORED_ACCOUNTS], services: SERVICES });
  const gateway = yield* makeTestGatewayWith(gateways.makeInstances, {
    seed: world.random.between(0, 2 ** 30),
    accounts: {},
    agents: { main: SLOW_ECHO },
    provide: Layer.provideMerge(Layer.merge(secrets, http), layer),
  }).pipe(Effect.orDie);

  yield* Effect.addFinalizer(() => Effect.sync(() => onEnd(gateway.crashes())));

  let failedCommits = 0;
  const request = makeRequest(world, gateway);
  const api: ApiWorld = { world, gateway, request, failedCommits: () => failedCommits };
  const parts = [makeApiKeys(api), makeWebChat(api), makeSlackInstall(api, slack)];

  /** Runs the clock until the work has ended. As under any supervisor, a start that fails is tried again. */
  const finish = Effect.fnUntraced(function* (work: Effect.Effect<unknown>) {
    const fiber = yield* Effect.fork(work);
    for (const giveUpAt = world.now() + 3_600_000; fiber.unsafePoll() === null; yield* gateway.advance(2000)) {
      if (world.now() > giveUpAt) return yield* Effect.dieMessage("A request to the API's gateway never ended");
      yield* Effect.ignore(gateway.start());
    }
    yield* Fiber.join(fiber);
  });
  const expectOk = (line: string, body?: object): Effect.Effect<void> =>
    Effect.map(request(line, { body }), ({ status }) => {
      if (status !== 200) violate("request failed", `${line} got ${status}`);
    });
  const restartWith = (keys: string): Effect.Effect<void> => {
    setKeys(keys);
    note("CRASH of the API's gateway, which gets other encryption keys");
    return gateway.crash;
  };
  const drain = Effect.gen(function* () {
    while (unfinishedOf(yield* gateway.intents, yield* gateway.inbox).length > 0) yield* Effect.sleep(2000);
  });

  const withdraw = gateway.inject(makeFaults(world, gateways, () => failedCommits++));
  world.injectingFaults = true;
  yield* finish(expectOk(`PUT /v1/accounts/${WEB_ACCOUNT}`, { channel: "web", dm: "open" }));
  const runs = parts.map(({ run }) => run);
  yield* finish(Effect.all(runs, { concurrency: "unbounded" }));

  // The key is rotated as the manual says: add the new one, rotate, and then drop the old one.
  yield* restartWith(`${NEW_KEY},${OLD_KEY}`);
  yield* finish(expectOk("POST /v1/secrets/rotate"));
  withdraw();
  world.injectingFaults = false;
  yield* restartWith(NEW_KEY);
  const started = yield* Effect.either(gateway.start());
  if (started._tag === "Left") violate("secret lost in a rotation", started.left.message);
  else yield* finish(Effect.all([drain, ...parts.map(({ judge }) => judge)]));
  yield* gateway.stop;
}, Effect.scoped);
