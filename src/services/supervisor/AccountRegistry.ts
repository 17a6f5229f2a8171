// The accounts of a gateway. Each is built, started and stopped by itself, so a slow one delays no running account.

import * as Arr from "effect/Array";
import type * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as ExecutionStrategy from "effect/ExecutionStrategy";
import * as Exit from "effect/Exit";
import * as FiberSet from "effect/FiberSet";
import * as Scope from "effect/Scope";
import type { AccountStatus } from "../../domain/AccountStatus.js";
import { canUseAccount } from "../../domain/access/Principal.js";
import { NotFound } from "../../domain/intent/SendRequest.js";
import { type AccountsService, noSuchAccount } from "../account/Accounts.js";
import {
  type AccountSpec,
  type ActiveConfig,
  buildVersionOf,
  type RuntimeConfig,
  type StaffChat,
} from "../account/RuntimeConfig.js";
import { ChannelSetupError } from "../ports/Channel.js";
import { Placement } from "../ports/Placement.js";
import { AccountStore } from "../ports/store/AccountStore.js";
import { StoreError } from "../ports/store/StoreError.js";
import { Caller } from "../runtime/Caller.js";
import { makeDeadlines } from "../runtime/Deadlines.js";
import { monotonicMillis } from "../runtime/MonotonicTime.js";
import { makeKeyedMutex, makeMutex } from "../runtime/Mutex.js";
import { untilStored } from "../runtime/Retry.js";
import { startSignal } from "../runtime/StartGate.js";
import { restartOnFailure, Supervisor, supervise } from "../runtime/Supervisor.js";
import { type AccountActor, type ActorOptions, type ActorServices, makeAccountActor } from "./AccountActor.js";
import {
  isUnused,
  mustStayBuilt,
  NEVER_USED,
  notYetBuilt,
  staysUnloadedWith,
  type Unloaded,
  type Usage,
  usageAfterLoad,
} from "./IdleAccounts.js";

export interface AccountRegistry extends AccountsService {
  readonly find: (id: string) => AccountActor | undefined;
  readonly get: (id: string) => Effect.Effect<AccountActor, NotFound>;
}

interface Registered {
  readonly actor: AccountActor;
  readonly scope: Scope.CloseableScope;
  spec: AccountSpec;
  usage: Usage;
}

type BuildError = StoreError | ChannelSetupError;

const BUILDS_AT_ONCE = 32;
/** Accounts beyond this many make their queues at first use, log in one after another, and are unloaded while idle. */
const STARTED_IN_FULL = 100;
const LOGIN_EVERY_MS = 2;

const stop = ({ scope }: Registered): Effect.Effect<void> => Scope.close(scope, Exit.void);

const staffChatsOf = (accounts: Iterable<Registered>): ReadonlyMap<string, ReadonlyArray<StaffChat>> => {
  const byAccount = new Map<string, Array<StaffChat>>();
  for (const { actor } of accounts) {
    const { staff } = actor.account.settings;
    if (staff === undefined) continue;
    const id = staff.account ?? actor.account.id;
    const chats = byAccount.get(id) ?? [];
    chats.push(staff);
    byAccount.set(id, chats);
  }
  return byAccount;
};

