// The bodies of the operations that send. What a message holds comes from `Content`.

import * as Schema from "effect/Schema";
import { MessageDurabilityPolicy } from "../../../domain/intent/Intent.js";
import { fallbackOf, GivenMetadata } from "../../../domain/intent/Links.js";
import { SendPriority } from "../../../domain/intent/Priority.js";
import { Atomicity } from "../../../domain/message/Batch.js";
import { AttachmentInput, Content } from "../../../domain/message/Content.js";
import { MessageReaction, SystemReason } from "../../../domain/message/Message.js";
import { Instant } from "../../../domain/settings/Instant.js";
import { Flag, Id, Text, TimeLimit } from "../../../domain/settings/Setting.js";

const { optional } = Schema;

/** Base64 in JSON. A file of a multipart request arrives as a Blob. */
const FileContent = Schema.Union(Schema.Uint8ArrayFromBase64, Schema.instanceOf(Blob)).annotations({
  message: () => ({ message: "expected base64", override: true }),
  jsonSchema: { type: "string", contentEncoding: "base64" },
});

/** `Content` as JSON carries it. */
export const JsonContent = Schema.Struct({
  ...Content.fields,
  attachments: optional(Schema.Array(Schema.Struct({ ...AttachmentInput.fields, content: optional(FileContent) }))),
});

/** The fields that messages, broadcasts and follow-ups have in common. */
export const MessageFields = Schema.Struct({
  ...JsonContent.fields,
  expiresIn: optional(TimeLimit),
  priority: optional(SendPriority),
  atomicity: optional(Atomicity),
  idempotencyKey: optional(Schema.String),
});

export const Destination = Schema.Struct({ account: Text, to: Id, threadId: optional(Id) });

export const NewMessage = Schema.Struct({
  ...Destination.fields,
  replyToId: optional(Id).annotations({
    description: "The message to quote: its id on the platform, or its intent's id",
  }),
  updateKey: optional(Id).annotations({
    description: "A later message with the same updateKey in this conversation replaces or edits this one",
  }),
  fallback: optional(
    fallbackOf(Schema.Struct({ ...Destination.fields, mentions: Content.fields.mentions, after: optional(TimeLimit) })),
  ),
  metadata: optional(GivenMetadata),
  ...MessageFields.fields,
  sendAt: optional(Instant),
  reaction: optional(MessageReaction),
  reason: optional(SystemReason),
  durability: optional(MessageDurabilityPolicy),
});

export const Wait = Schema.Struct({
  wait: optional(Flag).annotations({ description: "Answer only once the work has ended or is held" }),
});

export const SendMessageInput = Schema.Struct({ ...NewMessage.fields, ...Wait.fields });
export type SendMessageInput = typeof SendMessageInput.Type;
