import type { RenderedMessageUnit } from "../message/Batch.js";
import type { Recovery } from "../message/Capabilities.js";
import type { OnUnknown } from "../settings/Settings.js";
import { MAX_ATTEMPTS } from "./FailurePolicy.js";
import type { Doubt } from "./Intent.js";

const MAX_BLIND_RESENDS = 3;
const MAX_LOOKUPS = 10;

export interface DoubtFacts {
  readonly now: number;
  readonly doubt: Doubt;
  readonly unit: RenderedMessageUnit;
  readonly attempt: number;
  readonly recovery: Recovery;
  /** How long another request could be in flight. All of it must fall inside the platform's idempotency window. */
  readonly timeoutMs: number;
  readonly onUnknown: OnUnknown;
  readonly expired: boolean;
}

export type WayOut =
  /** The platform makes a repeat harmless. */
  | { readonly type: "repeat" }
  | { readonly type: "lookup" }
  | { readonly type: "await_evidence" }
  /** An edit that is still in flight could land after a later one, and undo it. */
  | { readonly type: "await_deadline" }
  /** It may appear twice. */
  | { readonly type: "resend" }
  | { readonly type: "hold"; readonly reason: string };

const hold = (reason: string): WayOut => ({ type: "hold", reason });

const canRepeat = ({ now, doubt, unit, attempt, recovery, timeoutMs, expired }: DoubtFacts): boolean => {
  if (doubt.refused || expired || attempt >= MAX_ATTEMPTS) return false;
  return unit.action !== undefined || now + timeoutMs <= doubt.since + (recovery.keyWindowMs ?? 0);
};

const mayBeEditedAgain = ({ action }: RenderedMessageUnit): boolean =>
  action?.type === "edit" && (action.role === "update" || action.role === "message");

const withoutProof = ({ doubt, unit, onUnknown, expired }: DoubtFacts): WayOut => {
  if (doubt.refused) return hold("a later attempt was refused");
  if (expired) return hold("it has expired");
  if (doubt.attempts > MAX_BLIND_RESENDS) return hold(`${doubt.attempts} attempts had no clear answer`);
  // A second placeholder is a stray "…", not a second copy of the message.
  return onUnknown === "hold" && unit.kind !== "preview" ? hold("onUnknown is hold") : { type: "resend" };
};

/** The next step for a part that may or may not be on the platform. */
export const wayOutOfDoubt = (facts: DoubtFacts): WayOut => {
  const { now, doubt, unit, recovery } = facts;
  if (canRepeat(facts)) return { type: mayBeEditedAgain(unit) && now < doubt.deadline ? "await_deadline" : "repeat" };
  if (unit.action !== undefined) return withoutProof(facts);
  if (recovery.lookup === "exact") {
    return doubt.lookups < MAX_LOOKUPS ? { type: "lookup" } : hold(`${MAX_LOOKUPS} lookups could not settle it`);
  }
  if (recovery.lookup === "presence" && doubt.lookups === 0) return { type: "lookup" };
  if (recovery.evidence && now < doubt.deadline) return { type: "await_evidence" };
  return withoutProof(facts);
};
