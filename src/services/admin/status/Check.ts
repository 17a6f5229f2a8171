import type { Finding } from "../../../domain/admin/Finding.js";
import type { AccountHealth } from "../../../domain/admin/Results.js";
import type { AdminEffect } from "../AdminContext.js";

export interface StatusFacts {
  readonly now: number;
  readonly running: boolean;
  /** The accounts that the caller can see. Findings about any other are dropped. */
  readonly accounts: ReadonlyArray<AccountHealth>;
}

/** It runs at each `status`, and every few seconds while alerts are configured, so it must be cheap. */
export type StatusCheck = (facts: StatusFacts) => AdminEffect<ReadonlyArray<Finding>>;

/** Starts every alert's idempotency key. An alert that cannot be delivered raises no other. */
export const ALERT_KEY = "waybill-alert:";

export const minutes = (ms: number): string => {
  const count = Math.max(1, Math.round(ms / 60_000));
  return count === 1 ? "a minute" : `${count} minutes`;
};
