import * as Migrator from "@effect/sql/Migrator";
import { SqlClient } from "@effect/sql/SqlClient";
import * as Effect from "effect/Effect";
import { StoreError } from "../../services/ports/store/StoreError.js";
import type { DatabaseService, Dialect, Execute } from "./Database.js";
import { format1 } from "./migrations/Format1.js";
import { format2 } from "./migrations/Format2.js";
import { makeSqlClient, withStoreErrors } from "./SqlClient.js";

/** Entry N holds the statements that take a store from format N to format N + 1. */
const FORMATS = [format1, format2];

/** `migrations` lists the formats applied, and every release reads it. `migration_log` is the migrator's own. */
export const MIGRATION_TABLES: ReadonlyArray<string> = ["migrations", "migration_log"];

const formatOf = (execute: Execute): Effect.Effect<number, StoreError> =>
  Effect.map(execute("SELECT format FROM migrations"), (rows) => rows.length);

const migrationTo = (format: number, statements: ReadonlyArray<string>): Migrator.ResolvedMigration => {
  const run = Effect.gen(function* () {
    const sql = yield* SqlClient;
    for (const statement of statements) yield* sql.unsafe(statement);
    yield* sql`INSERT INTO migrations (format) VALUES (${format})`;
  });
  return [format, `format_${format}`, Effect.succeed(run)];
};

const upgrade = Effect.fnUntraced(function* (
  execute: Execute,
  dialect: Dialect,
  from: number,
): Effect.fn.Return<void, StoreError> {
  const failed = (cause: unknown): StoreError =>
    new StoreError({ message: `The store could not be upgraded from format ${from}, and is unchanged: ${cause}` });
  // The migrator finds out whether its table exists by a query that fails, which would abort a Postgres transaction.
  yield* execute(`CREATE TABLE IF NOT EXISTS migration_log (
    migration_id BIGINT PRIMARY KEY,
    name TEXT NOT NULL,
    created_at TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP
  )`);
  const pending = FORMATS.map((statements, index) => migrationTo(index + 1, statements(dialect))).slice(from);
  const sql = yield* makeSqlClient({ dialect, execute, transaction: (body) => body(execute) });
  const applied = yield* Migrator.make({})({ table: "migration_log", loader: Effect.succeed(pending) }).pipe(
    Effect.provideService(SqlClient, sql),
    Effect.catchTag("MigrationError", ({ message }) => failed(message)),
    // The migrator reports a failed statement as a defect.
    Effect.catchAllDefect((defect) =>
      failed(defect instanceof Migrator.MigrationError ? (defect.cause as Error).message : defect),
    ),
    withStoreErrors,
  );
  // It also takes a failed write to its own table to mean that another process is migrating, and reports success.
  if (applied.length < pending.length) return yield* failed("migration_log could not be written");
});

/** Brings the store up to this version's format, in one transaction. An up-to-date store costs three statements. */
export const migrate = (database: Pick<DatabaseService, "dialect" | "transaction">): Effect.Effect<void, StoreError> =>
  database.transaction(
    Effect.fnUntraced(function* (execute) {
      yield* execute("CREATE TABLE IF NOT EXISTS migrations (format BIGINT PRIMARY KEY)");
      const format = yield* formatOf(execute);
      if (format < FORMATS.length) yield* upgrade(execute, database.dialect, format);
      if (format > FORMATS.length) {
        const message = `The store has format ${format}, and this version reads up to ${FORMATS.length}. Upgrade Waybill.`;
        return yield* new StoreError({ message });
      }
    }),
  );
