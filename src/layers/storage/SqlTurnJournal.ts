// An event's `state` is rewritten at each change. So that a step costs the same however many came before it, the turn's
// journal is kept apart: each write appends what it added to `inbox_journals`, and `state` holds the number of those rows.
import type { InboxRecord } from "../../domain/inbox/InboxRecord.js";
import { additionsTo, type JournalRecord, mergeJournals } from "../../domain/turn/Journal.js";
import type { Dialect, Row } from "./Database.js";
import { type ChangeOf, type Statement, statement } from "./Statement.js";

type Update = Pick<ChangeOf<"UpdateEvent">, "before" | "after">;

/** For each record that was read or written here. Any other, such as a copy, has its journal written whole. */
const rowCounts = new WeakMap<InboxRecord, number>();

interface Plan {
  /** How many of the stored rows still hold. */
  readonly kept: number;
  readonly appended?: JournalRecord;
}

const planFor = ({ before, after }: Update): Plan => {
  const kept = rowCounts.get(before);
  if (kept === undefined || !before.journal || !after.journal) return { kept: 0, appended: after.journal };
  if (after.journal === before.journal) return { kept };
  const additions = additionsTo(before.journal, after.journal);
  return additions ? { kept, appended: additions } : { kept: 0, appended: after.journal };
};

/** What `state` holds in place of the journal. It is remembered for the record's next update. */
export const countJournalRows = (change: Update): number | undefined => {
  if (change.after.journal === undefined) return undefined;
  const { kept, appended } = planFor(change);
  const count = appended ? kept + 1 : kept;
  rowCounts.set(change.after, count);
  return count;
};

export const updateJournal = (dialect: Dialect): ReadonlyArray<Statement<Update>> => [
  statement(
    dialect,
    ({ after }: Update) => ({ id: after.id }),
    [],
    "DELETE FROM inbox_journals WHERE id IN (SELECT id FROM v)",
    (change) => change.before.journal !== undefined && planFor(change).kept === 0,
  ),
  statement(
    dialect,
    (change: Update) => {
      const { kept, appended } = planFor(change);
      return { id: change.after.id, place: kept, additions: JSON.stringify(appended) };
    },
    ["place"],
    `INSERT INTO inbox_journals (id, place, additions) SELECT id, place, additions FROM v
     WHERE EXISTS (SELECT 1 FROM inbox i WHERE i.id = v.id) ON CONFLICT DO NOTHING`,
    (change) => change.after.journal !== undefined && planFor(change).appended !== undefined,
  ),
];

/** False only for a row of `inbox` that has no journal. */
export const mayHaveJournal = ({ state }: Row): boolean => String(state).includes('"journal"');

/** Columns for a query over `inbox i`. */
export const JOURNAL_ROWS = `(SELECT COUNT(*) FROM inbox_journals j WHERE j.id = i.id) AS journal_count,
  (SELECT string_agg(j.additions, ',' ORDER BY j.place) FROM inbox_journals j WHERE j.id = i.id) AS journal_rows`;

/**
 * Replaces the number of rows in an event's fields with its journal. If rows are missing the number stays, so that the
 * event is quarantined and no step is taken again. An event may also have its journal whole in `state`.
 */
export const withJournal = (row: Row, fields: Readonly<Record<string, unknown>>): unknown => {
  if (typeof fields.journal !== "number") return fields;
  const parts: ReadonlyArray<JournalRecord> = JSON.parse(`[${row.journal_rows ?? ""}]`);
  return parts.length === fields.journal ? { ...fields, journal: mergeJournals(parts) } : fields;
};

export const noteJournalRows = ({ journal_count }: Row, record: InboxRecord): void => {
  if (journal_count) rowCounts.set(record, Number(journal_count));
};
