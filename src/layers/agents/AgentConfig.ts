import * as Schema from "effect/Schema";
import { Flag, Int, Secret, Text, Url, withDefault } from "../../domain/settings/Setting.js";

const { optional } = Schema;

const Temperature = Schema.Union(Schema.Number, Schema.NumberFromString)
  .pipe(Schema.between(0, 2))
  .annotations({ message: () => ({ message: "expected a number from 0 to 2", override: true }) });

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
    /** The model is told how to answer with cards, buttons and forms. */
    cards: Schema.optional(Flag),
  }),
  http: Schema.Struct({
    type: Schema.Literal("http"),
    url: Text.pipe(Schema.filter(isHttpUrl)),
    token: optional(Secret),
  }),
} as const;

/** Unlike a base address, an endpoint keeps its trailing slash: many frameworks answer the other form with a redirect. */
function isHttpUrl(url: string): true | string {
  return Schema.decodeOption(Url)(url)._tag === "Some" || "expected an address that starts with https:// or http://";
}

export const AgentConfig = Schema.Union(agentConfigs.echo, agentConfigs.openai, agentConfigs.http);
export type AgentConfig = typeof AgentConfig.Type;
export type OpenAiConfig = typeof agentConfigs.openai.Type;
export type HttpAgentConfig = typeof agentConfigs.http.Type;
