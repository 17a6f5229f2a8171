import * as Reactivity from "@effect/experimental/Reactivity";
import * as PgClient from "@effect/sql-pg/PgClient";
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
  /** A connection that does not answer in this time is taken for dead, and closed. Left out, there is no limit. */
  readonly answerWithinMs?: number;
  /** Server settings, beyond those that every connection has. */
  readonly settings?: Readonly<Record<string, string | number>>;
  /** Has the server parse and plan each statement once. */
  readonly prepared?: boolean;
  /** Runs on each new connection, which is not used unless this succeeds. */
  readonly onConnect?: (client: Pg.Client) => Promise<unknown>;
}

/** Every table is in this schema, so the database may be shared with other software. */
export const SCHEMA = "waybill";

const CONNECT_WITHIN_MS = 5000;
const CLOSE_IDLE_AFTER_MS = 60_000;
const CLOSE_WITHIN_MS = 1000;
const MAX_PREPARED = 1000;

const SETTINGS = { search_path: SCHEMA, default_transaction_isolation: "'read committed'", jit: "off" };

/** Stricter levels, which wait for a standby too, are kept. */
const SYNC_COMMITS =
  "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

/** Rows come back as SQLite gives them. */
const types = new Pg.TypeOverrides();
types.setTypeParser(Pg.types.builtins.INT8, Number);
types.setTypeParser(Pg.types.builtins.NUMERIC, Number);
types.setTypeParser(Pg.types.builtins.TEXT, fromStored);

type Done = (error: Pg.DatabaseError | undefined, result: unknown) => void;

/** A newer node has added a column, and a prepared `SELECT *` would now fail for as long as its connection lasts. */
const COLUMNS_CHANGED = "0A000";

const names = new Map<string, string>();

const nameOf = (text: string): string | undefined => {
  if (!names.has(text) && names.size < MAX_PREPARED) names.set(text, `s${names.size}`);
  return names.get(text);
};

/** The SQL client never names a statement, and writes each by itself. This names them, and sends a tick's together. */
const prepareStatements = (client: Pg.Client): void => {
  const query = client.query.bind(client) as (config: Pg.QueryConfig, values: unknown, done: Done) => void;
  const { stream } = client.connection;
  Object.assign(client, {
    query: (text: string, values: ReadonlyArray<unknown>, done: Done): void => {
      stream.cork();
      process.nextTick(() => stream.uncork());
      query({ text, name: values.length === 0 ? undefined : nameOf(text) }, values, (error, result) => {
        if (error?.code === COLUMNS_CHANGED) stream.destroy();
        done(error, result);
      });
    },
  });
};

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
      // Its user is told by the statement. Idle ones are probably dead too, and each would cost a time-out to find.
      client.on("error", () => idle.forEach((other) => other.connection.stream.destroy()));
      await client.query([SYNC_COMMITS, ...settings.map(([name, value]) => `SET ${name} = ${value}`)].join(";"));
      await options.onConnect?.(client);
      if (options.prepared) prepareStatements(client);
    },
  });
  return pool
    .on("release", (_error, client) => idle.add(client))
    .on("acquire", (client) => idle.delete(client))
    .on("remove", (client) => idle.delete(client))
    .on("error", () => {});
};

/** Connections are made as they are needed, and replaced when they break. Each takes statements without waiting. */
export const openPool = (
  url: DatabaseUrl,
  options: PoolOptions,
): Effect.Effect<PgClient.PgClient, never, Scope.Scope> =>
  PgClient.fromPool({
    acquire: Effect.acquireRelease(
      Effect.sync(() => makePool(url, options)),
      (pool) => Effect.timeoutOption(Effect.interruptible(Effect.promise(() => pool.end())), CLOSE_WITHIN_MS),
    ),
  }).pipe(Effect.provideServiceEffect(Reactivity.Reactivity, Reactivity.make), Effect.orDie);
