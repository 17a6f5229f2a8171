// AG-UI interrupts as questions, and people's answers as the payloads that their response schemas ask for.
import type { Interrupt, ResumeEntry } from "@ag-ui/core";
import * as Either from "effect/Either";
import * as Predicate from "effect/Predicate";
import * as Schema from "effect/Schema";
import { Form } from "../../domain/message/Form.js";
import type { Wording } from "../../domain/settings/Notices.js";
import { clip } from "../../domain/Text.js";
import { type Answer, MAX_CHOICES, type Question } from "../../domain/turn/Question.js";
import { parseJson } from "./endpoint.js";
import { describeCall } from "./tools/describeCall.js";

type JsonSchema = Readonly<Record<string, unknown>>;

export interface ToolUse {
  readonly name: string;
  readonly input: unknown;
}

/** One value that an interrupt asks for. Without a `key`, it is the whole payload. */
interface Wanted {
  readonly key?: string;
  readonly schema: JsonSchema;
  readonly required: boolean;
}

const DEFAULT_SCHEMA = { type: "object", properties: { approved: { type: "boolean" } } };
const isForm = Schema.is(Form);

const typeOf = ({ type }: JsonSchema): unknown => [type].flat().find((one) => one !== "null");
const optionsOf = (schema: JsonSchema): ReadonlyArray<unknown> | undefined =>
  Array.isArray(schema.enum) && schema.enum.length > 0 && schema.enum.length <= MAX_CHOICES ? schema.enum : undefined;
const isScalar = ({ schema }: Wanted): boolean =>
  optionsOf(schema) !== undefined || ["string", "number", "integer", "boolean"].includes(String(typeOf(schema)));

const wantedBy = (schema: JsonSchema = DEFAULT_SCHEMA): ReadonlyArray<Wanted> => {
  if (typeOf(schema) !== "object" && schema.properties === undefined) return [{ schema, required: true }];
  const properties = Object.entries(Predicate.isRecord(schema.properties) ? schema.properties : {});
  if (properties.length === 0) return wantedBy();
  const all = properties.map(([key, own]) => ({
    key,
    schema: Predicate.isRecord(own) ? own : {},
    required: Array.isArray(schema.required) && schema.required.includes(key),
  }));
  // A yes or no with optional extras, such as a reason, is still an approval.
  const [needed, another] = all.filter(({ required }) => required);
  if (needed && !another && typeOf(needed.schema) === "boolean") return [needed];
  const asked = all.filter((one) => one.required || isScalar(one));
  return asked.length > 0 && asked.every(isScalar) ? asked : [{ schema, required: true }];
};

const fieldOf = ({ key, schema, required }: Wanted, index: number): object => {
  const options = optionsOf(schema)?.map((option, position) => ({
    label: clip(String(option), 70),
    value: String(position),
  }));
  const type = options ? "select" : ({ string: "text", boolean: "boolean" }[String(typeOf(schema))] ?? "number");
  const label = clip(String(schema.title ?? schema.description ?? key ?? "#"), 140);
  const range = type === "number" ? { min: schema.minimum, max: schema.maximum } : undefined;
  return { id: `f${index}`, label, type, options, optional: !required, ...range };
};

/** Frameworks that hold back the call's events name it in their metadata, as Mastra does. */
const toolInMetadata = ({ metadata = {} }: Interrupt): ToolUse | undefined => {
  const holder = [metadata, ...Object.values(metadata)].find(
    (one) => Predicate.isRecord(one) && typeof one.toolName === "string",
  );
  return holder && { name: holder.toolName, input: holder.args };
};

export const questionOf = (
  wording: Wording,
  interrupt: Interrupt,
  streamed: ToolUse | undefined,
  now: number,
): Question => {
  const { id, message, reason, responseSchema, expiresAt } = interrupt;
  const tool = streamed ?? toolInMetadata(interrupt);
  const text =
    [message, tool && describeCall(wording, tool.name, tool.input)].filter(Boolean).join("\n\n") || reason || id;
  const left = Date.parse(expiresAt ?? "") - now;
  const common = { id, text, timeoutMs: Number.isNaN(left) ? undefined : Math.max(1, left) };
  const wanted = wantedBy(responseSchema);
  const only = wanted.length === 1 ? wanted[0]?.schema : undefined;
  const options = only && optionsOf(only);
  if (options)
    return {
      ...common,
      choices: options.map((option, index) => ({ label: String(option) || '""', value: String(index) })),
    };
  if (only && typeOf(only) === "boolean") return { ...common, kind: "approval" };
  const form = { title: clip(tool?.name || message || reason || id, 40), fields: wanted.map(fieldOf) };
  return (only && typeOf(only) === "string") || !wanted.every(isScalar) || !isForm(form) ? common : { ...common, form };
};

const payloadValue = (schema: JsonSchema, { approved, value }: Answer, entered: unknown): unknown => {
  const given = entered ?? value;
  const options = optionsOf(schema);
  if (options) return options[Number(given)];
  if (typeOf(schema) === "boolean") return entered ?? approved;
  // A shape that no form can ask for is typed as JSON.
  return typeof given === "string" && typeOf(schema) !== "string"
    ? Either.getOrElse(parseJson(given), () => given)
    : given;
};

export const resumeEntryOf = (interruptId: string, schema: JsonSchema | undefined, answer: Answer): ResumeEntry => {
  if (answer.status !== "answered") return { interruptId, status: "cancelled" };
  const wanted = wantedBy(schema);
  const values = wanted.flatMap(({ key, schema: own }, index) => {
    const entered = answer.values?.[`f${index}`];
    return answer.values && entered === undefined ? [] : [[key, payloadValue(own, answer, entered)] as const];
  });
  const payload = wanted[0]?.key === undefined ? values[0]?.[1] : Object.fromEntries(values);
  return { interruptId, status: "resolved", payload };
};
