// One chat, with what came in and what went out in order.
import type { JSX } from "preact";
import { useEffect } from "preact/hooks";
import { dotted, excerpt, moment } from "../lib/format.js";
import { cursorsOf, hrefOf, type PageProps } from "../lib/router.js";
import { useSession } from "../lib/session.js";
import { useQuery } from "../lib/useQuery.js";
import { showLatest, useSteady } from "../lib/useSteady.js";
import { type AnyRecord, EVENTS, SENDS } from "../records/kinds.js";
import { bodyText, Details, type RecordProps, RemedyButtons } from "../records/parts.js";
import { AccountLink, Badge, Button, Empty, Heading, QueryState, TraceLink, useBodies } from "../ui/basics.js";
import { Pager } from "../ui/Table.js";

const Message = <R extends AnyRecord>({
  kind,
  record,
  author,
}: RecordProps<R> & { readonly author: string }): JSX.Element => (
  <div class={`card message ${kind.page}`}>
    <div class="row">
      <strong>
        <bdi>{excerpt(author)}</bdi>
      </strong>
      <Badge word={kind.stateOf(record)} />
      <small>
        <TraceLink id={record.id}>
          {dotted(moment(kind.timeOf(record)), record.threadId && `thread ${excerpt(record.threadId)}`)}
        </TraceLink>
      </small>
    </div>
    {record.body && (
      <p class="text" dir="auto">
        {bodyText(record.body)}
      </p>
    )}
    <div class="faint">
      <Details {...{ kind, record }} />
    </div>
    <RemedyButtons {...{ kind, record }} />
  </div>
);

export const Conversation = ({ fields }: PageProps): JSX.Element => {
  const { account = "", to = "" } = fields;
  const { can } = useSession();
  const [bodies, bodiesSwitch] = useBodies();
  const query = useQuery("showConversation", { account, to, bodies, cursor: cursorsOf(fields).at(-1), limit: 30 });
  const list = useSteady(query.data?.items, ({ event, intent }) => (event ?? intent)?.id ?? "");
  const oldest = list.rows?.at(-1);
  const name = list.rows?.find(({ event }) => event?.sender === to)?.event?.senderName;
  const isLoaded = list.rows !== undefined;

  useEffect(() => {
    if (isLoaded) scrollTo(0, document.body.scrollHeight);
  }, [isLoaded]);

  return (
    <div class="stack narrow">
      <div class="pinned">
        <Heading title={<bdi>{excerpt(name ?? to)}</bdi>}>
          {bodiesSwitch}
          {can("send") && (
            <a class="button" href={hrefOf("new", { account, to })}>
              Write here
            </a>
          )}
        </Heading>
        <small>
          {name && <bdi>{excerpt(to)} </bdi>}on <AccountLink id={account} />
        </small>
      </div>
      <Pager next={query.data?.next && oldest && list.keyOf(oldest)} />
      <QueryState query={query} />
      {list.rows?.length === 0 && <Empty>Nothing is stored for this conversation.</Empty>}
      <ol class="messages steady" aria-label="Messages">
        {list.rows?.toReversed().map((item) => (
          <li key={list.keyOf(item)} onClickCapture={() => list.touch(item)}>
            {item.event && (
              <Message
                kind={EVENTS}
                record={item.event}
                author={item.event.senderName ?? item.event.sender ?? "Inbound"}
              />
            )}
            {item.intent && <Message kind={SENDS} record={item.intent} author={account} />}
          </li>
        ))}
      </ol>
      {list.isBehind && (
        <Button class="small" onPress={showLatest}>
          Show changes
        </Button>
      )}
    </div>
  );
};
