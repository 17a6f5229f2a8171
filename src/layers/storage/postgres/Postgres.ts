import { join } from "node:path";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Schedule from "effect/Schedule";
import type * as Scope from "effect/Scope";
import { StoreError } from "../../../services/ports/store/StoreError.js";
import { supervise } from "../../../services/runtime/Supervisor.js";
import { afterPendingInput, Database, type DatabaseService } from "../Database.js";
import { type SqlServices, StoreLocked } from "../Sqlite.js";
import { SqlStorage } from "../SqlStorage.js";
import { limitingBackground } from "./BackgroundLimit.js";
import { DatabaseInUse, type GatewayRole, SILENCE_MS, takeLocks } from "./Ownership.js";
import { type DatabaseUrl, openPool } from "./Pool.js";
import { postgresBlobs } from "./PostgresBlobs.js";
import { migratePostgres } from "./Schema.js";
import { dialect, executeIn, transactionIn } from "./Statements.js";

const ANSWER_WITHIN_MS = 10_000;
const HEARTBEAT_MS = 2000;
const READERS = 6;
const BACKGROUND_READERS = 4;

/** Queues change faster than the planner's statistics, and only a plain index scan marks their dead entries as such. */
const BY_INDEX = { enable_seqscan: "off", enable_bitmapscan: "off" };

/** Another session's lock gets a quick refusal, and accepted work is retried. */
const READER_SETTINGS = { ...BY_INDEX, lock_timeout: "'1500ms'" };

const WRITER_SETTINGS = {
  ...READER_SETTINGS,
  enable_hashjoin: "off",
  enable_mergejoin: "off",
  plan_cache_mode: "force_generic_plan",
  // Statements are sent before BEGIN is answered. If it fails, this stops them from being applied outside a transaction.
  default_transaction_read_only: "on",
  // A node that freezes in a transaction keeps its account rows locked, which would block the node that takes over.
  idle_in_transaction_session_timeout: "'4s'",
  idle_session_timeout: SILENCE_MS,
};

export const openPostgres = (
  url: DatabaseUrl,
  role: GatewayRole,
): Effect.Effect<DatabaseService, StoreError | StoreLocked, Scope.Scope> =>
  Effect.gen(function* () {
    const common = { answerWithinMs: ANSWER_WITHIN_MS };
    const readers = yield* openPool(url, { ...common, role: "reader", size: READERS, settings: READER_SETTINGS });
    const writer = yield* openPool(url, {
      ...common,
      role: "writer",
      size: 1,
      settings: WRITER_SETTINGS,
      onConnect: (client) => takeLocks(client, role),
    });
    const heartbeat = executeIn(writer)("SELECT 1");
    // The server may not have noticed yet that the last owner is gone.
    yield* Effect.retry(heartbeat, {
      while: (error) => error instanceof DatabaseInUse,
      times: 4,
      schedule: Schedule.spaced(250),
    });
    // Keeps the session, and so its locks, alive. An outage is reported by the reads and writes that it fails.
    yield* supervise("database heartbeat", Effect.repeat(Effect.ignore(heartbeat), Schedule.spaced(HEARTBEAT_MS)));
    yield* migratePostgres(url);
    const execute = limitingBackground(executeIn(readers), BACKGROUND_READERS);
    return { dialect, gather: afterPendingInput, execute, transaction: transactionIn(writer) };
  }).pipe(
    // The driver throws on an address that it cannot parse, or whose certificate file it cannot read.
    Effect.catchAllDefect((defect) => new StoreError({ message: `The database's address is not usable: ${defect}` })),
    Effect.mapError((error) => (error instanceof DatabaseInUse ? new StoreLocked({ message: error.message }) : error)),
  );

/** The store on Postgres. `directory` holds only copies of attachments that are being sent. */
export const postgresStorage = (
  url: DatabaseUrl,
  role: GatewayRole,
  directory: string,
): Layer.Layer<SqlServices, StoreError | StoreLocked> =>
  Layer.merge(SqlStorage, postgresBlobs(join(directory, "spool"))).pipe(
    Layer.provideMerge(Layer.scoped(Database, openPostgres(url, role))),
  );
