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
  return {
    status: suppressed ? "cancelled" : "pending",
    failure: suppressed ? SUPPRESSED : undefined,
    attempt: 0,
    cursor: 0,
    parts: [],
    // Named here so that no transition adds a property, which in V8 makes every later copy several times slower.
    deadline: undefined,
    nextAttemptAt: undefined,
    doubt: undefined,
    held: undefined,
    possibleDuplicate: undefined,
    createdAt: now,
    updatedAt: now,
    version: 0,
    trail: [{ at: now, event: suppressed ? "suppressed" : "accepted", detail, until: given.sendAt }],
    ...given,
  };
};
