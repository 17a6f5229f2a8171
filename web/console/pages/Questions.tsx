// What waits for a person: agents' questions, and conversations that are with staff.
import type { JSX } from "preact";
import { call, type Item } from "../lib/api.js";
import { capitalized, excerpt } from "../lib/format.js";
import { type PageProps, setFilter, trimmed } from "../lib/router.js";
import { useSession } from "../lib/session.js";
import { useQuery } from "../lib/useQuery.js";
import { useSteady } from "../lib/useSteady.js";
import { AccountField } from "../ui/AccountField.js";
import { Ago, Button, ChatLink, Heading, QueryState, TraceLink, useBodies } from "../ui/basics.js";
import { act, confirmed } from "../ui/dialogs.js";
import { type Column, MOST_ROWS, Omitted, Table } from "../ui/Table.js";

type Question = Item<"listQuestions">;
type Handoff = Item<"listHandoffs">;

const PERSON: Column<Question | Handoff> = {
  title: "Conversation",
  kind: "name",
  cell: ({ account, to, sender, senderName }) => (
    <>
      <ChatLink {...{ account, to }}>{excerpt(senderName ?? sender)}</ChatLink>
      <small>{account}</small>
    </>
  ),
};

const StaffChat = ({ place }: { readonly place: Handoff["staff"] }): JSX.Element => (
  <>
    staff{place && " in "}
    {place && <ChatLink {...place} />}
  </>
);

const QUESTION_COLUMNS: ReadonlyArray<Column<Question>> = [
  PERSON,
  {
    title: "Question",
    kind: "wide",
    cell: ({ kind, code, eventId, ofStaff, askedIn, text }) => (
      <>
        <p>
          <TraceLink id={eventId}>
            {capitalized(kind)} {code}
          </TraceLink>
          , put to {ofStaff ? <StaffChat place={askedIn} /> : "the conversation"}
        </p>
        {text && <p class="body">{excerpt(text)}</p>}
      </>
    ),
  },
  { title: "Asked", kind: "time", cell: ({ askedAt }) => <Ago at={askedAt} /> },
  { title: "Times out", kind: "time", cell: ({ expiresAt }) => <Ago at={expiresAt} /> },
];

const HANDOFF_COLUMNS: ReadonlyArray<Column<Handoff>> = [
  PERSON,
  {
    title: "Hand-off",
    kind: "wide",
    cell: ({ code, eventId, staff }) => (
      <p>
        <TraceLink id={eventId}>Hand-off {code}</TraceLink>, with <StaffChat place={staff} />
      </p>
    ),
  },
  { title: "Opened", kind: "time", cell: ({ openedAt }) => <Ago at={openedAt} /> },
  { title: "Last message", kind: "time", cell: ({ lastActiveAt }) => <Ago at={lastActiveAt} /> },
];

const release = async ({ code, account, sender }: Handoff): Promise<void> => {
  const title = `Give ${excerpt(sender)} back to the agent of ${account}?`;
  if (
    await confirmed({
      title,
      text: "They and the staff chat are both told that the hand-off is over.",
      confirm: "Release the hand-off",
    })
  )
    await act(call("releaseHandoff", { code }), "The conversation is back with its agent.");
};

const RELEASE: Column<Handoff> = {
  title: "Actions",
  kind: "actions",
  cell: (handoff) => (
    <Button class="small" onPress={() => release(handoff)}>
      Release
    </Button>
  ),
};

export const Questions = ({ fields }: PageProps): JSX.Element => {
  const { can } = useSession();
  const [bodies, bodiesSwitch] = useBodies();
  const account = trimmed(fields.account);
  const questions = useQuery("listQuestions", { account, bodies }, 2000);
  const handoffs = useQuery("listHandoffs", { account }, 2000);
  const questionList = useSteady(questions.data?.items.slice(0, MOST_ROWS), ({ eventId }) => eventId);
  const handoffList = useSteady(handoffs.data?.items.slice(0, MOST_ROWS), ({ code }) => code);
  return (
    <>
      <Heading title="Questions and hand-offs">{bodiesSwitch}</Heading>
      <div class="filters">
        <AccountField value={fields.account} onValue={(id) => setFilter({ account: id })} />
      </div>
      <h2>Open questions</h2>
      <QueryState query={questions} />
      <Table
        label="Open questions"
        list={questionList}
        columns={QUESTION_COLUMNS}
        none="No agent is waiting for an answer."
      />
      <Omitted total={questions.data?.items.length} />
      <h2>Hand-offs</h2>
      <QueryState query={handoffs} />
      <Table
        label="Hand-offs"
        list={handoffList}
        columns={[...HANDOFF_COLUMNS, can("operate") && RELEASE]}
        none="No conversation is with staff."
      />
      <Omitted total={handoffs.data?.items.length} />
    </>
  );
};
