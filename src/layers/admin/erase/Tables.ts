// Reads whole tables for an erasure, a page at a time, so that sends go on in between.
import type { SqlError } from "@effect/sql/SqlError";
import type { Fragment } from "@effect/sql/Statement";
import * as Effect from "effect/Effect";
import { parseJson } from "../../../sdk/decode.js";
import type { AdminEffect, AdminReturn } from "../../../services/admin/AdminContext.js";
import { shrinkWhenFull } from "../../../services/runtime/ShrinkWhenFull.js";
import type { Row, Rows } from "../../storage/Database.js";
import type { SqlConnection } from "../../storage/queries/Paging.js";
import { withStoreErrors } from "../../storage/SqlClient.js";
import { hasSubjectAsFallback, removeFromChain } from "./Chains.js";
import {
  field,
  isSubjectsLogEvent,
  isSubjectsTurn,
  isSubjectsValue,
  listIn,
  mayMention,
  type Subject,
} from "./Subject.js";

const PAGE = 128;
const PAGE_BYTES = 512 * 1024;

/** The tables that are read in the order of their `seq`, and an SQL expression for what reading a row takes. */
const ROW_BYTES: Readonly<Record<string, string>> = {
  inbox: "octet_length(state)",
  intents: `octet_length(state) + COALESCE((SELECT octet_length(content) FROM intent_contents c WHERE c.id = intents.id), 0)`,
  transcripts: "octet_length(entries)",
  event_log: "size",
};

/** `measure` gives one row, with the number `n` and the `bytes` of the next rows. Large ones make a shorter page. */
const pageThatFits = <E>(size: number, measure: (limit: number) => Effect.Effect<Rows, E>): Effect.Effect<Row, E> =>
  Effect.flatMap(measure(size), ([page = {}]) =>
    Number(page.n) > 1 && Number(page.bytes) > PAGE_BYTES
      ? pageThatFits(Math.ceil(Number(page.n) / 4), measure)
      : Effect.succeed(page),
  );

interface Scan {
  /** One of `ROW_BYTES`. */
  readonly table: string;
  /** An SQL expression with all the JSON by which a row can belong to the subject. */
  readonly json: string;
  /** Names to look for in it, besides the subject's ids. */
  readonly names?: Iterable<string>;
  readonly where: Fragment;
}

/** An SQL expression that joins plain columns, as JSON strings, and columns that hold JSON. */
export const asJson = (plain: ReadonlyArray<string>, json: ReadonlyArray<string>): string =>
  [...plain.map((column) => `'"' || ${column} || '"'`), ...json].join(" || ");

/** Calls `visit` with each page of a table that may mention the subject, and adds up what it returns. */
export const eachPage = Effect.fnUntraced(function* (
  { sql, database }: SqlConnection,
  subject: Subject,
  { table, json, names, where }: Scan,
  visit: (rows: Rows) => AdminEffect<number>,
): AdminReturn<number> {
  // One string for the whole page, since a row costs far more to fetch than to search. With the limit as a
  // parameter, Postgres would plan each statement anew.
  const skim = (limit: number): string => `SELECT n, bytes, last, CASE WHEN n = 1 OR bytes <= ${PAGE_BYTES}
      THEN (SELECT string_agg(${json}, '"') FROM ${table} WHERE seq > ? AND seq <= last) END AS raw
    FROM (SELECT COUNT(*) AS n, SUM(bytes) AS bytes, MAX(seq) AS last FROM (
      SELECT seq, ${ROW_BYTES[table]} AS bytes FROM ${table} WHERE seq > ? ORDER BY seq LIMIT ${limit}
    ) page) totals`;
  const step = Effect.fnUntraced(function* (after: number, size: number) {
    const page = yield* pageThatFits(size, (limit) => database.execute(skim(limit), [after, after]));
    if (!page.n) return undefined;
    const last = Number(page.last);
    if (!mayMention(subject, names)(String(page.raw))) return { last, count: 0 };
    const rows = yield* sql`SELECT * FROM ${sql(table)} WHERE seq > ${after} AND seq <= ${last} AND (${where})`;
    return { last, count: rows.length === 0 ? 0 : yield* visit(rows) };
  }, withStoreErrors);
  for (let [after, total] = [0, 0]; ; yield* database.gather) {
    const from = after;
    const page = yield* shrinkWhenFull(PAGE, (size) => step(from, size));
    if (page === undefined) return total;
    [after, total] = [page.last, total + page.count];
  }
});

export const deleteWhereIn = (
  { sql }: SqlConnection,
  table: string,
  column: string,
  values: ReadonlyArray<unknown>,
): AdminEffect<number> =>
  values.length === 0
    ? Effect.succeed(0)
    : withStoreErrors(Effect.as(sql`DELETE FROM ${sql(table)} WHERE ${sql.in(column, values)}`, values.length));

