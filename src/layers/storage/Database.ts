import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import type { StoreError } from "../../services/ports/store/StoreError.js";
import { uninterruptibleMask } from "../../services/runtime/Regions.js";

export type Row = Readonly<Record<string, unknown>>;
export type Rows = ReadonlyArray<Row>;
export type Cell = string | number | null | undefined;
/** One row to write, by column. */
export type Cells<Name extends string = string> = Readonly<Record<Name, Cell>>;
export type Columns = Readonly<Record<string, "TEXT" | "BIGINT">>;
/** A statement is prepared once and cached, unless it is marked `unprepared`. */
export type Execute = (
  sql: string,
  params?: ReadonlyArray<unknown>,
  mode?: "unprepared",
) => Effect.Effect<Rows, StoreError>;

/** A limit given as a parameter. With a bare `LIMIT ?`, SQLite compiles the statement again each time that it runs. */
export const LIMIT_PARAMETER = "LIMIT CAST(? AS BIGINT)";

/** Everything that differs between SQLite and Postgres. Statements are written with `?` for each parameter. */
export interface Dialect {
  readonly name: "sqlite" | "pg";
  /** `sql` reads its input from a table `v` with these columns. Returns a function that binds any number of rows to `v`. */
  readonly overRows: (columns: Columns, sql: string) => (rows: ReadonlyArray<Cells>) => Parameters<Execute>;
  /** The column type of an auto-incrementing primary key. */
  readonly serialKey: string;
  /** A SELECT expression that gives each row a new `seq`, higher than any in the table. */
  readonly nextSerial: (table: string) => string;
  /** The suffix for a CREATE TABLE whose rows are best stored in primary key order. */
  readonly keyedTable: string;
  readonly begin: string;
  /** The suffix that keeps a fence's account row from changing until the commit. */
  readonly fenceLock: string;
  /**
   * A statement that locks the conversations in `v` until the commit, so that each conversation's rows become visible
   * in `seq` order. Not needed where transactions never overlap.
   */
  readonly laneLock?: (table: string) => string;
  /** Waits for the transactions that are writing to this table now to end. None where commits never overlap. */
  readonly awaitWriters?: (execute: Execute, table: string) => Effect.Effect<void, StoreError>;
  /** Runs statements in order without waiting for each answer. Not needed where there is no network round trip. */
  readonly pipeline?: (
    statements: ReadonlyArray<Effect.Effect<Rows, StoreError>>,
  ) => Effect.Effect<ReadonlyArray<Rows>, StoreError>;
}

export interface DatabaseService {
  readonly dialect: Dialect;
  /** Runs one statement outside any transaction. It sees only committed rows. */
  readonly execute: Execute;
  /** Succeeds once the transaction is synced to disk. */
  readonly transaction: <A, E>(body: (execute: Execute) => Effect.Effect<A, E>) => Effect.Effect<A, E | StoreError>;
  /** Yields just long enough for fibers that are ready to run to add their writes to the next commit. */
  readonly gather: Effect.Effect<void>;
  /** Runs work that deletes: it has room even on a full disk, and the database's files keep no copy of what it deleted. */
  readonly whileDeleting?: <A, E, R>(work: Effect.Effect<A, E, R>) => Effect.Effect<A, E | StoreError, R>;
  /** True if new records do not fit, though old ones can still be changed. */
  readonly isFull?: Effect.Effect<boolean, StoreError>;
  /** False if `isFull` is certainly false. It costs nothing. */
  readonly mayBeFull?: () => boolean;
}

export class Database extends Context.Tag("waybill/Database")<Database, DatabaseService>() {}

/**
 * Resumes after the event loop has handled all pending I/O, so that requests that arrived together share a commit. It
 * takes two turns of the loop, since the first has not seen what arrived while the caller was running.
 */
export const afterPendingInput: Effect.Effect<void> = Effect.async((resume) => {
  setImmediate(() => setImmediate(resume, Effect.void));
});

/** Unlike the client's own `withTransaction`, this treats a failed COMMIT as a failure, and rolls it back. */
export const inTransaction = <A, E>(
  execute: Execute,
  dialect: Dialect,
  body: (execute: Execute) => Effect.Effect<A, E>,
): Effect.Effect<A, E | StoreError> =>
  uninterruptibleMask((restore) =>
    execute(dialect.begin).pipe(
      Effect.flatMap(() => restore(body(execute))),
      Effect.flatMap((result) => Effect.as(execute("COMMIT"), result)),
      Effect.catchAllCause((cause) => Effect.zipRight(Effect.ignore(execute("ROLLBACK")), Effect.failCause(cause))),
    ),
  );
