import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import type * as Scope from "effect/Scope";
import { AccountStore } from "../../services/ports/store/AccountStore.js";
import type { Blobs } from "../../services/ports/store/Blobs.js";
import { Inbox } from "../../services/ports/store/Inbox.js";
import { IntentStore } from "../../services/ports/store/IntentStore.js";
import { ReceiptStore } from "../../services/ports/store/ReceiptStore.js";
import { Sessions } from "../../services/ports/store/Sessions.js";
import type { Storage } from "../../services/ports/store/Storage.js";
import { Values } from "../../services/ports/store/Values.js";
import { Database, type DatabaseService, type Dialect } from "./Database.js";
import { Journal, makeJournal } from "./Journal.js";
import { fenceWriter, sqlAccountStore } from "./SqlAccounts.js";
import { inboxWriters, sqlInbox } from "./SqlInbox.js";
import { intentWriters, sqlIntentStore } from "./SqlIntents.js";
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

type Stores = Exclude<Storage, Blobs> | Journal;

export const makeSqlStorage = Effect.fnUntraced(function* (
  database: DatabaseService,
): Effect.fn.Return<Context.Context<Stores>, never, Scope.Scope> {
  const writers = writersOf.get(database.dialect) ?? writersFor(database.dialect);
  writersOf.set(database.dialect, writers);
  const journal = yield* makeJournal(database, writers);
  return Context.make(Journal, journal).pipe(
    Context.add(IntentStore, sqlIntentStore(database, journal)),
    Context.add(ReceiptStore, sqlReceiptStore(database)),
    Context.add(Inbox, sqlInbox(database, journal)),
    Context.add(Sessions, sqlSessions(database)),
    Context.add(Values, sqlValues(database, journal)),
    Context.add(AccountStore, sqlAccountStore(database)),
  );
});

/** The one store, on whichever migrated database is provided. */
export const SqlStorage: Layer.Layer<Stores, never, Database> = Layer.scopedContext(
  Effect.flatMap(Database, makeSqlStorage),
);
