// Turns a store with one real turn into one with many, each in a chat of its own.
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { query } from "./postgres.mjs";

/** The id of the chat that the real turn must be in. Each copy replaces it. */
export const PATTERN_CHAT = 987_654_321;

const CHAT = `'${PATTERN_CHAT}'`;
/** An id starts with its time in base 36. These are from a few hours before the real one. */
const earlier = (id) => `substr(${id}, 1, length(${id}) - 24) || $time || 'copy' || (10000000000 + n)`;
const inChat = (column) => `replace(${column}, ${CHAT}, '' || (n % 10000))`;

/** For each table, the columns that differ between the copies. */
const COPIES = {
  intents: { id: earlier("id"), conversation: inChat("conversation"), idempotency_key: "NULL" },
  intent_contents: { id: earlier("id"), content: inChat("content") },
  receipts: { platform_id: "'copy' || n", intent_id: earlier("intent_id"), target: inChat("target") },
  inbox: {
    ...{ id: earlier("id"), dedupe_key: "'copy' || n", message_id: "'copy' || n" },
    ...{ conversation: inChat("conversation"), state: inChat("state") },
  },
  transcripts: { session: inChat("session"), turn: "n" },
  event_log: { events: inChat("events") },
};

const copyAll = async (run, turns) => {
  const time = `'${(Date.now() - 3 * 3_600_000).toString(36).padStart(9, "0")}'`;
  for (const [table, changed] of Object.entries(COPIES)) {
    const [row] = await run(`SELECT * FROM ${table} LIMIT 1`);
    const columns = Object.keys(row).filter((name) => name !== "seq");
    const cells = columns.map((name) => changed[name]?.replace("$time", time) ?? name);
    const where = table === "event_log" ? `events LIKE '%${PATTERN_CHAT}%'` : "true";
    await run(`WITH RECURSIVE copy (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copy WHERE n < ${turns})
      INSERT INTO ${table} (${columns}) SELECT ${cells} FROM copy CROSS JOIN ${table} WHERE ${where}`);
  }
};

/** The gateway must be closed. */
export const enlargeStore = async ({ data, database }, turns) => {
  if (database) {
    await copyAll((sql) => query(`${database}?options=-csearch_path%3Dwaybill`, sql), turns);
    await query(database, "VACUUM ANALYZE");
    return;
  }
  const file = new Sqlite(join(data, "waybill.db"));
  await copyAll((sql) => (sql.startsWith("SELECT") ? file.prepare(sql).all() : file.exec(sql)), turns);
  file.close();
};
