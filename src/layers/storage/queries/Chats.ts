// The index that finds the records at one address, in all of its threads. Changing it takes a new store format.
import type { Dialect } from "../Database.js";

type DialectName = Pick<Dialect, "name">;

/** A conversation is stored as the JSON list of its address and, if it has one, its thread. This drops the thread. */
const chatOf = ({ name }: DialectName): string =>
  `substr(conversation, 1, ${name === "pg" ? "strpos" : "instr"}(replace(conversation, '"]', '","'), '","'))`;

/** What the index holds for a stored conversation. */
export const chatValueOf = (conversation: string): string =>
  conversation.slice(0, conversation.replaceAll('"]', '","').indexOf('","') + 1);

/**
 * SQLite writes each page that a commit touches, and an index by chat alone would cost a page for every message. So it
 * is sorted by groups of consecutive rows first: a commit touches only the last few pages, and a search seeks in each group.
 */
const GROUP = "seq / 512";

export const createChatIndex = (dialect: DialectName, table: string): string =>
  `CREATE INDEX ${table}_chat ON ${table} (${dialect.name === "pg" ? "" : `${GROUP}, `}(${chatOf(dialect)}))`;

/** A condition that uses the index. It is to be followed by a value from `chatValueOf`. */
export const chatIs = (dialect: DialectName, table: string): string => {
  if (dialect.name === "pg") return `${chatOf(dialect)} =`;
  const after = (group: string): string =>
    `(SELECT ${GROUP} FROM ${table} WHERE ${GROUP} > ${group} ORDER BY 1 LIMIT 1)`;
  const groups = `WITH RECURSIVE hop (n) AS (SELECT ${after("-1")} UNION ALL SELECT ${after("n")} FROM hop WHERE n IS NOT NULL)`;
  return `${GROUP} IN (${groups} SELECT n FROM hop) AND ${chatOf(dialect)} =`;
};
