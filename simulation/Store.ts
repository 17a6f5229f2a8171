// The SQLite connection that an episode's gateways use one after another.
import * as Effect from "effect/Effect";
import { type DatabaseService, type Execute, inTransaction } from "../src/layers/storage/Database.js";
import type { StoreError } from "../src/services/ports/store/StoreError.js";
import { makeMutex } from "../src/services/runtime/Mutex.js";

export interface Store {
  /** Gives a new process its database. A transaction that the last one left open is rolled back, as SQLite would. */
  readonly open: Effect.Effect<DatabaseService>;
  /** What the latest transaction writes, for the report of where crashes land. */
  readonly subject: () => string;
}

const tablesWritten = new Map<string, string>();

const tableWrittenBy = (sql: string): string => {
  const table = tablesWritten.get(sql) ?? /(?:INSERT INTO|UPDATE) (\w+)/.exec(sql)?.[1] ?? "";
  tablesWritten.set(sql, table);
  return table;
};

export const makeStore = Effect.fnUntraced(function* (database: DatabaseService): Effect.fn.Return<Store, StoreError> {
  // A transaction is given the bare connection. The database's own lock would stay with a killed process.
  const execute = yield* database.transaction(Effect.succeed<Execute>);
  const written = new Set<string>();
  const noting: Execute = (sql, params, mode) => {
    written.add(tableWrittenBy(sql));
    return execute(sql, params, mode);
  };
  let mayBeOpen = false;

  const forOneProcess = (): DatabaseService => {
    const oneAtATime = makeMutex();
    return {
      ...database,
      execute: (sql, params, mode) => oneAtATime(execute(sql, params, mode)),
      transaction: (body) =>
        oneAtATime(
          Effect.suspend(() => {
            written.clear();
            mayBeOpen = true;
            return Effect.tap(inTransaction(noting, database.dialect, body), () => {
              mayBeOpen = false;
            });
          }),
        ),
    };
  };

  return {
    open: Effect.suspend(() => {
      const rollBack = mayBeOpen ? Effect.ignore(execute("ROLLBACK")) : Effect.void;
      mayBeOpen = false;
      return Effect.map(rollBack, forOneProcess);
    }),
    subject: () => {
      if (written.has("intents")) return written.has("inbox") ? "a send and a turn" : "a send";
      return written.has("inbox") ? "a turn" : "stored values";
    },
  };
});
