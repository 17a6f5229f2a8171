// Runs statements on one SQLite connection. @effect/sql-sqlite-node is not used here: it takes a dozen effects to find
// and run a prepared statement, which is a third of all the effects of a turn.
import Sqlite from "better-sqlite3";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { StoreError, StoreFull, UnstorableRecord } from "../../services/ports/store/StoreError.js";
import type { Execute, Rows } from "./Database.js";
import { fromStored, storedParams } from "./Text.js";

/** Another connection, such as an open `sqlite3` shell, holds the write lock. */
export class StoreBusy extends StoreError {}

type Statement = Sqlite.Statement<[ReadonlyArray<unknown>], Record<string, unknown>>;

const MAX_PREPARED = 500;
const REJECTED_VALUE = /^SQLITE_(CONSTRAINT|TOOBIG|MISMATCH)/;
const NO_ROWS: Effect.Effect<Rows> = Effect.succeed([]);

const storeError = (cause: unknown): StoreError => {
  const { message, code = "" } = cause as NodeJS.ErrnoException;
  if (code.startsWith("SQLITE_BUSY"))
    return new StoreBusy({ message: "The store is unavailable: another process has locked the database" });
  if (code === "SQLITE_FULL") return new StoreFull({ message: `The store is unavailable: ${message}` });
  // The driver throws a RangeError for a value that is too long to bind.
  return REJECTED_VALUE.test(code) || cause instanceof RangeError
    ? new UnstorableRecord({ message: `The store cannot hold this record: ${message}` })
    : new StoreError({ message: `The store is unavailable: ${message}` });
};

const restoreText = (rows: ReadonlyArray<Record<string, unknown>>): Rows => {
  for (const row of rows) {
    for (const name in row) if (typeof row[name] === "string") row[name] = fromStored(row[name]);
  }
  return rows;
};

const executeOn = (database: Sqlite.Database): Execute => {
  const prepared = new Map<string, Statement>();
  const prepareOnce = (sql: string): Statement => {
    const statement: Statement = database.prepare(sql);
    if (prepared.size >= MAX_PREPARED) prepared.clear();
    prepared.set(sql, statement);
    return statement;
  };
  return (sql, params = [], mode) => {
    const values = storedParams(params, false);
    return Effect.suspend((): ReturnType<Execute> => {
      try {
        const statement: Statement = mode ? database.prepare(sql) : (prepared.get(sql) ?? prepareOnce(sql));
        if (statement.reader) return Effect.succeed(restoreText(statement.all(values)));
        statement.run(values);
        return NO_ROWS;
      } catch (cause) {
        return Effect.fail(storeError(cause));
      }
    });
  };
};

const NOT_BUILT =
  "the SQLite driver is not built for this Node. Run `npm install-scripts approve better-sqlite3`, if your npm blocks " +
  "install scripts, and then `npm rebuild better-sqlite3`";

const explain = (cause: unknown): string =>
  /Could not locate the bindings file|NODE_MODULE_VERSION/.test(String(cause)) ? NOT_BUILT : String(cause);

/** The connection is closed with the scope. */
export const connect = (filename: string): Effect.Effect<Execute, StoreError, Scope.Scope> =>
  Effect.try({
    try: () => new Sqlite(filename),
    catch: (cause) => new StoreError({ message: `Cannot open ${filename}: ${explain(cause)}` }),
  }).pipe(
    Effect.acquireRelease((database) => Effect.sync(() => database.close())),
    Effect.map(executeOn),
  );
