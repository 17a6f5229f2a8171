// The fields that each event changes. `IntentMachine.ts` decides whether the event may happen.
import type { RenderedMessageUnit } from "../message/Batch.js";
import type { DeliveryFailure } from "../message/Failure.js";
import { currentUnit, type DurableSendIntent, isUnbound } from "./Intent.js";
import type { IntentEvent } from "./IntentEvent.js";
import { linkPatch } from "./LinkEvents.js";

type Retried = Extract<IntentEvent, { readonly type: "retried" }>;
const RESTORED: DeliveryFailure = {
  kind: "unknown",
  certainty: "maybe_sent",
  message: "It waited in a backup that was restored",
};

type Patch = Partial<DurableSendIntent>;

/** Moves past the current unit, and past any later one that already has a receipt. */
const advance = (intent: DurableSendIntent, parts: DurableSendIntent["parts"], hooks: boolean): Patch => {
  let cursor = intent.cursor + 1;
  while (intent.parts.some((part) => part.index === cursor)) cursor++;
  const more = cursor < intent.batch.units.length;
  const last = intent.refuted ? "failed" : hooks ? "committing" : "sent";
  return {
    status: more ? "pending" : last,
    attempt: more ? 0 : intent.attempt,
    cursor,
    parts,
    doubt: undefined,
    held: undefined,
    nextAttemptAt: undefined,
    failure: intent.incomplete || intent.refuted ? intent.failure : undefined,
    // A step that has begun to arrive is finished, even if the next step starts meanwhile.
    expiresAt: intent.step?.expiresAt ?? intent.expiresAt,
  };
};

const isVisible = (unit: RenderedMessageUnit): boolean =>
  unit.action?.type !== "delete" && unit.action?.type !== "react";

const refund = (intent: DurableSendIntent, spent: boolean): number => intent.attempt - (spent ? 0 : 1);

/** A cancellation is undone by a retry: a send that was scheduled, or in doubt, is so again. */
const uncancelled = (intent: DurableSendIntent, { expiresAt, identity }: Retried, now: number): Patch => {
  const { doubt, sendAt = now, chain } = intent;
  if (intent.status !== "cancelled") return {};
  if (chain)
    return {
      chain: { steps: chain.steps, started: 0, sendAt: (chain.sendAt ?? now) > now ? chain.sendAt : undefined },
    };
  if (sendAt > now) return { sendAt, expiresAt: expiresAt + sendAt - now };
  // Another identity cannot use the first one's idempotency keys or history.
  if (doubt === undefined || identity !== intent.identity) return {};
  const { failure, possibleDuplicate } = intent;
  return { status: "unknown_after_send", doubt: { ...doubt, lookups: 0 }, failure, possibleDuplicate };
};

