import * as Record from "effect/Record";
import type { Change } from "../../services/ports/store/Change.js";
import type { Cells, Columns, Dialect } from "./Database.js";

export type ChangeOf<Tag extends Change["_tag"]> = Extract<Change, { readonly _tag: Tag }>;

/** One SQL statement that applies every change of one kind in a commit. It reads the changes from a table `v`. */
export interface Statement<C> {
  readonly bind: ReturnType<Dialect["overRows"]>;
  /** The change's row in `v`, or `undefined` if the statement does not apply to it. */
  readonly row: (change: C) => Cells | undefined;
}

export interface ChangeWriter<C> {
  /** If there is a `guard`, one of these must return `id` for each row that it wrote. It may also return `status`. */
  readonly statements: ReadonlyArray<Statement<C>>;
  /** The `id` that a statement must return. If none does, the whole write fails with `Conflict`. */
  readonly guard?: (change: C) => string;
  /** Identifies the row that is changed. One statement cannot change a row twice, so a second change waits for the next commit. */
  readonly touches?: (change: C) => string | undefined;
}

export type ChangeWriters = { readonly [Tag in Change["_tag"]]: ChangeWriter<ChangeOf<Tag>> };

/**
 * `cellsOf` gives a change's row in `v`, with the same columns in the same order each time. The first is never null.
 * `integers` names the BIGINT columns, and the others are TEXT.
 */
export const statement = <C, Name extends string>(
  dialect: Dialect,
  cellsOf: (change: C) => Cells<Name>,
  integers: ReadonlyArray<NoInfer<Name>>,
  sql: string,
  applies?: (change: C) => boolean,
): Statement<C> => {
  const columnsOf = (cells: Cells): Columns =>
    Record.map(cells, (_, name) => (integers.includes(name as Name) ? "BIGINT" : "TEXT"));
  let bind: Statement<C>["bind"] | undefined;
  return {
    bind: (rows) => {
      bind ??= dialect.overRows(columnsOf(rows[0] ?? {}), sql);
      return bind(rows);
    },
    row: applies ? (change) => (applies(change) ? cellsOf(change) : undefined) : cellsOf,
  };
};

/** Must come before any statement that adds rows to a conversation's queue. See `Dialect.laneLock`. */
export const lockLanes = <C>(
  dialect: Dialect,
  table: string,
  laneOf: (change: C) => { readonly accountId: string; readonly conversation: string },
  applies?: (change: C) => boolean,
): ReadonlyArray<Statement<C>> => {
  const cellsOf = (change: C): Cells => ({
    account: laneOf(change).accountId,
    conversation: laneOf(change).conversation,
  });
  return dialect.laneLock ? [statement(dialect, cellsOf, [], dialect.laneLock(table), applies)] : [];
};

/** A condition: the conversation of `v`'s row has nothing queued in `table`, so the row can be inserted as claimed. */
export const laneIsEmpty = (table: string): string =>
  `NOT EXISTS (SELECT 1 FROM ${table} o WHERE o.account = v.account AND o.conversation = v.conversation AND o.queued = 1)`;
