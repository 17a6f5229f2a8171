// A turn's steps and questions as entries of its trace. Checkpoints are left out, because they hold reasoning.
import type { HistoryEntry } from "../History.js";
import type { AskedQuestion, JournalRecord, Step } from "../turn/Journal.js";
import { kindOf } from "../turn/Question.js";

/** `body` is what was said or passed, which only a caller who asks for bodies may see. */
type Entry = HistoryEntry & { readonly body?: string };

const MAX_BODY_LENGTH = 4000;

const asText = (value: unknown): string | undefined => {
  const text: string | undefined = typeof value === "string" ? value : JSON.stringify(value);
  return text !== undefined && text.length > MAX_BODY_LENGTH ? `${text.slice(0, MAX_BODY_LENGTH)}…` : text;
};

const ofStep = ({ name: detail, status, startedAt, endedAt, input, result, error }: Step): ReadonlyArray<Entry> => {
  const start = { at: startedAt, event: "step started", detail, body: asText(input) };
  if (endedAt === undefined) return [start];
  return [start, { at: endedAt, event: `step ${status}`, detail, body: asText(error ?? result) }];
};

const ofQuestion = ({
  question,
  code,
  ofStaff,
  askedAt,
  expiresAt,
  answer,
  answeredAt,
}: AskedQuestion): ReadonlyArray<Entry> => {
  const kind = kindOf(question);
  const detail = `${kind} ${code}, put to ${ofStaff ? "staff" : "the conversation"}`;
  const asked = { at: askedAt, event: "asked", detail, body: asText(question.text) };
  if (answer === undefined) return [{ ...asked, until: expiresAt }];
  const at = answeredAt ?? expiresAt;
  if (answer.status === "timed_out") return [asked, { at, event: "unanswered", detail: `${kind} ${code}` }];
  const event = kind !== "approval" ? "answered" : answer.approved ? "approved" : "denied";
  const by = answer.by ? `, by ${answer.by.id}` : "";
  return [asked, { at, event, detail: `${kind} ${code}${by}`, body: asText(answer.values ?? answer.value) }];
};

export const journalHistory = (journal: JournalRecord | undefined, bodies: boolean): ReadonlyArray<Entry> =>
  [...(journal?.questions.flatMap(ofQuestion) ?? []), ...(journal?.steps.flatMap(ofStep) ?? [])].map((entry) =>
    bodies ? entry : { ...entry, body: undefined },
  );
