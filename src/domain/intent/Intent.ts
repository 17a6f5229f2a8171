import * as Schema from "effect/Schema";
import { History, TraceParent } from "../History.js";
import { RenderedMessageBatch, type RenderedMessageUnit } from "../message/Batch.js";
import { DeliveryFailure } from "../message/Failure.js";
import { ChannelMessage } from "../message/Message.js";
import { type MessageReceipt, MessageReceiptPart, receiptFromParts } from "../message/Receipt.js";

const Flag = Schema.optional(Schema.Boolean);
const Time = Schema.optional(Schema.Number);

export const IntentStatus = Schema.Literal(
  "pending",
  "sending",
  "committing",
  "unknown_after_send",
  "sent",
  "failed",
  "cancelled",
);
export type IntentStatus = typeof IntentStatus.Type;

export const MessageDurabilityPolicy = Schema.Literal("required", "best_effort", "disabled");
export type MessageDurabilityPolicy = typeof MessageDurabilityPolicy.Type;

/** The current part may be on the platform. This stays until that is settled, whatever later attempts say. */
export const Doubt = Schema.Struct({
  /** When the first such attempt began. Key windows run from here. */
  since: Schema.Number,
  /** When the latest such attempt can no longer be in flight. */
  deadline: Schema.Number,
  attempts: Schema.Number,
  lookups: Schema.Number,
  /** A later attempt was refused for good, so sending again settles nothing. */
  refused: Flag,
});
export type Doubt = typeof Doubt.Type;

export const DurableSendIntent = Schema.Struct({
  id: Schema.String,
  /** The caller's key, and a hash of what it was first used for. */
  idempotencyKey: Schema.optional(Schema.String),
  contentHash: Schema.optional(Schema.String),
  channel: Schema.String,
  accountId: Schema.String,
  /** The account's identity on the platform when this was accepted. */
  identity: Schema.String,
  conversation: Schema.String,
  /** The inbound event that this answers. */
  eventId: Schema.optional(Schema.String),
  message: ChannelMessage,
  batch: RenderedMessageBatch,
  status: IntentStatus,
  /** Attempts spent on the current part, or on the last one. */
  attempt: Schema.Number,
  /** While `sending`: no request starts, or is waited for, past this time. */
  deadline: Time,
  nextAttemptAt: Time,
  /** The index of the unit being worked on. */
  cursor: Schema.Number,
  parts: Schema.Array(MessageReceiptPart),
  failure: Schema.optional(DeliveryFailure),
  doubt: Schema.optional(Doubt),
  /** Out of its lane, waiting for an operator. */
  held: Flag,
  possibleDuplicate: Flag,
  /** A part that people should have seen was passed over. */
  incomplete: Flag,
  /** Parts that the platform took and later reported as undelivered. */
  refuted: Schema.optional(Schema.Array(Schema.Number)),
  plainFallback: Flag,
  /** Out of its lane until this time. */
  sendAt: Time,
  expiresAt: Schema.Number,
  createdAt: Schema.Number,
  updatedAt: Schema.Number,
  /** Rises with every change. Updates are guarded by it. */
  version: Schema.Number,
  trail: History,
  trace: Schema.optional(TraceParent),
});
export type DurableSendIntent = typeof DurableSendIntent.Type;

/** Every copy has one shape, which V8 makes and reads several times faster than a spread's. */
export const copyOf = (intent: DurableSendIntent): DurableSendIntent =>
  ({
    id: intent.id,
    idempotencyKey: intent.idempotencyKey,
    contentHash: intent.contentHash,
    channel: intent.channel,
    accountId: intent.accountId,
    identity: intent.identity,
    conversation: intent.conversation,
    eventId: intent.eventId,
    message: intent.message,
    batch: intent.batch,
    status: intent.status,
    attempt: intent.attempt,
    deadline: intent.deadline,
    nextAttemptAt: intent.nextAttemptAt,
    cursor: intent.cursor,
    parts: intent.parts,
    failure: intent.failure,
    doubt: intent.doubt,
    held: intent.held,
    possibleDuplicate: intent.possibleDuplicate,
    incomplete: intent.incomplete,
    refuted: intent.refuted,
    plainFallback: intent.plainFallback,
    sendAt: intent.sendAt,
    expiresAt: intent.expiresAt,
    createdAt: intent.createdAt,
    updatedAt: intent.updatedAt,
    version: intent.version,
    trail: intent.trail,
    trace: intent.trace,
  }) satisfies Record<keyof DurableSendIntent, unknown>;

export const isFinished = ({ status }: DurableSendIntent): boolean =>
  status === "sent" || status === "failed" || status === "cancelled";

/** Nothing more happens to it without an operator. */
export const isSettled = (intent: DurableSendIntent): boolean => isFinished(intent) || intent.held === true;

/** It has a place in its conversation's lane. */
export const isQueued = (intent: DurableSendIntent): boolean => !isSettled(intent) && intent.sendAt === undefined;

export const currentUnit = (intent: DurableSendIntent): RenderedMessageUnit | undefined =>
  intent.batch.units[intent.cursor];

/** What people can see of the intent so far: a partial receipt until it is `sent`. */
export const receiptOf = (intent: DurableSendIntent): MessageReceipt | undefined => {
  const visible = intent.parts.filter((part) => part.kind !== "preview");
  return visible.length === 0 && intent.status !== "sent"
    ? undefined
    : receiptFromParts(visible, intent.updatedAt, intent.possibleDuplicate);
};

export const SendOutcome = Schema.Literal("sent", "suppressed", "partial_failed", "failed");
export type SendOutcome = typeof SendOutcome.Type;

/** How a finished send went. There is none while it is under way or held. */
export const outcomeOf = (intent: DurableSendIntent): SendOutcome | undefined => {
  if (!isFinished(intent)) return undefined;
  if (intent.batch.units.length === 0 && intent.status === "cancelled") return "suppressed";
  if (intent.status === "sent" && !intent.incomplete) return "sent";
  const arrived = intent.parts.some((part) => part.kind !== "preview" && !intent.refuted?.includes(part.index));
  return arrived ? "partial_failed" : "failed";
};
