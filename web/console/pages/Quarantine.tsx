import type { JSX } from "preact";
import type { QuarantinedRow } from "../../../src/domain/admin/QuarantinedRow.js";
import { call } from "../lib/api.js";
import { excerpt } from "../lib/format.js";
import { useSession } from "../lib/session.js";
import { useQuery } from "../lib/useQuery.js";
import { useSteady } from "../lib/useSteady.js";
import { Ago, Badge, Button, Heading, QueryState } from "../ui/basics.js";
import { act, confirmed } from "../ui/dialogs.js";
import { type Column, MOST_ROWS, Omitted, Table } from "../ui/Table.js";

const restore = async ({ id }: QuarantinedRow): Promise<void> => {
  const text = "If the row can now be read, its work goes on. A send that was waiting is sent.";
  if (await confirmed({ title: `Restore ${id}?`, text, confirm: "Restore the row" }))
    await act(call("restoreQuarantined", { id }), "The row is restored.");
};

const discard = async ({ id }: QuarantinedRow): Promise<void> => {
  const text = "The row is deleted. This cannot be undone.";
  if (await confirmed({ title: `Discard ${id}?`, text, confirm: "Delete the row" }))
    await act(call("discardQuarantined", { id }), "The row is deleted.");
};

const COLUMNS: ReadonlyArray<Column<QuarantinedRow>> = [
  { title: "Kind", kind: "state", cell: ({ kind }) => <Badge word={kind === "intent" ? "send" : kind} /> },
  { title: "Account", kind: "name", cell: ({ account }) => account ?? "–" },
  {
    title: "What is wrong",
    kind: "wide",
    cell: ({ id, reason }) => (
      <>
        {excerpt(reason)}
        <small>
          <code>{id}</code>
        </small>
      </>
    ),
  },
  { title: "Found", kind: "time", cell: ({ foundAt }) => <Ago at={foundAt} /> },
];

const ACTIONS: Column<QuarantinedRow> = {
  title: "Actions",
  kind: "actions",
  cell: (row) => (
    <div class="row end">
      <Button class="small" onPress={() => restore(row)}>
        Restore
      </Button>
      <Button class="small" onPress={() => discard(row)}>
        Discard
      </Button>
    </div>
  ),
};

export const Quarantine = (): JSX.Element => {
  const query = useQuery("listQuarantined", {}, 3000);
  const list = useSteady(query.data?.items.slice(0, MOST_ROWS), ({ id }) => id);
  return (
    <>
      <Heading title="Quarantine" />
      <small>
        Stored rows that could not be read. Queues and lists skip them. Restore one after a repair or an upgrade.
      </small>
      <QueryState query={query} />
      <Table
        label="Quarantined rows"
        list={list}
        columns={[...COLUMNS, useSession().can("root") && ACTIONS]}
        none="No row is set aside."
      />
      <Omitted total={query.data?.items.length} />
    </>
  );
};
