// Keyset paging by id. Ids rise with time, so the index of ids also orders records by time.
import type { SqlClient } from "@effect/sql/SqlClient";
import * as SqlSchema from "@effect/sql/SqlSchema";
import type { Fragment, Statement } from "@effect/sql/Statement";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { AccountFilter, PageRequest } from "../../../services/ports/store/Queries.js";
import type { StoreError } from "../../../services/ports/store/StoreError.js";
import type { DatabaseService } from "../Database.js";
import { withStoreErrors } from "../SqlClient.js";

export type Table = "intents" | "inbox";

export interface SqlConnection {
  readonly sql: SqlClient;
  readonly database: DatabaseService;
}

const ID_PREFIX: Readonly<Record<Table, string>> = { intents: "out_", inbox: "in_" };
const END_OF_TIME = 36 ** 9 - 1;

/** Every id made before this time sorts below the result, and every other id above it. */
export const idAt = (table: Table, time: number): string =>
  ID_PREFIX[table] +
  Math.floor(Math.min(Math.max(time, 0), END_OF_TIME))
    .toString(36)
    .padStart(9, "0");

export const timeOfId = (id: string): number => Number.parseInt(id.slice(id.indexOf("_") + 1).slice(0, 9), 36);

/** Runs a statement and decodes its rows. */
export const rowsOf = <A, I>(
  Result: Schema.Schema<A, I>,
  statement: Statement<unknown>,
): Effect.Effect<ReadonlyArray<A>, StoreError> =>
  withStoreErrors(SqlSchema.findAll({ Request: Schema.Void, Result, execute: () => statement })());

export const IdRow = Schema.Struct({ id: Schema.String });

/** The `||` stops the planner from choosing a full index that starts with the account over a small partial one. */
export const inAccounts = (sql: SqlClient, accounts: AccountFilter): Fragment => {
  if (accounts === undefined) return sql`true`;
  return accounts.length === 0 ? sql`false` : sql`account || '' IN ${sql.in(accounts)}`;
};

export interface Selection {
  readonly table: Table;
  readonly where: ReadonlyArray<Fragment>;
  /** `where` matches an index of its own that is ordered by id. */
  readonly indexed?: boolean;
  /** The conditions of indexes that together hold every match, in some other order. */
  readonly within?: ReadonlyArray<Fragment>;
  readonly since?: number;
  readonly until?: number;
}

/** SQLite blocks the process while it reads, so a search without an index reads this many rows at a time. */
const WINDOW = 5000;

export const pageOfIds = Effect.fnUntraced(function* (
  { sql, database }: SqlConnection,
  { table, where, indexed, within, since = 0, until = END_OF_TIME }: Selection,
  { order, cursor, limit }: PageRequest,
): Effect.fn.Return<ReadonlyArray<string>, StoreError> {
  const newest = order === "newest";
  const direction = newest ? sql`DESC` : sql`ASC`;
  const [start, end] = newest ? [idAt(table, until), idAt(table, since)] : [idAt(table, since), idAt(table, until)];
  const between = (key: Fragment, from: string, to: string): Fragment =>
    newest ? sql`${key} < ${from} AND ${key} >= ${to}` : sql`${key} > ${from} AND ${key} <= ${to}`;
  const found: Array<string> = [];
  const read = (
    from: string,
    to: string,
    key = sql`id`,
    source: Fragment = sql`true`,
  ): Effect.Effect<void, StoreError> =>
    rowsOf(
      IdRow,
      sql`SELECT id FROM ${sql(table)} WHERE ${sql.and([source, between(key, from, to), ...where])}
        ORDER BY ${key} ${direction} LIMIT ${limit - found.length}`,
    ).pipe(Effect.map((rows) => void found.push(...rows.map(({ id }) => id))));

  let from = cursor ?? start;
  if (indexed) return yield* Effect.as(read(from, end), found);
  while (true) {
    const [edge] = yield* rowsOf(
      IdRow,
      sql`SELECT id FROM ${sql(table)} WHERE ${between(sql`id`, from, end)}
        ORDER BY id ${direction} LIMIT 1 OFFSET ${WINDOW}`,
    );
    yield* read(from, edge?.id ?? end);
    if (edge === undefined || found.length >= limit) return found;
    from = edge.id;
    yield* database.gather;
    if (within === undefined) continue;
    // Matches are sparse, so those indexes are faster. The `||` stops the planner from using the index of ids.
    const members = within.map((condition) => sql`SELECT seq FROM ${sql(table)} WHERE ${condition}`);
    const source = sql`seq IN (${sql.join(" UNION ALL ", false)(members)})`;
    return yield* Effect.as(read(from, end, sql`id || ''`, source), found);
  }
});
