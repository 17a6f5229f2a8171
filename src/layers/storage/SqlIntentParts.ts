// An intent's `state` is rewritten after each part. So that a long message costs no more for each part than a short one,
// `state` keeps only its newest receipts, and the earlier ones are written once, in groups, to `intent_parts`.
import type { DurableSendIntent } from "../../domain/intent/Intent.js";
import type { Dialect, Row } from "./Database.js";
import { type ChangeOf, type Statement, statement } from "./Statement.js";

type Parts = DurableSendIntent["parts"];
type Update = ChangeOf<"UpdateIntent">;

const GROUP = 8;

/** How many of the receipts belong in `intent_parts`. */
export const earlierCount = (parts: Parts): number => parts.length - (parts.length % GROUP);

export const newestParts = (parts: Parts): Parts => (parts.length < GROUP ? parts : parts.slice(earlierCount(parts)));

/** Receipts that were read from a row of store format 1, which has all of them in `state`. */
const readFromState = new WeakSet<Parts>();

export const noteRead = (row: Row, { parts }: DurableSendIntent): void => {
  if (row.earlier_parts !== earlierCount(parts)) readFromState.add(parts);
};

/** How many of the receipts in `intent_parts` still hold after the change. A retry can remove receipts. */
const keptCount = ({ before: { parts }, after }: Update): number => {
  const count = earlierCount(parts);
  return count === 0 || readFromState.has(parts) || after.parts[count - 1] !== parts[count - 1] ? 0 : count;
};

/** Groups are stored without brackets, so that joining them with commas gives one list. */
const insertGroup = <C>(
  dialect: Dialect,
  intentOf: (change: C) => DurableSendIntent,
  from: (change: C) => number,
): Statement<C> => {
  const to = (change: C): number => earlierCount(intentOf(change).parts);
  return statement(
    dialect,
    (change: C) => ({
      id: intentOf(change).id,
      start: from(change),
      parts: JSON.stringify(intentOf(change).parts.slice(from(change), to(change))).slice(1, -1),
    }),
    ["start"],
    `INSERT INTO intent_parts (id, start, parts) SELECT id, start, parts FROM v
     WHERE EXISTS (SELECT 1 FROM intents i WHERE i.id = v.id) ON CONFLICT DO NOTHING`,
    (change) => to(change) > from(change),
  );
};

export const insertParts = (dialect: Dialect): Statement<ChangeOf<"InsertIntent">> =>
  insertGroup(
    dialect,
    ({ intent }: ChangeOf<"InsertIntent">) => intent,
    () => 0,
  );

export const updateParts = (dialect: Dialect): ReadonlyArray<Statement<Update>> => [
  statement(
    dialect,
    ({ after }: Update) => ({ id: after.id }),
    [],
    "DELETE FROM intent_parts WHERE id IN (SELECT id FROM v)",
    (change) => keptCount(change) < earlierCount(change.before.parts),
  ),
  insertGroup(dialect, ({ after }: Update) => after, keptCount),
];

/** A column for a query over `intents i`. */
export const EARLIER_PARTS = `CASE WHEN i.earlier_parts > 0
  THEN (SELECT string_agg(p.parts, ',' ORDER BY p.start) FROM intent_parts p WHERE p.id = i.id) END AS earlier`;

/** All of a row's receipts. If some are missing it gives none, so that the row is quarantined and no part is sent again. */
export const allParts = (row: Row, newest: Parts | undefined): unknown => {
  if (!row.earlier_parts) return newest;
  const earlier: Parts = JSON.parse(`[${row.earlier ?? ""}]`);
  return earlier.length === row.earlier_parts && newest ? earlier.concat(newest) : undefined;
};
