import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { Chat } from "../../chat/Chat.js";
import { localChat, renderIsolated } from "../../chat/mount.js";
import { savedToken } from "../lib/api.js";
import { go, type PageProps } from "../lib/router.js";
import { useQuery } from "../lib/useQuery.js";
import { Alert, Empty, Heading, QueryState, SelectField } from "../ui/basics.js";

const Room = ({ account }: { readonly account: string }): JSX.Element => {
  const host = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const element = host.current as HTMLElement;
    const { conversation } = localChat(location.href, account, savedToken() ?? "");
    renderIsolated(<Chat conversation={conversation} greeting="Write a message to start." />, element);
    return () => {
      renderIsolated(null, element);
      conversation.close();
    };
  }, []);
  return <div ref={host} class="card flush narrow room" />;
};

export const LocalChat = ({ fields }: PageProps): JSX.Element => {
  const query = useQuery("listAccounts", { channel: "qa", limit: 100 }, 30_000);
  const names = query.data?.items.map(({ id }) => id).sort() ?? [];
  const id = fields.account ?? names[0];
  const isListed = id !== undefined && names.includes(id);
  const named = useQuery("getAccount", query.data !== undefined && id !== undefined && !isListed && { id }, 30_000);
  const isLocal = isListed || named.data?.channel === "qa";
  return (
    <>
      <Heading title="Chat" />
      {names.some((name) => name !== id) && (
        <div class="filters">
          <SelectField
            label="Account"
            value={id}
            options={names.map((name) => [name, name])}
            onValue={(account) => go("chat", { account })}
          />
        </div>
      )}
      <QueryState query={query} />
      {query.data && id === undefined && (
        <Empty>
          To talk to an agent here, add an account with <code>channel: qa</code>.
        </Empty>
      )}
      <Alert>
        {named.error?.message ?? (named.data && !isLocal && `${id} is not a qa account, so it has no chat here.`)}
      </Alert>
      {id !== undefined && isLocal && <Room key={id} account={id} />}
    </>
  );
};
