import * as Context from "effect/Context";
import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import * as FiberRef from "effect/FiberRef";
import * as HashSet from "effect/HashSet";
import * as Layer from "effect/Layer";
import * as Logger from "effect/Logger";
import * as Random from "effect/Random";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import type { AccountStatus } from "../domain/AccountStatus.js";
import type { InboxRecord } from "../domain/inbox/InboxRecord.js";
import { type DurableSendIntent, isSettled } from "../domain/intent/Intent.js";
import type { SendRequest } from "../domain/intent/SendRequest.js";
import { RouteRule } from "../domain/settings/Settings.js";
import { TranscribeSettings } from "../domain/settings/TranscribeSettings.js";
import type { AccountInput } from "../layers/config/AccountInput.js";
import type { ConfigError } from "../layers/config/decode.js";
import { type AgentInput, resolveRuntimeConfig } from "../layers/config/ResolveConfig.js";
import { type HookAnswer, serveWebhook } from "../layers/http/Hooks.js";
import { Database } from "../layers/storage/Database.js";
import { selectRecords } from "../layers/storage/SqlInbox.js";
import { selectIntents } from "../layers/storage/SqlIntents.js";
import { MemoryStorage, type SqlServices } from "../layers/storage/Sqlite.js";
import { Accounts } from "../services/account/Accounts.js";
import type { RuntimeConfig } from "../services/account/RuntimeConfig.js";
import { Outbox, type SendError } from "../services/outbound/Outbox.js";
import type { ChannelSetupError } from "../services/ports/Channel.js";
import { IntentStore } from "../services/ports/store/IntentStore.js";
import type { Storage } from "../services/ports/store/Storage.js";
import type { StoreError } from "../services/ports/store/StoreError.js";
import { Events, type GatewayEvent } from "../services/runtime/Events.js";
import { loadFileTypeDetector } from "../services/turn/media/FileType.js";
import type { FaultPlan } from "./Faults.js";
import { GatewayDown, type MakeInstances, makeGatewayInstances, type TestServices } from "./GatewayInstances.js";
import { type TestTime, type TimeOptions, useTestTime } from "./Time.js";
import { type FakePlatform, fakeTransports } from "./transport/index.js";

export interface TestConfig {
  readonly accounts: Readonly<Record<string, AccountInput>>;
  /** Left out, `main` echoes. */
  readonly agents?: Readonly<Record<string, AgentInput>>;
  readonly transcribe?: typeof TranscribeSettings.Encoded;
  readonly routes?: ReadonlyArray<typeof RouteRule.Encoded>;
}

export interface TestGatewayOptions extends TestConfig, TimeOptions {
  readonly platform?: FakePlatform;
  /** Built at each start, to add or replace services: a `SendingHook`, an `OriginCodec`, any one store. */
  readonly provide?: Layer.Layer<never, never, Storage>;
  /** It outlives crashes. Left out, it is SQLite in memory. */
  readonly storage?: Layer.Layer<SqlServices, StoreError>;
  /** Where adapters may keep files. */
  readonly directory?: string;
  /** How long a clean stop or a pause waits for requests in flight. The default is 0. */
  readonly graceMs?: number;
  readonly seed?: number;
}

export interface TestWebhook {
  /** POST unless said otherwise. */
  readonly method?: string;
  readonly query?: Readonly<Record<string, string>>;
  readonly headers?: Readonly<Record<string, string | undefined>>;
  /** Text and bytes go as they are, and anything else as JSON. */
  readonly body?: unknown;
  readonly fromOperator?: boolean;
}

type Intent = DurableSendIntent;
type StartError = ConfigError | StoreError | ChannelSetupError;

