import * as Effect from "effect/Effect";
import { RESTORED } from "../../../services/ports/store/Restored.js";
import { StoreError } from "../../../services/ports/store/StoreError.js";
import type { DatabaseService, Execute } from "../Database.js";
import { migrate } from "../Migrations.js";
import { type DatabaseUrl, openPool, SCHEMA } from "./Pool.js";
import { dialect, transactionIn } from "./Statements.js";

/** With SQLite, attachments are files instead. `size` is set only after the last chunk is written. */
const ATTACHMENT_TABLES = [
  "CREATE TABLE IF NOT EXISTS attachments (id TEXT PRIMARY KEY, stored_at BIGINT NOT NULL, size BIGINT)",
  `CREATE TABLE IF NOT EXISTS attachment_chunks (
    id TEXT NOT NULL REFERENCES attachments ON DELETE CASCADE,
    start BIGINT NOT NULL,
    bytes BYTEA NOT NULL,
    PRIMARY KEY (id, start)
  )`,
];

/** Keys compare by their bytes, as in SQLite, whatever the database's locale. */
const inByteOrder =
  (execute: Execute): Execute =>
  (sql, params, mode) =>
    execute(/^(CREATE|ALTER) TABLE/.test(sql) ? sql.replace(/\bTEXT\b/g, 'TEXT COLLATE "C"') : sql, params, mode);

const prepareSchema = Effect.fnUntraced(function* (execute: Execute): Effect.fn.Return<void, StoreError> {
  // Nodes that start together migrate one after another.
  yield* execute("SELECT pg_advisory_xact_lock(hashtextextended('waybill migrations', 0))");
  const [found] = yield* execute(
    `SELECT current_setting('server_encoding') AS encoding, to_regnamespace('${SCHEMA}') IS NOT NULL AS present`,
  );
  if (found?.encoding !== "UTF8") {
    return yield* new StoreError({ message: `The database's encoding is ${found?.encoding}. Waybill needs UTF8.` });
  }
  // CREATE SCHEMA IF NOT EXISTS needs the CREATE privilege on the database even when the schema exists.
  if (!found.present) yield* execute(`CREATE SCHEMA ${SCHEMA}`);
  for (const table of ATTACHMENT_TABLES) yield* execute(table);
});

/**
 * For a store of version 0.1.0, which has no `store_origin`. A dump adds the primary keys after it has loaded the rows,
 * so if no send or event is newer than those keys, nothing has run on the database since it was loaded.
 */
const IS_UNUSED_DUMP = `SELECT MIN(age(xmin)) >= (
    SELECT age(xmin) FROM pg_constraint WHERE conrelid = 'intents'::regclass AND contype = 'p'
  ) AS restored FROM (SELECT xmin FROM intents UNION ALL SELECT xmin FROM inbox) written`;

/**
 * The one row of `store_origin` holds the id of the transaction that wrote it. A dump is loaded by another transaction,
 * so the two differ in a restored database. Replicas and upgrades copy rows as they are.
 */
const markIfRestored = Effect.fnUntraced(function* (execute: Execute): Effect.fn.Return<void, StoreError> {
  yield* execute("CREATE TABLE IF NOT EXISTS store_origin (written_by TEXT NOT NULL)");
  const [row] = yield* execute("SELECT xmin::text = written_by AS original FROM store_origin");
  if (row?.original) return;
  yield* execute("DELETE FROM store_origin");
  yield* execute("INSERT INTO store_origin VALUES ((txid_current() % 4294967296)::text)");
  if (row === undefined && !(yield* execute(IS_UNUSED_DUMP))[0]?.restored) return;
  const mark = "INSERT INTO stored_values (scope, name, content) VALUES (?, ?, 'true') ON CONFLICT DO NOTHING";
  yield* execute(mark, [RESTORED.scope, RESTORED.key]);
});

/** On a connection of its own, with no time limit: an index on a large table takes a while. */
export const migratePostgres = (url: DatabaseUrl): Effect.Effect<void, StoreError> =>
  Effect.gen(function* () {
    const settings = { idle_in_transaction_session_timeout: "'30s'" };
    const inTransaction = transactionIn(yield* openPool(url, { role: "migrations", size: 1, settings }));
    const transaction: DatabaseService["transaction"] = (body) =>
      inTransaction((plain) =>
        Effect.flatMap(prepareSchema(inByteOrder(plain)), () =>
          Effect.zipLeft(body(inByteOrder(plain)), markIfRestored(plain)),
        ),
      );
    yield* migrate({ dialect, transaction });
  }).pipe(Effect.scoped);
