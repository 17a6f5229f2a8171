// A gateway with very many accounts unloads those that only wait for a webhook or a send, and builds them at their next use.
import * as Arr from "effect/Array";
import * as Effect from "effect/Effect";
import * as FiberSet from "effect/FiberSet";
import type * as Scope from "effect/Scope";
import type { AccountSpec } from "../account/RuntimeConfig.js";
import { Placement } from "../ports/Placement.js";
import type { StoreError } from "../ports/store/StoreError.js";
import { monotonicMillis } from "../runtime/MonotonicTime.js";
import { makeKeyedMutex } from "../runtime/Mutex.js";
import { untilStored } from "../runtime/Retry.js";
import { startSignal } from "../runtime/StartGate.js";
import { restartOnFailure } from "../runtime/Supervisor.js";
import type { ActorServices } from "./AccountActor.js";
import {
  type AccountBuilder,
  BUILDS_AT_ONCE,
  type BuiltAccount,
  LOGIN_EVERY_MS,
  StartedInFull,
  stopAccount,
} from "./AccountBuilder.js";
import { isUnused, mustStayBuilt, notYetBuilt, type Unloaded, usageAfterLoad } from "./UnloadPolicy.js";

/** What unloading needs from the registry, which holds the accounts that are built. */
interface Registry {
  readonly built: ReadonlyMap<string, BuiltAccount>;
  /** Makes this the account of its name, and starts it. */
  readonly add: (account: BuiltAccount) => Effect.Effect<void>;
  /** Takes the account out at once. The effect stops it. */
  readonly evict: (account: BuiltAccount) => Effect.Effect<void>;
  /** Runs an effect with the registry's services, whoever the caller is. */
  readonly run: <A, E>(change: Effect.Effect<A, E, ActorServices>) => Effect.Effect<A, E>;
}

export interface IdleAccounts {
  readonly find: (id: string) => Unloaded | undefined;
  /** For an account that has been replaced or removed. */
  readonly forget: (id: string) => void;
  /** From now on this account is never unloaded. */
  readonly keepBuilt: (id: string) => void;
  /** Those of a first config's accounts that the gateway's start need not wait for. */
  readonly deferrable: (specs: ReadonlyArray<AccountSpec>) => ReadonlySet<AccountSpec>;
  /** Registers these as unloaded, and builds each once after the gateway has started. */
  readonly startLater: (specs: ReadonlySet<AccountSpec>) => void;
  /** Builds an unloaded account for someone who needs it. */
  readonly restore: (id: string) => Effect.Effect<void, StoreError>;
  readonly unloadIfUnused: (id: string) => void;
  readonly unloadUnused: () => void;
  /** While `change` runs, an account that it found to be built stays built. */
  readonly withoutUnloading: <A, E, R>(change: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>;
}

export const makeIdleAccounts = Effect.fnUntraced(function* (
  builder: AccountBuilder,
  registry: Registry,
): Effect.fn.Return<IdleAccounts, never, Placement | Scope.Scope> {
  const placement = yield* Placement;
  const started = yield* startSignal;
  const clock = yield* Effect.clock;
  const startedInFull = yield* StartedInFull;
  const inBackground = yield* FiberSet.makeRuntime();
  const lockLoad = makeKeyedMutex();
  const unloaded = new Map<string, Unloaded>();
  const keptBuilt = new Set<string>();
  let isSuspended = false;

  /** In a cluster every node needs every account, since any of them may have to run it. */
  const unloadIfUnused = (id: string): void => {
    const known = registry.built.get(id);
    if (!known || placement.peers || isSuspended) return;
    const { actor, spec, usage } = known;
    if (!isUnused(usage, registry.built.size, monotonicMillis(clock))) return;
    if (mustStayBuilt(spec) || keptBuilt.has(id) || !actor.tryUnload()) return;
    unloaded.set(id, { spec, usage, status: actor.account.connection.status() });
    inBackground(Effect.uninterruptible(registry.evict(known)));
  };

  /** If the account is replaced or removed while it is being built, that change wins. */
  const buildUnloaded = Effect.fnUntraced(function* (
    id: string,
    isUse: boolean,
  ): Effect.fn.Return<void, StoreError, ActorServices> {
    const idle = unloaded.get(id);
    if (idle === undefined) return;
    const built = yield* Effect.catchTag(builder.build(idle.spec), "ChannelSetupError", ({ message }) => {
      const logged = idle.status.reason === message ? Effect.void : Effect.logError(message);
      idle.status = { ...idle.status, state: "parked", reason: message };
      return Effect.as(logged, undefined);
    });
    if (built === undefined) return;
    if (unloaded.get(id) !== idle) return yield* stopAccount(built);
    built.spec = idle.spec;
    built.actor.setSettings(idle.spec.settings);
    if (isUse) built.usage = usageAfterLoad(idle.usage, monotonicMillis(clock));
    yield* registry.add(built);
  });
  const restore = (id: string, isUse: boolean): Effect.Effect<void, StoreError> =>
    registry.run(lockLoad(id, buildUnloaded(id, isUse)));

  /** Each is built once, to log in and to start its source. At the pace of the logins, few are built at a time. */
  const buildEachOnce = Effect.gen(function* () {
    for (const ids of Arr.chunksOf(unloaded.keys(), BUILDS_AT_ONCE)) {
      yield* Effect.sleep(BUILDS_AT_ONCE * LOGIN_EVERY_MS);
      const starting = ids.filter((id) => unloaded.get(id)?.status.state === "starting");
      yield* Effect.forEach(starting, (id) => untilStored(restore(id, false)), { concurrency: "unbounded" });
    }
  });

  return {
    find: (id) => unloaded.get(id),
    forget: (id) => void unloaded.delete(id),
    keepBuilt: (id) => void keptBuilt.add(id),
    deferrable: (specs) =>
      new Set(placement.peers ? [] : specs.slice(startedInFull).filter((spec) => !mustStayBuilt(spec))),
    startLater: (specs) => {
      if (specs.size === 0) return;
      for (const spec of specs) unloaded.set(spec.id, notYetBuilt(spec, clock.unsafeCurrentTimeMillis()));
      inBackground(restartOnFailure("start of accounts", Effect.zipRight(started, buildEachOnce)));
    },
    restore: (id) => restore(id, true),
    unloadIfUnused,
    unloadUnused: () => {
      if (builder.count() <= startedInFull && unloaded.size === 0) return;
      for (const id of [...registry.built.keys()]) unloadIfUnused(id);
    },
    withoutUnloading: (change) =>
      Effect.acquireUseRelease(
        Effect.sync(() => (isSuspended = true)),
        () => change,
        () => Effect.sync(() => (isSuspended = false)),
      ),
  };
});