/** Calls that wait advance the test clock as far as they need, and die after one simulated hour. */
export interface TestGateway {
  readonly time: TestTime;
  readonly advance: (duration: Duration.DurationInput) => Effect.Effect<void>;
  readonly until: (done: () => boolean, within?: Duration.DurationInput) => Effect.Effect<void>;
  /** Runs an effect on the live gateway's services. */
  readonly run: <A, E>(effect: Effect.Effect<A, E, TestServices | Scope.Scope>) => Effect.Effect<A, E | GatewayDown>;
  /** Like `run`, but does not advance the clock. Use it for concurrent callers. */
  readonly call: <A, E>(effect: Effect.Effect<A, E, TestServices>) => Effect.Effect<A, E | GatewayDown>;
  readonly submit: (request: SendRequest) => Effect.Effect<Intent, SendError | GatewayDown>;
  /** Waits, through any crashes, until the intent has ended or is held. */
  readonly send: (request: SendRequest) => Effect.Effect<Intent, SendError | GatewayDown>;
  readonly settled: (intentId: string, within?: Duration.DurationInput) => Effect.Effect<Intent>;
  readonly webhook: (account: string, request: TestWebhook) => Effect.Effect<HookAnswer, GatewayDown>;
  readonly status: (account: string) => AccountStatus | undefined;
  /** All that is stored, oldest first. These work while the gateway is down. */
  readonly intents: Effect.Effect<ReadonlyArray<Intent>>;
  readonly inbox: Effect.Effect<ReadonlyArray<InboxRecord>>;
  readonly events: ReadonlyArray<GatewayEvent>;
  /** Each line is JSON. Nothing is printed. */
  readonly logs: ReadonlyArray<string>;
  /** Adds a fault plan, and returns a function that removes it. After an injected crash the gateway restarts. */
  readonly inject: (plan: FaultPlan) => () => void;
  readonly setStoreDown: (down: boolean) => void;
  /** Cuts off the store and the transports, and leaves the gateway down. */
  readonly crash: Effect.Effect<void>;
  readonly crashes: () => number;
  readonly stop: Effect.Effect<void>;
  readonly start: (config?: TestConfig) => Effect.Effect<void, StartError>;
  /** Applies a config to the running gateway, and keeps it for later starts. Like `call`, it does not advance the clock. */
  readonly reload: (config: TestConfig) => Effect.Effect<void, StartError | GatewayDown>;
  /** A crash and a start. */
  readonly restart: Effect.Effect<void, StartError>;
}

const LONGEST_WAIT = "1 hour";

const bytesOf = (body: unknown): Buffer =>
  Buffer.from(typeof body === "string" || body instanceof Uint8Array ? body : (JSON.stringify(body) ?? ""));

