// A gateway that can die and start again, over a store and a platform that outlive it.

import * as Context from "effect/Context";
import * as Data from "effect/Data";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as ExecutionStrategy from "effect/ExecutionStrategy";
import * as Exit from "effect/Exit";
import * as FiberRef from "effect/FiberRef";
import * as Layer from "effect/Layer";
import * as Runtime from "effect/Runtime";
import * as Scope from "effect/Scope";
import { withForAccounts } from "../layers/admin/AdminLayer.js";
import { withAdminServices } from "../layers/admin/AdminServices.js";
import { type CoreServices, makeCore } from "../layers/Core.js";
import { Database } from "../layers/storage/Database.js";
import type { SqlServices } from "../layers/storage/Sqlite.js";
import { makeSqlStorage } from "../layers/storage/SqlStorage.js";
import { Accounts } from "../services/account/Accounts.js";
import type { RuntimeConfig } from "../services/account/RuntimeConfig.js";
import { Admin } from "../services/admin/Admin.js";
import { makeAdmin } from "../services/admin/Operations.js";
import type { ChannelSetupError } from "../services/ports/Channel.js";
import type { Storage } from "../services/ports/store/Storage.js";
import type { StoreError } from "../services/ports/store/StoreError.js";
import type { Transports } from "../services/ports/transport/Transports.js";
import { makeMutex } from "../services/runtime/Mutex.js";
import { type Wiring, wiredConfig, wiredDatabase, wiredTransports } from "./Faults.js";

export type TestServices = CoreServices | Admin | SqlServices | Transports;

/** The gateway was down, or died before it answered. What was asked may or may not have been stored. */
export class GatewayDown extends Data.TaggedError("GatewayDown") {}

export interface Instance {
  readonly services: Context.Context<TestServices>;
  /** Runs an effect on those services. It fails as soon as this instance stops or crashes. */
  readonly call: <A, E>(effect: Effect.Effect<A, E, TestServices>) => Effect.Effect<A, E | GatewayDown>;
  /** Applies the latest config. */
  readonly reload: Effect.Effect<void, StoreError | ChannelSetupError>;
}

export interface GatewayInstances {
  readonly current: () => Instance | undefined;
  readonly start: Effect.Effect<void, StoreError | ChannelSetupError>;
  readonly end: (how: "crash" | "stop") => Effect.Effect<void>;
}

export interface GatewayInstancesOptions extends Pick<Wiring, "faultAt" | "storeIsDown"> {
  readonly runtimeConfig: () => RuntimeConfig;
  readonly persistent: Context.Context<SqlServices | Transports>;
  readonly provide?: Layer.Layer<never, never, Storage>;
  readonly directory?: string;
  readonly graceMs?: number;
  readonly onCrash: () => void;
}

export type MakeInstances = (options: GatewayInstancesOptions) => Effect.Effect<GatewayInstances, never, Scope.Scope>;

interface Running extends Pick<Wiring, "severed"> {
  readonly sever: () => void;
  readonly close: Effect.Effect<void>;
  /** Given once it has started. */
  readonly instance?: Instance;
}

export const makeGatewayInstances = Effect.fnUntraced(function* (
  options: GatewayInstancesOptions,
): Effect.fn.Return<GatewayInstances, never, Scope.Scope> {
  const all = yield* Effect.scope;
  const runtime = yield* Effect.runtime<never>();
  const logged = Effect.locally(FiberRef.currentLoggers, yield* FiberRef.get(FiberRef.currentLoggers));
  const oneAtATime = makeMutex();
  let running: Running | undefined;

  const end: GatewayInstances["end"] = (how) =>
    Effect.suspend(() => {
      if (how === "crash") running?.sever();
      return oneAtATime(Effect.suspend(() => running?.close ?? Effect.void));
    });

  const begin: GatewayInstances["start"] = Effect.gen(function* () {
    if (running) return;
    const scope = yield* Scope.fork(all, ExecutionStrategy.sequential);
    const ended = yield* Deferred.make<void>();
    let severed = false;
    const sever = (): void => {
      if (!severed) options.onCrash();
      severed = true;
      Deferred.unsafeDone(ended, Exit.void);
    };
    const close = Effect.map(Scope.close(scope, Exit.void), () => {
      running = undefined;
      Deferred.unsafeDone(ended, Exit.void);
    });
    const wiring: Wiring = {
      ...options,
      severed: () => severed,
      crash: () => {
        sever();
        Runtime.runFork(runtime, Effect.zipRight(end("stop"), Effect.ignore(oneAtATime(begin))), { scope: all });
      },
    };
    const database = wiredDatabase(Context.get(options.persistent, Database), wiring);
    const wired = Context.merge(options.persistent, wiredTransports(options.persistent, wiring));
    const build = Effect.gen(function* () {
      const stored = Context.merge(Context.add(wired, Database, database), yield* makeSqlStorage(database));
      const added = options.provide ? yield* Effect.provide(Layer.build(options.provide), stored) : Context.empty();
      const given = Context.merge(stored, added);
      const core = makeCore(wiredConfig(options.runtimeConfig(), wiring), {
        graceMs: options.graceMs ?? 0,
        directory: options.directory,
      });
      const services = Context.merge(given, yield* Effect.provide(core, given));
      // Not `AdminLive`: the test clock would run on while that loads its code.
      const withQueries = Context.merge(services, yield* withAdminServices(services));
      return Context.add(withQueries, Admin, withForAccounts(makeAdmin(withQueries)));
    });
    running = { sever, close, severed: wiring.severed };
    const services = yield* Effect.onError(Scope.extend(build, scope), () => close);
    const reload = Effect.suspend(() =>
      Context.get(services, Accounts).apply(wiredConfig(options.runtimeConfig(), wiring)),
    );
    const down = Effect.zipRight(
      Deferred.await(ended),
      Effect.failSync(() => new GatewayDown()),
    );
    const call: Instance["call"] = (effect) => Effect.raceFirst(down, logged(Effect.provide(effect, services)));
    running = { sever, close, severed: wiring.severed, instance: { services, call, reload } };
  });
  const start: GatewayInstances["start"] = Effect.async((resume) => {
    Runtime.runFork(runtime, Effect.map(Effect.exit(oneAtATime(begin)), resume));
  });

  return {
    start,
    end,
    current: () => (running?.severed() ? undefined : running?.instance),
  };
});
