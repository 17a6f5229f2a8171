// Deletes what has been kept long enough, in steps so small that sends go on between them.
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { Accounts } from "../../../services/account/Accounts.js";
import { Blobs } from "../../../services/ports/store/Blobs.js";
import type { Inbox } from "../../../services/ports/store/Inbox.js";
import type { StoreError } from "../../../services/ports/store/StoreError.js";
import { Database } from "../Database.js";
import { emptyEvents, keyLifeMs } from "./Keys.js";
import { idAt, listOf, pageOfIds, type Table, type Term } from "./Paging.js";

export const Pruned = Schema.Struct({
  intents: Schema.Number,
  events: Schema.Number,
  transcripts: Schema.Number,
  values: Schema.Number,
  attachments: Schema.Number,
  /** It stopped at its limit: ask again for the rest. */
  more: Schema.Boolean,
});
export type Pruned = typeof Pruned.Type;

export type PruneServices = Database | Blobs | Inbox | Accounts;
type Count = Effect.Effect<number, StoreError, PruneServices>;

const STEP = 256;
const RECEIPTS_WINDOW = 5000;
/** A file has no intent yet while its send is being accepted, and none ever if the caller chose not to store it. */
const ORPHAN_AFTER_MS = 2 * 24 * 60 * 60 * 1000;

const ownerOf = (blobId: string): string => blobId.slice(0, blobId.lastIndexOf("."));

/** Deletes those of the records that still meet the condition, and gives their ids. */
const deleteRecords = (
  table: Table,
  ids: ReadonlyArray<string>,
  condition: string,
): Effect.Effect<ReadonlyArray<string>, StoreError, Database> =>
  Effect.flatMap(Database, ({ transaction }) =>
    transaction((execute) =>
      Effect.gen(function* () {
        const [list, params] = listOf(ids);
        // The `||` keeps the planner on the index of ids.
        const guard = condition.replace("status", "status || ''");
        const rows = yield* execute(`DELETE FROM ${table} WHERE id IN ${list} AND ${guard} RETURNING id`, params);
        const gone = rows.map(({ id }) => String(id));
        const [goneList, goneParams] = listOf(gone);
        if (table === "intents") yield* execute(`DELETE FROM intent_contents WHERE id IN ${goneList}`, goneParams);
        return gone;
      }),
    ),
  );

/** Deletes intents that have ended, with their files. */
export const deleteIntents = (ids: ReadonlyArray<string>, condition: string): Count =>
  Effect.gen(function* () {
    const blobs = yield* Blobs;
    const [list, params] = listOf(ids);
    // One that was sent gave up its files then, or leaves them to be found as orphans.
    const unsent = yield* (yield* Database).execute(
      `SELECT id FROM intents WHERE id IN ${list} AND status <> 'sent' LIMIT 1`,
      params,
    );
    const gone = new Set(yield* deleteRecords("intents", ids, condition));
    for (const { id } of unsent.length === 0 ? [] : yield* blobs.list) {
      if (gone.has(ownerOf(id))) yield* blobs.remove(id);
    }
    return gone.size;
  });

const pruneRecords = (
  table: Table,
  condition: string,
  before: number,
  most: number,
  remove: (ids: ReadonlyArray<string>, condition: string) => Count,
): Count =>
  Effect.gen(function* () {
    const { gather } = yield* Database;
    const terms: ReadonlyArray<Term> = [[condition], ["updated_at < ?", before]];
    let removed = 0;
    let cursor: string | undefined;
    while (removed < most) {
      const ids = yield* pageOfIds({ table, terms, until: before }, { order: "oldest", cursor, limit: STEP });
      if (ids.length === 0) break;
      removed += yield* remove(ids, condition);
      cursor = ids.at(-1);
      yield* gather;
    }
    return removed;
  });

const ENDED_EVENTS = "status IN ('done', 'dropped', 'context')";

/** One whose key is still needed loses its content now, and the rest later. */
const pruneEvents = (before: number, keysBefore: number, most: number): Count =>
  Effect.gen(function* () {
    const deleted = yield* pruneRecords("inbox", ENDED_EVENTS, Math.min(before, keysBefore), most, (ids, condition) =>
      Effect.map(deleteRecords("inbox", ids, condition), ({ length }) => length),
    );
    if (before <= keysBefore) return deleted;
    const withContent = `${ENDED_EVENTS} AND state LIKE '%"message":%'`;
    return deleted + (yield* pruneRecords("inbox", withContent, before, most - deleted, emptyEvents));
  });

const inSteps = (sql: string, time: number): Count =>
  Effect.gen(function* () {
    const { execute, gather } = yield* Database;
    for (let removed = 0; ; ) {
      const rows = yield* execute(`${sql} RETURNING 1`, [time]);
      if (rows.length === 0) return removed;
      removed += rows.length;
      yield* gather;
    }
  });

/** Receipts are keyed by the platform's id alone, so those of deleted intents are found by walking them all. */
export const pruneReceipts = Effect.fnUntraced(function* (
  before: number,
): Effect.fn.Return<void, StoreError, Database> {
  const { execute, gather } = yield* Database;
  for (let from = ""; ; ) {
    const [edge] = yield* execute(
      `SELECT MAX(platform_id) AS id FROM (
           SELECT platform_id FROM receipts WHERE platform_id > ? ORDER BY platform_id LIMIT ${RECEIPTS_WINDOW}
         ) w`,
      [from],
    );
    if (typeof edge?.id !== "string") return;
    yield* execute(
      `DELETE FROM receipts WHERE platform_id > ? AND platform_id <= ? AND intent_id < ?
           AND NOT EXISTS (SELECT 1 FROM intents i WHERE i.id = receipts.intent_id)`,
      [from, edge.id, idAt("intents", before)],
    );
    from = edge.id;
    yield* gather;
  }
});

const pruneOrphans = (before: number): Count =>
  Effect.gen(function* () {
    const { execute } = yield* Database;
    const blobs = yield* Blobs;
    let removed = 0;
    for (const { id, storedAt } of yield* blobs.list) {
      if (storedAt >= before) continue;
      const owners = yield* execute("SELECT 1 FROM intents WHERE id = ?", [ownerOf(id)]);
      if (owners.length > 0) continue;
      yield* blobs.remove(id);
      removed++;
    }
    return removed;
  });

/** Deletes what ended more than `ageMs` ago, about `most` records of a kind at most. Held and failed work stays. */
export const pruneFinished = Effect.fnUntraced(function* (
  ageMs: number,
  most: number = Number.POSITIVE_INFINITY,
): Effect.fn.Return<Pruned, StoreError, PruneServices> {
  const now = yield* Clock.currentTimeMillis;
  const before = now - ageMs + 1;
  const intents = yield* pruneRecords("intents", "status IN ('sent', 'cancelled')", before, most, deleteIntents);
  const events = yield* pruneEvents(before, now - (yield* keyLifeMs), most);
  if (Math.max(intents, events) >= most)
    return { intents, events, transcripts: 0, values: 0, attachments: 0, more: true };
  const transcripts = yield* inSteps(
    `DELETE FROM transcripts WHERE seq IN (SELECT seq FROM transcripts ORDER BY seq LIMIT ${STEP}) AND created_at < ?`,
    before,
  );
  const values = yield* inSteps(
    `DELETE FROM stored_values WHERE (scope, name) IN (
         SELECT scope, name FROM stored_values WHERE expires_at <= ? LIMIT ${STEP}
       )`,
    now,
  );
  return {
    intents,
    events,
    transcripts,
    values,
    attachments: yield* pruneOrphans(now - ORPHAN_AFTER_MS),
    more: false,
  };
});
