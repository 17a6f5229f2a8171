import * as Effect from "effect/Effect";
import type { LaneIndex } from "../../services/ports/store/LaneIndex.js";
import type { DatabaseService } from "./Database.js";

/**
 * A skip scan: lists a column's distinct values by seeking in the index from each one to the next, so the cost does not
 * grow with the backlog. Parameters, in order: `filter`'s, the value to start after, `filter`'s again, the limit.
 */
export const distinct = (table: string, column: string, filter: string): string => {
  const next = (after: string): string =>
    `(SELECT ${column} FROM ${table} WHERE queued = 1 ${filter} AND ${column} > ${after} ORDER BY ${column} LIMIT 1)`;
  return `WITH RECURSIVE hop (name, n) AS (
    SELECT ${next("?")}, 1
    UNION ALL SELECT ${next("hop.name")}, n + 1 FROM hop WHERE hop.name IS NOT NULL AND n < ?
  ) SELECT name FROM hop WHERE name IS NOT NULL`;
};

const MAX_ACCOUNTS = 1_000_000;

export const sqlLaneIndex = (database: DatabaseService, table: string): Omit<LaneIndex<never>, "waiting"> => {
  const accounts = distinct(table, "account", "");
  const conversations = distinct(table, "conversation", "AND account = ?");
  const names = (sql: string, params: ReadonlyArray<unknown>): LaneIndex<never>["accountsWithWork"] =>
    Effect.map(database.execute(sql, params), (rows) => rows.map((row) => String(row.name)));
  return {
    accountsWithWork: names(accounts, ["", MAX_ACCOUNTS]),
    conversationsWithWork: (account, after, limit) => names(conversations, [account, after, account, limit]),
  };
};
