import * as Effect from "effect/Effect";
import * as Redacted from "effect/Redacted";
import type * as Scope from "effect/Scope";
import * as Pg from "pg";
import { fromStored } from "../Text.js";

export type DatabaseUrl = Redacted.Redacted<string>;

export interface PoolOptions {
  /** Shown in pg_stat_activity. */
  readonly role: string;
  readonly size: number;
  /** A connection that does not answer in this time is closed. By default there is no limit. */
  readonly answerWithinMs?: number;
  /** Server settings, beyond those that every connection has. */
  readonly settings?: Readonly<Record<string, string | number>>;
  /** Runs on each new connection, which is not used unless this succeeds. */
  readonly onConnect?: (client: Pg.Client) => Promise<unknown>;
}

/** Every table is in this schema, so the database may be shared with other software. */
export const SCHEMA = "waybill";

const CONNECT_WITHIN_MS = 5000;
const CLOSE_IDLE_AFTER_MS = 60_000;
const CLOSE_WITHIN_MS = 1000;

const SETTINGS = { search_path: SCHEMA, default_transaction_isolation: "'read committed'", jit: "off" };

/** Turns synchronous commits on if the server has them off, and leaves any other level alone. */
const SYNC_COMMITS =
  "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

/** Decodes columns to the same JavaScript types as SQLite does. */
const types = new Pg.TypeOverrides();
types.setTypeParser(Pg.types.builtins.INT8, Number);
types.setTypeParser(Pg.types.builtins.NUMERIC, Number);
types.setTypeParser(Pg.types.builtins.TEXT, fromStored);

const makePool = (url: DatabaseUrl, options: PoolOptions): Pg.Pool => {
  const limit = options.answerWithinMs ?? 0;
  const settings = Object.entries({ ...SETTINGS, statement_timeout: limit, ...options.settings });
  const idle = new Set<Pg.PoolClient>();
  const pool = new Pg.Pool({
    connectionString: Redacted.value(url),
    application_name: `waybill ${options.role}`,
    max: options.size,
    connectionTimeoutMillis: CONNECT_WITHIN_MS,
    idleTimeoutMillis: CLOSE_IDLE_AFTER_MS,
    query_timeout: limit,
    keepAlive: true,
    pipeline: true,
    types,
    onConnect: async (connected) => {
      const client = connected as Pg.Client;
      // When one connection breaks, the idle ones are probably dead too. Closing them saves a timeout on each.
      client.on("error", () => idle.forEach((other) => other.connection.stream.destroy()));
      await client.query([SYNC_COMMITS, ...settings.map(([name, value]) => `SET ${name} = ${value}`)].join(";"));
      await options.onConnect?.(client);
    },
  });
  return pool
    .on("release", (_error, client) => idle.add(client))
    .on("acquire", (client) => idle.delete(client))
    .on("remove", (client) => idle.delete(client))
    .on("error", () => {});
};

/** Connections are opened on demand, and replaced when they break. */
export const openPool = (url: DatabaseUrl, options: PoolOptions): Effect.Effect<Pg.Pool, never, Scope.Scope> =>
  Effect.acquireRelease(
    Effect.sync(() => makePool(url, options)),
    (pool) => Effect.timeoutOption(Effect.interruptible(Effect.promise(() => pool.end())), CLOSE_WITHIN_MS),
  );
