// A form is declared with its message, so Waybill can open it and validate its answers without an agent.
import * as Schema from "effect/Schema";
import { boundedList, boundedText, ControlId, NO_UNKNOWN_KEYS, SelectOptions } from "./Card.js";

const { optional } = Schema;

/** The longest answer to a field. Slack's inputs take no more. */
export const MAX_ANSWER_LENGTH = 3000;

export const FormField = Schema.Struct({
  /** The field's key in the submission's `values`. */
  id: Schema.String.pipe(
    Schema.pattern(/^[A-Za-z][\w-]{0,49}$/, {
      message: () => "expected a letter, then up to 49 letters, digits, _ or -",
    }),
  ),
  label: boundedText(150),
  /** Left out, it is `select` if there are options, and otherwise `text`. */
  type: optional(Schema.Literal("text", "number", "select", "boolean")),
  /** A field is required unless this is set. */
  optional: optional(Schema.Boolean),
  placeholder: optional(boundedText(100)),
  multiline: optional(Schema.Boolean),
  maxLength: optional(Schema.Int.pipe(Schema.between(1, MAX_ANSWER_LENGTH))),
  min: optional(Schema.Finite),
  max: optional(Schema.Finite),
  options: optional(SelectOptions),
});
export type FormField = typeof FormField.Type;
export type FieldType = NonNullable<FormField["type"]>;

export const fieldType = ({ type, options }: FormField): FieldType => type ?? (options ? "select" : "text");

const KEYS_OF_ONE_TYPE = {
  multiline: "text",
  maxLength: "text",
  min: "number",
  max: "number",
  options: "select",
} as const;

const fieldProblems = (field: FormField, index: number, all: ReadonlyArray<FormField>): Array<Schema.FilterIssue> => {
  const type = fieldType(field);
  const problems = Object.entries(KEYS_OF_ONE_TYPE)
    .filter(([key, owner]) => owner !== type && field[key as keyof FormField] !== undefined)
    .map(([key, owner]) => ({ key, message: `is only for a ${owner} field` }));
  if (type === "select" && !field.options) problems.push({ key: "options", message: "is required" });
  if (field.min !== undefined && field.max !== undefined && field.min > field.max)
    problems.push({ key: "min", message: "is greater than max" });
  if (all.findIndex(({ id }) => id === field.id) < index) problems.push({ key: "id", message: "is used twice" });
  return problems.map(({ key, message }) => ({ path: ["fields", index, key], message }));
};

export const Form = Schema.Struct({
  id: optional(ControlId),
  title: boundedText(45),
  /** The label of the button that opens the form. Left out, it is the title. */
  button: optional(boundedText(75)),
  fields: boundedList(FormField, 1, 20),
})
  .annotations(NO_UNKNOWN_KEYS)
  .pipe(Schema.filter(({ fields }) => fields.flatMap(fieldProblems), { jsonSchema: {} }));
export type Form = typeof Form.Type;

/** By field id. An optional field that was left empty has no entry. */
export const FormValues = Schema.Record({
  key: Schema.String,
  value: Schema.Union(Schema.String, Schema.Finite, Schema.Boolean),
});
export type FormValues = typeof FormValues.Type;
