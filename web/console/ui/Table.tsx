import type { ComponentChildren, JSX } from "preact";
import { number } from "../lib/format.js";
import { cursorsOf, hrefOf, route } from "../lib/router.js";
import { type Steady, showLatest } from "../lib/useSteady.js";
import { Button, Empty, GoneContext } from "./basics.js";

export interface Column<Row> {
  readonly title: string;
  /** Sets its width, and its place in the card that a row becomes on a phone. */
  readonly kind?: "pick" | "state" | "name" | "wide" | "time" | "actions";
  readonly cell: (row: Row) => ComponentChildren;
}

interface TableProps<Row> {
  readonly label: string;
  readonly columns: ReadonlyArray<Column<Row> | false>;
  readonly list: Steady<Row>;
  /** Shown in place of an empty table. */
  readonly none: ComponentChildren;
}

export const Table = <Row,>({ label, columns: given, list, none }: TableProps<Row>): JSX.Element | null => {
  const { rows, keyOf, isBehind, touch, isGone } = list;
  const columns = given.filter((column) => column !== false);
  if (rows === undefined) return null;
  if (rows.length === 0) return <Empty>{none}</Empty>;
  return (
    <div class="card flush steady">
      {isBehind && (
        <Button class="behind" onPress={showLatest}>
          Show changes
        </Button>
      )}
      <table aria-label={label}>
        <thead>
          <tr>
            {columns.map(({ title, kind }) => (
              <th key={title} scope="col" class={kind}>
                <span class={kind === "pick" || kind === "actions" ? "unseen" : undefined}>{title}</span>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={keyOf(row)} class={isGone(row) ? "gone" : undefined}>
              <GoneContext.Provider value={isGone(row)}>
                {columns.map(({ title, kind, cell }) => (
                  <td
                    key={title}
                    class={kind}
                    data-title={title}
                    onClickCapture={kind === "actions" ? () => touch(row) : undefined}
                  >
                    {cell(row)}
                  </td>
                ))}
              </GoneContext.Provider>
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
};

interface PagerProps {
  readonly next: string | undefined;
  readonly labels?: readonly [first: string, previous: string, next: string];
}

export const Pager = ({ next, labels = ["Newest", "Newer", "Older"] }: PagerProps): JSX.Element | null => {
  const { page, fields } = route.use();
  const cursors = cursorsOf(fields);
  if (next === undefined && cursors.length === 0) return null;
  const targets = [cursors.length > 0 && [], cursors.length > 0 && cursors.slice(0, -1), next && [...cursors, next]];
  return (
    <nav class="row end" aria-label="Pages">
      <small>Page {cursors.length + 1}</small>
      {targets.map((pages, index) => (
        <a
          key={labels[index]}
          class="button"
          href={pages ? hrefOf(page, { ...fields, after: pages.join() }) : undefined}
        >
          {labels[index]}
        </a>
      ))}
    </nav>
  );
};

/** For lists that the gateway gives whole. */
export const MOST_ROWS = 100;

export const Omitted = ({ total = 0 }: { readonly total: number | undefined }): JSX.Element | null =>
  total > MOST_ROWS ? (
    <small>
      The first {MOST_ROWS} of {number(total)} are shown.
    </small>
  ) : null;
