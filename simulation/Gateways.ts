// Starts the gateway in a new process each time. Only the SQLite connection, the files and the clock outlive a process.
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as FiberRef from "effect/FiberRef";
import * as Layer from "effect/Layer";
import * as Runtime from "effect/Runtime";
import * as Scope from "effect/Scope";
import { makeCore } from "../src/layers/Core.js";
import { Database } from "../src/layers/storage/Database.js";
import { makeSqlStorage } from "../src/layers/storage/SqlStorage.js";
import { Accounts } from "../src/services/account/Accounts.js";
import type { RuntimeConfig } from "../src/services/account/RuntimeConfig.js";
import { makeSendMemory, SendMemory } from "../src/services/outbound/SendMemory.js";
import type { ChannelSetupError } from "../src/services/ports/Channel.js";
import type { StoreError } from "../src/services/ports/store/StoreError.js";
import { Http } from "../src/services/ports/transport/Http.js";
import { Events, makeEvents } from "../src/services/runtime/Events.js";
import { makeMutex } from "../src/services/runtime/Mutex.js";
import { FileBudgets, makeFileBudgets } from "../src/services/turn/media/FileBudgets.js";
import { type Wiring, wiredConfig, wiredDatabase } from "../src/testing/Faults.js";
import type { Instance, MakeInstances, TestServices } from "../src/testing/GatewayInstances.js";
import { useTestTime } from "../src/testing/Time.js";
import { fakeHttp } from "../src/testing/transport/http.js";
import type { Callbacks } from "./Callbacks.js";
import type { Defects } from "./Defects.js";
import { makeProcess, type Process } from "./Process.js";
import type { Scenario } from "./Scenario.js";
import { makeStore, type Store } from "./Store.js";
import { makeTranscriber } from "./VoiceMessages.js";
import type { World } from "./World.js";

export interface Gateways {
  readonly makeInstances: MakeInstances;
  /** Crashes the running gateway after this many more Effect operations, wherever that is. It then starts again. */
  readonly crashAfter: (operations: number, onCrash: () => void) => void;
  /** What the latest commit writes. */
  readonly commitSubject: () => string;
}

interface Running {
  readonly process: Process;
  readonly wiring: Wiring;
  readonly scope: Scope.CloseableScope;
  /** Given once it has started. */
  instance?: Instance;
}

export interface GatewayParts {
  readonly defects: Defects;
  readonly callbacks?: Callbacks;
  readonly scenarios: ReadonlyArray<Scenario>;
  /** Given to every gateway. */
  readonly services: Context.Context<never>;
}

/** `Effect.provide` for a fiber that has no further use for its old context, at a fraction of the cost. */
const runWith = <A, E, R>(services: Context.Context<R>, effect: Effect.Effect<A, E, NoInfer<R>>): Effect.Effect<A, E> =>
  Effect.zipRight(FiberRef.set(FiberRef.currentContext, services), effect as Effect.Effect<A, E>);

export const makeGateways = (world: World, { defects, callbacks, scenarios, services }: GatewayParts): Gateways => {
  let running: Running | undefined;
  let latestSubject: Store["subject"] = () => "";

  const makeInstances: MakeInstances = Effect.fnUntraced(function* (options) {
    const runtime = yield* Effect.runtime<never>();
    const time = yield* useTestTime();
    const oneAtATime = makeMutex();
    const http = callbacks?.http;
    const persistent = Context.merge(options.persistent, services);
    const store = yield* Effect.orDie(makeStore(Context.get(options.persistent, Database)));
    latestSubject = store.subject;

    const kill = (): void => {
      running?.process.kill();
      running = undefined;
    };
    const crash = (): void => {
      if (running) options.onCrash();
      kill();
    };
    yield* Effect.addFinalizer(() => Effect.sync(kill));

    const configFor = ({ wiring, scope }: Running): RuntimeConfig => ({
      ...wiredConfig(options.runtimeConfig(), wiring),
      transcriber: world.features.transcription ? makeTranscriber(world, scope) : undefined,
    });

    const build = Effect.fnUntraced(function* (gateway: Running) {
      const { wiring, scope } = gateway;
      const database = wiredDatabase(yield* store.open, wiring);
      const own = Context.make(Database, database).pipe(
        Context.add(Scope.Scope, scope),
        Context.add(Events, makeEvents()),
        Context.add(SendMemory, makeSendMemory()),
        Context.add(FileBudgets, makeFileBudgets()),
        Context.add(Http, http ? fakeHttp(http, scope) : Context.get(options.persistent, Http)),
      );
      const stored = Context.mergeAll(persistent, own, yield* makeSqlStorage(database));
      const mutated = options.provide
        ? Context.merge(stored, yield* Effect.provide(Layer.build(options.provide), stored))
        : stored;
      const given = Context.merge(mutated, defects.services(mutated));
      for (const { beforeStart } of scenarios)
        if (beforeStart) yield* runWith(given as Context.Context<TestServices | Scope.Scope>, beforeStart);
      const core = makeCore(configFor(gateway), { graceMs: 0 });
      const start = Effect.zipRight(Effect.zipRight(defects.listen, callbacks?.start ?? Effect.void), core);
      // No episode uses `Admin`.
      let built = Context.merge(given, yield* runWith(given, start)) as Context.Context<TestServices | Scope.Scope>;
      for (const { start } of scenarios) if (start) built = Context.merge(built, yield* runWith(built, start(wiring)));
      return built;
    });

    /** A gateway that crashes before it has started gives no error here, since that crash starts the next one. */
    const start: Effect.Effect<void, StoreError | ChannelSetupError> = Effect.gen(function* () {
      if (running) return;
      const process = makeProcess(runtime, time, world.setup.stepsBeforeYield);
      const wiring: Wiring = {
        ...options,
        severed: process.isDead,
        crash: () => {
          crash();
          Runtime.runFork(runtime, Effect.ignore(start), { immediate: false });
        },
      };
      const own: Running = { process, wiring, scope: yield* Scope.make() };
      running = own;
      const services: Context.Context<TestServices> = yield* process
        .run(Context.make(Scope.Scope, own.scope), build(own))
        .pipe(Effect.onError(() => close(own)));
      own.instance = {
        services,
        call: (effect) => process.run(services, effect),
        reload: Effect.suspend(() => Context.get(services, Accounts).apply(configFor(own))),
      };
    }).pipe(
      Effect.catchTag("GatewayDown", () => Effect.void),
      oneAtATime,
    );

    /** A clean stop, during which the gateway can still crash. */
    const close = (own: Running): Effect.Effect<void> =>
      Effect.map(Effect.ignore(own.process.run(Context.empty(), Scope.close(own.scope, Exit.void))), () => {
        if (running === own) kill();
      });

    return {
      start,
      end: (how) =>
        how === "crash"
          ? Effect.sync(crash)
          : oneAtATime(Effect.suspend(() => (running ? close(running) : Effect.void))),
      current: () => running?.instance,
    };
  });

  return {
    makeInstances,
    commitSubject: () => latestSubject(),
    crashAfter: (operations, onCrash) => {
      const wiring = running?.wiring;
      running?.process.afterOperations(operations, () => {
        if (!world.injectingFaults) return;
        onCrash();
        wiring?.crash();
      });
    },
  };
};
