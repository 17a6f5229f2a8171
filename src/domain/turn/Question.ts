// What an agent asks a person in the middle of a turn, and what it gets back.

import * as Schema from "effect/Schema";
import { Form, FormValues } from "../message/Form.js";
import { MessageActor, TextFormat } from "../message/Message.js";

const { optional } = Schema;

export const MAX_CHOICES = 25;

export const QuestionKind = Schema.Literal("approval", "choice", "text", "form");
export type QuestionKind = typeof QuestionKind.Type;

/** A string is both the label and the value. */
const Choice = Schema.Union(
  Schema.NonEmptyString,
  Schema.Struct({ label: Schema.NonEmptyString, value: Schema.String }),
);

export const Question = Schema.Struct({
  /** Names the question within its turn, so that a rerun finds its answer. Left out, its content names it. */
  id: optional(Schema.NonEmptyString),
  /** Left out, it is `choice` with `choices`, `form` with a `form`, and otherwise `text`. */
  kind: optional(QuestionKind),
  text: Schema.NonEmptyString,
  /** Left out, the text is plain, so that what a person approves is exactly what the agent wrote. */
  format: optional(TextFormat),
  choices: optional(Schema.Array(Choice).pipe(Schema.minItems(1), Schema.maxItems(MAX_CHOICES))),
  form: optional(Form),
  /** Left out, an approval goes to the account's `staff` if it has any, and all else to the turn's conversation. */
  to: optional(Schema.Literal("conversation", "staff")),
  /** Left out, it is the account's `questionTimeout`. */
  timeoutMs: optional(Schema.Number.pipe(Schema.finite(), Schema.positive())),
});
export type Question = typeof Question.Type;

export const Answer = Schema.Struct({
  status: Schema.Literal("answered", "timed_out"),
  /** True only for an approval that was granted. */
  approved: Schema.Boolean,
  /** The chosen value, or the text that was typed. */
  value: optional(Schema.String),
  /** A form's answers, by field id. */
  values: optional(FormValues),
  by: optional(MessageActor),
});
export type Answer = typeof Answer.Type;

export const kindOf = ({ kind, choices, form }: Question): QuestionKind =>
  kind ?? (choices ? "choice" : form ? "form" : "text");

/** Whether it has what its kind needs, and nothing that belongs to another. */
export const isComplete = (question: Question): boolean =>
  (kindOf(question) === "choice") === (question.choices !== undefined) &&
  (kindOf(question) === "form") === (question.form !== undefined);

export const choicesOf = ({ choices = [] }: Question): ReadonlyArray<{ label: string; value: string }> =>
  choices.map((choice) => (typeof choice === "string" ? { label: choice, value: choice } : choice));
