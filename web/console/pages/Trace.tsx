import type { JSX } from "preact";
import { type PageProps, setFilter, trimmed } from "../lib/router.js";
import { useQuery } from "../lib/useQuery.js";
import { Story } from "../records/Story.js";
import { AccountField } from "../ui/AccountField.js";
import { Empty, Heading, QueryState, TextField, useBodies } from "../ui/basics.js";

export const isWaybillId = (id: string): boolean => /^(in|out)_[0-9a-z]{24}/.test(id);

export const Trace = ({ fields }: PageProps): JSX.Element => {
  const { id } = fields;
  const [bodies, bodiesSwitch] = useBodies();
  const query = useQuery(
    "trace",
    id !== undefined && { id, account: trimmed(fields.account), to: trimmed(fields.to), bodies },
  );
  const { stories = [], more } = query.data ?? {};
  return (
    <>
      <Heading
        title={
          <>
            Trace <code>{id}</code>
          </>
        }
      >
        {bodiesSwitch}
      </Heading>
      {id !== undefined && !isWaybillId(id) && (
        <div class="filters">
          <AccountField value={fields.account} onValue={(account) => setFilter({ account })} />
          <TextField label="Conversation" placeholder="Any" value={fields.to} onValue={(to) => setFilter({ to })} />
        </div>
      )}
      {id === undefined ? (
        <Empty>Search for the id of a send, an inbound event or a platform's message.</Empty>
      ) : (
        <QueryState query={query} />
      )}
      {stories.length > 1 && (
        <p class={more ? "notice warn" : "notice plain"}>
          {more
            ? `More than ${stories.length} messages have this id. Name the account or the conversation to find the others.`
            : `${stories.length} messages have this id.`}
        </p>
      )}
      {stories.map((story) => (
        <Story key={(story.events[0] ?? story.intents[0])?.id} story={story} />
      ))}
    </>
  );
};
