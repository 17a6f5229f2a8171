// The accounts of a gateway. Each is built, started and stopped by itself, so a slow one delays no running account.

import type * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as ExecutionStrategy from "effect/ExecutionStrategy";
import * as Exit from "effect/Exit";
import * as Scope from "effect/Scope";
import { canUseAccount } from "../../domain/access/Principal.js";
import { NotFound } from "../../domain/intent/SendRequest.js";
import { type AccountsService, noSuchAccount } from "../account/Accounts.js";
import { type AccountSpec, buildVersionOf, type RuntimeConfig } from "../account/RuntimeConfig.js";
import { ChannelSetupError } from "../ports/Channel.js";
import { Placement } from "../ports/Placement.js";
import { AccountStore } from "../ports/store/AccountStore.js";
import type { StoreError } from "../ports/store/StoreError.js";
import { Caller } from "../runtime/Caller.js";
import { makeDeadlines } from "../runtime/Deadlines.js";
import { monotonicMillis } from "../runtime/MonotonicTime.js";
import { makeKeyedMutex, makeMutex } from "../runtime/Mutex.js";
import { startSignal } from "../runtime/StartGate.js";
import { Supervisor, supervise } from "../runtime/Supervisor.js";
import { type AccountActor, type ActorOptions, type ActorServices, makeAccountActor } from "./AccountActor.js";

export interface AccountRegistry extends AccountsService {
  readonly find: (id: string) => AccountActor | undefined;
  readonly get: (id: string) => Effect.Effect<AccountActor, NotFound>;
}

interface Registered {
  readonly actor: AccountActor;
  readonly scope: Scope.CloseableScope;
}

type BuildError = StoreError | ChannelSetupError;

const BUILDS_AT_ONCE = 32;
/** Accounts beyond this many make their queues at first use, and log in one after another. */
const STARTED_IN_FULL = 100;
const LOGIN_EVERY_MS = 2;

const stop = ({ scope }: Registered): Effect.Effect<void> => Scope.close(scope, Exit.void);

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
  const lockAccount = makeKeyedMutex();
  let config: RuntimeConfig = { accounts: [], agents: new Map(), routes: [] };
  let configuredIds: ReadonlySet<string> = new Set();
  let lookFor: (id: string) => Effect.Effect<void, StoreError> = () => Effect.void;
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
    const known = accounts.get(spec.id)?.actor.account;
    return known?.buildVersion === buildVersionOf(spec) && known.connection.status().state !== "parked";
  };

  let [count, nextLoginAt] = [0, 0];
  const countOut = Effect.sync(() => count--);
  const loginDelay = Effect.map(Effect.clock, (clock) => {
    const now = monotonicMillis(clock);
    nextLoginAt = Math.max(nextLoginAt + LOGIN_EVERY_MS, now);
    return nextLoginAt - now;
  });

  const build = Effect.fnUntraced(function* (
    spec: AccountSpec,
  ): Effect.fn.Return<Registered, BuildError, ActorServices> {
    const scope = yield* Scope.fork(all, ExecutionStrategy.sequential);
    yield* Scope.addFinalizer(scope, countOut);
    const actor = yield* makeAccountActor(
      spec,
      () => config,
      options,
      ++count > STARTED_IN_FULL ? { loginDelay, deadlines } : undefined,
    ).pipe(
      Scope.extend(scope),
      Effect.catchTag(
        "ChannelSetupError",
        ({ message }) => new ChannelSetupError({ message: `Account ${spec.id}: ${message}` }),
      ),
      Effect.onError(() => Scope.close(scope, Exit.void)),
    );
    return { actor, scope };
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
    if (next) accounts.set(id, next);
    else accounts.delete(id);
    const startNext = Effect.suspend(() => (next && accounts.get(id) === next ? start(next) : Effect.void));
    return lockAccount(id, previous ? Effect.zipRight(stop(previous), startNext) : startNext);
  };

  const applySettings = ({ id, settings }: AccountSpec): void => accounts.get(id)?.actor.setSettings(settings);

  const apply = Effect.fnUntraced(function* (next: RuntimeConfig): Effect.fn.Return<void, BuildError, ActorServices> {
    yield* syncPaused;
    const built = yield* buildAll(next.accounts.filter((spec) => !isCurrent(spec)));
    const before = configuredIds;
    [config, configuredIds] = [next, new Set(next.accounts.map(({ id }) => id))];
    next.accounts.forEach(applySettings);
    const changes = [
      ...[...before].filter((id) => !configuredIds.has(id)).map((id) => replace(id, undefined)),
      ...built.map((account) => replace(account.actor.account.id, account)),
    ];
    yield* Effect.all(changes, { concurrency: "unbounded", discard: true });
  });

  /** A reload may add the same name while `confirm` runs, and the config's account then wins. */
  const put: AccountsService["put"] = (spec, confirm) =>
    Effect.gen(function* () {
      const built = isCurrent(spec) ? undefined : yield* build(spec);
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
    Effect.suspend(() => Effect.map(accounts.has(id) ? Effect.void : lookFor(id), () => accounts.get(id)?.actor));

  const get: AccountRegistry["get"] = (id) =>
    Effect.flatMap(Caller, (caller) => {
      const missing = (): NotFound =>
        noSuchAccount(id, caller.accounts?.filter((one) => accounts.has(one)) ?? accounts.keys());
      if (!canUseAccount(caller, id)) return missing();
      const known = accounts.get(id);
      if (known) return Effect.succeed(known.actor);
      return Effect.matchEffect(load(id), {
        onSuccess: (actor) => (actor ? Effect.succeed(actor) : missing()),
        onFailure: ({ message }) => new NotFound({ message }),
      });
    });

  return {
    get,
    syncPaused,
    apply: (next) => asRegistry(apply(next)),
    put,
    load,
    remove: (id) => asRegistry(Effect.suspend(() => (configuredIds.has(id) ? Effect.void : replace(id, undefined)))),
    whenMissing: (next) => {
      lookFor = next;
    },
    agentNames: () => new Set(config.agents.keys()),
    find: (id) => accounts.get(id)?.actor,
    statuses: (only = accounts.keys()) =>
      Array.from(only, (id) => accounts.get(id)?.actor.account.connection.status()).flatMap((here) =>
        here ? (placement.peers?.statusOf(here) ?? here) : [],
      ),
    setPaused: (id, paused) =>
      Effect.map(Effect.all([get(id), store.setPaused(id, paused), syncPaused]), () => placement.peers?.changed(id)),
  };
});
