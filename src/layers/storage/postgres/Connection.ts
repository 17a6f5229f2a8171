// Sends statements on one pooled connection. @effect/sql-pg is not used here: it cannot prepare a statement, and it
// answers an interruption with a cancel request, which on a pipelined connection can hit the wrong statement.
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as FiberId from "effect/FiberId";
import type * as Pg from "pg";
import { StoreError, UnstorableRecord } from "../../../services/ports/store/StoreError.js";
import type { Execute, Rows } from "../Database.js";
import { storedParams } from "../Text.js";

/** How a statement reads all of its rows from a single JSON parameter. */
export const ROWS_PARAMETER = "?::jsonb";

/** Sends the statement at once, without waiting for earlier ones. The effect that it returns awaits the answer. */
export type Send = Execute;

interface Connection {
  readonly send: Send;
  /** Returns the connection to its pool as soon as every statement has been answered. */
  readonly release: () => void;
}

/** SQLSTATE classes 22 (data exception), 23 (constraint violation) and 54 (a value is over a server limit). */
const REJECTED_VALUE = /^(22|23|54)...$/;
/** After a newer node adds a column, a prepared `SELECT *` fails with this code until its connection is closed. */
const COLUMNS_CHANGED = "0A000";

export const postgresError = (cause: unknown): StoreError => {
  if (cause instanceof StoreError) return cause;
  // A host with several addresses fails with a list of errors, which has a code and no message.
  const { message, code = "" } = cause as NodeJS.ErrnoException;
  return REJECTED_VALUE.test(code)
    ? new UnstorableRecord({ message: `The store cannot hold this record: ${message}` })
    : new StoreError({ message: `The store is unavailable: ${message || code}` });
};

const withNumberedParams = (sql: string): string => {
  let count = 0;
  return sql.replace(/'[^']*'|\?/g, (found) => (found === "?" ? `$${++count}` : found));
};

const MAX_PREPARED = 1000;
const prepared = new Map<string, Pg.QueryConfig>();

/** A statement with a name is parsed and planned once per connection. */
const preparedQuery = (sql: string): Pg.QueryConfig => {
  const known = prepared.get(sql);
  if (known) return known;
  if (prepared.size >= MAX_PREPARED) return { text: withNumberedParams(sql) };
  const query = { text: withNumberedParams(sql), name: `s${prepared.size}` };
  prepared.set(sql, query);
  return query;
};

const connectionOf = (client: Pg.PoolClient): Connection => {
  const { stream } = client.connection;
  let broken: Error | undefined;
  let unanswered = 0;
  let released = false;
  const onError = (error: Error): void => {
    broken = error;
  };
  const releaseIfIdle = (): void => {
    if (!released || unanswered > 0) return;
    client.off("error", onError);
    client.release(broken);
  };
  client.on("error", onError);
  return {
    send: (sql, params = [], mode) => {
      const answer = Deferred.unsafeMake<Rows, StoreError>(FiberId.none);
      const { text, name }: Pg.QueryConfig =
        mode === undefined && params.length > 0 ? preparedQuery(sql) : { text: withNumberedParams(sql) };
      const values = storedParams(params, sql.includes(ROWS_PARAMETER)) as Array<unknown>;
      // The statements of one tick leave in a single write.
      stream.cork();
      process.nextTick(() => stream.uncork());
      unanswered++;
      client.query({ text, name, values }, (error, result) => {
        if ((error as Pg.DatabaseError | null)?.code === COLUMNS_CHANGED) {
          broken = error;
          stream.destroy();
        }
        unanswered--;
        releaseIfIdle();
        Deferred.unsafeDone(answer, error ? Exit.fail(postgresError(error)) : Exit.succeed(result.rows));
      });
      return Deferred.await(answer);
    },
    release: () => {
      released = true;
      releaseIfIdle();
    },
  };
};

/** Borrows a connection from the pool for as long as `use` runs. */
export const withConnection = <A, E>(
  pool: Pg.Pool,
  use: (send: Send) => Effect.Effect<A, E>,
): Effect.Effect<A, E | StoreError> =>
  Effect.suspend(() => {
    let connection: Connection | undefined;
    let abandoned = false;
    const connect = Effect.async<Send, StoreError>((resume) => {
      pool.connect((error, client) => {
        if (client === undefined) return resume(Effect.fail(postgresError(error)));
        if (abandoned) return client.release();
        connection = connectionOf(client);
        resume(Effect.succeed(connection.send));
      });
    });
    const release = Effect.sync(() => {
      abandoned = true;
      connection?.release();
    });
    return Effect.ensuring(Effect.flatMap(connect, use), release);
  });
