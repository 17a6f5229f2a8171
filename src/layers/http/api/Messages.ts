import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { MessageDurabilityPolicy } from "../../../domain/intent/Intent.js";
import { IntentView, viewOf } from "../../../domain/intent/IntentView.js";
import type { SendRequest } from "../../../domain/intent/SendRequest.js";
import { Atomicity } from "../../../domain/message/Batch.js";
import {
  AttachmentKind,
  MessageButton,
  MessagePoll,
  MessageReaction,
  SystemReason,
  TextFormat,
} from "../../../domain/message/Message.js";
import { Instant } from "../../../domain/settings/Instant.js";
import { Flag, Id, Text, TimeLimit } from "../../../domain/settings/Setting.js";
import { Outbox } from "../../../services/outbound/Outbox.js";
import { operation } from "./Operation.js";

const { optional } = Schema;

/** Base64 in JSON. A file of a multipart request arrives as a Blob. */
const Content = Schema.Union(Schema.Uint8ArrayFromBase64, Schema.instanceOf(Blob)).annotations({
  message: () => ({ message: "expected base64", override: true }),
  jsonSchema: { type: "string", contentEncoding: "base64" },
});

/** What a message says, apart from where it goes. */
export const MessageContent = Schema.Struct({
  text: optional(Schema.String),
  format: optional(TextFormat),
  attachments: optional(
    Schema.Array(
      Schema.Struct({
        kind: optional(AttachmentKind),
        name: optional(Schema.String),
        mimeType: optional(Schema.String),
        content: optional(Content),
        url: optional(Schema.String),
        transcript: optional(Schema.String),
      }),
    ),
  ),
  buttons: optional(Schema.Array(MessageButton)),
  poll: optional(MessagePoll),
  silent: optional(Schema.Boolean),
  expiresIn: optional(TimeLimit),
  atomicity: optional(Atomicity),
  idempotencyKey: optional(Schema.String),
});

const NewMessage = Schema.Struct({
  account: Text,
  to: Id,
  threadId: optional(Id),
  replyToId: optional(Id),
  ...MessageContent.fields,
  sendAt: optional(Instant),
  reaction: optional(MessageReaction),
  reason: optional(SystemReason),
  durability: optional(MessageDurabilityPolicy),
  wait: optional(Flag),
});

export const sendMessage = operation({
  name: "sendMessage",
  summary: "Store a message and send it. With wait=true, answer once it has ended or is held.",
  method: "POST",
  path: "/v1/messages",
  query: ["wait"],
  input: NewMessage,
  output: IntentView,
  status: ({ wait }) => (wait ? 200 : 202),
  run: ({ wait, expiresIn, reason, ...fields }) => {
    const request: SendRequest = { ...fields, expiresInMs: expiresIn, relation: reason && { kind: "system", reason } };
    return Effect.flatMap(Outbox, (outbox) => Effect.map(wait ? outbox.send(request) : outbox.submit(request), viewOf));
  },
});

export const getIntent = operation({
  name: "getIntent",
  summary: "How a send stands. With wait=true, answer once it has ended or is held.",
  method: "GET",
  path: "/v1/intents/:id",
  input: Schema.Struct({ id: Text, wait: optional(Flag) }),
  output: IntentView,
  run: ({ id, wait }) =>
    Effect.flatMap(Outbox, (outbox) => Effect.map(wait ? outbox.settled(id) : outbox.get(id), viewOf)),
});
