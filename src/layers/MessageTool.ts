// The message tool for MCP. An agent picks a target by its name in the config, and never gives an address.
import {
  type CallToolResult,
  fromJsonSchema,
  type JsonSchemaType,
  McpServer,
  type StandardSchemaWithJSON,
} from "@modelcontextprotocol/server";
import * as Either from "effect/Either";
import * as JSONSchema from "effect/JSONSchema";
import * as Schema from "effect/Schema";
import type { IntentView } from "../domain/intent/IntentView.js";
import type { McpSettings } from "../domain/settings/AutomationSettings.js";
import { packageVersion } from "./http/Pages.js";
import { JsonContent } from "./http/v1/MessageSchemas.js";

type Targets = McpSettings["targets"];

/** After this the tool says that the message is queued, well inside the minute that clients wait. */
export const WAIT_FOR_DELIVERY = "10 seconds";

const ToolInput = Schema.Struct({
  target: Schema.String,
  ...JsonContent.fields,
  sendAt: Schema.optional(Schema.String).annotations({
    description: "To send it later: a time with its offset, such as 2027-03-01T09:00+01:00",
  }),
  updateKey: Schema.optional(Schema.NonEmptyString).annotations({
    description: "A later message with the same key replaces or edits this one",
  }),
  idempotencyKey: Schema.optional(Schema.NonEmptyString).annotations({
    description: "Repeating a key gives the first result, and sends nothing",
  }),
});
export type MessageToolInput = typeof ToolInput.Type;

const ToolOutput = Schema.Struct({
  id: Schema.String,
  status: Schema.Literal("sent", "queued", "held", "suppressed", "partial_failed", "failed"),
  detail: Schema.optional(Schema.String),
});

const asToolSchema = <A, I>(schema: Schema.Schema<A, I>): StandardSchemaWithJSON<A> =>
  fromJsonSchema(JSONSchema.make(schema, { target: "jsonSchema2020-12" }) as JsonSchemaType);

const resultOf = (intent: IntentView): CallToolResult => {
  const status = intent.held ? "held" : (intent.outcome ?? "queued");
  const kept = "It is stored and will be delivered. Do not send it again.";
  const result = { id: intent.id, status, detail: status === "queued" ? kept : intent.failure?.message };
  return {
    content: [{ type: "text", text: JSON.stringify(result) }],
    structuredContent: result,
    isError: status === "failed" || status === "partial_failed",
  };
};

const refused = ({ message }: { readonly message: string }): CallToolResult => ({
  content: [{ type: "text", text: message }],
  isError: true,
});

type ToolRequest = Omit<MessageToolInput, "target"> &
  Omit<Targets[string], "description"> & { readonly reason: "message_tool" };

/** The send that a call asks for, unless its target is not one of these. */
export const requestFor = (
  targets: Targets,
  { target, idempotencyKey, updateKey, ...content }: MessageToolInput,
): ToolRequest | undefined => {
  const found = Object.hasOwn(targets, target) ? targets[target] : undefined;
  if (found === undefined) return undefined;
  const { account, to, threadId } = found;
  // An agent's keys must not be able to take, look up or replace another sender's.
  const keys = {
    idempotencyKey: idempotencyKey && `mcp:${idempotencyKey}`,
    updateKey: updateKey && `mcp:${updateKey}`,
  };
  return { ...content, ...keys, account, to, threadId, reason: "message_tool" };
};

export const messageToolServer = (
  targets: Targets,
  send: (call: MessageToolInput) => Promise<Either.Either<IntentView, { readonly message: string }>>,
): McpServer => {
  const server = new McpServer({ name: "waybill", version: packageVersion() });
  const listed = Object.entries(targets).map(([name, { description }]) =>
    [name, description].filter(Boolean).join(": "),
  );
  const target = Schema.Literal(...Object.keys(targets)).annotations({ description: "The chat to send it to" });
  server.registerTool(
    "send_message",
    {
      title: "Send a chat message",
      description: `Sends a message to people, in one of these chats:\n${listed.map((line) => `- ${line}`).join("\n")}`,
      inputSchema: asToolSchema(Schema.Struct({ ...ToolInput.fields, target })),
      outputSchema: asToolSchema(ToolOutput),
      annotations: { readOnlyHint: false, destructiveHint: false, openWorldHint: true },
    },
    async (call) => Either.match(await send(call), { onRight: resultOf, onLeft: refused }),
  );
  return server;
};
