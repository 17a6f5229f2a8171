// Keeps this node's running accounts in step with those in the store.
import * as Arr from "effect/Array";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import type * as Scope from "effect/Scope";
import { Accounts } from "../../services/account/Accounts.js";
import { fingerprint } from "../../services/account/RuntimeConfig.js";
import {
  type StoredAccount,
  StoredAccounts,
  type StoredAccountsService,
} from "../../services/account/StoredAccounts.js";
import { Secrets } from "../../services/ports/Secrets.js";
import type { AccountStore } from "../../services/ports/store/AccountStore.js";
import { StoreError } from "../../services/ports/store/StoreError.js";
import { Values } from "../../services/ports/store/Values.js";
import { makeKeyedMutex, makeMutex } from "../../services/runtime/Mutex.js";
import { untilStored } from "../../services/runtime/Retry.js";
import { startSignal } from "../../services/runtime/StartGate.js";
import { supervise } from "../../services/runtime/Supervisor.js";
import { ConfigService } from "../config/ConfigService.js";
import type { AccountChanges } from "./AccountChanges.js";
import { makeAccountRows } from "./AccountRows.js";
import { storedSpec } from "./StoredSpec.js";

/** How soon a node sees a change or a removal that another made. It looks for an unknown account at once. */
const POLL_MS = 1000;
const RETRY_FAILED_MS = 30_000;
const BUILDS_AT_ONCE = 32;
/** A start waits for this many accounts. Any other is built when a request names it, if it has not been by then. */
const BUILT_AT_START = 100;

type Services = Accounts | ConfigService | Values | AccountStore;