export const makeAccountRegistry = Effect.fnUntraced(function* (
  options: ActorOptions,
): Effect.fn.Return<AccountRegistry, never, ActorServices | Supervisor | Scope.Scope> {
  const store = yield* AccountStore;
  const placement = yield* Placement;
  const supervisor = yield* Supervisor;
  const started = yield* startSignal;
  // Accounts outlive whoever applies a config, so they take their services and loggers from here.
  const runtime = yield* Effect.runtime<ActorServices>();
  // Made before the accounts' scope, so that it outlasts them.
  const deadlines = yield* makeDeadlines;
  const all = yield* Effect.scopeWith((scope) => Scope.fork(scope, ExecutionStrategy.parallel));
  const accounts = new Map<string, Registered>();
  const unloaded = new Map<string, Unloaded>();
  /** Of both kinds, in the order in which they came. */
  const names = new Set<string>();
  const [lockAccount, lockLoad] = [makeKeyedMutex(), makeKeyedMutex()];
  const inBackground = yield* FiberSet.makeRuntime();
  const clock = yield* Effect.clock;
  const elapsed = (): number => monotonicMillis(clock);
  let [hasApplied, isApplying] = [false, false];
  /** By the account that they are on. Worked out again after any account has changed. */
  let staffChats: ReadonlyMap<string, ReadonlyArray<StaffChat>> | undefined;
  const staffChatsOn: ActiveConfig["staffChatsOn"] = (id) => {
    staffChats ??= staffChatsOf(accounts.values());
    return staffChats.get(id) ?? [];
  };
  let config: ActiveConfig = { agents: new Map(), routes: [], staffChatsOn };
  let configuredIds: ReadonlySet<string> = new Set();
  let lookFor: (id: string) => Effect.Effect<void, StoreError> = () => Effect.void;
  /** The accounts that hold, or have held, a staff chat. */
  const staffAccounts = new Set<string | undefined>();
  let pausedIds: ReadonlySet<string> = new Set();

  /** It replaces the whole context, so that an account does not run as the `Caller` who added it. */
  const asRegistry = <A, E>(change: Effect.Effect<A, E, ActorServices>): Effect.Effect<A, E> =>
    Effect.uninterruptible(change).pipe(
      Effect.mapInputContext((_: Context.Context<never>) => runtime.context),
      Effect.provide(runtime),
    );

  // One read at a time, so that an older answer cannot undo a newer pause.
  const syncPaused = makeMutex()(
    Effect.map(store.paused, (ids) => {
      const before = pausedIds;
      pausedIds = new Set(ids);
      for (const id of [...before, ...pausedIds]) accounts.get(id)?.actor.setPaused(pausedIds.has(id));
    }),
  );

  const isCurrent = (spec: AccountSpec): boolean => {
    const idle = unloaded.get(spec.id);
    if (idle) return staysUnloadedWith(idle, spec);
    const known = accounts.get(spec.id)?.actor.account;
    return known?.buildVersion === buildVersionOf(spec) && known.connection.status().state !== "parked";
  };

  let [count, nextLoginAt] = [0, 0];
  const countOut = Effect.sync(() => count--);
  const loginDelay = Effect.sync(() => {
    const now = elapsed();
    nextLoginAt = Math.max(nextLoginAt + LOGIN_EVERY_MS, now);
    return nextLoginAt - now;
  });

  /** In a cluster every node needs every account, since any of them may have to run it. */
  const unloadIfUnused = (id: string): void => {
    const known = accounts.get(id);
    if (!known || placement.peers || isApplying || !isUnused(known.usage, accounts.size, elapsed())) return;
    const { actor, spec, usage } = known;
    if (mustStayBuilt(spec) || staffAccounts.has(id) || !actor.tryUnload()) return;
    accounts.delete(id);
    unloaded.set(id, { spec, usage, status: actor.account.connection.status() });
    inBackground(Effect.uninterruptible(lockAccount(id, stop(known))));
  };

  const build = Effect.fnUntraced(function* (
    spec: AccountSpec,
  ): Effect.fn.Return<Registered, BuildError, ActorServices> {
    const scope = yield* Scope.fork(all, ExecutionStrategy.sequential);
    yield* Scope.addFinalizer(scope, countOut);
    const actor = yield* makeAccountActor(
      spec,
      () => config,
      options,
      ++count > STARTED_IN_FULL ? { loginDelay, deadlines, onIdle: () => unloadIfUnused(spec.id) } : undefined,
    ).pipe(
      Scope.extend(scope),
      Effect.catchTag(
        "ChannelSetupError",
        ({ message }) => new ChannelSetupError({ message: `Account ${spec.id}: ${message}` }),
      ),
      Effect.onError(() => Scope.close(scope, Exit.void)),
    );
    staffAccounts.add(spec.settings.staff?.account);
    return { actor, scope, spec, usage: NEVER_USED };
  });

  /** Builds all of them or none. The error is that of the first in the config that fails. */
  const buildAll = (specs: ReadonlyArray<AccountSpec>): Effect.Effect<Array<Registered>, BuildError, ActorServices> =>
    Effect.flatMap(
      Effect.forEach(specs, (spec) => Effect.exit(build(spec)), { concurrency: BUILDS_AT_ONCE }),
      (results) => {
        const built = results.filter(Exit.isSuccess).map(({ value }) => value);
        const failed = results.find(Exit.isFailure);
        return failed
          ? Effect.zipRight(Effect.forEach(built, stop), Effect.failCause(failed.cause))
          : Effect.succeed(built);
      },
    );

  const start = ({ actor, scope }: Registered): Effect.Effect<void> => {
    const { id, connection, identity } = actor.account;
    const refresh = Effect.zipRight(identity.refresh, syncPaused);
    actor.setPaused(pausedIds.has(id));
    return Scope.extend(
      placement.place(id, Effect.zipRight(started, actor.run), {
        status: connection.status,
        wake: actor.wake,
        refresh,
      }),
      scope,
    );
  };

  /** New work goes to `next` at once. The effect stops the account's previous actor, and then starts `next`. */
  const replace = (id: string, next: Registered | undefined): Effect.Effect<void> => {
    const previous = accounts.get(id);
    unloaded.delete(id);
    names[next ? "add" : "delete"](id);
    if (next) accounts.set(id, next);
    else accounts.delete(id);
    staffChats = undefined;
    const startNext = Effect.suspend(() => (next && accounts.get(id) === next ? start(next) : Effect.void));
    return lockAccount(id, previous ? Effect.zipRight(stop(previous), startNext) : startNext);
  };

  const applySettings = (spec: AccountSpec): void => {
    const known = accounts.get(spec.id) ?? unloaded.get(spec.id);
    if (known) known.spec = spec;
    staffAccounts.add(spec.settings.staff?.account);
    accounts.get(spec.id)?.actor.setSettings(spec.settings);
    staffChats = undefined;
  };

  /** If the account is replaced or removed while it is being built, that change wins. */
  const buildUnloaded = Effect.fnUntraced(function* (
    id: string,
    isUse: boolean,
  ): Effect.fn.Return<void, StoreError, ActorServices> {
    const idle = unloaded.get(id);
    if (idle === undefined) return;
    const built = yield* Effect.catchTag(build(idle.spec), "ChannelSetupError", ({ message }) => {
      const logged = idle.status.reason === message ? Effect.void : Effect.logError(message);
      idle.status = { ...idle.status, state: "parked", reason: message };
      return Effect.as(logged, undefined);
    });
    if (built === undefined) return;
    if (unloaded.get(id) !== idle) return yield* stop(built);
    built.spec = idle.spec;
    built.actor.setSettings(idle.spec.settings);
    if (isUse) built.usage = usageAfterLoad(idle.usage, elapsed());
    yield* replace(id, built);
  });
  const restore = (id: string, isUse: boolean): Effect.Effect<void, StoreError> =>
    asRegistry(lockLoad(id, buildUnloaded(id, isUse)));

  /** Each is built once, to log in and to start its source. At the pace of the logins, few are built at a time. */
  const buildInBackground = Effect.gen(function* () {
    for (const ids of Arr.chunksOf(unloaded.keys(), BUILDS_AT_ONCE)) {
      yield* Effect.sleep(BUILDS_AT_ONCE * LOGIN_EVERY_MS);
      const starting = ids.filter((id) => unloaded.get(id)?.status.state === "starting");
      yield* Effect.forEach(starting, (id) => untilStored(restore(id, false)), { concurrency: "unbounded" });
    }
  });

  const apply = Effect.fnUntraced(function* (
    next: RuntimeConfig,
  ): Effect.fn.Return<ReadonlyArray<string>, BuildError, ActorServices> {
    yield* syncPaused;
    // A start does not wait for thousands of accounts. A reload does, since it must change nothing if one fails.
    const later = new Set(
      hasApplied || placement.peers ? [] : next.accounts.slice(STARTED_IN_FULL).filter((spec) => !mustStayBuilt(spec)),
    );
    const built = yield* buildAll(next.accounts.filter((spec) => !later.has(spec) && !isCurrent(spec)));
    for (const { id } of next.accounts) names.add(id);
    for (const spec of later) unloaded.set(spec.id, notYetBuilt(spec, clock.unsafeCurrentTimeMillis()));
    if (later.size > 0)
      inBackground(restartOnFailure("start of accounts", Effect.zipRight(started, buildInBackground)));
    hasApplied = true;
    const before = configuredIds;
    [config, configuredIds] = [{ ...next, staffChatsOn }, new Set(next.accounts.map(({ id }) => id))];
    next.accounts.forEach(applySettings);
    const changes = [
      ...[...before].filter((id) => !configuredIds.has(id)).map((id) => replace(id, undefined)),
      ...built.map((account) => replace(account.actor.account.id, account)),
    ];
    yield* Effect.all(changes, { concurrency: "unbounded", discard: true });
    return built.map(({ spec }) => spec.id);
  });

  /** While this runs, an account that was found to be current stays as it is. */
  const withoutUnloading = <A, E, R>(change: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
    Effect.acquireUseRelease(
      Effect.sync(() => (isApplying = true)),
      () => change,
      () => Effect.sync(() => (isApplying = false)),
    );

  /** Gives a built account, and notes that it is in use. */
  const use = (id: string): AccountActor | undefined => {
    const known = accounts.get(id);
    if (known) known.usage = { lastAt: elapsed(), isRegular: known.usage.isRegular };
    return known?.actor;
  };

  /** A reload may add the same name while `confirm` runs, and the config's account then wins. */
  const put: AccountsService["put"] = (spec, confirm) =>
    Effect.gen(function* () {
      const built = isCurrent(spec) && use(spec.id) ? undefined : yield* build(spec);
      const discard = built ? stop(built) : Effect.void;
      yield* Effect.onError(confirm(built?.actor.account), () => discard);
      if (configuredIds.has(spec.id)) return yield* discard;
      yield* built ? replace(spec.id, built) : Effect.sync(() => applySettings(spec));
    }).pipe(asRegistry);

  // A gateway that cannot work must not go on polling, or show its accounts as connected.
  const parkOnFatal = Effect.catchAll(supervisor.awaitFatal, ({ message: reason }) =>
    Effect.forEach(accounts.values(), ({ actor }) => actor.account.connection.end({ type: "parked", reason })),
  );
  yield* supervise("watch for fatal failures", parkOnFatal);

  const load = (id: string): Effect.Effect<AccountActor | undefined, StoreError> =>
    Effect.suspend(() => {
      const known = use(id);
      if (known) return Effect.succeed(known);
      // What was built for someone else may have been unloaded again by the time that this goes on.
      return Effect.flatMap(unloaded.has(id) ? restore(id, true) : lookFor(id), () => {
        if (unloaded.get(id)?.status.state === "parked")
          return new StoreError({ message: `Account ${id} cannot be started. See its status` });
        return unloaded.has(id) ? load(id) : Effect.succeed(use(id));
      });
    });

  const statusOf = (id: string): AccountStatus | undefined => {
    const idle = unloaded.get(id)?.status;
    if (idle) return pausedIds.has(id) ? { ...idle, state: "paused" } : idle;
    const here = accounts.get(id)?.actor.account.connection.status();
    return here && (placement.peers?.statusOf(here) ?? here);
  };

  const get: AccountRegistry["get"] = (id) =>
    Effect.flatMap(Caller, (caller) => {
      const missing = (): NotFound => noSuchAccount(id, caller.accounts?.filter((one) => names.has(one)) ?? names);
      if (!canUseAccount(caller, id)) return missing();
      const known = use(id);
      if (known) return Effect.succeed(known);
      return Effect.matchEffect(load(id), {
        onSuccess: (actor) => (actor ? Effect.succeed(actor) : missing()),
        onFailure: ({ message }) => new NotFound({ message }),
      });
    });

  return {
    get,
    syncPaused,
    apply: (next) => asRegistry(withoutUnloading(apply(next))),
    put,
    load,
    remove: (id) => asRegistry(Effect.suspend(() => (configuredIds.has(id) ? Effect.void : replace(id, undefined)))),
    whenMissing: (next) => {
      lookFor = next;
    },
    agentNames: () => new Set(config.agents.keys()),
    find: (id) => accounts.get(id)?.actor,
    settingsOf: (id) => (accounts.get(id) ?? unloaded.get(id))?.spec.settings,
    unloadUnused: () => {
      if (count > STARTED_IN_FULL || unloaded.size > 0) for (const id of [...accounts.keys()]) unloadIfUnused(id);
    },
    statuses: (only = names) => Array.from(only, statusOf).filter((status) => status !== undefined),
    setPaused: (id, paused) =>
      Effect.map(Effect.all([get(id), store.setPaused(id, paused), syncPaused]), () => placement.peers?.changed(id)),
  };
});