/** The simulator has its own way to start and kill a gateway. */
export const makeTestGatewayWith = Effect.fnUntraced(function* (
  makeInstances: MakeInstances,
  options: TestGatewayOptions,
): Effect.fn.Return<TestGateway, StartError, Scope.Scope> {
  // The test clock does not wait for a module to load, and would run on while a turn's first file was being read.
  yield* Effect.promise(loadFileTypeDetector);
  const time = yield* useTestTime(options);
  yield* Effect.withRandomScoped(Random.make(options.seed ?? 0));
  const logs: Array<string> = [];
  const events: Array<GatewayEvent> = [];
  const plans = new Set<FaultPlan>();
  const logger = Logger.map(Logger.jsonLogger, (line) => void logs.push(line));
  const loggers = HashSet.add(
    HashSet.remove(yield* FiberRef.get(FiberRef.currentLoggers), Logger.defaultLogger),
    logger,
  );
  const logged = Effect.locally(FiberRef.currentLoggers, loggers);
  const persistent = yield* Layer.build(
    Layer.mergeAll(options.storage ?? MemoryStorage, fakeTransports(options.platform ?? {}), Events.layer),
  ).pipe(logged);
  yield* Context.get(persistent, Events).observe((event) => events.push(event));
  const resolveConfig = ({
    accounts,
    agents = {},
    routes = [],
    transcribe,
  }: TestConfig): Effect.Effect<RuntimeConfig, ConfigError> =>
    resolveRuntimeConfig(
      {
        accounts,
        agents,
        routes: Schema.decodeSync(Schema.Array(RouteRule))(routes),
        transcribe: transcribe && Schema.decodeSync(TranscribeSettings)(transcribe),
      },
      ".",
    ).pipe(Effect.provide(persistent));
  let runtimeConfig = yield* resolveConfig(options);
  let storeDown = false;
  let crashes = 0;
  const instances = yield* makeInstances({
    ...options,
    persistent,
    runtimeConfig: () => runtimeConfig,
    storeIsDown: () => storeDown,
    onCrash: () => crashes++,
    faultAt: (boundary) => {
      for (const plan of plans) {
        const fault = plan(boundary);
        if (fault !== undefined) return fault;
      }
      return undefined;
    },
  }).pipe(logged);

  const until: TestGateway["until"] = (done, within = LONGEST_WAIT) =>
    Effect.flatMap(time.runUntil(done, within), (reached) =>
      reached
        ? Effect.void
        : Effect.dieMessage(`Still waiting for ${done}. Last logged:\n${logs.slice(-5).join("\n")}`),
    );
  const driven = <A, E>(effect: Effect.Effect<A, E>): Effect.Effect<A, E> =>
    Effect.flatMap(Effect.fork(Effect.exit(effect)), (fiber) =>
      Effect.zipRight(
        until(() => fiber.unsafePoll() !== null),
        Effect.flatten(Effect.flatten(Fiber.await(fiber))),
      ),
    );
  const call: TestGateway["call"] = (effect) =>
    Effect.suspend(() => instances.current()?.call(effect) ?? new GatewayDown());
  const run: TestGateway["run"] = (effect) => driven(call(Effect.scoped(effect)));

  const database = Context.get(persistent, Database);
  const settled: TestGateway["settled"] = Effect.fnUntraced(function* (id, within) {
    // A crash can swallow the event, so the store is asked again whenever anything has happened.
    const giveUpAt = time.now() + Duration.toMillis(within ?? LONGEST_WAIT);
    while (true) {
      const mark = events.length + crashes;
      const intent = yield* Effect.orDie(Context.get(persistent, IntentStore).get(id));
      if (intent && isSettled(intent)) return intent;
      if (!(yield* time.runUntil(() => events.length + crashes > mark, giveUpAt - time.now()))) {
        return yield* Effect.dieMessage(`Intent ${id} did not settle: ${JSON.stringify(intent?.trail.slice(-5))}`);
      }
    }
  });
  const submit: TestGateway["submit"] = (request) => run(Effect.flatMap(Outbox, (outbox) => outbox.submit(request)));
  const start: TestGateway["start"] = Effect.fnUntraced(function* (config) {
    if (config) runtimeConfig = yield* resolveConfig(config);
    yield* driven(instances.start);
  });
  const reload: TestGateway["reload"] = Effect.fnUntraced(function* (config) {
    runtimeConfig = yield* resolveConfig(config);
    const instance = instances.current();
    if (instance === undefined) return yield* new GatewayDown();
    yield* call(instance.reload);
  });
  const crash = driven(instances.end("crash"));

  yield* start();
  return {
    time,
    until,
    run,
    call,
    submit,
    settled,
    events,
    logs,
    start,
    reload,
    crash,
    advance: time.adjust,
    send: (request) => Effect.flatMap(submit(request), ({ id }) => settled(id)),
    webhook: (account, { method = "POST", query, headers = {}, body, fromOperator }) =>
      run(
        Effect.flatMap(Accounts, (accounts) =>
          serveWebhook(accounts, account, {
            method,
            headers,
            fromOperator,
            query: new URLSearchParams(query),
            body: bytesOf(body),
          }),
        ),
      ),
    status: (account) => {
      const instance = instances.current();
      return instance && Context.get(instance.services, Accounts).find(account)?.account.connection.status();
    },
    intents: Effect.orDie(Effect.suspend(() => selectIntents(database, "true ORDER BY i.created_at, i.seq", []))),
    inbox: Effect.orDie(Effect.suspend(() => selectRecords(database, "true ORDER BY seq", []))),
    inject: (plan) => {
      plans.add(plan);
      return () => void plans.delete(plan);
    },
    setStoreDown: (down) => {
      storeDown = down;
    },
    crashes: () => crashes,
    stop: driven(instances.end("stop")),
    restart: Effect.zipRight(crash, start()),
  };
});

/** The real gateway on in-memory storage, fake transports, a test clock and seeded randomness. */
export const makeTestGateway = (options: TestGatewayOptions): Effect.Effect<TestGateway, StartError, Scope.Scope> =>
  makeTestGatewayWith(makeGatewayInstances, options);
