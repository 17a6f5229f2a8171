import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Schema from "effect/Schema";
import { StoreError } from "../../services/ports/store/StoreError.js";

export type Row = Readonly<Record<string, unknown>>;
export type Rows = ReadonlyArray<Row>;
export type Cell = string | number | null | undefined;
export type Cells = ReadonlyArray<Cell>;
export type Columns = Readonly<Record<string, "TEXT" | "BIGINT">>;
/** A statement is prepared once and cached, unless it is marked `unprepared`. */
export type Execute = (
  sql: string,
  params?: ReadonlyArray<unknown>,
  mode?: "unprepared",
) => Effect.Effect<Rows, StoreError>;

/** All that differs between databases. Statements are written with `?` for each parameter. */
export interface Dialect {
  readonly name: "sqlite" | "pg";
  /** Makes of `sql`, which reads a table `v` of these columns, a statement that can be given any rows for it. */
  readonly overRows: (columns: Columns, sql: string) => (rows: ReadonlyArray<Cells>) => Parameters<Execute>;
  /** The type of a primary key that numbers rows as they are inserted. */
  readonly serialKey: string;
  /** In a SELECT, gives each row in turn a number above all that this table's `seq` has. */
  readonly nextSerial: (table: string) => string;
  /** Ends a CREATE TABLE whose primary key is its only way in. */
  readonly keyedTable: string;
  readonly begin: string;
  /** Locks the accounts that a fence reads. None where one process owns the store and nothing needs a fence. */
  readonly fenceLock?: string;
  /**
   * Holds the lanes of `v`'s rows until the commit, so that a lane's rows become visible in the order of their numbers.
   * None where commits never overlap.
   */
  readonly laneLock?: (table: string) => string;
  /** Waits for the transactions that are writing to this table now to end. None where commits never overlap. */
  readonly awaitWriters?: (execute: Execute, table: string) => Effect.Effect<void, StoreError>;
  /** Runs a transaction's statements in order, sending each without waiting for the last. None where waits are free. */
  readonly pipeline?: (
    statements: ReadonlyArray<Effect.Effect<Rows, StoreError>>,
  ) => Effect.Effect<ReadonlyArray<Rows>, StoreError>;
}

export interface DatabaseService {
  readonly dialect: Dialect;
  /** Runs one statement by itself. It never sees a transaction that is under way. */
  readonly execute: Execute;
  /** Succeeds once the transaction is synced. */
  readonly transaction: <A, E>(body: (execute: Execute) => Effect.Effect<A, E>) => Effect.Effect<A, E | StoreError>;
  /** Lets the fibers that are about to write catch up, without waiting for any that are not. */
  readonly gather: Effect.Effect<void>;
}

export class Database extends Context.Tag("waybill/Database")<Database, DatabaseService>() {}

/** Runs after the event loop has handed out all pending input, so that it shares the commit. */
export const afterPendingInput: Effect.Effect<void> = Effect.async((resume) => {
  setImmediate(resume, Effect.void);
});

/** Unlike the client's own `withTransaction`, this treats a failed COMMIT as a failure, and rolls it back. */
export const inTransaction = <A, E>(
  execute: Execute,
  dialect: Dialect,
  body: (execute: Execute) => Effect.Effect<A, E>,
): Effect.Effect<A, E | StoreError> =>
  execute(dialect.begin).pipe(
    Effect.zipRight(Effect.suspend(() => body(execute))),
    Effect.tap(() => execute("COMMIT")),
    Effect.onExit((exit) => (Exit.isSuccess(exit) ? Effect.void : Effect.ignore(execute("ROLLBACK")))),
  );

/** Decodes what the store holds. A record that does not fit is named, not shown: it may hold a message. */
export const decodeStored = <A, I>(
  what: string,
  schema: Schema.Schema<A, I>,
): ((read: () => unknown) => Effect.Effect<A, StoreError>) => {
  const decode = Schema.decodeUnknownSync(schema);
  return (read) =>
    Effect.try({
      try: () => decode(read()),
      catch: () => new StoreError({ message: `The store holds ${what} that this version cannot read` }),
    });
};

export const parseColumn = (column: unknown): object => JSON.parse(String(column));
