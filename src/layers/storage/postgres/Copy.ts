// Copies a SQLite store into Postgres in one transaction, so the target ends up with all of it or none.

import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { Blobs, type BlobsService } from "../../../services/ports/store/Blobs.js";
import { RESTORED } from "../../../services/ports/store/Restored.js";
import { StoreError } from "../../../services/ports/store/StoreError.js";
import { Values } from "../../../services/ports/store/Values.js";
import { type Columns, Database, type Execute, type Rows } from "../Database.js";
import { MIGRATION_TABLES } from "../Migrations.js";
import { type StoreLocked, sqliteStorage } from "../Sqlite.js";
import type { DatabaseUrl } from "./Pool.js";
import { openPostgres } from "./Postgres.js";
import { writeAttachment } from "./PostgresBlobs.js";
import { rowsFromJson } from "./Statements.js";

export interface CopyProgress {
  readonly table: string;
  readonly done: number;
  readonly total: number;
}

/** Rows copied, by table. */
export type Copied = Readonly<Record<string, number>>;

export class TargetNotEmpty extends StoreError {}

type OnProgress = (progress: CopyProgress) => void;

const PAGE_ROWS = 250;
const MAX_STATEMENT_LENGTH = 8 * 1024 * 1024;

const countOf = (execute: Execute, table: string): Effect.Effect<number, StoreError> =>
  Effect.map(execute(`SELECT COUNT(*) AS n FROM ${table}`), ([row]) => Number(row?.n));

const insert = (to: Execute, table: string, columns: Columns, rows: Rows): Effect.Effect<void, StoreError> => {
  const names = Object.keys(columns);
  const json = JSON.stringify(rows.map((row) => names.map((name) => row[name])));
  if (json.length <= MAX_STATEMENT_LENGTH || rows.length === 1)
    return to(`INSERT INTO ${table} (${names}) ${rowsFromJson(columns)}`, [json]);
  const halves = [rows.slice(0, rows.length >> 1), rows.slice(rows.length >> 1)];
  return Effect.forEach(halves, (half) => insert(to, table, columns, half), { discard: true });
};

const copyTable = Effect.fnUntraced(function* (
  from: Execute,
  to: Execute,
  table: string,
  onProgress: OnProgress,
): Effect.fn.Return<number, StoreError> {
  const described = yield* from("SELECT name, type, pk FROM pragma_table_info(?) ORDER BY pk", [table]);
  const columns: Columns = Object.fromEntries(
    described.map(({ name, type }) => [name, type === "TEXT" ? "TEXT" : "BIGINT"]),
  );
  const key = described.flatMap(({ name, pk }) => (pk ? String(name) : []));
  const pageWhere = (condition: string): string =>
    `SELECT * FROM ${table} WHERE ${condition} ORDER BY ${key} LIMIT ${PAGE_ROWS}`;
  const total = yield* countOf(from, table);
  let done = 0;
  for (let page = yield* from(pageWhere("true")); page.length > 0; ) {
    yield* insert(to, table, columns, page);
    done += page.length;
    onProgress({ table, done, total });
    const last = key.map((name) => page.at(-1)?.[name]);
    page = yield* from(pageWhere(`(${key}) > (${key.map(() => "?")})`), last);
  }
  if (done !== total) return yield* new StoreError({ message: `Only ${done} of ${total} ${table} could be read` });
  // New rows are numbered after those that were copied.
  if ("seq" in columns) yield* to(`SELECT setval(pg_get_serial_sequence('${table}', 'seq'), MAX(seq)) FROM ${table}`);
  return done;
});

const copyAttachments = Effect.fnUntraced(function* (
  blobs: BlobsService,
  to: Execute,
  onProgress: OnProgress,
): Effect.fn.Return<number, StoreError> {
  const all = yield* blobs.list;
  for (const [index, { id, storedAt }] of all.entries()) {
    const content = yield* blobs.open(id);
    if (content === undefined) return yield* new StoreError({ message: `The attachment ${id} has vanished` });
    yield* writeAttachment(to, id, content, storedAt);
    onProgress({ table: "attachments", done: index + 1, total: all.length });
  }
  return all.length;
});

/** Locks both stores while it runs, so it fails if a gateway is using either. */
export const copyToPostgres = (
  directory: string,
  url: DatabaseUrl,
  onProgress: OnProgress,
): Effect.Effect<Copied, StoreError | StoreLocked> =>
  Effect.gen(function* () {
    const source = yield* Layer.build(sqliteStorage(directory));
    const { execute: from } = Context.get(source, Database);
    const target = yield* openPostgres(url, { as: "sole" });
    const tables = (yield* from("SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'"))
      .map(({ name }) => String(name))
      .filter((name) => !MIGRATION_TABLES.includes(name));

    const copied = yield* target.transaction((to) =>
      Effect.gen(function* () {
        // The source may be on a slow disk.
        yield* to("SET LOCAL idle_in_transaction_session_timeout = 0");
        // `doctor` stores values and is logged, which should not block a copy. If the target has other rows, this is rolled back.
        yield* to("DELETE FROM stored_values");
        yield* to("DELETE FROM event_log");
        for (const table of [...tables, "attachments"]) {
          yield* to(`LOCK TABLE ${table} IN EXCLUSIVE MODE`);
          if ((yield* to(`SELECT 1 FROM ${table} LIMIT 1`)).length === 0) continue;
          const message = `The database already holds a store (it has ${table}), so nothing was copied. Use an empty one.`;
          return yield* new TargetNotEmpty({ message });
        }
        const copied: Record<string, number> = {};
        for (const table of tables) copied[table] = yield* copyTable(from, to, table, onProgress);
        return { ...copied, attachments: yield* copyAttachments(Context.get(source, Blobs), to, onProgress) };
      }),
    );
    // From now on the source is like a backup: a gateway that is started on it must not repeat its sends unflagged.
    yield* Effect.ignoreLogged(Context.get(source, Values).put(RESTORED, true));
    return copied;
  }).pipe(Effect.scoped);
