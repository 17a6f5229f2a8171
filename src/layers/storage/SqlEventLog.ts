// The event log has one row for each commit, which holds that commit's events as a JSON array.
// A row whose `events` is NULL marks the newest row that was pruned.

import type { SqlClient } from "@effect/sql/SqlClient";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Schema from "effect/Schema";
import { detailOf, eventViewOf } from "../../domain/admin/Views.js";
import { type DurableSendIntent, isSettled } from "../../domain/intent/Intent.js";
import type { Change } from "../../services/ports/store/Change.js";
import {
  CursorExpired,
  type EventLogService,
  InvalidCursor,
  type LogEvent,
  type LoggedEvent,
  type LogPage,
  type LogReadError,
} from "../../services/ports/store/EventLog.js";
import type { CommitResult } from "../../services/ports/store/StorageDriver.js";
import type { StoreError } from "../../services/ports/store/StoreError.js";
import { shrinkWhenFull } from "../../services/runtime/ShrinkWhenFull.js";
import type { DatabaseService, Execute, Row } from "./Database.js";
import { withStoreErrors } from "./SqlClient.js";

/** A paced message is `pending` between its parts. Each event lists all receipts, so logging these would be quadratic. */
const isBetweenParts = ({ status, cursor, nextAttemptAt }: DurableSendIntent): boolean =>
  status === "pending" && cursor > 0 && nextAttemptAt === undefined;

const loggedStatus = (intent: DurableSendIntent): string => (isBetweenParts(intent) ? "sending" : intent.status);

/** Every ending is logged. Progress within one status, such as the next part of a long message, is not. */
const eventOf = (change: Change, stored: CommitResult): LogEvent | undefined => {
  switch (change._tag) {
    case "InsertIntent": {
      // Its only request is in flight already, so its next state follows within the time-out.
      const isLeaving = stored.get(change.intent.id) === "sending" && change.intent.batch.units.length === 1;
      return isLeaving ? undefined : { type: "intent", data: detailOf(change.intent) };
    }
    case "UpdateIntent": {
      const { before, after } = change;
      const changed =
        loggedStatus(after) !== loggedStatus(before) || after.held !== before.held || after.sendAt !== before.sendAt;
      return changed || isSettled(after) ? { type: "intent", data: detailOf(after) } : undefined;
    }
    case "InsertEvent":
      return stored.has(change.record.id) ? { type: "inbox", data: eventViewOf(change.record) } : undefined;
    case "UpdateEvent": {
      const { before, after } = change;
      return after.status !== before.status ? { type: "inbox", data: eventViewOf(after) } : undefined;
    }
    default:
      return undefined;
  }
};

const insertRow = (
  execute: Execute,
  events: ReadonlyArray<LogEvent>,
): Effect.Effect<ReadonlyArray<Row>, StoreError> => {
  const json = JSON.stringify(events);
  return Clock.clockWith((clock) =>
    execute("INSERT INTO event_log (created_at, size, events) VALUES (?, ?, ?)", [
      Math.floor(clock.unsafeCurrentTimeMillis()),
      json.length,
      json,
    ]),
  );
};

/** Logs a commit's writes, inside its transaction. */
export const logWrites = (
  execute: Execute,
  writes: ReadonlyArray<{ readonly changes: ReadonlyArray<Change> }>,
  stored: CommitResult,
): ReturnType<Execute> => {
  const events: Array<LogEvent> = [];
  for (const { changes } of writes) {
    for (const change of changes) {
      const event = eventOf(change, stored);
      if (event) events.push(event);
    }
  }
  return events.length === 0 ? Effect.succeed([]) : insertRow(execute, events);
};

/** The events of the first row after a restore. No other row has none. */
const AFTER_RESTORE = "[]";
/** Numbering from the time puts that row beyond any that the original store can have reached. */
const ROWS_PER_MILLISECOND = 100;

const PAGE_ROWS = 256;
const PAGE_BYTES = 256 * 1024;
const PRUNE_STEP_ROWS = 64;

/** A cursor names the next event to read: a row, and a place in its array. */
const cursorAt = (seq: number, index = 0): string => `${seq}-${index}`;
const CURSOR = /^([1-9]\d{0,14})-(\d{1,9})$/;

/** Only what readers depend on is checked, so that an event written by another version is still delivered. */
const decodeEvents = Schema.decodeUnknownEither(
  Schema.parseJson(
    Schema.Array(
      Schema.NullOr(
        Schema.Struct({ type: Schema.Literal("intent", "inbox", "account", "audit"), data: Schema.Object }),
      ),
    ),
  ),
);

const eventsIn = (row: Row, from: number): Effect.Effect<ReadonlyArray<LoggedEvent>> => {
  const seq = Number(row.seq);
  const decoded = decodeEvents(row.events);
  if (Either.isLeft(decoded)) return Effect.as(Effect.logError(`Skipped unreadable row ${seq} of the event log`), []);
  const events = decoded.right;
  return Effect.succeed(
    events.flatMap((event, index) => {
      const id = index === events.length - 1 ? cursorAt(seq + 1) : cursorAt(seq, index + 1);
      return event === null || index < from ? [] : ({ id, ...event } as LoggedEvent);
    }),
  );
};

