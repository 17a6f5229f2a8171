import * as Schema from "effect/Schema";
import { History, TraceParent } from "../History.js";
import { RenderedMessageBatch, type RenderedMessageUnit } from "../message/Batch.js";
import { DeliveryFailure } from "../message/Failure.js";
import { ChannelMessage } from "../message/Message.js";
import { type MessageReceipt, MessageReceiptPart, receiptFromParts } from "../message/Receipt.js";
import { Chain, Follows, Metadata, StepOfChain } from "./Links.js";
import { SendPriority } from "./Priority.js";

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

/** An attempt at the current part had no clear answer, so it may have been sent. Later refusals do not clear this. */
export const Doubt = Schema.Struct({
  /** When the first such attempt began. A platform's idempotency window is counted from here. */
  since: Schema.Number,
  /** When the latest such attempt can no longer be in flight. */
  deadline: Schema.Number,
  attempts: Schema.Number,
  lookups: Schema.Number,
  /** A later attempt was refused for good, so another attempt could not tell whether the first arrived. */
  refused: Flag,
});
export type Doubt = typeof Doubt.Type;

export const DurableSendIntent = Schema.Struct({
  id: Schema.String,
  /** The idempotency key as stored (see `IdempotencyKey.ts`), and a hash of the request that first used it. */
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
  /** As the sender gave it. Read it with `priorityOf`, which knows the default. */
  priority: Schema.optional(SendPriority),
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
  /** Taken out of its conversation's queue until an operator retries, resolves or cancels it. */
  held: Flag,
  possibleDuplicate: Flag,
  /** A part that people should have seen was skipped. */
  incomplete: Flag,
  /** Parts that the platform took and later reported as undelivered. */
  refuted: Schema.optional(Schema.Array(Schema.Number)),
  plainFallback: Flag,
  /** Scheduled: it joins its conversation's queue at this time. */
  sendAt: Time,
  expiresAt: Schema.Number,
  createdAt: Schema.Number,
  updatedAt: Schema.Number,
  /** Rises with every change. Updates are guarded by it. */
  version: Schema.Number,
  trail: History,
  trace: Schema.optional(TraceParent),
  metadata: Schema.optional(Metadata),
  follows: Schema.optional(Follows),
  /** It is the head of a fallback chain, or one of a chain's steps. */
  chain: Schema.optional(Chain),
  step: Schema.optional(StepOfChain),
});
export type DurableSendIntent = typeof DurableSendIntent.Type;

export const isFinished = ({ status }: DurableSendIntent): boolean =>
  status === "sent" || status === "failed" || status === "cancelled";

/** Nothing more happens to it without an operator. */
export const isSettled = (intent: DurableSendIntent): boolean => isFinished(intent) || intent.held === true;

/** A chain's head and a step that has not started are in no queue, and do not expire. */
export const isPassive = ({ chain, step }: DurableSendIntent): boolean => chain !== undefined || step?.standby === true;

/** It is in its conversation's queue: not finished, held, scheduled or passive. */
export const isQueued = (intent: DurableSendIntent): boolean =>
  !isSettled(intent) && intent.sendAt === undefined && !isPassive(intent);

/** It waits, and none of it can have reached anyone. */
export const isUnsent = ({ status, doubt, cursor }: DurableSendIntent): boolean =>
  status === "pending" && doubt === undefined && cursor === 0;

/** Its units depend on an earlier intent's message, which has not been looked up yet. */
export const isUnbound = ({ follows }: DurableSendIntent): boolean => follows !== undefined && !follows.bound;

export const REPLACED = "replaced by an update";

/** It was cancelled because another intent took its place, which is not a failure. */
export const isNoLongerNeeded = ({ status, failure, trail }: DurableSendIntent): boolean =>
  status === "cancelled" && (failure?.message === REPLACED || trail.at(-1)?.event === "withdrawn");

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

export const hasExpired = ({ status, failure }: Pick<DurableSendIntent, "status" | "failure">): boolean =>
  status === "cancelled" && failure?.message.startsWith("expired") === true;
