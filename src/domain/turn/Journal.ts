// What a turn has done so far: its steps and its questions. It is part of the turn's inbox record, so a rerun replays it.
import * as Schema from "effect/Schema";
import { Answer, Question } from "./Question.js";

const { optional } = Schema;

export const MAX_STEPS = 100;
export const MAX_QUESTIONS = 100;
/** For a step's input or its result, as JSON. */
export const MAX_STEP_VALUE_LENGTH = 256 * 1024;
/** For the whole journal, as JSON. */
export const MAX_JOURNAL_LENGTH = 2 * 1024 * 1024;

/** `started` is stored before the work begins. `unknown` means that it began, and nobody learnt how it ended. */
const StepStatus = Schema.Literal("started", "done", "failed", "unknown");

export const Step = Schema.Struct({
  /** Made from the name, the input and how many equal steps came before. */
  key: Schema.String,
  name: Schema.String,
  status: StepStatus,
  idempotent: optional(Schema.Boolean),
  input: optional(Schema.Unknown),
  result: optional(Schema.Unknown),
  error: optional(Schema.String),
  startedAt: Schema.Number,
  endedAt: optional(Schema.Number),
});
export type Step = typeof Step.Type;

export const AskedQuestion = Schema.Struct({
  key: Schema.String,
  /** What buttons and commands call it. */
  code: Schema.String,
  question: Question,
  /** Where it was asked. */
  account: Schema.String,
  to: Schema.String,
  threadId: optional(Schema.String),
  ofStaff: Schema.Boolean,
  /** The only person who may see it. It may have gone to their direct chat. */
  privateTo: optional(Schema.String),
  askedAt: Schema.Number,
  expiresAt: Schema.Number,
  answer: optional(Answer),
  answeredAt: optional(Schema.Number),
});
export type AskedQuestion = typeof AskedQuestion.Type;

export const JournalRecord = Schema.Struct({
  steps: Schema.Array(Step),
  questions: Schema.Array(AskedQuestion),
  /** What an agent must not work out a second time, such as the tool calls that a model chose. */
  checkpoints: Schema.Record({ key: Schema.String, value: Schema.Unknown }),
});
export type JournalRecord = typeof JournalRecord.Type;

export const EMPTY_JOURNAL: JournalRecord = { steps: [], questions: [], checkpoints: {} };

const upsert = <A extends { readonly key: string }>(list: ReadonlyArray<A>, item: A): ReadonlyArray<A> =>
  list.some(({ key }) => key === item.key) ? list.map((old) => (old.key === item.key ? item : old)) : [...list, item];

export const withStep = (journal: JournalRecord, step: Step): JournalRecord => ({
  ...journal,
  steps: upsert(journal.steps, step),
});

export const withQuestion = (journal: JournalRecord, question: AskedQuestion): JournalRecord => ({
  ...journal,
  questions: upsert(journal.questions, question),
});

const changedEntries = <A extends { readonly key: string }>(
  before: ReadonlyArray<A>,
  after: ReadonlyArray<A>,
): ReadonlyArray<A> | undefined =>
  before.every(({ key }, index) => after[index]?.key === key)
    ? after.filter((entry, index) => entry !== before[index])
    : undefined;

/** The entries that `after` adds or replaces, or `undefined` if it also removes or moves one. */
export const additionsTo = (before: JournalRecord, after: JournalRecord): JournalRecord | undefined => {
  const steps = changedEntries(before.steps, after.steps);
  const questions = changedEntries(before.questions, after.questions);
  const keepsCheckpoints = Object.keys(before.checkpoints).every((name) => Object.hasOwn(after.checkpoints, name));
  if (!steps || !questions || !keepsCheckpoints) return undefined;
  const checkpoints = Object.entries(after.checkpoints).filter(([name, value]) => value !== before.checkpoints[name]);
  return { steps, questions, checkpoints: Object.fromEntries(checkpoints) };
};

const latestByKey = <A extends { readonly key: string }>(entries: ReadonlyArray<A>): ReadonlyArray<A> => [
  ...new Map(entries.map((entry) => [entry.key, entry])).values(),
];

/** Puts a journal together from its first version and the additions to it, in order. */
export const mergeJournals = (parts: ReadonlyArray<JournalRecord>): JournalRecord => ({
  steps: latestByKey(parts.flatMap(({ steps }) => steps)),
  questions: latestByKey(parts.flatMap(({ questions }) => questions)),
  checkpoints: Object.fromEntries(parts.flatMap(({ checkpoints }) => Object.entries(checkpoints))),
});

export const openQuestion = (journal: JournalRecord | undefined): AskedQuestion | undefined =>
  journal?.questions.find(({ answer }) => answer === undefined);

/**
 * The journal for an operator's retry. The step that failed the turn is tried again and an open question is asked
 * again. Everything else is replayed, because later steps may depend on it.
 */
export const journalForRetry = (journal: JournalRecord): JournalRecord => ({
  ...journal,
  steps: journal.steps.at(-1)?.status === "failed" ? journal.steps.slice(0, -1) : journal.steps,
  questions: journal.questions.filter(({ answer }) => answer !== undefined),
});
