// One account, and the form that adds or changes one that is not in the config file.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { AccountDetail } from "../../../src/domain/admin/AccountRequests.js";
import { asRequestError, call } from "../lib/api.js";
import { fullDate } from "../lib/format.js";
import { go, hrefOf, type PageProps, route } from "../lib/router.js";
import { useSession } from "../lib/session.js";
import { refresh, useQuery } from "../lib/useQuery.js";
import { Ago, Button, Empty, Facts, Field, Heading, QueryState, TextField } from "../ui/basics.js";
import { act, confirmed, toast } from "../ui/dialogs.js";
import { Form, InvalidInput } from "../ui/Form.js";
import { Problems } from "../ui/Problems.js";
import { AccountState, Backlog, PauseButton } from "./Accounts.js";

const SOURCES = { file: "The config file", api: "The API", install: "A Slack app's installation" };

/** The operator may have gone elsewhere while the request was under way. */
const goIfStillHere: typeof go = (page, fields) => {
  if (route.get().page === "account") go(page, fields);
};

const parseKeys = (text: string): object => {
  try {
    const keys: unknown = JSON.parse(text.trim() || "{}");
    if (typeof keys === "object" && keys !== null && !Array.isArray(keys)) return keys;
  } catch (error) {
    throw new InvalidInput(`The settings are not JSON: ${(error as Error).message}`);
  }
  throw new InvalidInput('The settings must be a JSON object, such as {"token": "…"}.');
};

/** `putAccount` replaces without a word, so adding looks first. A key that cannot read is asked in any case. */
const mayExist = (id: string): Promise<boolean> =>
  call("getAccount", { id }).then(
    ({ state }) => state !== "removed",
    (error) => asRequestError(error).status !== 404,
  );

const ConfigForm = ({ account }: { readonly account?: AccountDetail }): JSX.Element => {
  const { channel: storedChannel = "", ...stored } = account?.config ?? {};
  const [name, setName] = useState(account?.id ?? "");
  const [channel, setChannel] = useState(String(storedChannel));
  const [keys, setKeys] = useState(account ? JSON.stringify(stored, null, 2) : "");
  const save = async (): Promise<void> => {
    const input = { ...parseKeys(keys), id: name.trim(), channel: channel.trim() };
    const { id } = input;
    const question = {
      title: `Replace ${id}?`,
      text: "An account with this name gets these settings in place of its own.",
      confirm: `Replace ${id}`,
    };
    if (!account && (await mayExist(id)) && !(await confirmed(question))) return;
    await call("putAccount", input);
    toast(`${id} is saved.`);
    goIfStillHere("account", { id });
    await refresh();
  };
  const hint =
    "The account's other keys, as JSON. Its credentials are checked before it is saved. <redacted> keeps a stored secret.";
  return (
    <Form submit={account ? "Save settings" : "Add the account"} onSubmit={save}>
      <div class="fields">
        <TextField label="Name" required readOnly={account !== undefined} value={name} onValue={setName} />
        <TextField label="Channel" required placeholder="telegram" value={channel} onValue={setChannel} />
      </div>
      <Field label="Settings" hint={hint}>
        {(ids) => (
          <textarea
            {...ids}
            class="code"
            rows={7}
            spellcheck={false}
            placeholder='{"token": "…"}'
            value={keys}
            onInput={(event) => setKeys(event.currentTarget.value)}
          />
        )}
      </Field>
    </Form>
  );
};

const remove = async (id: string): Promise<void> => {
  const text = "It stops, and its settings and its login are deleted. Its records stay.";
  if (!(await confirmed({ title: `Remove ${id}?`, text, confirm: `Remove ${id}` }))) return;
  if (await act(call("removeAccount", { id }), `${id} is removed.`)) goIfStillHere("accounts");
};

const AccountFacts = ({ account }: { readonly account: AccountDetail }): JSX.Element => {
  const { id, since, lastReceiveAt, lastSendAt, source, updatedAt, updatedBy } = account;
  const facts = {
    State: <AccountState account={account} />,
    Since: since && fullDate(since),
    Channel: account.channel,
    Identity: account.identity,
    Workspace: account.installation?.workspaceName,
    Node: account.node,
    Guarantee: account.guarantee,
    Warnings: account.warnings.join(". "),
    "Last receive": lastReceiveAt && <Ago at={lastReceiveAt} />,
    "Last send": lastSendAt && <Ago at={lastSendAt} />,
    Backlog: <Backlog account={account} />,
    "Set up by": source && SOURCES[source],
    Changed: updatedAt && `${fullDate(updatedAt)}, by ${updatedBy}`,
  };
  return (
    <section class="card stack narrow">
      <Facts facts={facts} />
      <div class="row">
        {Object.entries({ sends: "Its sends", inbound: "Its inbound events", conversations: "Its conversations" }).map(
          ([page, label]) => (
            <a key={page} class="button" href={hrefOf(page, { account: id })}>
              {label}
            </a>
          ),
        )}
      </div>
    </section>
  );
};

export const Account = ({ fields: { id } }: PageProps): JSX.Element => {
  const { can } = useSession();
  const query = useQuery("getAccount", id !== undefined && { id });
  const summary = useQuery("getSummary", id !== undefined && { account: id }).data;
  const account = query.data;
  if (id === undefined) {
    return (
      <>
        <Heading title="Add an account" />
        {can("accounts") ? <ConfigForm /> : <Empty>This key may not add accounts.</Empty>}
      </>
    );
  }
  const mayEdit = account?.config !== undefined && can("accounts");
  return (
    <>
      <Heading title={`Account ${id}`}>
        {account && can("operate") && <PauseButton account={account} />}
        {mayEdit && <Button onPress={() => remove(id)}>Remove</Button>}
      </Heading>
      <QueryState query={query} />
      <Problems groups={summary?.problems ?? []} />
      {account && <AccountFacts account={account} />}
      {mayEdit && <ConfigForm key={account.updatedAt} account={account} />}
    </>
  );
};
