// A send with fallbacks lists every destination, and so do its log entries and callbacks. These edit their raw JSON.
import * as Predicate from "effect/Predicate";
import { ERASED } from "../../../domain/inbox/InboxMachine.js";
import { escapeRegExp } from "../../../domain/Text.js";
import { field, listIn, type Subject } from "./Subject.js";

/** For a step of a chain, or for a send as callers see it. */
const goesToSubject = ({ account, person, records }: Subject, send: unknown): boolean =>
  records.has(String(field(send, "id"))) ||
  field(send, "to") === ERASED ||
  (field(send, "account") === account && (!person || person.ids.has(String(field(send, "to")))));

const subjectsSteps = (subject: Subject, send: unknown): ReadonlyArray<Record<string, unknown>> =>
  listIn(field(send, "chain", "steps"))
    .filter(Predicate.isRecord)
    .filter((step) => goesToSubject(subject, step));

/** It was meant for someone else, and names the subject only as a fallback. */
export const hasSubjectAsFallback = (subject: Subject, view: unknown): boolean =>
  !goesToSubject(subject, view) && subjectsSteps(subject, view).length > 0;

export const isDeliveredToSubject = (subject: Subject, send: unknown): boolean =>
  subjectsSteps(subject, send).some(({ id }) => id === field(send, "chain", "deliveredBy"));

/** Edits a send's stored state, or its view, in place. Returns whether anything changed. */
export const removeFromChain = (subject: Subject, send: unknown): boolean => {
  const steps = subjectsSteps(subject, send);
  if (steps.length === 0 || !Predicate.isRecord(send)) return false;
  const before = JSON.stringify(send);
  // The send has the receipt of the step that was delivered, and a platform's message id may hold the address.
  if (isDeliveredToSubject(subject, send))
    Object.assign(send, "parts" in send ? { parts: [] } : { receipt: undefined });
  // So may the platform's words for why a step failed.
  const addresses = [...steps.map(({ to }) => String(to)), ...(subject.person?.ids ?? [])];
  const address = new RegExp(`(?<!\\w)(?:${addresses.map(escapeRegExp).join("|")})(?!\\w)`, "g");
  const blank = (holder: unknown, key: string): void => {
    const text = field(holder, key);
    if (typeof text === "string") Reflect.set(holder as object, key, text.replace(address, ERASED));
  };
  blank(send.failure, "message");
  for (const entry of listIn(send.trail)) blank(entry, "detail");
  for (const step of steps) Object.assign(step, { to: ERASED, threadId: undefined });
  return JSON.stringify(send) !== before;
};
