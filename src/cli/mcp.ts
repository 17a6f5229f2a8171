// The message tool. An agent picks a target by its name in the config, and never gives an address.

import {
  type CallToolResult,
  fromJsonSchema,
  type JsonSchemaType,
  McpServer,
  type StandardSchemaWithJSON,
} from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import * as Effect from "effect/Effect";
import * as JSONSchema from "effect/JSONSchema";
import * as Option from "effect/Option";
import * as Record from "effect/Record";
import * as Runtime from "effect/Runtime";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import type { IntentView } from "../domain/intent/IntentView.js";
import type { McpSettings } from "../domain/settings/AutomationSettings.js";
import { loadConfig } from "../layers/config/File.js";
import { mustName } from "../layers/config/ResolveConfig.js";
import { packageVersion } from "../layers/http/Pages.js";
import { JsonContent } from "../layers/http/v1/MessageSchemas.js";
import { type Mutex, makeMutex } from "../services/runtime/Mutex.js";
import { connect } from "./Client.js";
import { type CliError, invalid } from "./Common.js";
import { isWaiting } from "./Message.js";

/** After this the tool says that the message is queued, well inside the minute that clients wait. */
const WAIT_FOR_DELIVERY = "10 seconds";

const ToolInput = Schema.Struct({
  target: Schema.String,
  ...JsonContent.fields,
  sendAt: Schema.optional(Schema.String).annotations({
    description: "To send it later: a time with its offset, such as 2027-03-01T09:00+01:00",
  }),
  idempotencyKey: Schema.optional(Schema.NonEmptyString).annotations({
    description: "Repeating a key gives the first result, and sends nothing",
  }),
});
type Call = typeof ToolInput.Type;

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

/** The config is read for each call, so a target that is taken out of it is closed at once. */
const send = Effect.fnUntraced(function* (
  path: string | undefined,
  oneAtATime: Mutex,
  { target, idempotencyKey: key, ...content }: Call,
): Effect.fn.Return<IntentView, CliError> {
  const config = yield* loadConfig(path);
  const found = Option.getOrUndefined(Record.get(config.mcp?.targets ?? {}, target));
  if (found === undefined) return yield* invalid(`The target "${target}" is no longer allowed`);
  const { account, to, threadId } = found;
  // An agent's keys must not be able to take, or look up, another sender's.
  const idempotencyKey = key && `mcp:${key}`;
  const request = { ...content, account, to, threadId, idempotencyKey, reason: "message_tool" } as const;
  // While no gateway runs, a call holds the store, and it lets go before the next call or a gateway needs it.
  const accepted = yield* Effect.flatMap(connect(config), (client) =>
    Effect.map(client.call("sendMessage", request), (intent) => ({ intent, online: client.online })),
  ).pipe(Effect.scoped, oneAtATime);
  const { intent, online } = accepted;
  if (!online || !isWaiting(intent) || intent.sendAt !== undefined) return intent;
  // It is stored, so trouble from here on must not read as a refusal, which an agent would answer by sending again.
  return yield* Effect.flatMap(connect(config), (client) =>
    client.call("getIntent", { id: intent.id, wait: client.online }),
  ).pipe(
    Effect.scoped,
    Effect.timeout(WAIT_FOR_DELIVERY),
    Effect.orElseSucceed(() => intent),
  );
});

const serverFor = ({ targets }: McpSettings, call: (input: Call) => Promise<CallToolResult>): McpServer => {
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
    call,
  );
  return server;
};

/** Serves until the client closes standard input. */
export const serveMcp = Effect.fnUntraced(function* (
  path: string | undefined,
): Effect.fn.Return<void, CliError, Scope.Scope> {
  const { mcp, accounts } = yield* loadConfig(path);
  if (mcp === undefined || Record.isEmptyRecord(mcp.targets)) {
    return yield* invalid("The message tool has nowhere to send: name its targets under mcp.targets in the config");
  }
  for (const [name, { account }] of Object.entries(mcp.targets)) {
    yield* mustName("account", new Set(Object.keys(accounts)), account, ["mcp", "targets", name, "account"]);
  }
  const run = Runtime.runPromise(yield* Effect.runtime<never>());
  const oneAtATime = makeMutex();
  const refused = ({ message }: CliError): CallToolResult => ({
    content: [{ type: "text", text: message }],
    isError: true,
  });
  const call = (input: Call): Promise<CallToolResult> =>
    run(Effect.match(send(path, oneAtATime, input), { onSuccess: resultOf, onFailure: refused }));
  yield* Effect.acquireRelease(
    Effect.sync(() => serveStdio(() => serverFor(mcp, call))),
    (served) => Effect.promise(() => served.close()),
  );
  yield* Effect.async((resume) => void process.stdin.once("end", () => resume(Effect.void)));
});
