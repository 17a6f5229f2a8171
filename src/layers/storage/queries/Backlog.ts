// What each account has waiting, counted on the partial indexes alone.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { StoreError } from "../../../services/ports/store/StoreError.js";
import { Database, type Rows } from "../Database.js";
import type { Table } from "./Paging.js";
import { SCHEDULED } from "./Search.js";

const Oldest = Schema.Struct({ id: Schema.String, createdAt: Schema.Number, updatedAt: Schema.Number });

const Counts = Schema.Struct({
  waiting: Schema.Number,
  held: Schema.Number,
  failed: Schema.Number,
  /** The first of those that are waiting. */
  oldest: Schema.optional(Oldest),
});

export const Backlog = Schema.Struct({
  sends: Schema.Struct({ ...Counts.fields, scheduled: Schema.Number }),
  events: Schema.Struct({ ...Counts.fields, dead: Schema.Number }),
});
export type Backlog = typeof Backlog.Type;

export const NO_BACKLOG: Backlog = {
  sends: { waiting: 0, scheduled: 0, held: 0, failed: 0 },
  events: { waiting: 0, held: 0, failed: 0, dead: 0 },
};

/** The `||` keeps the planner off any whole index that begins with the account. */
const counting = (table: Table, condition: string): string =>
  `SELECT account || '' AS account, COUNT(*) AS n FROM ${table} WHERE ${condition} GROUP BY 1`;

const oldestIn = (table: Table): string =>
  `SELECT w.account, w.n, t.id, t.created_at, t.updated_at
   FROM (SELECT account, COUNT(*) AS n, MIN(seq) AS head FROM ${table} WHERE queued = 1 GROUP BY account) w
   CROSS JOIN ${table} t WHERE t.seq = w.head`;

const KINDS = [
  ["sends", "intents", { held: "held = 1", failed: "status = 'failed'", scheduled: SCHEDULED }],
  ["events", "inbox", { held: "status = 'held'", failed: "status = 'failed'", dead: "status = 'dead'" }],
] as const;

/** By account. One with nothing to count is left out. */
export const readBacklogs: Effect.Effect<ReadonlyMap<string, Backlog>, StoreError, Database> = Effect.gen(function* () {
  const database = yield* Database;
  const backlogs = new Map<string, Backlog>();
  const read = (sql: string): Effect.Effect<Rows, StoreError> => Effect.zipLeft(database.execute(sql), database.gather);
  for (const [kind, table, conditions] of KINDS) {
    const note = (account: unknown, found: object): void => {
      const known = backlogs.get(String(account)) ?? NO_BACKLOG;
      backlogs.set(String(account), { ...known, [kind]: { ...known[kind], ...found } });
    };
    for (const { account, n, id, created_at, updated_at } of yield* read(oldestIn(table))) {
      note(account, {
        waiting: Number(n),
        oldest: { id, createdAt: Number(created_at), updatedAt: Number(updated_at) },
      });
    }
    for (const [name, condition] of Object.entries(conditions)) {
      for (const { account, n } of yield* read(counting(table, condition))) note(account, { [name]: Number(n) });
    }
  }
  return backlogs;
});

const RECENT_EVENTS = 5000;

/** When each account last had an event, as far as the newest events tell. */
export const readLastReceives: Effect.Effect<ReadonlyMap<string, number>, StoreError, Database> = Database.pipe(
  Effect.flatMap(({ execute }) =>
    execute(
      `SELECT account, MAX(created_at) AS latest
       FROM (SELECT account, created_at FROM inbox ORDER BY seq DESC LIMIT ${RECENT_EVENTS}) recent GROUP BY account`,
    ),
  ),
  Effect.map((rows) => new Map(rows.map(({ account, latest }) => [String(account), Number(latest)]))),
);
