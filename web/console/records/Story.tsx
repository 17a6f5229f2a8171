// What happened to one message: its records, and every step of them in order.
import type { ComponentChildren, JSX } from "preact";
import type * as Results from "../../../src/domain/admin/Results.js";
import type { EventView, IntentDetail } from "../../../src/domain/admin/Views.js";
import { capitalized, day, duration, fullDate, instant, moment, spaced } from "../lib/format.js";
import { isTouchScreen, useSteady } from "../lib/useSteady.js";
import { detailInWords, STEP_MEANINGS } from "../lib/words.js";
import { AccountLink, Badge, ChatLink, Facts, GoneContext, TraceLink, toneOf } from "../ui/basics.js";
import { type AnyRecord, EVENTS, SENDS } from "./kinds.js";
import { bodyText, FailureNoticeMark, type RecordProps, RemedyButtons, Waiting } from "./parts.js";

type Entry = Results.Story["timeline"][number];
type FactList = Readonly<Record<string, ComponentChildren>>;

const code = (text: string | undefined): ComponentChildren => text && <code>{text}</code>;

const eventFacts = ({ sender, senderName, agent, receivedAt, platformMessageId }: EventView): FactList => ({
  Sender: senderName ? `${senderName} (${sender})` : sender,
  Agent: agent,
  Received: fullDate(receivedAt),
  "Platform id": code(platformMessageId),
});

const sendFacts = ({
  channel,
  relation,
  reason,
  createdAt,
  parts,
  receipt,
  sendAt,
  chain,
}: IntentDetail): FactList => ({
  Channel: channel,
  Relation: [relation, reason && spaced(reason)].filter(Boolean).join(", "),
  Accepted: fullDate(createdAt),
  Due: sendAt && fullDate(sendAt),
  Parts: parts > 1 && `${receipt?.parts.length ?? 0} of ${parts} delivered`,
  Destinations: chain && (
    <ol>
      {chain.steps.map(({ id, account, to }, index) => (
        <li key={id}>
          <TraceLink id={id}>
            {to} on {account}
          </TraceLink>
          {id === chain.deliveredBy ? ": delivered" : index >= chain.started && ": not tried"}
        </li>
      ))}
    </ol>
  ),
  "Platform id": code(receipt?.platformMessageIds.join(", ")),
  Warning: receipt?.possibleDuplicate && "It may have arrived twice.",
});

/** The buttons stay as they are while the pointer is on them, and are off if the record has moved on. */
const SteadyRemedies = <R extends AnyRecord>({ kind, record }: RecordProps<R>): JSX.Element => {
  const list = useSteady([record], ({ id }) => id);
  const shown = list.rows?.[0] ?? record;
  return (
    <div class="steady grow" onClickCapture={() => list.touch(shown)}>
      <GoneContext.Provider value={!isTouchScreen() && kind.statusOf(shown) !== kind.statusOf(record)}>
        <RemedyButtons kind={kind} record={isTouchScreen() ? record : shown} />
      </GoneContext.Provider>
    </div>
  );
};

const RecordCard = <R extends AnyRecord>({
  kind,
  record,
  name,
  facts,
}: RecordProps<R> & { readonly name?: string; readonly facts: FactList }): JSX.Element => {
  const { id, account, to, threadId, traceId, body } = record;
  const common = {
    Id: code(id),
    Account: <AccountLink id={account} />,
    Conversation: to && <ChatLink {...{ account, to }} />,
    Thread: threadId,
  };
  return (
    <section class="card stack">
      <div class="row">
        <h2>{name}</h2>
        <Badge word={kind.stateOf(record)} />
        <FailureNoticeMark record={record} />
        <SteadyRemedies {...{ kind, record }} />
      </div>
      <Waiting record={record} />
      <Facts facts={{ ...common, ...facts, Reason: kind.reasonOf(record), "Trace id": code(traceId) }} />
      {body && (
        <p class="body" dir="auto">
          {bodyText(body)}
        </p>
      )}
    </section>
  );
};

const Step = ({
  entry,
  before,
  subject,
}: {
  readonly entry: Entry;
  readonly before?: Entry;
  readonly subject: string;
}): JSX.Element => {
  const { at, event, detail, until = 0, body } = entry;
  const isSameDay = before !== undefined && day(before.at) === day(at);
  return (
    <li class={toneOf(event)}>
      <time title={fullDate(at)}>
        {instant(at)}
        <small>{isSameDay ? `+${duration(at - before.at)}` : day(at)}</small>
      </time>
      <div>
        <div class="row">
          <strong>{capitalized(spaced(event))}</strong>
          <small>{subject}</small>
        </div>
        {STEP_MEANINGS.has(event) && <small>{STEP_MEANINGS.get(event)}</small>}
        {detail && <p>{detailInWords(event, detail)}</p>}
        {until > at && (
          <small>
            Waits up to {duration(until - at)}, until {moment(until)}
          </small>
        )}
        {body && <p class="body">{body}</p>}
      </div>
    </li>
  );
};

const named = (
  records: ReadonlyArray<AnyRecord>,
  name: string,
  isAlwaysNumbered = false,
): ReadonlyArray<readonly [string, string]> =>
  records.map(({ id }, index) => [id, isAlwaysNumbered || records.length > 1 ? `${name} ${index + 1}` : name]);

export const Story = ({ story: { events, intents, timeline } }: { readonly story: Results.Story }): JSX.Element => {
  const names = new Map([
    ...named(events, "Inbound event"),
    ...named(
      intents.filter(({ stepOf }) => !stepOf),
      "Send",
    ),
    ...named(
      intents.filter(({ stepOf }) => stepOf),
      "Destination",
      true,
    ),
  ]);
  const subjectOf = ({ of, part }: Entry): string => {
    const parts = intents.find(({ id }) => id === of)?.parts ?? 0;
    return `${names.get(of)}${parts > 1 && part !== undefined ? `, part ${part + 1}` : ""}`;
  };
  return (
    <article class="story">
      <div class="stack">
        {events.map((event) => (
          <RecordCard
            key={event.id}
            kind={EVENTS}
            record={event}
            name={names.get(event.id)}
            facts={eventFacts(event)}
          />
        ))}
        {intents.map((send) => (
          <RecordCard key={send.id} kind={SENDS} record={send} name={names.get(send.id)} facts={sendFacts(send)} />
        ))}
      </div>
      <section class="card stack">
        <h2>Timeline</h2>
        <ol class="timeline">
          {timeline.map((entry, index) => (
            <Step key={`${entry.of} ${index}`} entry={entry} before={timeline[index - 1]} subject={subjectOf(entry)} />
          ))}
        </ol>
      </section>
    </article>
  );
};
