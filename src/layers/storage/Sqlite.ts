import { existsSync } from "node:fs";
import { chmod, mkdir, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { SqlClient } from "@effect/sql/SqlClient";
import * as Data from "effect/Data";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Schedule from "effect/Schedule";
import type * as Scope from "effect/Scope";
import type { EventLog } from "../../services/ports/store/EventLog.js";
import type { Quarantine } from "../../services/ports/store/Quarantine.js";
import { RESTORED } from "../../services/ports/store/Restored.js";
import type { Storage } from "../../services/ports/store/Storage.js";
import type { StorageDriver } from "../../services/ports/store/StorageDriver.js";
import { StoreError, StoreFull } from "../../services/ports/store/StoreError.js";
import { mapEager } from "../../services/runtime/Eager.js";
import { makeMutex } from "../../services/runtime/Mutex.js";
import {
  afterPendingInput,
  type Cell,
  Database,
  type DatabaseService,
  type Dialect,
  type Execute,
  inTransaction,
} from "./Database.js";
import { fileBlobs } from "./FileBlobs.js";
import type { Journal } from "./Journal.js";
import { MemoryBlobs } from "./MemoryBlobs.js";
import { migrate } from "./Migrations.js";
import { sizeOfFile } from "./ReserveFile.js";
import { connect, StoreBusy } from "./SqliteConnection.js";
import { CHECKPOINT_PAGES, makeSqliteSpace, RESERVE_FILE } from "./SqliteSpace.js";
import { openForWiping, wipeDeleted } from "./SqliteWipe.js";
import { SqlStorage } from "./SqlStorage.js";

/** Binds each cell, which on SQLite is cheaper than JSON. The row count is padded to a power of two to reuse statements. */
const overRows: Dialect["overRows"] = (columns, sql) => {
  const names = Object.keys(columns);
  const texts = new Map<number, string>();
  const textFor = (size: number): string => {
    const values = Array(size).fill(`(${names.map(() => "?")})`);
    const text = `WITH given (${names}) AS (VALUES ${values}), v AS (SELECT * FROM given WHERE ${names[0]} IS NOT NULL) ${sql}`;
    texts.set(size, text);
    return text;
  };
  return (rows) => {
    const size = 2 ** Math.ceil(Math.log2(rows.length));
    const params = Array<Cell>(size * names.length).fill(null);
    let at = 0;
    for (const cells of rows) for (const name in cells) params[at++] = cells[name];
    return [texts.get(size) ?? textFor(size), params];
  };
};

const dialect: Dialect = {
  name: "sqlite",
  overRows,
  serialKey: "INTEGER PRIMARY KEY",
  nextSerial: (table) => `(SELECT MAX(seq) FROM ${table}) + row_number() OVER ()`,
  keyedTable: "WITHOUT ROWID",
  begin: "BEGIN IMMEDIATE",
  fenceLock: "",
};

/** Another process has the store open. */
export class StoreLocked extends Data.TaggedError("StoreLocked")<{ readonly message: string }> {}

type Guard = <A, E>(work: Effect.Effect<A, E>) => Effect.Effect<A, E | StoreError>;

const databaseOver = (execute: Execute, gather: Effect.Effect<void>, read: Guard, write: Guard): DatabaseService => ({
  dialect,
  gather,
  execute: (sql, params, mode) => (sql.startsWith("SELECT") ? read : write)(execute(sql, params, mode)),
  transaction: (body) => write(inTransaction(execute, dialect, body)),
});

const WAIT_FOR_LOCK = Schedule.intersect(Schedule.spaced("20 millis"), Schedule.recurs(15));

/**
 * Waits briefly for another process's lock. SQLite's own wait would block the whole process. Once one write has given
 * up, later ones do not wait, until the lock is gone.
 */
const makeLockWait = (): Guard => {
  let isLocked = false;
  const isBusy = (error: unknown): boolean => error instanceof StoreBusy;
  const note = (locked: boolean): Effect.Effect<void> => {
    isLocked = locked;
    return Effect.void;
  };
  return (work) =>
    Effect.matchEffect(work, {
      onSuccess: (result) => mapEager(note(false), () => result),
      onFailure: (error) =>
        isLocked || !isBusy(error)
          ? Effect.fail(error)
          : Effect.tapError(Effect.retry(work, { while: isBusy, schedule: WAIT_FOR_LOCK }), (last) =>
              note(isBusy(last)),
            ),
    });
};

const LOCK_FILE = "owner.lock";

/** Takes SQLite's lock on a separate file. The kernel frees it if the process dies, and it does not block backups. */
const lockDirectory = (directory: string): Effect.Effect<void, StoreError | StoreLocked, Scope.Scope> =>
  Effect.gen(function* () {
    const execute = yield* connect(join(directory, LOCK_FILE));
    // Long enough for a command that has the store open to finish.
    yield* execute("PRAGMA busy_timeout = 1000");
    yield* execute("PRAGMA journal_mode = OFF");
    yield* execute("BEGIN EXCLUSIVE");
  }).pipe(
    Effect.mapError((error) =>
      error.message.includes("locked")
        ? new StoreLocked({ message: `Another Waybill process is using ${directory}. Stop it, or use other data.` })
        : error,
    ),
  );

export const STORE_FILE = "waybill.db";

const PRAGMAS = [
  "journal_mode = WAL",
  // WAL mode defaults to NORMAL, which can lose committed transactions in a power cut.
  "synchronous = FULL",
  "fullfsync = ON",
  "temp_store = MEMORY",
  // In KiB. A commit that splits a page walks the whole cache, and the operating system caches the file anyway.
  "cache_size = -4096",
  // Overwrites what is deleted, which would otherwise stay readable in the file.
  "secure_delete = ON",
  `wal_autocheckpoint = ${CHECKPOINT_PAGES}`,
  "journal_size_limit = 67108864",
];

/**
 * Version 0.1.0 did not overwrite what it deleted, so its stores are rebuilt once. `user_version` records that. It
 * needs free space, and is tried again at the next start if it fails.
 */
const removeOldDeletions = Effect.fnUntraced(function* (
  execute: Execute,
  isNew: boolean,
): Effect.fn.Return<void, StoreError> {
  const [row] = yield* execute("PRAGMA user_version");
  if (row?.user_version !== 0) return;
  if (!isNew) {
    yield* execute("PRAGMA temp_store = FILE", [], "unprepared");
    const restore = ["temp_store = MEMORY", "wal_checkpoint(TRUNCATE)"].map((pragma) =>
      Effect.ignore(execute(`PRAGMA ${pragma}`, [], "unprepared")),
    );
    yield* Effect.ensuring(execute("VACUUM"), Effect.all(restore));
  }
  yield* execute("PRAGMA user_version = 1");
});

const openFile = Effect.fnUntraced(function* (
  file: string,
  descriptor: number,
  execute: Execute,
): Effect.fn.Return<DatabaseService, StoreError> {
  const isNew = sizeOfFile(file) === 0;
  const space = yield* Effect.try({
    try: () => makeSqliteSpace(file, execute),
    catch: (cause) => new StoreError({ message: String(cause) }),
  });
  for (const pragma of PRAGMAS) yield* execute(`PRAGMA ${pragma}`);
  // Nothing else runs yet, so SQLite may still wait for a lock, and an upgrade may use all the space there is.
  yield* migrate({ dialect, transaction: (body) => inTransaction(execute, dialect, body) });
  yield* Effect.ignore(removeOldDeletions(execute, isNew));
  yield* execute("PRAGMA busy_timeout = 0");
  const oneAtATime = makeMutex();
  const waitForLock = makeLockWait();
  const wipe = Effect.catchAll(wipeDeleted(descriptor, execute, oneAtATime), ({ message }) =>
    Effect.logWarning(`Deleted text stays in the store's files until the next prune: ${message}`),
  );
  const write: Guard = (work) => waitForLock(oneAtATime(space.write(work)));
  return {
    ...databaseOver(execute, afterPendingInput, oneAtATime, write),
    mayBeFull: space.wasFull,
    isFull: oneAtATime(space.isFull),
    whileDeleting: (work) =>
      Effect.acquireUseRelease(
        Effect.ignore(oneAtATime(space.beginDeleting)),
        () => Effect.zipLeft(work, wipe),
        () => Effect.ignore(oneAtATime(space.endDeleting)),
      ),
  };
});

/**
 * Version 0.1.0 did not mark its backups. It made them with SQLite's backup API, which leaves a schema version of 1 where
 * creating the tables counts far higher. One that has a lock file has been run since, so it is no longer a backup.
 */
const markOldBackup = Effect.fnUntraced(function* (directory: string): Effect.fn.Return<void, StoreError, Scope.Scope> {
  const file = join(directory, STORE_FILE);
  if (existsSync(join(directory, LOCK_FILE)) || sizeOfFile(file) === 0) return;
  const execute = yield* connect(file);
  // A file that cannot be read is reported when it is opened.
  const [row] = yield* Effect.orElseSucceed(execute("PRAGMA schema_version"), () => []);
  if (row?.schema_version !== 1) return;
  const mark = "INSERT OR IGNORE INTO stored_values (scope, name, content) VALUES (?, ?, 'true')";
  const isStore = (yield* execute("SELECT 1 FROM sqlite_schema WHERE name = 'stored_values'")).length > 0;
  if (isStore) yield* execute(mark, [RESTORED.scope, RESTORED.key]);
}, Effect.scoped);

const fileDatabase = (directory: string): Layer.Layer<Database, StoreError | StoreLocked> =>
  Layer.scoped(
    Database,
    Effect.gen(function* () {
      const file = join(directory, STORE_FILE);
      const onDisk = (work: () => Promise<unknown>): Effect.Effect<unknown, StoreError> =>
        Effect.tryPromise({
          try: work,
          catch: (cause) => new StoreError({ message: `Cannot use ${directory}: ${cause}` }),
        });
      yield* onDisk(() => mkdir(directory, { recursive: true, mode: 0o700 }));
      yield* markOldBackup(directory);
      // Even the lock needs a little space.
      yield* Effect.catchIf(
        lockDirectory(directory),
        (error) => error instanceof StoreFull,
        () =>
          Effect.zipRight(
            onDisk(() => rm(join(directory, RESERVE_FILE), { force: true })),
            lockDirectory(directory),
          ),
      );
      // SQLite copies this file's permissions to its write-ahead log.
      yield* onDisk(() => writeFile(file, "", { flag: "a" }).then(() => chmod(file, 0o600)));
      return yield* openFile(file, yield* openForWiping(file), yield* connect(file)).pipe(
        Effect.mapError(({ message }) => {
          const remedy = /not a database|malformed/.test(message) ? ". Move it aside, and restore a backup" : "";
          return new StoreError({ message: `${file}: ${message}${remedy}` });
        }),
      );
    }),
  );

/** Waits only for other fibers, so that a run under TestClock is the same every time. */
const afterOtherFibers: Effect.Effect<void> = Effect.yieldNow({ priority: 1 });

const MemoryDatabase: Layer.Layer<Database, StoreError> = Layer.scoped(
  Database,
  connect(":memory:").pipe(
    Effect.tap((execute) => execute("PRAGMA temp_store = MEMORY")),
    Effect.map((execute) => {
      const oneAtATime = makeMutex();
      return databaseOver(execute, afterOtherFibers, oneAtATime, oneAtATime);
    }),
    Effect.tap(migrate),
  ),
);

export type SqlServices = Storage | StorageDriver | Journal | EventLog | Database | SqlClient | Quarantine;

/** The default: a synced SQLite file and a folder of attachments in `directory`, owned by this process. */
export const sqliteStorage = (directory: string): Layer.Layer<SqlServices, StoreError | StoreLocked> =>
  Layer.merge(SqlStorage, fileBlobs(join(directory, "attachments"))).pipe(Layer.provideMerge(fileDatabase(directory)));

/** The same store with nothing on disk, for tests. */
export const MemoryStorage: Layer.Layer<SqlServices, StoreError> = Layer.merge(SqlStorage, MemoryBlobs).pipe(
  Layer.provideMerge(MemoryDatabase),
);
