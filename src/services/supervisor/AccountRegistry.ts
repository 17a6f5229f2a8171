import * as Effect from "effect/Effect";
import * as ExecutionStrategy from "effect/ExecutionStrategy";
import * as Exit from "effect/Exit";
import * as Scope from "effect/Scope";
import type { NotFound } from "../../domain/intent/SendRequest.js";
import { type AccountsService, noSuchAccount } from "../account/Accounts.js";
import { type AccountSpec, fingerprint, type RuntimeConfig } from "../account/RuntimeConfig.js";
import { ChannelSetupError } from "../ports/Channel.js";
import { Placement } from "../ports/Placement.js";
import { AccountStore } from "../ports/store/AccountStore.js";
import type { StoreError } from "../ports/store/StoreError.js";
import { lean } from "../runtime/Lean.js";
import { makeMutex } from "../runtime/Mutex.js";
import { type AccountActor, type ActorOptions, type ActorServices, makeAccountActor } from "./AccountActor.js";

export interface AccountRegistry extends AccountsService {
  readonly get: (id: string) => Effect.Effect<AccountActor, NotFound>;
}

interface Entry {
  readonly actor: AccountActor;
  readonly scope: Scope.CloseableScope;
  readonly version: string;
}

const versionOf = (spec: AccountSpec): string => fingerprint([spec.channel.id, spec.config, spec.settings]);

export const makeAccountRegistry = Effect.fnUntraced(function* (
  options: ActorOptions,
): Effect.fn.Return<AccountRegistry, never, ActorServices | Scope.Scope> {
  const store = yield* AccountStore;
  const placement = yield* Placement;
  // Accounts outlive whoever applies a runtimeConfig, so they take their context and loggers from here.
  const runtime = yield* Effect.runtime<ActorServices>();
  const all = yield* Effect.scopeWith((scope) => Scope.fork(scope, ExecutionStrategy.parallel));
  const oneAtATime = makeMutex();
  const entries = new Map<string, Entry>();
  let current: RuntimeConfig = { accounts: [], agents: new Map(), routes: [] };
  let pausedIds: ReadonlySet<string> = new Set();

  const close = (closing: Iterable<Pick<Entry, "scope">>): Effect.Effect<void> =>
    Effect.forEach(closing, ({ scope }) => Scope.close(scope, Exit.void), {
      concurrency: "unbounded",
      discard: true,
    });

  const syncPaused = Effect.map(store.paused, (ids) => {
    const before = pausedIds;
    pausedIds = new Set(ids);
    for (const id of [...before, ...pausedIds]) entries.get(id)?.actor.setPaused(pausedIds.has(id));
  });

  const isCurrent = (spec: AccountSpec): boolean => {
    const entry = entries.get(spec.id);
    return entry?.version === versionOf(spec) && entry.actor.account.connection.status().state !== "parked";
  };

  const apply = Effect.fnUntraced(function* (
    runtimeConfig: RuntimeConfig,
  ): Effect.fn.Return<void, StoreError | ChannelSetupError, ActorServices> {
    yield* syncPaused;
    const built = new Map<string, Entry>();
    for (const spec of runtimeConfig.accounts.filter((candidate) => !isCurrent(candidate))) {
      const scope = yield* Scope.fork(all, ExecutionStrategy.sequential);
      const actor = yield* Scope.extend(
        makeAccountActor(spec, () => current, options),
        scope,
      ).pipe(
        Effect.catchTag(
          "ChannelSetupError",
          ({ message }) => new ChannelSetupError({ message: `Account ${spec.id}: ${message}` }),
        ),
        Effect.onError(() => close([{ scope }, ...built.values()])),
      );
      built.set(spec.id, { actor, scope, version: versionOf(spec) });
    }
    const wanted = new Set(runtimeConfig.accounts.map((spec) => spec.id));
    const outdated = [...entries].filter(([id]) => built.has(id) || !wanted.has(id));
    current = runtimeConfig;
    for (const [id] of outdated) entries.delete(id);
    for (const [id, entry] of built) entries.set(id, entry);
    yield* close(outdated.map(([, entry]) => entry));
    for (const [id, { actor, scope }] of built) {
      actor.setPaused(pausedIds.has(id));
      const { connection, identity } = actor.account;
      const refresh = Effect.zipRight(identity.refresh, oneAtATime(syncPaused));
      yield* Scope.extend(
        placement.place(id, actor.run, { status: connection.status, wake: actor.wake, refresh }),
        scope,
      );
    }
  });

  const get: AccountRegistry["get"] = (id) =>
    Effect.suspend(() => {
      const entry = entries.get(id);
      return entry ? Effect.succeed(entry.actor) : noSuchAccount(id, entries.keys());
    });

  return {
    get,
    syncPaused: oneAtATime(syncPaused),
    apply: (runtimeConfig) => Effect.provide(oneAtATime(Effect.uninterruptible(lean(apply(runtimeConfig)))), runtime),
    find: (id) => entries.get(id)?.actor,
    statuses: () =>
      Array.from(entries.values(), ({ actor }) => actor.account.connection.status()).map(
        (here) => placement.peers?.statusOf(here) ?? here,
      ),
    setPaused: (id, paused) =>
      Effect.map(oneAtATime(Effect.all([get(id), store.setPaused(id, paused), syncPaused])), () =>
        placement.peers?.changed(id),
      ),
  };
});
