import type { RenderedMessageUnit } from "../message/Batch.js";
import type { DeliveryFailure } from "../message/Failure.js";

/** Attempts at one part while its account is healthy. */
export const MAX_ATTEMPTS = 8;

/** An answer that would wait longer to replace its draft is sent as a new message. */
const LONGEST_WAIT_TO_EDIT_MS = 2000;

export interface FailureFacts {
  readonly unit: RenderedMessageUnit;
  readonly attempt: number;
  readonly accountHealthy: boolean;
  readonly inDoubt: boolean;
  /** A key or a lookup can say whether the part exists. */
  readonly canAsk: boolean;
  readonly canRefreshCredentials: boolean;
  readonly triedPlainText: boolean;
  /** A rate limit on edits does not apply to new messages. */
  readonly editsLimitedApart?: boolean;
  /** The batch goes on without this unit. */
  readonly optional: boolean;
}

export type Remedy =
  | "doubt"
  | "wait_as_told"
  | "wait_for_account"
  | "retry"
  | "refresh_credentials"
  | "park_account"
  | "plain_text"
  | "send_fresh"
  | "drop_quote"
  | "follow_move"
  | "already_done"
  | "keep_doubt"
  | "skip"
  | "fail";

/** An edit that finalises a draft or carries an update can go out as a new message instead. */
const canSendFresh = ({ action }: RenderedMessageUnit): boolean => action?.type === "edit" && action.role !== "message";

/** The last resort, once trying the same request again is pointless. */
const giveUp = (facts: FailureFacts): Remedy => {
  if (facts.optional) return "skip";
  if (facts.inDoubt) return "keep_doubt";
  return canSendFresh(facts.unit) ? "send_fresh" : "fail";
};

const whenNotFound = (failure: DeliveryFailure, facts: FailureFacts): Remedy => {
  const { unit } = facts;
  if (failure.missing === "message" && unit.action?.type === "delete") return "already_done";
  // A draft that is gone shows nothing, whatever became of an earlier edit.
  if (failure.missing === "message" && canSendFresh(unit)) return "send_fresh";
  // The bytes of a part in doubt are frozen.
  if (facts.inDoubt) return giveUp(facts);
  if (failure.movedTo !== undefined && unit.action === undefined) return "follow_move";
  if (failure.missing === "quote" && unit.payload.replyToId !== undefined) return "drop_quote";
  return giveUp(facts);
};

/** What to do about one failed attempt. */
export const remedyFor = (failure: DeliveryFailure, facts: FailureFacts): Remedy => {
  if (failure.certainty === "maybe_sent") return "doubt";
  switch (failure.kind) {
    case "rate_limit": {
      const finalisesDraft =
        facts.unit.action?.type === "edit" && facts.unit.action.role === "draft" && facts.unit.action.of !== undefined;
      const isLong = (failure.retryAfterMs ?? 0) > LONGEST_WAIT_TO_EDIT_MS;
      return facts.editsLimitedApart && finalisesDraft && isLong && !facts.inDoubt ? "send_fresh" : "wait_as_told";
    }
    case "transient":
      if (!facts.accountHealthy) return "wait_for_account";
      return facts.attempt < MAX_ATTEMPTS ? "retry" : giveUp(facts);
    case "auth":
      return facts.canRefreshCredentials ? "refresh_credentials" : "park_account";
    case "invalid_payload": {
      const { action } = facts.unit;
      const hasText =
        action === undefined || (action.type === "edit" && (action.role === "message" || action.role === "update"));
      return hasText && !facts.inDoubt && !facts.triedPlainText ? "plain_text" : giveUp(facts);
    }
    case "not_found":
      return whenNotFound(failure, facts);
    case "conflict":
      return facts.canAsk ? "doubt" : giveUp(facts);
    case "permission":
    case "cancelled":
    case "unknown":
      return giveUp(facts);
  }
};
