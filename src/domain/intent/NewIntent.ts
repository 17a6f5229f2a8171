import type { DeliveryFailure } from "../message/Failure.js";
import { copyIntent } from "./CopyIntent.js";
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
  const initial: Omit<DurableSendIntent, keyof NewIntent> = {
    status: suppressed ? "cancelled" : "pending",
    failure: suppressed ? SUPPRESSED : undefined,
    attempt: 0,
    cursor: 0,
    parts: [],
    createdAt: now,
    updatedAt: now,
    version: 0,
    trail: [{ at: now, event: suppressed ? "suppressed" : "accepted", detail, until: given.sendAt }],
  };
  return Object.assign(copyIntent(given as DurableSendIntent), initial);
};
