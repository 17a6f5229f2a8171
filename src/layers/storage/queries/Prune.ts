// Deletes old records, in steps so small that sends go on between them.

import type { Statement } from "@effect/sql/Statement";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { IntentStatus } from "../../../domain/intent/Intent.js";
import type { RetentionQueries } from "../../../services/ports/store/Queries.js";
import type { StoreError } from "../../../services/ports/store/StoreError.js";
import { shrinkWhenFull } from "../../../services/runtime/ShrinkWhenFull.js";
import { withStoreErrors } from "../SqlClient.js";
import { IdRow, idAt, pageOfIds, rowsOf, type SqlConnection } from "./Paging.js";
import { SEND_CONDITIONS } from "./SendConditions.js";

const STEP = 256;
const RECEIPTS_WINDOW = 5000;

const DeletedIntent = Schema.Struct({ id: Schema.String, status: IntentStatus });
const Edge = Schema.Struct({ id: Schema.NullOr(Schema.String) });

export const retentionQueries = (connection: SqlConnection): RetentionQueries => {
  const { sql, database } = connection;
  // Here and below, `|| ''` keeps the planner on the index of ids.
  const eventIsFinished = sql`status || '' IN ('done', 'dropped', 'context')`;
  const blocked = sql.literal(`(${SEND_CONDITIONS.blocked})`);
  const finished = {
    intents: { table: "intents", condition: sql`(status || '' IN ('sent', 'cancelled') OR ${blocked})` },
    events: { table: "inbox", condition: eventIsFinished },
    eventsWithContent: { table: "inbox", condition: sql`${eventIsFinished} AND state LIKE '%"message":%'` },
  } as const;

  const deleteInSteps = Effect.fnUntraced(function* (
    step: (size: number) => Statement<unknown>,
  ): Effect.fn.Return<number, StoreError> {
    for (let removed = 0; ; ) {
      const rows = yield* shrinkWhenFull(STEP, (size) => withStoreErrors(sql`${step(size)} RETURNING 1`));
      if (rows.length === 0) return removed;
      removed += rows.length;
      yield* database.gather;
    }
  });

  /** Looks at `size` receipts, and returns the platform id of the last, if there were any. */
  const deleteReceiptsAfter = Effect.fnUntraced(function* (
    from: string,
    size: number,
    before: number,
  ): Effect.fn.Return<string | undefined, StoreError> {
    const [edge] = yield* rowsOf(
      Edge,
      sql`SELECT MAX(platform_id) AS id FROM (
        SELECT platform_id FROM receipts WHERE platform_id > ${from} ORDER BY platform_id LIMIT ${size}
      ) w`,
    );
    if (!edge?.id) return undefined;
    yield* withStoreErrors(
      sql`DELETE FROM receipts WHERE platform_id > ${from} AND platform_id <= ${edge.id}
        AND intent_id < ${idAt("intents", before)}
        AND NOT EXISTS (SELECT 1 FROM intents i WHERE i.id = receipts.intent_id)`,
    );
    return edge.id;
  });

  return {
    whileDeleting: database.whileDeleting ?? ((work) => work),

    finishedBefore: (kind, time, cursor, limit) => {
      const { table, condition } = finished[kind];
      const selection = { table, where: [condition, sql`updated_at < ${time}`], until: time };
      return Effect.zipRight(database.gather, pageOfIds(connection, selection, { order: "oldest", cursor, limit }));
    },

    deleteIntents: (ids, statuses) =>
      ids.length === 0
        ? Effect.succeed([])
        : rowsOf(
            DeletedIntent,
            sql`DELETE FROM intents WHERE id IN ${sql.in(ids)} AND status || '' IN ${sql.in(statuses)} RETURNING id, status`,
          ).pipe(
            Effect.tap((deleted) =>
              deleted.length === 0
                ? Effect.void
                : sql`DELETE FROM intent_contents WHERE id IN ${sql.in(deleted.map(({ id }) => id))}`,
            ),
            sql.withTransaction,
            withStoreErrors,
          ),

    deleteEvents: (ids) =>
      ids.length === 0
        ? Effect.succeed(0)
        : sql`DELETE FROM inbox WHERE id IN ${sql.in(ids)} AND ${eventIsFinished} RETURNING id`.pipe(
            Effect.map((deleted) => deleted.length),
            sql.withTransaction,
            withStoreErrors,
          ),

    hasIntent: (id) =>
      Effect.map(rowsOf(IdRow, sql`SELECT id FROM intents WHERE id = ${id}`), (rows) => rows.length > 0),

    deleteTranscripts: (before) =>
      deleteInSteps(
        (size) => sql`DELETE FROM transcripts
          WHERE seq IN (SELECT seq FROM transcripts ORDER BY seq LIMIT ${size}) AND created_at < ${before}`,
      ),

    deleteExpiredValues: (now) =>
      deleteInSteps(
        (size) => sql`DELETE FROM stored_values
          WHERE (scope, name) IN (SELECT scope, name FROM stored_values WHERE expires_at <= ${now} LIMIT ${size})`,
      ),

    // Receipts are indexed by the platform's id alone, so all of them are scanned, a window at a time.
    deleteOrphanReceipts: Effect.fnUntraced(function* (before) {
      for (let from: string | undefined = ""; from !== undefined; yield* database.gather) {
        const start: string = from;
        from = yield* shrinkWhenFull(RECEIPTS_WINDOW, (size) => deleteReceiptsAfter(start, size, before));
      }
    }),
  };
};
