// Counts for status, metrics and alerts. Backlogs are counted on the partial indexes alone.

import type { Fragment } from "@effect/sql/Statement";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { type Backlog, NO_BACKLOG } from "../../../domain/admin/Results.js";
import type { HealthQueries } from "../../../services/ports/store/Queries.js";
import type { StoreError } from "../../../services/ports/store/StoreError.js";
import { idAt, inAccounts, rowsOf, type SqlConnection, type Table } from "./Paging.js";
import { hasStatus, isScheduled } from "./Search.js";
import { SEND_CONDITIONS } from "./SendConditions.js";

const Count = Schema.Struct({ count: Schema.Number });
const AccountCount = Schema.Struct({ account: Schema.String, count: Schema.Number });
const AccountTime = Schema.Struct({ account: Schema.String, latest: Schema.Number });
const Unsent = Schema.Struct({ ...AccountCount.fields, id: Schema.NullOr(Schema.String) });
const Retrying = Schema.Struct({
  account: Schema.String,
  first: Schema.NullOr(Schema.String),
  last: Schema.NullOr(Schema.String),
});
const Waiting = Schema.Struct({
  ...AccountCount.fields,
  id: Schema.String,
  createdAt: Schema.Number,
  updatedAt: Schema.Number,
});
const Delay = Schema.Struct({ delay: Schema.Number });

const RECENT_EVENTS = 5000;
/** A step with more sends than this has its delays sampled. */
const SAMPLE = 200;

export const healthQueries = ({ sql, database: { gather, isFull } }: SqlConnection): HealthQueries => ({
  isFull: isFull ?? Effect.succeed(false),

  backlogs: Effect.fnUntraced(function* (accounts) {
    const [held, failed, dead] = [hasStatus(sql, "held"), hasStatus(sql, "failed"), hasStatus(sql, "dead")];
    const [expired, blocked] = [sql.literal(SEND_CONDITIONS.expired), sql.literal(SEND_CONDITIONS.blocked)];
    const kinds = [
      ["sends", "intents", { held: sql`held = 1`, failed, expired, blocked, scheduled: isScheduled(sql) }],
      ["events", "inbox", { held, failed, dead }],
    ] as const;
    const backlogs = new Map<string, Backlog>();
    for (const [kind, table, conditions] of kinds) {
      const add = (account: string, counts: object): void => {
        const known = backlogs.get(account) ?? NO_BACKLOG;
        backlogs.set(account, { ...known, [kind]: { ...known[kind], ...counts } });
      };
      const waiting = yield* rowsOf(
        Waiting,
        sql`SELECT w.account, w.count, t.id, t.created_at AS "createdAt", t.updated_at AS "updatedAt"
          FROM (
            SELECT account, COUNT(*) AS count, MIN(seq) AS head FROM ${sql(table)}
            WHERE queued = 1 AND ${inAccounts(sql, accounts)} GROUP BY account
          ) w CROSS JOIN ${sql(table)} t WHERE t.seq = w.head`,
      );
      for (const { account, count, ...oldest } of waiting) add(account, { waiting: count, oldest });
      for (const [name, condition] of Object.entries(conditions)) {
        yield* gather;
        const counts = yield* rowsOf(
          AccountCount,
          sql`SELECT account || '' AS account, COUNT(*) AS count FROM ${sql(table)}
            WHERE ${condition} AND ${inAccounts(sql, accounts)} GROUP BY 1`,
        );
        for (const { account, count } of counts) add(account, { [name]: count });
      }
      yield* gather;
    }
    return backlogs;
  }),

  lastReceives: (accounts) =>
    rowsOf(
      AccountTime,
      sql`SELECT account, MAX(created_at) AS latest
        FROM (SELECT account, created_at FROM inbox ORDER BY seq DESC LIMIT ${RECENT_EVENTS}) recent
        WHERE ${inAccounts(sql, accounts)} GROUP BY account`,
    ).pipe(Effect.map((rows) => new Map(rows.map(({ account, latest }) => [account, latest])))),

  unsentSends: (accounts, exceptKeyPrefix) =>
    Effect.forEach(["held", "failed", "expired"] as const, (kind) => {
      const condition = sql.literal(kind === "held" ? "held = 1" : SEND_CONDITIONS[kind]);
      return rowsOf(
        Unsent,
        sql`SELECT g.account, g.count, (
            SELECT id FROM intents WHERE ${condition} AND account = g.account
              AND substr(COALESCE(idempotency_key, ''), 1, ${exceptKeyPrefix.length}) <> ${exceptKeyPrefix}
            ORDER BY updated_at DESC LIMIT 1
          ) AS id
          FROM (
            SELECT account, COUNT(*) AS count FROM intents
            WHERE ${condition} AND ${inAccounts(sql, accounts)} GROUP BY account
          ) g`,
      ).pipe(Effect.map((rows) => rows.map(({ id, ...row }) => ({ ...row, kind, latestId: id ?? undefined }))));
    }).pipe(Effect.map((kinds) => kinds.flat())),

  retryingSends: (accounts) => {
    const retrying = sql.literal(SEND_CONDITIONS.retrying);
    const end = (order: Fragment): Fragment =>
      sql`(SELECT id FROM intents WHERE ${retrying} AND account = g.account ORDER BY updated_at ${order} LIMIT 1)`;
    return rowsOf(
      Retrying,
      sql`SELECT g.account, ${end(sql`ASC`)} AS first, ${end(sql`DESC`)} AS last
        FROM (SELECT account FROM intents WHERE ${retrying} AND ${inAccounts(sql, accounts)} GROUP BY account) g`,
    ).pipe(
      Effect.map(
        (rows) => new Map(rows.map(({ account, first, last }) => [account, [first ?? [], last ?? []].flat()])),
      ),
    );
  },

  // Read from the records themselves, so a restart loses none of it.
  point: Effect.fnUntraced(function* (accounts, at, stepMs) {
    const inStep = (table: Table): Fragment =>
      sql`id >= ${idAt(table, at)} AND id < ${idAt(table, at + stepMs)} AND ${inAccounts(sql, accounts)}`;
    const count = (table: Table, condition: Fragment = sql`true`): Effect.Effect<number, StoreError> =>
      rowsOf(Count, sql`SELECT COUNT(*) AS count FROM ${sql(table)} WHERE ${condition} AND ${inStep(table)}`).pipe(
        Effect.map(([row]) => row?.count ?? 0),
      );
    const accepted = yield* count("intents");
    const sample = yield* rowsOf(
      Delay,
      sql`SELECT updated_at - created_at AS delay FROM intents
        WHERE seq IN (SELECT seq FROM intents WHERE ${inStep("intents")} AND seq % ${Math.ceil(accepted / SAMPLE) || 1} = 0)
          AND status = 'sent' AND state NOT LIKE '%"released"%' ORDER BY 1`,
    );
    const percentile = (share: number): number => sample[Math.ceil(share * sample.length) - 1]?.delay ?? 0;
    yield* gather;
    return {
      at,
      accepted,
      received: yield* count("inbox"),
      failed: yield* count("intents", hasStatus(sql, "failed")),
      delayMs: sample.length === 0 ? undefined : { p50: percentile(0.5), p95: percentile(0.95) },
    };
  }),
});