export const patchFor = (intent: DurableSendIntent, event: IntentEvent, now: number): Patch => {
  const { doubt } = intent;
  const unit = currentUnit(intent);
  switch (event.type) {
    case "claimed":
      return {
        status: "sending",
        attempt: intent.attempt + 1,
        deadline: event.deadline,
        nextAttemptAt: undefined,
        possibleDuplicate: event.blind || intent.possibleDuplicate,
      };
    case "delivered": {
      const part =
        unit && isVisible(unit) ? [Object.assign({}, event.receipt, { kind: unit.kind, index: unit.index })] : [];
      return advance(intent, intent.parts.concat(part), event.hooks);
    }
    case "skipped": {
      const moved = advance(intent, intent.parts, event.hooks);
      // A draft that could not be removed shows the message's words a second time.
      return unit?.action?.type === "delete" && !unit.required
        ? { ...moved, possibleDuplicate: true }
        : { ...moved, incomplete: true, failure: event.failure };
    }
    case "file refused": {
      // Like a part that is reported undelivered, it makes the intent end as failed, and a retry sends it again.
      const refuted = event.required ? [...(intent.refuted ?? []), intent.cursor] : intent.refuted;
      const changes = {
        batch: { ...intent.batch, units: event.units },
        refuted,
        failure: event.failure,
        incomplete: !event.required || intent.incomplete,
      };
      return { ...changes, ...advance({ ...intent, ...changes }, intent.parts, event.hooks) };
    }
    case "deferred":
      return {
        status: doubt ? "unknown_after_send" : "pending",
        attempt: refund(intent, event.spent),
        failure: event.failure,
        nextAttemptAt: event.until,
      };
    case "doubted":
      return {
        status: "unknown_after_send",
        attempt: refund(intent, event.spent),
        failure: event.failure,
        nextAttemptAt: event.until,
        doubt: {
          since: doubt?.since ?? intent.updatedAt,
          deadline: intent.deadline ?? intent.updatedAt,
          attempts: (doubt?.attempts ?? 0) + 1,
          lookups: 0,
        },
      };
    case "refused":
      return { status: "unknown_after_send", failure: event.failure, doubt: doubt && { ...doubt, refused: true } };
    case "postponed":
      return { nextAttemptAt: event.until, doubt: doubt && { ...doubt, lookups: doubt.lookups + Number(event.asked) } };
    case "absent":
      return { status: "pending", doubt: undefined, nextAttemptAt: undefined };
    case "replanned":
      return {
        status: "pending",
        attempt: 0,
        doubt: undefined,
        batch: { ...intent.batch, units: event.units },
        message: event.target ? { ...intent.message, target: event.target } : intent.message,
        plainFallback: event.plain || intent.plainFallback,
      };
    case "held":
      return { held: true, failure: event.failure, nextAttemptAt: undefined };
    case "failed":
      return { status: "failed", failure: event.failure, nextAttemptAt: undefined };
    case "cancelled":
      return {
        status: "cancelled",
        held: undefined,
        nextAttemptAt: undefined,
        failure: { kind: "cancelled", certainty: doubt ? "maybe_sent" : "not_sent", message: event.reason },
      };
    case "committed":
      return { status: intent.refuted ? "failed" : "sent" };
    case "refuted": {
      const { units = intent.batch.units } = event;
      const reopens =
        (intent.status === "sent" || intent.status === "committing") && units.length > intent.batch.units.length;
      return {
        status: reopens ? "pending" : intent.status === "sent" ? "failed" : intent.status,
        attempt: reopens ? 0 : intent.attempt,
        batch: { ...intent.batch, units },
        deadline: intent.deadline,
        failure: event.failure,
        refuted: [...(intent.refuted ?? []), event.index],
      };
    }
    case "delivered by its caller":
      return {
        status: "sent",
        cursor: intent.batch.units.length,
        parts: event.parts,
        failure: undefined,
        sendAt: undefined,
      };
    case "failed by its caller":
      return { status: "failed", failure: event.failure, sendAt: undefined };
    case "restored": {
      // Until it is bound, its parts are not known, so they cannot be looked up.
      if (isUnbound(intent)) return { possibleDuplicate: true };
      const since = doubt?.since ?? (intent.status === "sending" ? intent.updatedAt : intent.createdAt);
      return {
        status: "unknown_after_send",
        failure: RESTORED,
        nextAttemptAt: undefined,
        doubt: { attempts: 1, ...doubt, since, deadline: event.now, lookups: 0 },
        // A doubt is about one part, and the later ones may have been sent too.
        possibleDuplicate: intent.cursor + 1 < intent.batch.units.length || intent.possibleDuplicate,
      };
    }
    case "released":
      return intent.chain ? { chain: { ...intent.chain, sendAt: undefined } } : { sendAt: undefined };
    case "retried":
      return {
        status: "pending",
        attempt: 0,
        cursor: Math.min(intent.cursor, ...(intent.refuted ?? [])),
        parts: intent.parts.filter((part) => !intent.refuted?.includes(part.index)),
        possibleDuplicate: doubt ? true : intent.possibleDuplicate,
        identity: event.identity,
        expiresAt: event.expiresAt,
        doubt: undefined,
        held: undefined,
        refuted: undefined,
        failure: undefined,
        nextAttemptAt: undefined,
        chain: intent.chain && { steps: intent.chain.steps, started: 0 },
        step: intent.step && { ...intent.step, expiresAt: event.expiresAt },
        sendAt: undefined,
        ...uncancelled(intent, event, now),
      };
    case "started": {
      const expiresAt = (event.sendAt ?? event.now) + (intent.step?.lifeMs ?? 0);
      return {
        ...patchFor(intent, { type: "retried", expiresAt, identity: intent.identity }, now),
        expiresAt: Math.min(expiresAt, event.dueAt ?? expiresAt),
        sendAt: event.sendAt,
        step: intent.step && { ...intent.step, standby: undefined, expiresAt },
      };
    }
    default:
      return linkPatch(intent, event);
  }
};
