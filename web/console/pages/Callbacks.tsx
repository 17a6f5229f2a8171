import type { JSX } from "preact";
import type { CallbackDelivery, CallbackReceiver } from "../../../src/domain/admin/Callbacks.js";
import { call } from "../lib/api.js";
import { counted, excerpt, number } from "../lib/format.js";
import { hrefOf, type PageProps } from "../lib/router.js";
import { useQuery } from "../lib/useQuery.js";
import { useSteady } from "../lib/useSteady.js";
import { AccountLink, Ago, Badge, Button, Heading, QueryState, TraceLink } from "../ui/basics.js";
import { act, confirmed } from "../ui/dialogs.js";
import { type Column, MOST_ROWS, Table } from "../ui/Table.js";
import { isWaybillId } from "./Trace.js";

/** The gateway counts no further. */
const MOST_COUNTED = 1000;

const amount = (count: number): string => `${number(count)}${count >= MOST_COUNTED ? "+" : ""}`;

const replay = async ({ id, failed, pending }: CallbackReceiver): Promise<void> => {
  const question = {
    title: `Post all failed and pending callbacks to ${id} now?`,
    text: `There are ${amount(failed)} failed and ${amount(pending)} pending at present.`,
    warnings: ["The receiver may have taken some already. Each keeps its webhook-id, by which it can tell."],
    confirm: "Post them now",
  };
  if (await confirmed(question)) await act(call("replayCallbacks", { id }), `The callbacks of ${id} are queued.`);
};

const discard = async ({ id, failed }: CallbackReceiver): Promise<void> => {
  const text = `There are ${amount(failed)} at present. They are never posted. This cannot be undone.`;
  if (await confirmed({ title: `Delete all failed callbacks of ${id}?`, text, confirm: "Delete them" }))
    await act(call("discardCallbacks", { id }), `The failed callbacks of ${id} are deleted.`);
};

const stateOf = ({ failingSince, failed, lastSuccessAt }: CallbackReceiver): string => {
  if (failingSince !== undefined) return "failing";
  if (failed > 0) return "needs attention";
  return lastSuccessAt === undefined ? "nothing posted" : "delivered";
};

const RECEIVER_COLUMNS: ReadonlyArray<Column<CallbackReceiver>> = [
  { title: "State", kind: "state", cell: (receiver) => <Badge word={stateOf(receiver)} /> },
  {
    title: "Receiver",
    kind: "name",
    cell: ({ id, origin }) => (
      <>
        <a href={hrefOf("callbacks", { receiver: id })}>{id}</a>
        <small>{origin}</small>
      </>
    ),
  },
  {
    title: "Backlog",
    kind: "wide",
    cell: ({ pending, failed, error }) => (
      <>
        {amount(pending)} pending, {amount(failed)} failed
        {error && <small>{excerpt(error)}</small>}
      </>
    ),
  },
  {
    title: "Last success",
    kind: "time",
    cell: ({ lastSuccessAt }) => (lastSuccessAt ? <Ago at={lastSuccessAt} /> : "never"),
  },
  {
    title: "Actions",
    kind: "actions",
    cell: (receiver) => (
      <div class="row end">
        {receiver.failed + receiver.pending > 0 && (
          <Button class="small" onPress={() => replay(receiver)}>
            Replay
          </Button>
        )}
        {receiver.failed > 0 && (
          <Button class="small" onPress={() => discard(receiver)}>
            Discard
          </Button>
        )}
      </div>
    ),
  },
];

const DELIVERY_COLUMNS: ReadonlyArray<Column<CallbackDelivery>> = [
  { title: "Type", kind: "name", cell: ({ type }) => <code>{type}</code> },
  {
    title: "About",
    kind: "wide",
    cell: ({ subject, attempts, error }) => (
      <>
        {isWaybillId(subject) ? <TraceLink id={subject} /> : <AccountLink id={subject} />}
        <small>
          {counted(attempts, "attempt")}
          {error && `: ${excerpt(error)}`}
        </small>
      </>
    ),
  },
  { title: "Queued", kind: "time", cell: ({ queuedAt }) => <Ago at={queuedAt} /> },
  {
    title: "Next try",
    kind: "time",
    cell: ({ nextAttemptAt }) => (nextAttemptAt ? <Ago at={nextAttemptAt} /> : "none"),
  },
];

export const Callbacks = ({ fields }: PageProps): JSX.Element => {
  const receivers = useQuery("listCallbacks", {}, 2000);
  const id = fields.receiver ?? receivers.data?.items.find(({ failed, pending }) => failed + pending > 0)?.id;
  const deliveries = useQuery("listCallbackDeliveries", id !== undefined && { id, limit: MOST_ROWS }, 2000);
  const receiverList = useSteady(receivers.data?.items, (receiver) => receiver.id);
  const deliveryList = useSteady(deliveries.data?.items, (delivery) => delivery.id);
  return (
    <>
      <Heading title="Callbacks" />
      <QueryState query={receivers} />
      <Table
        label="Receivers"
        list={receiverList}
        columns={RECEIVER_COLUMNS}
        none="No receiver is configured. Add one under callbacks in the config file."
      />
      {id !== undefined && (
        <>
          <h2>Not yet taken by {id}</h2>
          <QueryState query={deliveries} />
          <Table label="Deliveries" list={deliveryList} columns={DELIVERY_COLUMNS} none="It has taken everything." />
          {deliveryList.rows?.length === MOST_ROWS && <small>Only the first {MOST_ROWS} are shown.</small>}
        </>
      )}
    </>
  );
};
