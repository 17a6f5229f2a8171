// Keyset paging by id. Ids rise with time, so their index is also the index of time.
import * as Effect from "effect/Effect";
import type { StoreError } from "../../../services/ports/store/StoreError.js";
import { Database } from "../Database.js";

export type Table = "intents" | "inbox";

export const ID_PREFIX: Readonly<Record<Table, string>> = { intents: "out_", inbox: "in_" };
const END_OF_TIME = 36 ** 9 - 1;

/** Every id made before this time is below it, and every other one above. */
export const idAt = (table: Table, time: number): string =>
  ID_PREFIX[table] +
  Math.floor(Math.min(Math.max(time, 0), END_OF_TIME))
    .toString(36)
    .padStart(9, "0");

export type Term = readonly [sql: string, ...params: ReadonlyArray<unknown>];

export interface Selection {
  readonly table: Table;
  readonly terms: ReadonlyArray<Term>;
  /** The terms lead to an index of their own, in the order of ids. */
  readonly indexed?: boolean;
  /** The conditions of partial indexes that between them hold every match, in some other order. */
  readonly within?: ReadonlyArray<string>;
  readonly since?: number;
  readonly until?: number;
}

export interface PageRequest {
  readonly order: "newest" | "oldest";
  /** The last id of the page before. */
  readonly cursor?: string;
  readonly limit: number;
}

/** SQLite holds the process while it reads, so a search without an index reads this many rows at a time. */
const WINDOW = 5000;

export const pageOfIds = Effect.fnUntraced(function* (
  { table, terms, indexed, within, since = 0, until = END_OF_TIME }: Selection,
  { order, cursor, limit }: PageRequest,
): Effect.fn.Return<ReadonlyArray<string>, StoreError, Database> {
  const database = yield* Database;
  const [direction, past, upTo] = order === "newest" ? ["DESC", "<", ">="] : ["ASC", ">", "<="];
  const span = [idAt(table, since), idAt(table, until)] as const;
  const [start, end] = order === "newest" ? [span[1], span[0]] : span;
  const filter = terms.map(([sql]) => `AND ${sql}`).join(" ");
  const found: Array<string> = [];

  const read = (from: string, to: string, key = "id", source = "true"): Effect.Effect<void, StoreError> =>
    Effect.map(
      database.execute(
        `SELECT id FROM ${table} WHERE ${source} AND ${key} ${past} ? AND ${key} ${upTo} ? ${filter}
           ORDER BY ${key} ${direction} LIMIT ?`,
        [from, to, ...terms.flatMap(([, ...params]) => params), limit - found.length],
      ),
      (rows) => void found.push(...rows.map(({ id }) => String(id))),
    );

  let from = cursor ?? start;
  if (indexed) return yield* Effect.as(read(from, end), found);
  while (true) {
    const [edge] = yield* database.execute(
      `SELECT id FROM ${table} WHERE id ${past} ? AND id ${upTo} ? ORDER BY id ${direction} LIMIT 1 OFFSET ${WINDOW}`,
      [from, end],
    );
    yield* read(from, String(edge?.id ?? end));
    if (edge === undefined || found.length >= limit) return found;
    from = String(edge.id);
    yield* database.gather;
    if (within === undefined) continue;
    // Matches are sparse, so the partial indexes are the shorter way. The `||` keeps the planner off that of ids.
    const members = within.map((condition) => `SELECT seq FROM ${table} WHERE ${condition}`).join(" UNION ALL ");
    return yield* Effect.as(read(from, end, "id || ''", `seq IN (${members})`), found);
  }
});

/** The parameters of `IN (...)`. Their number is rounded up, so that few distinct statements are ever prepared. */
export const listOf = (values: ReadonlyArray<string>): readonly [sql: string, params: ReadonlyArray<string>] => {
  const params = Array.from({ length: 2 ** Math.ceil(Math.log2(values.length || 1)) }, (_, at) => values[at] ?? "");
  return [`(${params.map(() => "?")})`, params];
};
