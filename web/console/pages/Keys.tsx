import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { ApiKey, CreatedApiKey } from "../../../src/domain/access/ApiKey.js";
import type { AccessScope } from "../../../src/domain/access/Principal.js";
import { call } from "../lib/api.js";
import { dotted, excerpt, number } from "../lib/format.js";
import { type PageProps, trimmed } from "../lib/router.js";
import { refresh, useQuery } from "../lib/useQuery.js";
import { showLatest, useSteady } from "../lib/useSteady.js";
import { Ago, Button, Heading, QueryState, SearchFilter, Switch, TextField } from "../ui/basics.js";
import { act, confirmed } from "../ui/dialogs.js";
import { Form } from "../ui/Form.js";
import { type Column, MOST_ROWS, Omitted, Table } from "../ui/Table.js";

const SCOPES: Readonly<Record<AccessScope, string>> = {
  send: "send, edit and delete messages",
  read: "see status, lists and traces",
  bodies: "see what messages say",
  operate: "retry, cancel, pause and pair",
  accounts: "add, change and remove accounts",
};

const revoke = async ({ id, name }: ApiKey): Promise<void> => {
  const text = `Every request with ${id} is refused from now on. This cannot be undone.`;
  if (await confirmed({ title: `Revoke the key “${name}”?`, text, confirm: "Revoke the key" }))
    await act(call("revokeKey", { id }), `${name} is revoked.`);
};

const COLUMNS: ReadonlyArray<Column<ApiKey>> = [
  {
    title: "Key",
    kind: "wide",
    cell: ({ id, name }) => (
      <>
        <strong>{name}</strong>
        <small>
          <code>{id}</code>
        </small>
      </>
    ),
  },
  { title: "Accounts", cell: ({ accounts }) => (accounts[0] === "*" ? "All" : excerpt(accounts.join(", "))) },
  {
    title: "Scopes",
    cell: ({ scopes, rateLimit }) => (
      <>
        {scopes.join(", ")}
        <small>{number(rateLimit)} requests a minute</small>
      </>
    ),
  },
  { title: "Last used", kind: "time", cell: ({ lastUsedAt }) => (lastUsedAt ? <Ago at={lastUsedAt} /> : "never") },
  {
    title: "Actions",
    kind: "actions",
    cell: (key) => (
      <Button class="small" onPress={() => revoke(key)}>
        Revoke
      </Button>
    ),
  },
];

const EMPTY = { name: "", accounts: "", scopes: [] as ReadonlyArray<AccessScope> };

const reveal = (element: HTMLElement | null): void => {
  element?.scrollIntoView({ block: "nearest" });
};

const NewKey = (): JSX.Element => {
  const [draft, setDraft] = useState(EMPTY);
  const [created, setCreated] = useState<CreatedApiKey>();
  const { name, accounts, scopes } = draft;
  const create = async (): Promise<void> => {
    setCreated(await call("createKey", { name, scopes, accounts: accounts.split(/[\s,]+/).filter(Boolean) }));
    setDraft(EMPTY);
    await refresh();
    showLatest();
  };
  const toggle = (scope: AccessScope): void =>
    setDraft({ ...draft, scopes: scopes.includes(scope) ? scopes.filter((one) => one !== scope) : [...scopes, scope] });
  return (
    <>
      <Form
        submit="Make the key"
        onSubmit={create}
        ifUnknown="If the key is in the list, its secret is lost: revoke it, and make another."
      >
        <h2>New key</h2>
        <div class="fields">
          <TextField label="Name" required value={name} onValue={(value) => setDraft({ ...draft, name: value })} />
          <TextField
            label="Accounts"
            required
            hint="Names with commas between them, or * for all"
            value={accounts}
            onValue={(value) => setDraft({ ...draft, accounts: value })}
          />
        </div>
        <fieldset>
          <legend>Scopes</legend>
          {(Object.keys(SCOPES) as Array<AccessScope>).map((scope) => (
            <Switch key={scope}>
              <input type="checkbox" checked={scopes.includes(scope)} onChange={() => toggle(scope)} />{" "}
              <code>{scope}</code>
              <small>{SCOPES[scope]}</small>
            </Switch>
          ))}
        </fieldset>
      </Form>
      {created && (
        <p class="notice good narrow" role="status" key={created.id} ref={reveal}>
          Copy the secret of “{created.name}” now. It is not shown again. <code class="secret">{created.key}</code>
        </p>
      )}
    </>
  );
};

const KeyTable = ({
  keys,
  none,
}: {
  readonly keys: ReadonlyArray<ApiKey> | undefined;
  readonly none: string;
}): JSX.Element => (
  <Table label="Keys" list={useSteady(keys?.slice(0, MOST_ROWS), ({ id }) => id)} columns={COLUMNS} none={none} />
);

export const Keys = ({ fields }: PageProps): JSX.Element => {
  const query = useQuery("listKeys", {}, 5000);
  const wanted = trimmed(fields.search)?.toLowerCase() ?? "";
  const keys = query.data?.items
    .filter(({ id, name, accounts }) =>
      dotted(id, name, ...accounts)
        .toLowerCase()
        .includes(wanted),
    )
    .reverse();
  return (
    <>
      <Heading title="API keys" />
      <SearchFilter label="Key or account" />
      <QueryState query={query} />
      <KeyTable key={wanted} keys={keys} none={wanted ? "No keys match." : "There are no keys yet."} />
      <Omitted total={keys?.length} />
      <NewKey />
    </>
  );
};
