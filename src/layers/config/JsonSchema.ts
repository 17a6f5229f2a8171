// The config file as editors see it, made from the Schemas that read it.
import * as Effect from "effect/Effect";
import * as JSONSchema from "effect/JSONSchema";
import * as Predicate from "effect/Predicate";
import * as Record from "effect/Record";
import type * as Schema from "effect/Schema";
import { hasNoKeys } from "../../domain/Problems.js";
import { AccountSettings } from "../../domain/settings/Settings.js";
import { agentConfigs } from "../agents/AgentConfig.js";
import { BUILT_IN_CHANNELS } from "./Channels.js";
import { GatewayConfig } from "./Config.js";

interface Keys {
  readonly properties: Readonly<Record<string, unknown>>;
}

const NO_KEYS = { type: "object", properties: {}, additionalProperties: false };
const VARIABLE = { type: "string", pattern: "\\$\\{" };

/** In a file, a variable can stand for any choice, and text made of digits needs no quotes. */
const asWritten = (node: unknown): unknown => {
  if (Array.isArray(node)) return node.map(asWritten);
  if (!Predicate.isRecord(node)) return node;
  if (Array.isArray(node.enum)) return { anyOf: [node, VARIABLE] };
  return node.type === "string" ? { anyOf: [node, { type: "number" }] } : Record.map(node, asWritten);
};

const keysOf = (schema: Schema.Schema.AnyNoContext): Keys =>
  asWritten(JSONSchema.fromAST(schema.ast, { definitions: {}, topLevelReferenceStrategy: "skip" })) as Keys;

/** An object whose other keys follow from the value of `key`. */
const chosenBy = (key: string, always: Keys["properties"], cases: ReadonlyArray<readonly [string, Keys]>): object => ({
  type: "object",
  required: [key],
  properties: always,
  allOf: cases.map(([value, keys]) => ({
    if: { properties: { [key]: { const: value } }, required: [key] },
    // biome-ignore lint/suspicious/noThenProperty: it is a keyword of JSON Schema
    then: { ...keys, properties: { ...keys.properties, ...Record.map(always, () => true) } },
  })),
});

export const configJsonSchema: Effect.Effect<object> = Effect.gen(function* () {
  const modules = yield* Effect.forEach(BUILT_IN_CHANNELS.values(), (load) => Effect.promise(load));
  const channels = modules.map(({ default: { id, config } }): [string, Keys] => [
    id,
    hasNoKeys(config.ast) ? NO_KEYS : keysOf(config),
  ]);
  const agents = Object.entries(agentConfigs).map(([type, schema]): [string, Keys] => [type, keysOf(schema)]);
  const aPackage = { type: "string", description: "A package or a file whose default export is a channel" };
  const channel = { anyOf: [{ enum: channels.map(([id]) => id) }, aPackage] };
  const type = { anyOf: [{ enum: Object.keys(agentConfigs) }, VARIABLE] };
  const account = chosenBy("channel", { channel, ...keysOf(AccountSettings).properties }, channels);
  const top = keysOf(GatewayConfig);
  return {
    $schema: "http://json-schema.org/draft-07/schema#",
    title: "Waybill configuration",
    ...top,
    properties: {
      ...top.properties,
      agents: { type: "object", additionalProperties: chosenBy("type", { type }, agents) },
      accounts: { type: "object", additionalProperties: account },
    },
  };
});
