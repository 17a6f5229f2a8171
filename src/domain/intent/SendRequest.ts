import * as Data from "effect/Data";
import * as Schema from "effect/Schema";
import { Atomicity } from "../message/Batch.js";
import { Content } from "../message/Content.js";
import { MessageReaction, MessageRelation, MessageTarget } from "../message/Message.js";
import { MessageOrigin } from "../message/Origin.js";
import { MessageDurabilityPolicy } from "./Intent.js";
import { fallbackOf, GivenMetadata } from "./Links.js";
import { SendPriority } from "./Priority.js";

const { optional } = Schema;

const Fallback = Schema.Struct({
  account: Schema.String,
  to: Schema.String,
  threadId: optional(Schema.String),
  /** Left out, they are the message's own on the same channel, and none on another. */
  mentions: Content.fields.mentions,
  /** Also try it if the destination before is still unsent after this long. */
  afterMs: optional(Schema.Number.pipe(Schema.finite(), Schema.positive())),
});

/** Something to send, as a caller says it. */
export const SendRequest = Schema.Struct({
  account: Schema.String,
  /** An address in the channel's own form, or a whole target. */
  to: Schema.Union(Schema.String, MessageTarget),
  threadId: optional(Schema.String),
  ...Content.fields,
  reaction: optional(MessageReaction),
  /** A message to quote, by its id on the platform or its intent's id. It makes the relation a reply. */
  replyToId: optional(Schema.String),
  /** Left out, it is a system message with the reason `automation`. */
  relation: optional(MessageRelation),
  origin: optional(MessageOrigin),
  model: optional(Schema.String),
  idempotencyKey: optional(Schema.String),
  /** A later message with the same update key in this conversation takes this one's place. */
  updateKey: optional(Schema.String),
  fallback: optional(fallbackOf(Fallback)),
  metadata: optional(GivenMetadata),
  durability: optional(MessageDurabilityPolicy),
  /** Left out, it follows from the relation: see `defaultPriority`. */
  priority: optional(SendPriority),
  atomicity: optional(Atomicity),
  /** Counted from `sendAt`, where there is one. */
  expiresInMs: optional(Schema.Number.pipe(Schema.finite(), Schema.positive())),
  /** Epoch milliseconds. */
  sendAt: optional(Schema.Number.pipe(Schema.finite())),
});
export type SendRequest = typeof SendRequest.Type;

/** What an agent says, without a destination. */
export type ReplyPayload = Content & Pick<SendRequest, "reaction" | "replyToId" | "model" | "origin">;

/** The request can never be sent as it is. Nothing was stored. */
export class InvalidMessage extends Data.TaggedError("InvalidMessage")<{
  readonly message: string;
  readonly tooLarge?: boolean;
}> {}

export class KeyReused extends Data.TaggedError("KeyReused")<{ readonly message: string }> {}

export class NotFound extends Data.TaggedError("NotFound")<{ readonly message: string }> {}
