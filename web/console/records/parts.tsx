// The pieces of a record that lists, traces and conversations all show.
import type { JSX } from "preact";
import { excerpt } from "../lib/format.js";
import { useSession } from "../lib/session.js";
import { AccountLink, Ago, Button, TraceLink } from "../ui/basics.js";
import { applyToOne } from "./applyRemedy.js";
import type { AnyRecord, Kind } from "./kinds.js";

export interface RecordProps<R> {
  readonly kind: Kind<R>;
  readonly record: R;
}

/** A message's content as plain lines. Markdown and links are shown as they were written. */
export const bodyText = ({
  text,
  attachments = [],
  buttons = [],
  poll,
  reaction,
  card,
  form,
  template,
}: NonNullable<AnyRecord["body"]>): string =>
  [
    text,
    card?.title,
    card?.text,
    ...(card?.fields ?? []).map(({ label, value }) => `${label}: ${value}`),
    ...(card?.table ? [card.table.header, ...card.table.rows] : []).map((cells) => cells.join(" | ")),
    card?.image && `Image: ${card.image.url}`,
    ...attachments.map(({ kind, name, url }) => `File: ${name ?? url ?? kind}`),
    [...buttons, ...(card?.buttons ?? []), ...(card?.selects ?? [])].map(({ label }) => `[${label}]`).join(" "),
    form && `Form: ${form.title}`,
    template && `Template: ${template.name}`,
    poll && `${poll.question} (${poll.options.join(", ")})`,
    reaction?.emoji,
  ]
    .filter(Boolean)
    .join("\n");

const ACCOUNT_WAITS = ["account_removed", "paused", "parked", "connection"];

/** The record or the account that it waits for is a link. */
export const Waiting = ({ record: { waitingFor, account } }: { readonly record: AnyRecord }): JSX.Element | null => {
  if (waitingFor === undefined) return null;
  const { reason, message, id, until } = waitingFor;
  const name = id ?? (ACCOUNT_WAITS.includes(reason) ? account : undefined);
  const at = name === undefined ? -1 : message.indexOf(name, id ? 0 : "account".length);
  return (
    <p class="waiting">
      Waits for {at < 0 ? excerpt(message) : message.slice(0, at)}
      {at >= 0 && (id ? <TraceLink id={id} /> : <AccountLink id={account} />)}
      {at >= 0 && excerpt(message.slice(at + (name ?? "").length))}
      {until !== undefined && (
        <>
          {" "}
          (<Ago at={until} />)
        </>
      )}
    </p>
  );
};

export const FailureNoticeMark = ({ record }: { readonly record: AnyRecord }): JSX.Element | null =>
  "failureNotice" in record && record.failureNotice ? <span class="badge warn">failure notice</span> : null;

export const Details = <R extends AnyRecord>({ kind, record }: RecordProps<R>): JSX.Element => {
  const [reason, notes] = [kind.reasonOf(record), kind.notesOf(record)];
  return (
    <>
      <FailureNoticeMark record={record} />
      {reason && <p>{excerpt(reason)}</p>}
      <Waiting record={record} />
      {notes && <small>{excerpt(notes)}</small>}
    </>
  );
};

export const RemedyButtons = <R extends AnyRecord>({ kind, record }: RecordProps<R>): JSX.Element | null =>
  useSession().can("operate") ? (
    <div class="row end">
      {kind.remedies
        .filter(({ suits }) => suits(record))
        .map((remedy) => (
          <Button key={remedy.label} class="small" onPress={() => applyToOne(kind, remedy, record)}>
            {remedy.label}
          </Button>
        ))}
    </div>
  ) : null;
