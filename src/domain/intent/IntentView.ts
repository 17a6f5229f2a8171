import * as Schema from "effect/Schema";
import { DeliveryFailure } from "../message/Failure.js";
import { MessageReceipt } from "../message/Receipt.js";
import { WaitingFor } from "../WaitingFor.js";
import { callersKey } from "./IdempotencyKey.js";
import { type DurableSendIntent, IntentStatus, outcomeOf, receiptOf, SendOutcome } from "./Intent.js";
import { Chain, Metadata } from "./Links.js";
import { priorityOf, SendPriority } from "./Priority.js";

const { optional } = Schema;

/** An intent as callers see it: how it stands, and nothing of what it says. Times are epoch milliseconds. */
export const IntentView = Schema.Struct({
  id: Schema.String,
  status: IntentStatus,
  attempt: Schema.Number,
  account: Schema.String,
  to: Schema.String,
  threadId: optional(Schema.String),
  priority: optional(SendPriority),
  /** Given once it has ended. */
  outcome: optional(SendOutcome),
  /** It waits for an operator. */
  held: optional(Schema.Boolean),
  failure: optional(DeliveryFailure),
  receipt: optional(MessageReceipt),
  sendAt: optional(Schema.Number),
  nextAttemptAt: optional(Schema.Number),
  /** Given when the intent is read, and not in events or in the answer to a send. */
  waitingFor: optional(WaitingFor),
  idempotencyKey: optional(Schema.String),
  metadata: optional(Metadata),
  /** For a send with fallbacks: every destination in the order tried, how many were started, and which one got it. */
  chain: optional(Chain.pick("steps", "started", "deliveredBy")),
  /** It is one step of the send with this id, which has the outcome. */
  stepOf: optional(Schema.String),
  createdAt: Schema.Number,
  updatedAt: Schema.Number,
}).annotations({ identifier: "Intent" });
export type IntentView = typeof IntentView.Type;

export const viewOf = (intent: DurableSendIntent): IntentView => ({
  id: intent.id,
  status: intent.status,
  attempt: intent.attempt,
  account: intent.accountId,
  to: intent.message.target.id,
  threadId: intent.message.target.threadId,
  priority: priorityOf(intent),
  outcome: outcomeOf(intent),
  held: intent.held,
  failure: intent.failure,
  receipt: receiptOf(intent),
  sendAt: intent.status === "pending" ? (intent.sendAt ?? intent.chain?.sendAt) : undefined,
  nextAttemptAt: intent.nextAttemptAt,
  idempotencyKey: callersKey(intent.idempotencyKey),
  metadata: intent.metadata,
  chain: intent.chain && {
    steps: intent.chain.steps,
    started: intent.chain.started,
    deliveredBy: intent.chain.deliveredBy,
  },
  stepOf: intent.step?.of,
  createdAt: intent.createdAt,
  updatedAt: intent.updatedAt,
});