export const makeStoredAccounts = Effect.fnUntraced(function* (
  builds: boolean,
): Effect.fn.Return<StoredAccountsService, StoreError, Services | Scope.Scope> {
  const accounts = yield* Accounts;
  const { config, running, replaced } = yield* ConfigService;
  const context = yield* Effect.context<Services>();
  const rows = makeAccountRows(yield* Values, yield* Secrets);
  const lock = makeKeyedMutex();
  const records = new Map<string, StoredAccount>();
  const failures = new Map<string, string>();
  /** What each running account was built from. */
  const versions = new Map<string, string>();
  const deferred = new Set<string>();
  let seenRevision: string | undefined;

  const inFile = (id: string): boolean => Object.hasOwn(config().accounts, id);
  const versionOf = ({ revision, installation }: StoredAccount): string =>
    installation ? revision + fingerprint(config().slackApps[installation.app]) : revision;

  const remember = (id: string, record: StoredAccount | undefined): void => {
    failures.delete(id);
    deferred.delete(id);
    if (record) {
      records.set(id, record);
      versions.set(id, versionOf(record));
    } else {
      records.delete(id);
      versions.delete(id);
    }
  };

  /** An account that cannot be built, perhaps because its agent is gone, is shown in status and stops no other. */
  const build = (id: string, record: StoredAccount): Effect.Effect<void> =>
    rows.config(id).pipe(
      Effect.flatMap((keys) => storedSpec(id, keys, record.installation, config(), accounts.agentNames())),
      Effect.flatMap((spec) => accounts.put(spec, () => Effect.void)),
      Effect.matchEffect({
        onSuccess: () => Effect.sync(() => remember(id, record)),
        onFailure: ({ _tag, message }) => {
          const isNews = failures.get(id) !== message;
          records.set(id, record);
          versions.delete(id);
          deferred.delete(id);
          failures.set(id, message);
          const logged =
            isNews && running ? Effect.logError(`Account ${id} cannot be started: ${message}`) : Effect.void;
          // A store that is down for a moment is no reason to stop what runs.
          return _tag === "StoreError" ? logged : Effect.zipRight(logged, accounts.remove(id));
        },
      }),
    );

  const apply = (id: string, record: StoredAccount | undefined): Effect.Effect<void> => {
    if (record === undefined || inFile(id)) {
      const known = records.has(id);
      remember(id, undefined);
      return known ? accounts.remove(id) : Effect.void;
    }
    if (versions.get(id) === versionOf(record)) return Effect.void;
    return builds ? build(id, record) : Effect.sync(() => remember(id, record));
  };

  /** It reads inside the lock, so that an older answer cannot undo a newer change. */
  const refresh = (id: string): Effect.Effect<void, StoreError> =>
    lock(
      id,
      Effect.flatMap(rows.record(id), (record) => Effect.uninterruptible(apply(id, record))),
    );

  /** A turn looks up a staff chat's account without waiting, so both ends of one are built at the start. */
  const deferMost = (stored: ReadonlyMap<string, StoredAccount>): void => {
    const staffAccounts = new Set(Array.from(stored.values(), ({ staffAccount }) => staffAccount));
    for (const [id, record] of [...stored].slice(BUILT_AT_START)) {
      if (inFile(id) || record.staffAccount !== undefined || staffAccounts.has(id)) continue;
      records.set(id, record);
      deferred.add(id);
    }
  };
  /** In a cluster every node needs every account, since any of them may have to run it. */
  const canStayIdle = (id: string): boolean => records.get(id)?.canBeIdle === true && !config().cluster;
  const buildDeferred = (wanted: (id: string) => boolean): Effect.Effect<void, StoreError> =>
    Effect.suspend(() =>
      Effect.forEach(
        Arr.chunksOf([...deferred].filter(wanted), BUILDS_AT_ONCE),
        // The pause lets requests in.
        (ids) => Effect.delay(Effect.forEach(ids, refresh, { concurrency: "unbounded" }), 1),
        { discard: true },
      ),
    );

  let isStarting = true;
  const oneSync = makeMutex();
  const syncAll = Effect.gen(function* () {
    const revision = yield* rows.revision;
    const stored = revision === undefined ? new Map<string, StoredAccount>() : yield* rows.list;
    if (isStarting) deferMost(stored);
    isStarting = false;
    const agents = accounts.agentNames();
    const changed = [...new Set([...stored.keys(), ...records.keys()])].filter((id) => {
      const record = inFile(id) ? undefined : stored.get(id);
      if (record === undefined) return records.has(id);
      if (deferred.has(id)) return record.revision !== records.get(id)?.revision || !agents.has(record.agent);
      return versions.get(id) !== versionOf(record);
    });
    yield* Effect.forEach(changed, refresh, { concurrency: BUILDS_AT_ONCE, discard: true });
    seenRevision = revision;
    return stored;
  }).pipe(oneSync);
  const sync = Effect.flatMap(rows.revision, (revision) => (revision === seenRevision ? Effect.void : syncAll));

  const syncWithFile = Effect.flatMap(syncAll, (stored) =>
    Effect.forEach(running ? [...stored.keys()].filter(inFile) : [], (id) =>
      Effect.logWarning(`Account ${id} is in the config file, so the one that was added at run time is not used`),
    ),
  );
  yield* syncWithFile;
  accounts.whenMissing((id) =>
    Effect.flatMap(failures.has(id) ? Effect.void : refresh(id), () =>
      failures.has(id) ? new StoreError({ message: `Account ${id} cannot be started. See its status` }) : Effect.void,
    ),
  );

  if (running) {
    // A store that is down is reported elsewhere, and the next round tries again.
    const afterReloads = Effect.gen(function* () {
      for (let applied = config(); ; ) {
        const reloaded = yield* Effect.timeoutOption(replaced(applied), RETRY_FAILED_MS);
        const next = config();
        if (reloaded._tag === "None" && failures.size === 0) continue;
        if (yield* Effect.isSuccess(next === applied ? Effect.asVoid(syncAll) : Effect.asVoid(syncWithFile)))
          applied = next;
        else yield* Effect.sleep(POLL_MS);
      }
    });
    if (deferred.size > 0)
      yield* supervise(
        "start of stored accounts",
        Effect.zipRight(
          yield* startSignal,
          buildDeferred((id) => !canStayIdle(id)),
        ),
      );
    yield* supervise("stored accounts' reload", afterReloads);
    // SQLite has one writer, which is this process.
    if (config().database)
      yield* supervise("stored accounts' sync", Effect.forever(Effect.delay(Effect.ignore(sync), POLL_MS)));
  }

  const withChanges = <A, E>(use: (changes: AccountChanges) => Effect.Effect<A, E, Services>): Effect.Effect<A, E> =>
    Effect.promise(() => import("./AccountChanges.js")).pipe(
      Effect.flatMap(({ makeAccountChanges }) => use(makeAccountChanges({ rows, inFile, remember }))),
      Effect.provide(context),
    );

  const finishRemovals = Effect.gen(function* () {
    for (const id of yield* rows.unfinishedRemovals)
      if (!inFile(id)) yield* withChanges((changes) => lock(id, changes.finishRemoval(id)));
  });
  if (running && seenRevision !== undefined)
    yield* supervise("removal of stored accounts", untilStored(finishRemovals));

  return {
    all: () => records,
    failures: () => failures,
    stateBeforeBuild: (id) => (deferred.has(id) ? (canStayIdle(id) ? "idle" : "starting") : undefined),
    buildAll: buildDeferred(() => true),
    sync: Effect.asVoid(sync),
    redactedConfig: (id) =>
      records.has(id) ? withChanges((changes) => changes.redactedConfig(id)) : Effect.succeed(undefined),
    put: (id, keys, options) => withChanges((changes) => lock(id, changes.put(id, keys, options))),
    remove: (id) => withChanges((changes) => lock(id, changes.remove(id))),
  };
});

/** With `builds` false, for a command that needs no credentials, the accounts are only listed. */
export const storedAccountsLayer = (builds: boolean): Layer.Layer<StoredAccounts, StoreError, Services> =>
  Layer.scoped(StoredAccounts, makeStoredAccounts(builds));