export const eraseTranscripts = (connection: SqlConnection, subject: Subject): AdminEffect<number> => {
  const names = subject.person?.names;
  const scan = { table: "transcripts", json: "session || entries", names, where: connection.sql`true` };
  return eachPage(connection, subject, scan, (rows) => {
    const turns = rows.filter(({ session, entries }) => isSubjectsTurn(subject, String(session), String(entries)));
    return deleteWhereIn(
      connection,
      "transcripts",
      "seq",
      turns.map(({ seq }) => seq),
    );
  });
};

/** An erased event leaves a null in its place, so that the ids of the others stay as they were. */
export const eraseLogEvents = (connection: SqlConnection, subject: Subject): AdminEffect<number> => {
  const { sql } = connection;
  const eraseIn = ({ seq, events }: Row): Effect.Effect<number, SqlError> => {
    const all = listIn(parseJson(String(events)));
    const others = all.filter((event) => hasSubjectAsFallback(subject, field(event, "data")));
    const edited = others.filter((event) => removeFromChain(subject, field(event, "data")));
    const kept = all.map((event) => (!others.includes(event) && isSubjectsLogEvent(subject, event) ? null : event));
    const count = edited.length + kept.filter((event, index) => event !== all[index]).length;
    if (count === 0) return Effect.succeed(0);
    const json = JSON.stringify(kept);
    const update = sql`UPDATE event_log SET events = ${json}, size = ${json.length} WHERE seq = ${seq} AND size > 0`;
    return Effect.as(update, count);
  };
  return eachPage(connection, subject, { table: "event_log", json: "events", where: sql`size > 0` }, (rows) =>
    Effect.reduce(rows, 0, (total, row) => Effect.map(eraseIn(row), (count) => total + count)).pipe(
      sql.withTransaction,
      withStoreErrors,
    ),
  );
};

/** The callback of a send that had the subject as a fallback is still owed. This gives it without their address. */
const editedCallback = (subject: Subject, { scope, content }: Row): string | undefined => {
  if (!String(scope).startsWith('["callbacks",')) return undefined;
  const delivery = parseJson(String(content));
  const body = parseJson(String(field(delivery, "body")));
  if (!hasSubjectAsFallback(subject, field(body, "data"))) return undefined;
  removeFromChain(subject, field(body, "data"));
  return JSON.stringify({ ...(delivery as object), body: JSON.stringify(body) });
};

export const eraseValues = Effect.fnUntraced(function* (
  { sql, database }: SqlConnection,
  subject: Subject,
): AdminReturn<number> {
  const step = Effect.fnUntraced(function* (after: Row, size: number) {
    const next = sql`FROM stored_values WHERE (scope, name) > (${after.scope}, ${after.name}) ORDER BY scope, name`;
    const { n } = yield* pageThatFits(
      size,
      (limit) => sql`SELECT COUNT(*) AS n, SUM(bytes) AS bytes
        FROM (SELECT octet_length(content) AS bytes ${next} LIMIT ${limit}) page`,
    );
    const rows = yield* sql`SELECT * ${next} LIMIT ${n}`;
    const rest: Array<Row> = [];
    for (const row of rows) {
      const edited = editedCallback(subject, row);
      if (edited === undefined) rest.push(row);
      else yield* sql`UPDATE stored_values SET content = ${edited} WHERE scope = ${row.scope} AND name = ${row.name}`;
    }
    const theirs = rest.filter(({ scope, name, content, expires_at }) =>
      isSubjectsValue(subject, {
        scope: String(scope),
        name: String(name),
        content: String(content),
        expires: expires_at !== null,
      }),
    );
    const remove = ({ scope, name }: Row): Effect.Effect<unknown, SqlError> =>
      sql`DELETE FROM stored_values WHERE scope = ${scope} AND name = ${name}`;
    if (theirs.length > 0) yield* sql.withTransaction(Effect.forEach(theirs, remove));
    return { last: rows.at(-1), count: theirs.length };
  }, withStoreErrors);
  let total = 0;
  for (let after: Row | undefined = { scope: "", name: "" }; after !== undefined; yield* database.gather) {
    const from: Row = after;
    const { last, count } = yield* shrinkWhenFull(PAGE, (size) => step(from, size));
    [after, total] = [last, total + count];
  }
  return total;
});

/** Drops the quarantine's entries for rows that are gone. */
export const eraseQuarantined = ({ sql }: SqlConnection, { account, person }: Subject): AdminEffect<unknown> =>
  withStoreErrors(
    sql`DELETE FROM quarantine WHERE ${person ? sql`false` : sql`account = ${account}`}
      OR (kind = 'intent' AND NOT EXISTS (SELECT 1 FROM intents i WHERE i.id = quarantine.id))
      OR (kind = 'event' AND NOT EXISTS (SELECT 1 FROM inbox e WHERE e.id = quarantine.id))`,
  );
