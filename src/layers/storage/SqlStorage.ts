import { SqlClient } from "@effect/sql/SqlClient";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import type * as Scope from "effect/Scope";
import { EventLog } from "../../services/ports/store/EventLog.js";
import { Quarantine } from "../../services/ports/store/Quarantine.js";
import { type DriverServices, storageServices } from "../../services/ports/store/StorageDriver.js";
import { Database, type DatabaseService, type Dialect } from "./Database.js";
import { Journal, makeJournal } from "./Journal.js";
import { fenceWriter, sqlAccountStore } from "./SqlAccounts.js";
import { makeSqlClient } from "./SqlClient.js";
import { sqlEventLog } from "./SqlEventLog.js";
import { inboxWriters, sqlInbox } from "./SqlInbox.js";
import { intentWriters, sqlIntentStore } from "./SqlIntents.js";
import { sqlQuarantine } from "./SqlQuarantine.js";
import { receiptWriters, sqlReceiptStore } from "./SqlReceipts.js";
import { sessionWriters, sqlSessions } from "./SqlSessions.js";
import { sqlValues, valueWriters } from "./SqlValues.js";
import type { ChangeWriters } from "./Statement.js";

/** In the order in which a commit applies them. */
const writersFor = (dialect: Dialect): ChangeWriters => ({
  ...fenceWriter(dialect),
  ...intentWriters(dialect),
  ...receiptWriters(dialect),
  ...inboxWriters(dialect),
  ...sessionWriters(dialect),
  ...valueWriters(dialect),
});

const writersOf = new WeakMap<Dialect, ChangeWriters>();

type Stores = DriverServices | Journal | EventLog | SqlClient | Quarantine;

export const makeSqlStorage = Effect.fnUntraced(function* (
  database: DatabaseService,
): Effect.fn.Return<Context.Context<Stores>, never, Scope.Scope> {
  const writers = writersOf.get(database.dialect) ?? writersFor(database.dialect);
  writersOf.set(database.dialect, writers);
  const journal = yield* makeJournal(database, writers);
  const sql = yield* makeSqlClient(database);
  return storageServices({
    commit: journal.commit,
    intents: sqlIntentStore(database),
    receipts: sqlReceiptStore(database),
    inbox: sqlInbox(database),
    sessions: sqlSessions(database),
    values: sqlValues(database),
    accounts: sqlAccountStore(database),
  }).pipe(
    Context.add(Journal, journal),
    Context.add(SqlClient, sql),
    Context.add(Quarantine, sqlQuarantine(sql)),
    Context.add(EventLog, sqlEventLog(database, sql)),
  );
});

/** The store services, on the SQLite or Postgres database that is provided. It must already be migrated. */
export const SqlStorage: Layer.Layer<Stores, never, Database> = Layer.scopedContext(
  Effect.flatMap(Database, makeSqlStorage),
);
