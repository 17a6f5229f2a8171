import type { Change } from "../../services/ports/store/Change.js";
import type { Cell, Cells, Columns, Dialect } from "./Database.js";

export type ChangeOf<Tag extends Change["_tag"]> = Extract<Change, { readonly _tag: Tag }>;

/** One set-based statement, which applies every change of a kind in a commit. Its rows are the table `v`. */
export interface Statement<C> {
  readonly bind: ReturnType<Dialect["overRows"]>;
  /** None where the statement has nothing to do for this change. */
  readonly row: (change: C) => Cells | undefined;
}

export interface ChangeWriter<C> {
  /** One statement of a guarded change returns `id`, and may return `status`, for each row that passed. */
  readonly statements: ReadonlyArray<Statement<C>>;
  /** The `id` that must come back for the write to stand. */
  readonly guard?: (change: C) => string;
  /** The row that it changes. One statement cannot change a row twice, so a second change waits for the next commit. */
  readonly touches?: (change: C) => string;
}

export type ChangeWriters = { readonly [Tag in Change["_tag"]]: ChangeWriter<ChangeOf<Tag>> };

/** `fields` gives each column of `v` its type and its value. */
export const statement = <C>(
  dialect: Dialect,
  fields: Readonly<Record<string, readonly ["TEXT" | "BIGINT", (change: C) => Cell]>>,
  sql: string,
  applies?: (change: C) => boolean,
): Statement<C> => {
  const columns: Columns = Object.fromEntries(Object.entries(fields).map(([name, [type]]) => [name, type]));
  const cells = Object.values(fields).map(([, cell]) => cell);
  return {
    bind: dialect.overRows(columns, sql),
    row: (change) => (applies === undefined || applies(change) ? cells.map((cell) => cell(change)) : undefined),
  };
};

/** Goes before a statement that adds to lanes. */
export const lockLanes = <C>(
  dialect: Dialect,
  table: string,
  laneOf: (change: C) => { readonly accountId: string; readonly conversation: string },
  applies?: (change: C) => boolean,
): ReadonlyArray<Statement<C>> => {
  const fields = {
    account: ["TEXT", (change: C) => laneOf(change).accountId],
    conversation: ["TEXT", (change: C) => laneOf(change).conversation],
  } as const;
  return dialect.laneLock ? [statement(dialect, fields, dialect.laneLock(table), applies)] : [];
};

/** True when the lane of `v`'s row has no work in `table`, so that the row can be stored already claimed. */
export const laneIsEmpty = (table: string): string =>
  `NOT EXISTS (SELECT 1 FROM ${table} o WHERE o.account = v.account AND o.conversation = v.conversation AND o.queued = 1)`;
