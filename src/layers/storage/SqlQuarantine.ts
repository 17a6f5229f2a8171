// What an operator can do with the rows that `DecodeRows.ts` has quarantined.
import type { SqlClient } from "@effect/sql/SqlClient";
import type { SqlError } from "@effect/sql/SqlError";
import * as SqlSchema from "@effect/sql/SqlSchema";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Option from "effect/Option";
import type { ParseError } from "effect/ParseResult";
import * as Schema from "effect/Schema";
import { QuarantinedRow } from "../../domain/admin/QuarantinedRow.js";
import { isWork } from "../../domain/inbox/InboxRecord.js";
import { isQueued } from "../../domain/intent/Intent.js";
import type { QuarantineService } from "../../services/ports/store/Quarantine.js";
import type { StoreError } from "../../services/ports/store/StoreError.js";
import type { Cell, Row } from "./Database.js";
import { type RowDecoder, type RowSource, unreadable } from "./DecodeRows.js";
import { withStoreErrors } from "./SqlClient.js";
import { decodeEvent, EVENT_ROWS } from "./SqlInbox.js";
import { EARLIER_PARTS } from "./SqlIntentParts.js";
import { decodeIntent, INTENT_ROWS, timerOf } from "./SqlIntents.js";
import { TRANSCRIPT_ROWS } from "./SqlSessions.js";
import { JOURNAL_ROWS } from "./SqlTurnJournal.js";
import { VALUE_ROWS } from "./SqlValues.js";

type Kind = QuarantinedRow["kind"];

const SOURCES: Record<Kind, RowSource> = {
  intent: INTENT_ROWS,
  event: EVENT_ROWS,
  transcript: TRANSCRIPT_ROWS,
  value: VALUE_ROWS,
};

/** The columns that put a repaired row back into its queue. Other kinds of row have no queue. */
const QUEUE_COLUMNS: Partial<Record<Kind, RowDecoder<Record<string, Cell>>>> = {
  intent: (row) =>
    Either.map(decodeIntent(row), (intent) => ({
      queued: Number(isQueued(intent)),
      timer_at: timerOf(intent) ?? null,
    })),
  event: (row) => Either.map(decodeEvent(row), (record) => ({ queued: Number(isWork(record)) })),
};

/** What a row `i` has in other tables, and cannot be decoded without. */
const JOINED_COLUMNS: Partial<Record<Kind, string>> = {
  intent: `, (SELECT content FROM intent_contents c WHERE c.id = i.id) AS content, ${EARLIER_PARTS}`,
  event: `, ${JOURNAL_ROWS}`,
};

const Entry = Schema.Struct({
  kind: QuarantinedRow.fields.kind,
  row_key: Schema.parseJson(Schema.Array(Schema.Union(Schema.String, Schema.Number))),
});

export const sqlQuarantine = (sql: SqlClient): QuarantineService => {
  const list = SqlSchema.findAll({
    Request: Schema.Number,
    Result: QuarantinedRow,
    execute: (limit) =>
      sql`SELECT id, kind, account, reason, found_at AS "foundAt" FROM quarantine ORDER BY found_at DESC, id LIMIT ${limit}`,
  });
  const count = sql<{ n: number }>`SELECT COUNT(*) AS n FROM quarantine`;
  const takeEntry = SqlSchema.findOne({
    Request: Schema.String,
    Result: Entry,
    execute: (id) => sql`DELETE FROM quarantine WHERE id = ${id} RETURNING kind, row_key`,
  });

  const resolve = Effect.fnUntraced(
    function* (
      id: string,
      action: "restore" | "discard",
    ): Effect.fn.Return<boolean, SqlError | ParseError | StoreError> {
      const entry = yield* takeEntry(id);
      if (Option.isNone(entry)) return false;
      const { kind, row_key } = entry.value;
      const source = SOURCES[kind];
      const table = sql(source.table);
      const byKey = sql.and(source.key.map((column, index) => sql`${sql(column)} = ${row_key[index]}`));
      const [row] =
        yield* sql<Row>`SELECT i.* ${sql.literal(JOINED_COLUMNS[kind] ?? "")} FROM ${table} i WHERE ${byKey}`;
      // It has been pruned or overwritten since it was found.
      if (row === undefined || source.idOf(row) !== id) return true;
      const decoded = QUEUE_COLUMNS[kind]?.(row);
      if (decoded && Either.isRight(decoded)) {
        yield* sql`UPDATE ${table} SET ${sql.update(decoded.right)} WHERE ${byKey} AND version = ${row.version}`;
      } else if (action === "discard") {
        yield* sql`DELETE FROM ${table} WHERE ${byKey}`;
        if (kind === "intent") yield* sql`DELETE FROM intent_contents WHERE id = ${id}`;
      } else if (decoded) return yield* unreadable(source, row, decoded.left);
      return true;
    },
    (work) => withStoreErrors(sql.withTransaction(work)),
  );

  return {
    list: (limit) => withStoreErrors(list(limit)),
    count: withStoreErrors(Effect.map(count, ([row]) => row?.n ?? 0)),
    restore: (id) => resolve(id, "restore"),
    discard: (id) => resolve(id, "discard"),
  };
};
