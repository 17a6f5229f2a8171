import type { DeliveryFailure } from "../message/Failure.js";
import type { DurableSendIntent } from "./Intent.js";

/** What the sender decides about a new intent. The rest is the machine's. */
export type NewIntent = Pick<
  DurableSendIntent,
  | "id"
  | "idempotencyKey"
  | "contentHash"
  | "channel"
  | "accountId"
  | "identity"
  | "conversation"
  | "eventId"
  | "message"
  | "batch"
  | "priority"
  | "sendAt"
  | "expiresAt"
  | "trace"
  | "metadata"
  | "possibleDuplicate"
>;

const SUPPRESSED: DeliveryFailure = { kind: "cancelled", certainty: "not_sent", message: "suppressed" };

/** The first state: `pending`, or `cancelled` if there is nothing to send. */
export const newIntent = (given: NewIntent, now: number, detail?: string): DurableSendIntent => {
  const suppressed = given.batch.units.length === 0;
  // Every field is named, so that all intents have one shape. In V8, adding a field makes each later copy much slower.
  return {
    id: given.id,
    idempotencyKey: given.idempotencyKey,
    contentHash: given.contentHash,
    channel: given.channel,
    accountId: given.accountId,
    identity: given.identity,
    conversation: given.conversation,
    eventId: given.eventId,
    message: given.message,
    batch: given.batch,
    priority: given.priority,
    sendAt: given.sendAt,
    expiresAt: given.expiresAt,
    trace: given.trace,
    metadata: given.metadata,
    possibleDuplicate: given.possibleDuplicate,
    status: suppressed ? "cancelled" : "pending",
    failure: suppressed ? SUPPRESSED : undefined,
    attempt: 0,
    cursor: 0,
    parts: [],
    deadline: undefined,
    nextAttemptAt: undefined,
    doubt: undefined,
    held: undefined,
    createdAt: now,
    updatedAt: now,
    version: 0,
    trail: [{ at: now, event: suppressed ? "suppressed" : "accepted", detail, until: given.sendAt }],
  };
};
