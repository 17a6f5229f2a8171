// An @effect/sql client over the store's own connections, for templates and SqlSchema. Sends and turns do not use it:
// they go through the journal's prepared statements.
import * as Reactivity from "@effect/experimental/Reactivity";
import * as SqlClient from "@effect/sql/SqlClient";
import type { Connection } from "@effect/sql/SqlConnection";
import { SqlError } from "@effect/sql/SqlError";
import * as Statement from "@effect/sql/Statement";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import { ParseError } from "effect/ParseResult";
import * as Stream from "effect/Stream";
import { StoreError, UnreadableRecord } from "../../services/ports/store/StoreError.js";
import type { DatabaseService, Dialect, Execute } from "./Database.js";

const toSqlError = (cause: StoreError): SqlError => new SqlError({ cause, message: cause.message });

const connectionOver = (execute: Execute): Connection => {
  // A template's text varies with its lists and fragments, so it would crowd the hot path out of the statement cache.
  const run = (sql: string, params: ReadonlyArray<unknown>): ReturnType<Connection["execute"]> =>
    Effect.mapError(execute(sql, params, "unprepared"), toSqlError);
  return {
    execute: run,
    executeRaw: run,
    executeUnprepared: run,
    executeValues: (sql, params) => Effect.map(run(sql, params), (rows) => rows.map(Object.values)),
    executeStream: (sql, params) => Stream.fromIterableEffect(run(sql, params)),
  };
};

const compilerFor = ({ name }: Dialect): Statement.Compiler =>
  Statement.makeCompiler({
    dialect: name,
    placeholder: () => "?",
    onIdentifier: Statement.defaultEscape('"'),
    onRecordUpdate: () => {
      throw new Error("sql.updateValues does not work on SQLite");
    },
    onCustom: () => {
      throw new Error("Custom SQL segments are not supported");
    },
  });

export const makeSqlClient = Effect.fnUntraced(function* (
  database: Pick<DatabaseService, "dialect" | "execute" | "transaction">,
): Effect.fn.Return<SqlClient.SqlClient> {
  const client = yield* SqlClient.make({
    acquirer: Effect.succeed(connectionOver(database.execute)),
    compiler: compilerFor(database.dialect),
    spanAttributes: [],
  }).pipe(Effect.provideServiceEffect(Reactivity.Reactivity, Reactivity.make));
  const withSavepoint = client.withTransaction;
  // The library's own transaction treats a failed COMMIT as a defect, and would not use the connection that may write.
  const withTransaction: SqlClient.SqlClient["withTransaction"] = (body) =>
    Effect.flatMap(Effect.serviceOption(SqlClient.TransactionConnection), (outer) =>
      Option.isSome(outer)
        ? withSavepoint(body)
        : Effect.flatMap(Effect.context<Effect.Effect.Context<typeof body>>(), (context) =>
            database.transaction((execute) =>
              body.pipe(
                Effect.provideService(SqlClient.TransactionConnection, [connectionOver(execute), 0]),
                Effect.provide(context),
              ),
            ),
          ).pipe(Effect.mapError((error) => (error instanceof StoreError ? toSqlError(error) : error))),
    );
  return Object.assign(client, { withTransaction });
});

/** Ends a query built from templates or SqlSchema: gives it the store's error type, and keeps it out of traces. */
export const withStoreErrors = <A, E, R>(
  query: Effect.Effect<A, E, R>,
): Effect.Effect<A, Exclude<E, SqlError | ParseError> | StoreError, R> =>
  Effect.mapError(Effect.withTracerEnabled(query, false), (error) => {
    if (error instanceof SqlError) return error.cause as StoreError;
    // A parse error quotes the value, which may be a message's text.
    if (error instanceof ParseError)
      return new UnreadableRecord({ message: "The store holds a row that is not valid" });
    return error as Exclude<E, SqlError | ParseError>;
  });
