// Rows are decoded one by one. One that cannot be is quarantined, so that it stops nothing else.
import { createHash } from "node:crypto";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import type * as Schema from "effect/Schema";
import type { QuarantinedRow } from "../../domain/admin/QuarantinedRow.js";
import { quickDecode } from "../../domain/JsonGuard.js";
import { invalidField } from "../../services/ports/store/InvalidField.js";
import { type StoreError, UnreadableRecord } from "../../services/ports/store/StoreError.js";
import type { DatabaseService, Row, Rows } from "./Database.js";

/** Returns the record, or the reason why the row cannot be read. */
export type RowDecoder<A> = (row: Row) => Either.Either<A, string>;

/** `assemble` builds the schema's input from a row, and may throw on a column that is not JSON. */
export const rowDecoder =
  <A, I>(schema: Schema.Schema<A, I>, assemble: (row: Row) => unknown): RowDecoder<A> =>
  (row) =>
    Either.flatMap(Either.try({ try: () => assemble(row), catch: () => "it is not valid JSON" }), (input) =>
      Either.mapLeft(quickDecode(schema, input), invalidField),
    );

export const parseColumn = (column: unknown): object => JSON.parse(String(column));

/** Where rows of one kind are stored. */
export interface RowSource {
  readonly kind: QuarantinedRow["kind"];
  readonly table: string;
  /** The columns that identify a row. */
  readonly key: ReadonlyArray<string>;
  /** The id that operators see. */
  readonly idOf: (row: Row) => string;
  /** For a table that is a work queue: the assignments that take a row out of it. They leave its status alone. */
  readonly dequeue?: string;
}

/** An id for a row that has none. It changes when the row is overwritten, so a stale id cannot delete a good row. */
export const idFromColumns =
  (kind: string, ...columns: ReadonlyArray<string>): RowSource["idOf"] =>
  (row) => {
    const hash = createHash("sha256").update(JSON.stringify(columns.map((column) => row[column])));
    return `${kind}_${hash.digest("hex").slice(0, 20)}`;
  };

export const unreadable = (source: RowSource, row: Row, reason: string): UnreadableRecord =>
  new UnreadableRecord({ message: `The stored ${source.kind} ${source.idOf(row)} cannot be read: ${reason}` });

const quarantine = Effect.fnUntraced(function* (
  database: DatabaseService,
  source: RowSource,
  row: Row,
  reason: string,
): Effect.fn.Return<void, StoreError> {
  const id = source.idOf(row);
  const key = JSON.stringify(source.key.map((column) => row[column]));
  const now = yield* Clock.currentTimeMillis;
  const added = yield* database.transaction((execute) =>
    Effect.zipRight(
      source.dequeue
        ? execute(`UPDATE ${source.table} SET ${source.dequeue} WHERE id = ? AND version = ?`, [id, row.version])
        : Effect.void,
      execute(
        `INSERT INTO quarantine (id, kind, row_key, account, reason, found_at) VALUES (?, ?, ?, ?, ?, ?)
         ON CONFLICT DO NOTHING RETURNING id`,
        [id, source.kind, key, row.account ?? null, reason, now],
      ),
    ),
  );
  if (added.length > 0) yield* Effect.logError(`${unreadable(source, row, reason).message}. It is quarantined.`);
});

const wasQueued = (row: Row): boolean => row.queued === 1 || typeof row.timer_at === "number";

/** Runs a query, and returns the rows that can be decoded. The others are quarantined. */
export const decodeRows = <A>(
  database: DatabaseService,
  source: RowSource,
  decode: RowDecoder<A>,
  query: Effect.Effect<Rows, StoreError>,
): Effect.Effect<ReadonlyArray<A>, StoreError> =>
  Effect.flatMap(query, (rows) => {
    const records: Array<A> = [];
    const bad: Array<readonly [Row, string]> = [];
    for (const row of rows) {
      const result = decode(row);
      if (Either.isRight(result)) records.push(result.right);
      else bad.push([row, result.left]);
    }
    if (bad.length === 0) return Effect.succeed(records);
    return Effect.zipRight(
      Effect.forEach(bad, ([row, reason]) => quarantine(database, source, row, reason)),
      // A queue takes a short page to mean that nothing else waits, so the page is read again without the bad rows.
      bad.some(([row]) => wasQueued(row)) ? decodeRows(database, source, decode, query) : Effect.succeed(records),
    );
  });

/** For a lookup by key. A bad row is an error here: to report it as absent could let a message be sent twice. */
export const decodeFirstRow = <A>(
  database: DatabaseService,
  source: RowSource,
  decode: RowDecoder<A>,
  query: Effect.Effect<Rows, StoreError>,
): Effect.Effect<A | undefined, StoreError> =>
  Effect.flatMap(query, ([row]) => {
    if (row === undefined) return Effect.succeed(undefined);
    return Either.match(decode(row), {
      onRight: Effect.succeed,
      onLeft: (reason) => Effect.zipRight(quarantine(database, source, row, reason), unreadable(source, row, reason)),
    });
  });
