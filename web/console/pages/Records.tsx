// The lists of sends and of inbound events.
import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Page } from "../../../src/domain/admin/Results.js";
import { capitalized, excerpt, number } from "../lib/format.js";
import { cursorsOf, type Fields, hrefOf, type PageProps, setFilter, trimmed } from "../lib/router.js";
import { useSession } from "../lib/session.js";
import { type Query, useQuery } from "../lib/useQuery.js";
import { useSteady } from "../lib/useSteady.js";
import { applyToChosen, applyToMatching } from "../records/applyRemedy.js";
import type { AnyRecord, Kind, ListInput } from "../records/kinds.js";
import { bodyText, Details, RemedyButtons } from "../records/parts.js";
import { AccountField } from "../ui/AccountField.js";
import {
  Ago,
  Badge,
  Button,
  ChatLink,
  Heading,
  type Options,
  QueryState,
  SelectField,
  Switch,
  Tab,
  TextField,
  TraceLink,
  toneOf,
  useBodies,
} from "../ui/basics.js";
import { type Column, Pager, Table } from "../ui/Table.js";

const PAGE_SIZE = 25;
const PERIODS: Options = [
  ["", "Any time"],
  ["15m", "Last 15 minutes"],
  ["1h", "Last hour"],
  ["24h", "Last 24 hours"],
  ["7d", "Last 7 days"],
];

interface ListProps<R> {
  readonly kind: Kind<R>;
  readonly filter: Fields;
}

const StatusTabs = <R,>({ kind, filter }: ListProps<R>): JSX.Element => {
  const { account, to, since } = filter;
  const { summary } = useSession();
  const ofAccount = useQuery("getSummary", account !== undefined && { account }, 3000).data;
  // The gateway counts by account, and by nothing finer.
  const counts: Readonly<Record<string, number>> =
    (!to && !since && (account ? ofAccount : summary)?.[kind.counts]) || {};
  return (
    <nav class="tabs statuses" aria-label="Status">
      {[undefined, ...kind.filters].map((status = "") => (
        <Tab key={status} href={hrefOf(kind.page, { ...filter, status })} isCurrent={(filter.status ?? "") === status}>
          {capitalized(status || "all")}{" "}
          {counts[status] ? <b class={toneOf(status)}>{number(counts[status])}</b> : null}
        </Tab>
      ))}
    </nav>
  );
};

const columnsOf = <R extends AnyRecord>(kind: Kind<R>): ReadonlyArray<Column<R>> => [
  { title: "Status", kind: "state", cell: (record) => <Badge word={kind.stateOf(record)} /> },
  {
    title: "Conversation",
    kind: "name",
    cell: ({ account, to, threadId }) => (
      <>
        {to && <ChatLink {...{ account, to }} />}
        <small>{threadId ? `${account}, thread ${excerpt(threadId)}` : account}</small>
      </>
    ),
  },
  {
    title: "Details",
    kind: "wide",
    cell: (record) => (
      <>
        <Details {...{ kind, record }} />
        {record.body && (
          <p class="body" dir="auto">
            {excerpt(bodyText(record.body))}
          </p>
        )}
        <small>
          <TraceLink id={record.id} />
        </small>
      </>
    ),
  },
  { title: "When", kind: "time", cell: (record) => <Ago at={kind.timeOf(record)} /> },
];

interface ListingProps<R> extends ListProps<R> {
  readonly cursor: string | undefined;
  readonly bodies: true | undefined;
}

