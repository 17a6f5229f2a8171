// The message tool over MCP's Streamable HTTP. It keeps no sessions, so any node can answer any request.
import { createMcpHandler } from "@modelcontextprotocol/server";
import * as Effect from "effect/Effect";
import * as Record from "effect/Record";
import * as Runtime from "effect/Runtime";
import * as Stream from "effect/Stream";
import { type IntentView, viewOf } from "../../domain/intent/IntentView.js";
import type { McpSettings } from "../../domain/settings/AutomationSettings.js";
import { Outbox } from "../../services/outbound/Outbox.js";
import { canSeeAccount } from "../../services/runtime/Caller.js";
import { type MessageToolInput, messageToolServer, requestFor, WAIT_FOR_DELIVERY } from "../MessageTool.js";
import { ApiError, type HandlerError } from "./ApiError.js";
import type { IncomingRequest, OutgoingResponse } from "./Exchange.js";
import { decodeFields } from "./Fields.js";
import { withVerifiedBody } from "./ReadBody.js";
import { SendMessageInput } from "./v1/MessageSchemas.js";
import { sendMessage } from "./v1/SendMessage.js";

const send = Effect.fnUntraced(function* (
  targets: McpSettings["targets"],
  call: MessageToolInput,
): Effect.fn.Return<IntentView, HandlerError, Outbox> {
  const intent = yield* sendMessage(yield* decodeFields(SendMessageInput, requestFor(targets, call)));
  if (intent.sendAt !== undefined) return intent;
  const settled = Effect.timeout((yield* Outbox).settled(intent.id), WAIT_FOR_DELIVERY);
  return yield* Effect.match(settled, { onSuccess: viewOf, onFailure: () => intent });
});

/** The caller has been authenticated. An API key is offered only the targets on its own accounts. */
export const serveMcp = Effect.fnUntraced(function* (
  settings: McpSettings | undefined,
  request: IncomingRequest,
): Effect.fn.Return<OutgoingResponse, ApiError, Outbox> {
  const canSee = yield* canSeeAccount;
  const targets = Record.filter(settings?.targets ?? {}, ({ account }) => canSee(account));
  if (Record.isEmptyRecord(targets)) {
    return yield* new ApiError({
      error: "not_found",
      message: "The message tool has nowhere to send: see mcp.targets",
    });
  }
  if (request.method !== "POST") return { status: 405, headers: { allow: "POST" } };
  const run = Runtime.runPromise(yield* Effect.runtime<Outbox>());
  const handler = createMcpHandler(() => messageToolServer(targets, (call) => run(Effect.either(send(targets, call)))));
  const headers = Object.entries(request.headers).flatMap(
    ([name, value]): Array<[string, string]> =>
      value === undefined || name.startsWith(":") ? [] : [[name, String(value)]],
  );
  const response = yield* withVerifiedBody(request, (body) =>
    Effect.promise(() =>
      handler.fetch(new Request("http://localhost/mcp", { method: "POST", headers, body: new Uint8Array(body) })),
    ),
  );
  const { status, body } = response;
  const stream = body
    ? Stream.fromReadableStream(
        () => body,
        (error) => error,
      )
    : Stream.empty;
  return {
    status,
    headers: Object.fromEntries(response.headers),
    stream: Stream.ensuring(
      stream,
      Effect.promise(() => handler.close()),
    ),
  };
});
