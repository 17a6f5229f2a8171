import type { JSX } from "preact";
import type { AccountPage, AccountSummary, ListAccounts } from "../../../src/domain/admin/AccountRequests.js";
import { call } from "../lib/api.js";
import { capitalized, counted, dotted, duration, excerpt, number, spaced } from "../lib/format.js";
import { cursorsOf, hrefOf, type PageProps, setFilter, trimmed } from "../lib/router.js";
import { now, useSession } from "../lib/session.js";
import { type Query, useQuery } from "../lib/useQuery.js";
import { useSteady } from "../lib/useSteady.js";
import { EVENTS, SENDS } from "../records/kinds.js";
import {
  AccountLink,
  Ago,
  Badge,
  Button,
  Heading,
  type Options,
  QueryState,
  SelectField,
  TextField,
  TraceLink,
  toneOf,
} from "../ui/basics.js";
import { act, confirmed } from "../ui/dialogs.js";
import { type Column, Pager, Table } from "../ui/Table.js";

const STATES = ["connected", "starting", "reconnecting", "parked", "paused", "standby", "removed"] as const;
const STATE_OPTIONS: Options = [["", "Any"], ...STATES.map((state) => [state, capitalized(state)] as const)];

interface AccountProps {
  readonly account: AccountSummary;
}

/** Green means that work is flowing, and not just that there is a connection. */
export const AccountState = ({ account: { state, problems } }: AccountProps): JSX.Element => (
  <Badge word={state === "connected" && problems.length > 0 ? "needs attention" : state} />
);

export const Backlog = ({ account }: AccountProps): JSX.Element => {
  const { sends, events } = account;
  const [oldest] = [sends.oldest ?? [], events.oldest ?? []].flat().sort((a, b) => a.createdAt - b.createdAt);
  const links = [SENDS, EVENTS].flatMap(({ page, noun, counts, filters }) =>
    Object.entries(account[counts]).map(
      ([status, count]) =>
        filters.includes(status) &&
        typeof count === "number" &&
        count > 0 && (
          <a key={page + status} class={`badge ${toneOf(status)}`} href={hrefOf(page, { status, account: account.id })}>
            {counted(count, `${status} ${noun}`)}
          </a>
        ),
    ),
  );
  return (
    <>
      {links.some(Boolean) ? <div class="row snug">{links}</div> : <small>None</small>}
      {oldest && (
        <small>
          <TraceLink id={oldest.id}>The oldest has waited {duration(Math.max(0, now() - oldest.createdAt))}</TraceLink>
        </small>
      )}
    </>
  );
};

const pause = async (id: string): Promise<unknown> => {
  const text = "It disconnects until it is resumed, across restarts too. Sends are still accepted, and wait.";
  return (
    (await confirmed({ title: `Pause ${id}?`, text, confirm: `Pause ${id}` })) &&
    act(call("pauseAccount", { id }), `${id} is paused.`)
  );
};

const resume = (id: string): Promise<unknown> => act(call("resumeAccount", { id }), `${id} is resumed.`);

export const PauseButton = ({
  account: { id, state },
  small,
}: AccountProps & { readonly small?: boolean }): JSX.Element | null => {
  const [label, action] = state === "paused" ? ["Resume", resume] : ["Pause", pause];
  return state === "removed" ? null : (
    <Button class={small ? "small" : undefined} label={`${label} ${id}`} onPress={() => action(id)}>
      {label}
    </Button>
  );
};

const COLUMNS: ReadonlyArray<Column<AccountSummary>> = [
  { title: "State", kind: "state", cell: (account) => <AccountState account={account} /> },
  {
    title: "Account",
    kind: "name",
    cell: ({ id, channel, identity, installation, node }) => (
      <>
        <AccountLink id={id} />
        <small>{dotted(channel, installation?.workspaceName ?? identity, node)}</small>
      </>
    ),
  },
  {
    title: "Notes",
    kind: "wide",
    cell: ({ problems, warnings, guarantee }) => (
      <>
        {[...problems.map(({ message, remedy }) => message.replace(` ${remedy}`, "")), ...warnings].map((note) => (
          <p key={note}>{excerpt(note)}</p>
        ))}
        {problems.length === 0 && <small>{guarantee}</small>}
      </>
    ),
  },
  { title: "Backlog", cell: (account) => <Backlog account={account} /> },
  {
    title: "Last receive",
    kind: "time",
    cell: ({ lastReceiveAt }) => (lastReceiveAt ? <Ago at={lastReceiveAt} /> : "–"),
  },
];

const ACTIONS: Column<AccountSummary> = {
  title: "Actions",
  kind: "actions",
  cell: (account) => <PauseButton account={account} small />,
};

interface AccountTableProps {
  readonly query: Query<AccountPage>;
  readonly none: string;
  /** Not on the overview, where a new problem pushes the table down at any time. */
  readonly hasActions?: boolean;
}

export const AccountTable = ({ query, none, hasActions = false }: AccountTableProps): JSX.Element => {
  const list = useSteady(query.data?.items, ({ id }) => id);
  // With no buttons there is nothing to hold still for, and a state that is out of date would mislead.
  const shown = hasActions ? list : { ...list, rows: query.data?.items, isBehind: false };
  return (
    <>
      <QueryState query={query} />
      <Table label="Accounts" list={shown} columns={[...COLUMNS, hasActions && ACTIONS]} none={none} />
    </>
  );
};

export const Accounts = ({ fields }: PageProps): JSX.Element => {
  const { can } = useSession();
  const { problemKind } = fields;
  const filter = { search: trimmed(fields.search), state: fields.state as ListAccounts["state"], problemKind };
  const query = useQuery("listAccounts", { ...filter, cursor: cursorsOf(fields).at(-1), limit: 25 }, 2000);
  const { total, withProblems = 0, next } = query.data ?? {};
  return (
    <>
      <Heading title="Accounts">
        {can("accounts") && (
          <a class="button" href={hrefOf("account")}>
            Add an account
          </a>
        )}
      </Heading>
      <div class="filters">
        <TextField
          label="Name"
          type="search"
          placeholder="Any"
          value={fields.search}
          onValue={(search) => setFilter({ search })}
        />
        <SelectField
          label="State"
          options={STATE_OPTIONS}
          value={fields.state}
          onValue={(state) => setFilter({ state })}
        />
        {problemKind && (
          <Button onPress={() => setFilter({ problemKind: undefined })}>{`Clear “${spaced(problemKind)}”`}</Button>
        )}
      </div>
      <small>
        {total === undefined
          ? "…"
          : `${counted(total, "account")}, ${number(withProblems)} with problems. Those come first.`}
      </small>
      <AccountTable query={query} none="No accounts match." hasActions={can("operate")} />
      <Pager next={next} labels={["First", "Previous", "Next"]} />
    </>
  );
};
