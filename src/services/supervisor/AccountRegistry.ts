// The accounts of a gateway. Each is built, started and stopped by itself, so a slow one delays no running account.

import type * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Scope from "effect/Scope";
import type { AccountStatus } from "../../domain/AccountStatus.js";
import { canUseAccount } from "../../domain/access/Principal.js";
import type { NotFound } from "../../domain/intent/SendRequest.js";
import { type AccountsService, noSuchAccount } from "../account/Accounts.js";
import {
  type AccountSpec,
  type ActiveConfig,
  buildVersionOf,
  type RuntimeConfig,
  type StaffChat,
} from "../account/RuntimeConfig.js";
import { Placement } from "../ports/Placement.js";
import { AccountStore } from "../ports/store/AccountStore.js";
import { StoreError } from "../ports/store/StoreError.js";
import { Caller } from "../runtime/Caller.js";
import { monotonicMillis } from "../runtime/MonotonicTime.js";
import { makeKeyedMutex, makeMutex } from "../runtime/Mutex.js";
import { startSignal } from "../runtime/StartGate.js";
import { Supervisor, supervise } from "../runtime/Supervisor.js";
import type { AccountActor, ActorOptions, ActorServices } from "./AccountActor.js";
import { type BuildError, type BuiltAccount, makeAccountBuilder, stopAccount } from "./AccountBuilder.js";
import { type IdleAccounts, makeIdleAccounts } from "./IdleAccounts.js";
import { staysUnloadedWith } from "./UnloadPolicy.js";

export interface AccountRegistry extends AccountsService {
  readonly find: (id: string) => AccountActor | undefined;
  readonly get: (id: string) => Effect.Effect<AccountActor, NotFound | StoreError>;
}

