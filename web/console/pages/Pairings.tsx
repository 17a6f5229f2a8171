import type { JSX } from "preact";
import type { Pairing } from "../../../src/domain/access/Pairing.js";
import { asRequestError, call } from "../lib/api.js";
import { dotted, excerpt } from "../lib/format.js";
import { type PageProps, trimmed } from "../lib/router.js";
import { useSession } from "../lib/session.js";
import { useQuery } from "../lib/useQuery.js";
import { useSteady } from "../lib/useSteady.js";
import { AccountLink, Ago, Button, Heading, QueryState, SearchFilter } from "../ui/basics.js";
import { act, confirmed, toast } from "../ui/dialogs.js";
import { type Column, MOST_ROWS, Omitted, Table } from "../ui/Table.js";

const approve = async ({ code, sender, account }: Pairing): Promise<void> => {
  const text = `${excerpt(sender)} will be able to speak to the agent of ${account}. Anyone can choose any name, so go by the code.`;
  if (await confirmed({ title: `Approve ${code}?`, text, confirm: `Approve ${code}` }))
    await act(call("approvePairing", { code }), `${excerpt(sender)} is paired.`);
};

const remove = ({ code, account }: Pairing, success: string): Promise<unknown> =>
  act(call("revokePairing", { who: code, account }), success);

/** The same request would end an approved pairing, and someone else may have approved it since the row was drawn. */
const refuse = async (pairing: Pairing): Promise<void> => {
  const { code, account } = pairing;
  const open = await call("listPairings", { account, status: "requested" }).catch((error) =>
    toast(`Nothing was changed. ${asRequestError(error).message}`, "bad"),
  );
  if (open?.items.some((one) => one.code === code)) await remove(pairing, `The request ${code} is removed.`);
  else if (open) toast(`The request ${code} is no longer open, and was left alone.`, "warn");
};

const revoke = async (pairing: Pairing): Promise<void> => {
  const sender = excerpt(pairing.sender);
  if (
    await confirmed({
      title: `Revoke ${sender}?`,
      text: `They will be a stranger to ${pairing.account} again.`,
      confirm: "Revoke the pairing",
    })
  )
    await remove(pairing, `${sender} is no longer paired.`);
};

const COLUMNS: ReadonlyArray<Column<Pairing>> = [
  { title: "Code", kind: "state", cell: ({ code }) => <code>{code}</code> },
  { title: "Account", kind: "name", cell: ({ account }) => <AccountLink id={account} /> },
  {
    title: "Sender",
    kind: "wide",
    cell: ({ sender, name, codeUnsent }) => (
      <>
        <bdi>{excerpt(sender)}</bdi>
        <small>{dotted(name && excerpt(name), codeUnsent && "they have not been sent their code")}</small>
      </>
    ),
  },
  { title: "When", kind: "time", cell: ({ at }) => <Ago at={at} /> },
];

const ACTIONS: Column<Pairing> = {
  title: "Actions",
  kind: "actions",
  cell: (pairing) =>
    pairing.status === "approved" ? (
      <Button class="small" onPress={() => revoke(pairing)}>
        Revoke
      </Button>
    ) : (
      <div class="row end">
        <Button class="small" onPress={() => approve(pairing)}>
          Approve
        </Button>
        <Button class="small" onPress={() => refuse(pairing)}>
          Refuse
        </Button>
      </div>
    ),
};

const Section = ({
  title,
  items,
  none,
}: {
  readonly title: string;
  readonly items: ReadonlyArray<Pairing>;
  readonly none: string;
}): JSX.Element => {
  const list = useSteady(items.slice(0, MOST_ROWS), ({ account, code }) => `${account} ${code}`);
  return (
    <>
      <h2>{title}</h2>
      <Table label={title} list={list} columns={[...COLUMNS, useSession().can("operate") && ACTIONS]} none={none} />
      <Omitted total={items.length} />
    </>
  );
};

export const Pairings = ({ fields }: PageProps): JSX.Element => {
  const query = useQuery("listPairings", {});
  const wanted = trimmed(fields.search)?.toLowerCase() ?? "";
  const having = (status: Pairing["status"]): ReadonlyArray<Pairing> =>
    (query.data?.items ?? [])
      .filter(
        (one) =>
          one.status === status && dotted(one.code, one.sender, one.name, one.account).toLowerCase().includes(wanted),
      )
      .sort((a, b) => b.at - a.at);
  return (
    <>
      <Heading title="Pairing" />
      <SearchFilter label="Code, sender or account" />
      <QueryState query={query} />
      {query.data && (
        <div class="stack" key={wanted}>
          <Section
            title="Requests"
            items={having("requested")}
            none={wanted ? "None match." : "Nobody is waiting to be paired."}
          />
          <Section title="Paired" items={having("approved")} none={wanted ? "None match." : "Nobody is paired."} />
        </div>
      )}
    </>
  );
};
