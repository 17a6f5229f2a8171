import * as HttpApiEndpoint from "@effect/platform/HttpApiEndpoint";
import * as HttpApiGroup from "@effect/platform/HttpApiGroup";
import * as OpenApi from "@effect/platform/OpenApi";
import * as Schema from "effect/Schema";
import * as Requests from "../../../../domain/admin/Requests.js";
import { FollowUpResult } from "../../../../domain/inbox/FollowUpResult.js";
import { IntentView } from "../../../../domain/intent/IntentView.js";
import { FollowUpReason } from "../../../../domain/message/Message.js";
import { Instant } from "../../../../domain/settings/Instant.js";
import { Text } from "../../../../domain/settings/Setting.js";
import { ErrorBody } from "../../ApiError.js";
import { ById, describe, inQuery } from "../Endpoint.js";
import { Destination, MessageFields, NewMessage, Wait } from "../MessageSchemas.js";

const { optional } = Schema;
const { post, patch, del } = HttpApiEndpoint;

const NewBroadcast = Schema.Struct({
  targets: Schema.Array(Destination),
  metadata: NewMessage.fields.metadata,
  ...MessageFields.fields,
  sendAt: optional(Instant),
  reason: optional(Text),
});

const TargetResult = Schema.Struct({
  account: Schema.String,
  to: Schema.String,
  threadId: optional(Schema.String),
  intent: optional(IntentView),
  refusal: optional(ErrorBody),
});
export type TargetResult = typeof TargetResult.Type;

const BroadcastResults = Schema.Struct({ results: Schema.Array(TargetResult) });

const NewFollowUp = Schema.Struct({
  sessionKey: Schema.String,
  reason: optional(FollowUpReason),
  prompt: optional(Schema.String),
  agent: optional(Text),
  ...MessageFields.fields,
});

const IdempotencyHeader = Schema.Struct({ "idempotency-key": optional(Schema.String) });

const MultipartBody = {
  type: "object",
  properties: {
    message: { type: "string", contentMediaType: "application/json", description: "The JSON body" },
    file: { type: "array", items: { type: "string", contentMediaType: "application/octet-stream" } },
  },
};

/** The same payload in another encoding, so it is only documented here: `Multipart.ts` turns it into the JSON form. */
const alsoMultipart = OpenApi.annotations({
  transform: ({ requestBody, ...operation }) => ({
    ...operation,
    requestBody: {
      ...requestBody,
      content: { ...requestBody.content, "multipart/form-data": { schema: MultipartBody } },
    },
  }),
});

export const MessagesGroup = HttpApiGroup.make("messages", { topLevel: true })
  .add(
    post("sendMessage", "/messages")
      .annotateContext(describe("send", "Store a message and send it."))
      .annotateContext(alsoMultipart)
      .setUrlParams(inQuery(Wait))
      .setHeaders(IdempotencyHeader)
      .setPayload(NewMessage)
      .addSuccess(IntentView)
      .addSuccess(IntentView, { status: 202 }),
  )
  .add(
    post("sendBroadcast", "/broadcasts")
      .annotateContext(describe("send", "Send one message to many targets, with a result for each."))
      .annotateContext(alsoMultipart)
      .setUrlParams(inQuery(Wait))
      .setHeaders(IdempotencyHeader)
      .setPayload(NewBroadcast)
      .addSuccess(BroadcastResults)
      .addSuccess(BroadcastResults, { status: 202 }),
  )
  .add(
    post("sendFollowUp", "/followups")
      .annotateContext(describe("send", "Send a message in a session's conversation, or give its agent a prompt."))
      .annotateContext(alsoMultipart)
      .setUrlParams(inQuery(Wait))
      .setHeaders(IdempotencyHeader)
      .setPayload(NewFollowUp)
      .addSuccess(FollowUpResult)
      .addSuccess(FollowUpResult, { status: 202 }),
  )
  .add(
    patch("editMessage", "/messages/:id")
      .annotateContext(describe("send", "Replace what a sent message says. Parts are added or deleted to fit."))
      .setPath(ById)
      .setUrlParams(inQuery(Wait))
      .setPayload(Requests.EditMessage.omit("id", "wait"))
      .addSuccess(IntentView)
      .addSuccess(IntentView, { status: 202 }),
  )
  .add(
    del("deleteMessage", "/messages/:id")
      .annotateContext(describe("send", "Delete every part of a sent message from its platform."))
      .setPath(ById)
      .setUrlParams(inQuery(Requests.DeleteMessage.omit("id")))
      .addSuccess(IntentView)
      .addSuccess(IntentView, { status: 202 }),
  );
