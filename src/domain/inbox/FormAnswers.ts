// Validates answers to a form. A modal and questions asked one by one go through the same rules.
import * as Either from "effect/Either";
import { optionValue } from "../message/Card.js";
import { type Form, type FormField, type FormValues, fieldType, MAX_ANSWER_LENGTH } from "../message/Form.js";
import { matchTyped } from "../message/TypedChoice.js";
import { notice, type Wording } from "../settings/Notices.js";
import type { RenderedField, RenderedForm } from "./Interaction.js";

type Value = FormValues[string];

export interface FieldOption {
  readonly label: string;
  readonly value: Value;
}

/** What a select or a yes-or-no field offers. */
export const optionsOf = (field: FormField, wording: Wording): ReadonlyArray<FieldOption> | undefined =>
  fieldType(field) === "boolean"
    ? [
        { label: notice(wording, "yes"), value: true },
        { label: notice(wording, "no"), value: false },
      ]
    : field.options?.map((option) => ({ label: option.label, value: optionValue(option) }));

const MAX_NUMBER_LENGTH = 30;

const renderField = (field: FormField, wording: Wording): RenderedField => {
  const { id, label, placeholder, multiline, min, max } = field;
  const isNumber = fieldType(field) === "number";
  return {
    id,
    label,
    placeholder,
    multiline,
    required: !field.optional,
    maxLength: isNumber ? MAX_NUMBER_LENGTH : (field.maxLength ?? MAX_ANSWER_LENGTH),
    number: isNumber ? { min, max } : undefined,
    options: optionsOf(field, wording)?.map(({ label }, index) => ({ label, key: String(index) })),
  };
};

export const renderForm = ({ title, fields }: Form, token: string, wording: Wording): RenderedForm => ({
  token,
  title,
  submitLabel: notice(wording, "formSubmit"),
  fields: fields.map((field) => renderField(field, wording)),
});

/** "1,500" is refused: it is 1500 to some people and 1.5 to others. "1,5" can only be one and a half. */
const NUMBER = /^[-+]?(?:\d+(?:\.\d+|,\d{1,2})?|\.\d+)$/;

const readNumber = ({ min, max }: FormField, text: string, wording: Wording): Either.Either<number, string> => {
  const digits = text.normalize("NFKC");
  if (digits.length > MAX_NUMBER_LENGTH || !NUMBER.test(digits)) return Either.left(notice(wording, "formNotNumber"));
  const number = Number(digits.replace(",", "."));
  if (Math.abs(number) > Number.MAX_SAFE_INTEGER)
    return Either.left(notice(wording, "formTooLarge", { max: max ?? Number.MAX_SAFE_INTEGER }));
  if (min !== undefined && number < min) return Either.left(notice(wording, "formTooSmall", { min }));
  if (max !== undefined && number > max) return Either.left(notice(wording, "formTooLarge", { max }));
  return Either.right(number);
};

/** The value of one answer, or the sentence that says what is wrong with it. An option is given by `key`, or `typed`. */
export const readAnswer = (
  field: FormField,
  answer: string,
  optionBy: "key" | "typed",
  wording: Wording,
): Either.Either<Value | undefined, string> => {
  const text = answer.trim();
  if (text === "") return field.optional ? Either.right(undefined) : Either.left(notice(wording, "formRequired"));
  const options = optionsOf(field, wording);
  if (options) {
    const option = optionBy === "key" ? options.find((_, key) => String(key) === text) : matchTyped(options, text);
    return option ? Either.right(option.value) : Either.left(notice(wording, "formNotOption"));
  }
  if (fieldType(field) === "number") return readNumber(field, text, wording);
  const max = field.maxLength ?? MAX_ANSWER_LENGTH;
  return [...text].length > max ? Either.left(notice(wording, "formTooLong", { max })) : Either.right(text);
};

/** A modal's answers as values, or what is wrong with them by field id. Keys that the form lacks are left out. */
export const readAnswers = (
  { fields }: Form,
  answers: Readonly<Record<string, string>>,
  wording: Wording,
): Either.Either<FormValues, Readonly<Record<string, string>>> => {
  const given = new Map(Object.entries(answers));
  const results = fields.map(
    (field) => [field.id, readAnswer(field, given.get(field.id) ?? "", "key", wording)] as const,
  );
  const errors = results.flatMap(([id, result]) => (Either.isLeft(result) ? [[id, result.left] as const] : []));
  if (errors.length > 0) return Either.left(Object.fromEntries(errors));
  const values = results.flatMap(([id, result]) =>
    Either.isRight(result) && result.right !== undefined ? [[id, result.right] as const] : [],
  );
  return Either.right(Object.fromEntries(values));
};

/** A submission for agents that read only text. */
export const answersAsText = ({ title, fields }: Form, values: FormValues): string =>
  [title, ...fields.flatMap(({ id, label }) => (Object.hasOwn(values, id) ? `${label}: ${values[id]}` : []))].join(
    "\n",
  );