const staffChatsOf = (accounts: Iterable<BuiltAccount>): ReadonlyMap<string, ReadonlyArray<StaffChat>> => {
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
  const clock = yield* Effect.clock;
  const accounts = new Map<string, BuiltAccount>();
  /** Of built and unloaded accounts, in the order in which they came. */
  const names = new Set<string>();
  const lockAccount = makeKeyedMutex();
  let hasApplied = false;
  /** By the account that they are on. Worked out again after any account has changed. */
  let staffChats: ReadonlyMap<string, ReadonlyArray<StaffChat>> | undefined;
  const staffChatsOn: ActiveConfig["staffChatsOn"] = (id) => {
    staffChats ??= staffChatsOf(accounts.values());
    return staffChats.get(id) ?? [];
  };
  let config: ActiveConfig = { agents: new Map(), routes: [], staffChatsOn };
  let configuredIds: ReadonlySet<string> = new Set();
  let lookFor: (id: string) => Effect.Effect<void, StoreError> = () => Effect.void;
  let pausedIds: ReadonlySet<string> = new Set();

  /** It replaces the whole context, so that an account does not run as the `Caller` who added it. */
  const asRegistry = <A, E>(change: Effect.Effect<A, E, ActorServices>): Effect.Effect<A, E> =>
    Effect.uninterruptible(change).pipe(
      Effect.mapInputContext((_: Context.Context<never>) => runtime.context),
      Effect.provide(runtime),
    );

  const builder = yield* makeAccountBuilder(
    options,
    () => config,
    (id) => idle.unloadIfUnused(id),
  );
  const idle: IdleAccounts = yield* makeIdleAccounts(builder, {
    built: accounts,
    add: (account) => replace(account.spec.id, account),
    evict: (account) => {
      accounts.delete(account.spec.id);
      return lockAccount(account.spec.id, stopAccount(account));
    },
    run: asRegistry,
  });

  /** A turn looks up the account of its staff chat without waiting for a build. */
  const keepStaffAccountBuilt = ({ settings }: AccountSpec): void => {
    if (settings.staff?.account !== undefined) idle.keepBuilt(settings.staff.account);
  };

  // One read at a time, so that an older answer cannot undo a newer pause.
  const syncPaused = makeMutex()(
    Effect.map(store.paused, (ids) => {
      const before = pausedIds;
      pausedIds = new Set(ids);
      for (const id of [...before, ...pausedIds]) accounts.get(id)?.actor.setPaused(pausedIds.has(id));
    }),
  );

  const isCurrent = (spec: AccountSpec): boolean => {
    const unloaded = idle.find(spec.id);
    if (unloaded) return staysUnloadedWith(unloaded, spec);
    const known = accounts.get(spec.id)?.actor.account;
    return known?.buildVersion === buildVersionOf(spec) && known.connection.status().state !== "parked";
  };

  const start = ({ actor, scope }: BuiltAccount): Effect.Effect<void> => {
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
  const replace = (id: string, next: BuiltAccount | undefined): Effect.Effect<void> => {
    const previous = accounts.get(id);
    idle.forget(id);
    names[next ? "add" : "delete"](id);
    if (next) accounts.set(id, next);
    else accounts.delete(id);
    staffChats = undefined;
    const startNext = Effect.suspend(() => (next && accounts.get(id) === next ? start(next) : Effect.void));
    return lockAccount(id, previous ? Effect.zipRight(stopAccount(previous), startNext) : startNext);
  };

  const applySettings = (spec: AccountSpec): void => {
    const known = accounts.get(spec.id) ?? idle.find(spec.id);
    if (known) known.spec = spec;
    keepStaffAccountBuilt(spec);
    accounts.get(spec.id)?.actor.setSettings(spec.settings);
    staffChats = undefined;
  };

  const apply = Effect.fnUntraced(function* (
    next: RuntimeConfig,
  ): Effect.fn.Return<ReadonlyArray<string>, BuildError, ActorServices> {
    yield* syncPaused;
    // A start does not wait for thousands of accounts. A reload does, since it must change nothing if one fails.
    const later = idle.deferrable(hasApplied ? [] : next.accounts);
    const built = yield* builder.buildAll(next.accounts.filter((spec) => !later.has(spec) && !isCurrent(spec)));
    for (const { id } of next.accounts) names.add(id);
    idle.startLater(later);
    hasApplied = true;
    const before = configuredIds;
    [config, configuredIds] = [{ ...next, staffChatsOn }, new Set(next.accounts.map(({ id }) => id))];
    next.accounts.forEach(applySettings);
    // Only a stop can be slow, and the first config stops nothing.
    const concurrency = accounts.size > 0 ? "unbounded" : undefined;
    const changes = [
      ...[...before].filter((id) => !configuredIds.has(id)).map((id) => replace(id, undefined)),
      ...built.map((account) => replace(account.actor.account.id, account)),
    ];
    yield* Effect.all(changes, { concurrency, discard: true });
    return built.map(({ spec }) => spec.id);
  });

  /** Gives a built account, and notes that it is in use. */
  const use = (id: string): AccountActor | undefined => {
    const known = accounts.get(id);
    if (known) known.usage = { lastAt: monotonicMillis(clock), isRegular: known.usage.isRegular };
    return known?.actor;
  };

  /** A reload may add the same name while `confirm` runs, and the config's account then wins. */
  const put: AccountsService["put"] = (spec, confirm) =>
    Effect.gen(function* () {
      const built = isCurrent(spec) && use(spec.id) ? undefined : yield* builder.build(spec);
      keepStaffAccountBuilt(spec);
      const discard = built ? stopAccount(built) : Effect.void;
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
      return Effect.flatMap(idle.find(id) ? idle.restore(id) : lookFor(id), () => {
        if (idle.find(id)?.status.state === "parked")
          return new StoreError({ message: `Account ${id} cannot be started. See its status` });
        return idle.find(id) ? load(id) : Effect.succeed(use(id));
      });
    });

  const statusOf = (id: string): AccountStatus | undefined => {
    const last = idle.find(id)?.status;
    if (last) return pausedIds.has(id) ? { ...last, state: "paused" } : last;
    const here = accounts.get(id)?.actor.account.connection.status();
    return here && (placement.peers?.statusOf(here) ?? here);
  };

  const get: AccountRegistry["get"] = (id) =>
    Effect.flatMap(Caller, (caller) => {
      const missing = (): NotFound => noSuchAccount(id, caller.accounts?.filter((one) => names.has(one)) ?? names);
      if (!canUseAccount(caller, id)) return missing();
      const known = use(id);
      if (known) return Effect.succeed(known);
      return Effect.flatMap(load(id), (actor) => (actor ? Effect.succeed(actor) : missing()));
    });

  return {
    get,
    syncPaused,
    apply: (next) => asRegistry(idle.withoutUnloading(apply(next))),
    put,
    load,
    remove: (id) => asRegistry(Effect.suspend(() => (configuredIds.has(id) ? Effect.void : replace(id, undefined)))),
    whenMissing: (next) => {
      lookFor = next;
    },
    agentNames: () => new Set(config.agents.keys()),
    find: (id) => accounts.get(id)?.actor,
    settingsOf: (id) => (accounts.get(id) ?? idle.find(id))?.spec.settings,
    unloadUnused: idle.unloadUnused,
    statuses: (only = names) => Array.from(only, statusOf).filter((status) => status !== undefined),
    setPaused: (id, paused) =>
      Effect.map(Effect.all([get(id), store.setPaused(id, paused), syncPaused]), () => placement.peers?.changed(id)),
  };
});
