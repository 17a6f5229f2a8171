// Finds a person or a chat. The search box leads here, so this also looks for a message with that id.
import type { JSX } from "preact";
import type { Item } from "../lib/api.js";
import { counted, dotted, excerpt, fullDate } from "../lib/format.js";
import { type PageProps, setFilter, trimmed } from "../lib/router.js";
import { useQuery } from "../lib/useQuery.js";
import { useSteady } from "../lib/useSteady.js";
import { AccountField } from "../ui/AccountField.js";
import { AccountLink, Ago, ChatLink, Heading, QueryState, TraceLink } from "../ui/basics.js";
import { type Column, Table } from "../ui/Table.js";

const EVERY_MS = 5000;

const COLUMNS: ReadonlyArray<Column<Item<"listConversations">>> = [
  {
    title: "Conversation",
    kind: "wide",
    cell: ({ account, to, label, sender, senderName }) => {
      const title = label ?? (sender === to ? senderName : undefined) ?? to;
      return (
        <>
          <ChatLink {...{ account, to }}>{excerpt(title)}</ChatLink>
          <small>
            {excerpt(dotted(title !== to && to, sender && sender !== to && `from ${senderName ?? sender}`))}
          </small>
        </>
      );
    },
  },
  { title: "Account", kind: "name", cell: ({ account }) => <AccountLink id={account} /> },
  { title: "Latest", kind: "time", cell: ({ lastAt }) => <Ago at={lastAt} /> },
];

export const Conversations = ({ fields }: PageProps): JSX.Element => {
  const [search, account] = [trimmed(fields.search), trimmed(fields.account)];
  const query = useQuery("listConversations", { search, account, limit: 50 }, EVERY_MS);
  const traced = useQuery("trace", search !== undefined && { id: search, account }, EVERY_MS).data;
  const list = useSteady(query.data?.items, (one) => `${one.account} ${one.to}`);
  const { more, searchedSince } = query.data ?? {};
  return (
    <>
      <Heading title={search ? `Search for “${excerpt(search)}”` : "Conversations"} />
      <div class="filters">
        <AccountField value={fields.account} onValue={(id) => setFilter({ account: id })} />
      </div>
      {search && traced?.stories && (
        <p class="notice plain">
          <TraceLink id={search}>
            Trace {traced.more ? "the messages" : counted(traced.stories.length, "message")} with this id
          </TraceLink>
        </p>
      )}
      <QueryState query={query} />
      <Table
        label="Conversations"
        list={list}
        columns={COLUMNS}
        none={search ? "No conversation matches." : "No conversations yet."}
      />
      {more && <small>There are more. Search for a name or an address, or choose an account.</small>}
      {searchedSince !== undefined && (
        <small>What is older than {fullDate(searchedSince)} is found only by its whole address.</small>
      )}
    </>
  );
};