const Listing = <R extends AnyRecord>({ kind, filter, cursor, bodies }: ListingProps<R>): JSX.Element => {
  const mayChange = useSession().can("operate");
  const [chosen, setChosen] = useState<ReadonlyArray<string>>([]);
  const query = useQuery(kind.operation, { ...filter, cursor, bodies, limit: PAGE_SIZE } as ListInput) as Query<
    Page<R>
  >;
  const list = useSteady(query.data?.items, ({ id }) => id, chosen.length > 0);
  const selectable =
    list.rows?.filter((record) => !list.isGone(record) && kind.remedies.some(({ suits }) => suits(record))) ?? [];
  const picked = selectable.filter(({ id }) => chosen.includes(id));

  // Ticked rows keep the list still, so ticks must not outlast their rows.
  useEffect(() => {
    if (list.rows && picked.length < chosen.length) setChosen(picked.map(({ id }) => id));
  });

  const checkbox = (label: string, records: ReadonlyArray<R>): JSX.Element => {
    const ids = records.map(({ id }) => id);
    const count = picked.filter(({ id }) => ids.includes(id)).length;
    const isAll = count > 0 && count === ids.length;
    const toggle = (): void => setChosen([...chosen.filter((id) => !ids.includes(id)), ...(isAll ? [] : ids)]);
    return (
      <input type="checkbox" aria-label={label} checked={isAll} indeterminate={count > 0 && !isAll} onChange={toggle} />
    );
  };
  const pick: Column<R> = {
    title: "Select",
    kind: "pick",
    cell: (record) => selectable.includes(record) && <Switch>{checkbox(`Select ${record.id}`, [record])}</Switch>,
  };
  const actions: Column<R> = {
    title: "Actions",
    kind: "actions",
    cell: (record) => <RemedyButtons {...{ kind, record }} />,
  };

  const bulkButtons = kind.remedies.map((remedy) => {
    const { label, labelForAll = `${label} all`, suits, filters } = remedy;
    const suited = picked.filter(suits);
    const onChosen = async (): Promise<unknown> => (await applyToChosen(kind, remedy, suited)) && setChosen([]);
    if (picked.length > 0)
      return (
        suited.length > 0 && <Button key={`${label} chosen`} onPress={onChosen}>{`${label} (${suited.length})`}</Button>
      );
    const onAll = (): Promise<void> => applyToMatching(kind, remedy, filter);
    return (
      filters.includes(filter.status ?? "") && (
        <Button key={label} onPress={onAll}>
          {labelForAll}
        </Button>
      )
    );
  });
  const isFiltered = cursor !== undefined || Object.values(filter).some(Boolean);

  return (
    <>
      {mayChange && (
        <div class="row toolbar">
          <Switch>
            {checkbox("Select this page", selectable)}{" "}
            {picked.length > 0 ? `${picked.length} selected` : "Select this page"}
          </Switch>
          {bulkButtons}
        </div>
      )}
      <QueryState query={query} />
      <Table
        label={kind.title}
        list={list}
        columns={[mayChange && pick, ...columnsOf(kind), mayChange && actions]}
        none={isFiltered ? `No ${kind.noun}s match.` : `No ${kind.noun}s yet.`}
      />
      {/* The next page follows the rows on show, which may be older than the latest. */}
      <Pager next={query.data?.next && list.rows?.at(-1)?.id} />
    </>
  );
};

export const Records = <R extends AnyRecord>({ kind, fields }: PageProps & { readonly kind: Kind<R> }): JSX.Element => {
  const [bodies, bodiesSwitch] = useBodies();
  const filter = {
    status: fields.status,
    account: trimmed(fields.account),
    to: trimmed(fields.to),
    since: fields.since,
  };
  const cursor = cursorsOf(fields).at(-1);
  return (
    <>
      <Heading title={kind.title}>{bodiesSwitch}</Heading>
      <StatusTabs {...{ kind, filter }} />
      <div class="filters">
        <AccountField value={fields.account} onValue={(account) => setFilter({ account })} />
        <TextField label="Conversation" placeholder="Any" value={fields.to} onValue={(to) => setFilter({ to })} />
        <SelectField label="Since" options={PERIODS} value={fields.since} onValue={(since) => setFilter({ since })} />
      </div>
      <Listing key={JSON.stringify([filter, cursor])} {...{ kind, filter, cursor, bodies }} />
    </>
  );
};