const expired = (cause: string): CursorExpired =>
  new CursorExpired({ message: `${cause}. Read the lists for the present state, and follow again without an id.` });

export const sqlEventLog = (database: DatabaseService, sql: SqlClient): EventLogService => {
  const { execute, dialect } = database;
  const awaitWriters = dialect.awaitWriters?.(execute, "event_log") ?? Effect.void;
  const lastSeq = Effect.map(execute("SELECT MAX(seq) AS seq FROM event_log"), ([row]) => Number(row?.seq ?? 0));

  const hasRow = (seq: number): Effect.Effect<boolean, StoreError> =>
    Effect.map(execute("SELECT 1 FROM event_log WHERE seq = ?", [seq]), (rows) => rows.length > 0);

  const skipLostIds = Effect.gen(function* () {
    const now = Math.floor(yield* Clock.currentTimeMillis);
    const seq = Math.max(now * ROWS_PER_MILLISECOND, (yield* lastSeq) + 1);
    if (dialect.name === "pg") yield* sql`SELECT setval(pg_get_serial_sequence('event_log', 'seq'), ${seq})`;
    yield* sql.withTransaction(
      sql`INSERT INTO event_log (seq, created_at, size, events)
        VALUES (${seq}, ${now}, ${AFTER_RESTORE.length}, ${AFTER_RESTORE}) ON CONFLICT DO NOTHING`,
    );
  }).pipe(withStoreErrors);

  /** The last row of the page that starts at `from`, once no earlier row can still appear. */
  const pageEnd = Effect.fnUntraced(function* (from: number): Effect.fn.Return<number | undefined, StoreError> {
    const rows = yield* execute(`SELECT seq, size FROM event_log WHERE seq >= ? ORDER BY seq LIMIT ${PAGE_ROWS}`, [
      from,
    ]);
    let [count, bytes] = [0, 0];
    while (count < rows.length && bytes < PAGE_BYTES) bytes += Number(rows[count++]?.size);
    if (count === 0) return undefined;
    const end = Number(rows[count - 1]?.seq);
    // A missing number belongs to a transaction that was rolled back, or to one that is yet to commit.
    if (end - from + 1 > count) yield* awaitWriters;
    return end;
  });

  const read = Effect.fnUntraced(function* (cursor: string): Effect.fn.Return<LogPage, LogReadError> {
    const match = CURSOR.exec(cursor);
    if (match === null) return yield* new InvalidCursor({ message: "That is not the id of an event" });
    const [from, index] = [Number(match[1]), Number(match[2])];
    const end = yield* pageEnd(from);
    if (end === undefined) {
      if (from <= (yield* lastSeq) + 1) return { events: [], cursor };
      return yield* expired(`This store has no event ${cursor}, so it was replaced or restored from a backup`);
    }
    const rows = yield* execute("SELECT seq, events FROM event_log WHERE seq >= ? AND seq <= ? ORDER BY seq", [
      from,
      end,
    ]);
    if (rows.length === 0 || rows[0]?.events === null)
      return yield* expired(`Events after ${cursor} are older than retention, and were deleted`);
    if (rows[0]?.events === AFTER_RESTORE && (index > 0 || (from > 1 && !(yield* hasRow(from - 1)))))
      return yield* expired(`This store was restored from a backup that was made before event ${cursor}`);
    const events = yield* Effect.forEach(rows, (row) => eventsIn(row, Number(row.seq) === from ? index : 0));
    return { events: events.flat(), cursor: cursorAt(end + 1) };
  });

  /** Deletes a few of the oldest rows, and says whether there may be more. */
  const pruneStep = Effect.fnUntraced(function* (before: number, size: number) {
    // The first row may be the marker, which stays.
    const rows = yield* sql`SELECT seq, size, created_at FROM event_log ORDER BY seq LIMIT ${size + 1}`;
    const kept = rows.findIndex((row) => Number(row.created_at) >= before);
    const last = (kept === -1 ? rows : rows.slice(0, kept)).at(-1);
    if (last === undefined || Number(last.size) === 0) return false;
    yield* awaitWriters;
    yield* sql.withTransaction(
      Effect.zipRight(
        sql`DELETE FROM event_log WHERE seq < ${last.seq}`,
        sql`UPDATE event_log SET events = NULL, size = 0, created_at = 0 WHERE seq = ${last.seq}`,
      ),
    );
    yield* database.gather;
    return kept === -1;
  }, withStoreErrors);

  return {
    read,
    skipLostIds,
    latest: Effect.flatMap(lastSeq, (seq) => Effect.as(awaitWriters, cursorAt(seq + 1))),
    oldest: Effect.map(execute("SELECT seq, size FROM event_log ORDER BY seq LIMIT 1"), ([row]) =>
      cursorAt(Number(row?.size) === 0 ? Number(row?.seq) + 1 : 1),
    ),
    append: (events) => Effect.asVoid(database.transaction((inTransaction) => insertRow(inTransaction, events))),
    prune: (before) =>
      Effect.asVoid(
        Effect.repeat(
          shrinkWhenFull(PRUNE_STEP_ROWS, (size) => pruneStep(before, size)),
          { while: (more) => more },
        ),
      ),
  };
};
