import * as Predicate from "effect/Predicate";
import * as Record from "effect/Record";
import * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import { Flag, Id, Int, List, Secret, Text, TimeLimit, Url, withDefault } from "../../domain/settings/Setting.js";

const { optional } = Schema;

const Temperature = Schema.Union(Schema.Number, Schema.NumberFromString)
  .pipe(Schema.between(0, 2))
  .annotations({ message: () => ({ message: "expected a number from 0 to 2", override: true }) });

const Address = Text.pipe(Schema.filter(isHttpUrl));

/** Any of the values may be a key, so all are treated as secrets. */
const SecretMap = Schema.Record({ key: Schema.String, value: Secret });
export type SecretMap = typeof SecretMap.Type;

export const revealAll = (secrets: SecretMap = {}): Record<string, string> => Record.map(secrets, Redacted.value);

export const revealHeaders = (headers: SecretMap | undefined): Record<string, string> =>
  Record.mapKeys(revealAll(headers), (name) => name.toLowerCase());

const Headers = SecretMap.pipe(
  Schema.filter(
    (headers) =>
      Object.keys(headers).every((name) => /^[\w.-]+$/.test(name)) ||
      "expected header names such as X-Team, without a colon",
    { jsonSchema: {} },
  ),
);

/** Request fields whose values are text even when they look like numbers. */
const TEXT_FIELDS = ["stop", "user", "metadata", "prompt_cache_key", "safety_identifier"];

const BOOLEAN = /^(?:true|false)$/i;
/** Leading zeros and more than 15 digits mark an id, which stays text. */
const NUMBER = /^-?(?:(?:0|[1-9]\d{0,14})(?:\.\d+)?|\.\d+)(?:e[-+]?\d{1,2})?$/i;

/** A config file's values all arrive as text, and a server wants `0.9` and `false` as JSON. */
const typed = (value: unknown): unknown => {
  if (typeof value === "string" && BOOLEAN.test(value)) return value.toLowerCase() === "true";
  if (typeof value === "string") return NUMBER.test(value) ? Number(value) : value;
  if (Array.isArray(value)) return value.map(typed);
  return Predicate.isRecord(value)
    ? Record.map(value, (item, key) => (TEXT_FIELDS.includes(String(key)) ? item : typed(item)))
    : value;
};

const Fields = Schema.Record({ key: Schema.String, value: Schema.Unknown }).annotations({
  jsonSchema: { type: "object" },
});

/** As JSON text, it is sent exactly as it is written. */
const Body = Schema.Union(
  Schema.transform(Fields, Fields, {
    decode: (fields) => typed(fields) as typeof Fields.Type,
    encode: (fields) => fields,
  }),
  Schema.parseJson(Fields),
).annotations({ message: () => ({ message: "expected keys with values, or a JSON object", override: true }) });

/** Commas and spaces are part of an argument, so this is a list and nothing else. */
const Arguments = Schema.Array(Schema.Union(Schema.String, Id)).annotations({
  message: () => ({ message: "expected a list, such as [server.mjs, --verbose]", override: true }),
});

const program = { args: withDefault(Arguments, []), env: optional(SecretMap), cwd: optional(Text) };

const McpServerConfig = Schema.Struct({
  command: optional(Text),
  ...program,
  url: optional(Address),
  headers: optional(Headers),
  timeout: withDefault(TimeLimit, 60_000),
}).pipe(
  Schema.filter(
    ({ command, url }) => (command === undefined) !== (url === undefined) || "expected either command or url",
    { jsonSchema: {} },
  ),
);
export type McpServerConfig = typeof McpServerConfig.Type;

/** An agent's name in the config, and the folder that its relative paths start from. */
export interface AgentPlace {
  readonly name: string;
  readonly folder: string;
}

/** Each type's own keys, so that a mistake can be reported against the type that was meant. */
export const agentConfigs = {
  echo: Schema.Struct({ type: Schema.Literal("echo") }),
  openai: Schema.Struct({
    type: Schema.Literal("openai"),
    baseUrl: Url,
    apiKey: optional(Secret),
    model: Text,
    system: optional(Text),
    temperature: optional(Temperature),
    maxTokens: optional(Int(1, 10_000_000)),
    reasoningEffort: optional(Text),
    /** Off for a model that cannot see: it is then only told that an image came. */
    images: withDefault(Flag, true),
    headers: optional(Headers),
    body: optional(Body),
    mcpServers: optional(Schema.Record({ key: Schema.String, value: McpServerConfig })),
    /** Tools that run without asking, by name or as `server.tool`. */
    autoApprove: withDefault(List(Text), []),
    /** The model is told how to answer with cards, buttons and forms. */
    cards: Schema.optional(Flag),
  }),
  http: Schema.Struct({
    type: Schema.Literal("http"),
    url: Address,
    token: optional(Secret),
    headers: optional(Headers),
  }),
  acp: Schema.Struct({ type: Schema.Literal("acp"), command: Text, ...program, cards: Schema.optional(Flag) }),
} as const;

/** Unlike a base address, an endpoint keeps its trailing slash: many frameworks answer the other form with a redirect. */
function isHttpUrl(url: string): true | string {
  return Schema.decodeOption(Url)(url)._tag === "Some" || "expected an address that starts with https:// or http://";
}

export const AgentConfig = Schema.Union(agentConfigs.echo, agentConfigs.openai, agentConfigs.http, agentConfigs.acp);
export type AgentConfig = typeof AgentConfig.Type;
export type OpenAiConfig = typeof agentConfigs.openai.Type;
export type HttpAgentConfig = typeof agentConfigs.http.Type;
export type AcpConfig = typeof agentConfigs.acp.Type;
