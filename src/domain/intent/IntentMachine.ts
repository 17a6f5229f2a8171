import * as Either from "effect/Either";
import { extendHistory, type HistoryEntry } from "../History.js";
import { IllegalTransition } from "../IllegalTransition.js";
import type { RenderedMessageUnit } from "../message/Batch.js";
import type { DeliveryFailure } from "../message/Failure.js";
import type { MessageTarget } from "../message/Message.js";
import type { PartReceipt } from "../message/Receipt.js";
import { currentUnit, type DurableSendIntent, type IntentStatus, isUnbound, isUnsent } from "./Intent.js";
import { type LinkEvent, linkPatch } from "./LinkEvents.js";

export type IntentEvent =
  | LinkEvent
  /** A request is about to leave. `blind` says that it repeats one which may have arrived. */
  | { readonly type: "claimed"; readonly deadline: number; readonly blind?: boolean }
  /** `hooks` says that the adapter has hooks to run once the last part is done. */
  | { readonly type: "delivered"; readonly receipt: PartReceipt; readonly hooks: boolean; readonly by?: string }
  | { readonly type: "skipped"; readonly failure: DeliveryFailure; readonly hooks: boolean }
  /** A file was refused for good. The other parts go on, and `units` ends with a notice about it. */
  | {
      readonly type: "file refused";
      readonly failure: DeliveryFailure;
      readonly units: ReadonlyArray<RenderedMessageUnit>;
      readonly required: boolean;
      readonly hooks: boolean;
    }
  /** Certainly not sent this time, and to be tried again. `spent` says that the attempt counts towards the limit. */
  | { readonly type: "deferred"; readonly failure: DeliveryFailure; readonly until: number; readonly spent: boolean }
  /** The attempt had no clear answer. */
  | { readonly type: "doubted"; readonly failure: DeliveryFailure; readonly until: number; readonly spent: boolean }
  /** Refused for good while an earlier attempt is still in doubt. */
  | { readonly type: "refused"; readonly failure: DeliveryFailure }
  /** Still in doubt. `asked` says that a lookup counts towards the limit. */
  | { readonly type: "postponed"; readonly reason: string; readonly until: number; readonly asked: boolean }
  /** A lookup proved that the part is not on the platform. */
  | { readonly type: "absent" }
  | {
      readonly type: "replanned";
      readonly reason: string;
      readonly units: ReadonlyArray<RenderedMessageUnit>;
      readonly target?: MessageTarget;
      readonly plain?: boolean;
    }
  | { readonly type: "held"; readonly failure: DeliveryFailure }
  | { readonly type: "failed"; readonly failure: DeliveryFailure }
  | { readonly type: "cancelled"; readonly reason: string }
  /** The adapter's hooks have run, or have failed too often. */
  | { readonly type: "committed"; readonly problem?: string }
  /** The platform took a part, and later reported that it was not delivered. */
  | {
      readonly type: "refuted";
      readonly index: number;
      readonly failure: DeliveryFailure;
      /** With a notice for the recipient added, if the part was a file. */
      readonly units?: ReadonlyArray<RenderedMessageUnit>;
    }
  /** The caller delivered it, or failed to, by its own means. */
  | { readonly type: "delivered by its caller"; readonly parts: DurableSendIntent["parts"] }
  | { readonly type: "failed by its caller"; readonly failure: DeliveryFailure }
  /** It waited in a backup that has been restored, so any of it may have been sent since. */
  | { readonly type: "restored"; readonly now: number }
  /** Its `sendAt` has come. */
  | { readonly type: "released" }
  /** An operator wants it sent after all, under the account's present identity. */
  | { readonly type: "retried"; readonly expiresAt: number; readonly identity: string; readonly by?: string };

export interface IntentUpdate {
  readonly intent: DurableSendIntent;
  readonly events: ReadonlyArray<IntentEvent>;
}

/** The state machine: the states in which each event may happen. */
const ALLOWED: Record<IntentEvent["type"], ReadonlyArray<IntentStatus>> = {
  claimed: ["pending", "unknown_after_send"],
  delivered: ["pending", "sending", "unknown_after_send"],
  skipped: ["pending", "sending", "unknown_after_send"],
  "file refused": ["sending"],
  deferred: ["sending"],
  doubted: ["sending"],
  refused: ["sending"],
  postponed: ["unknown_after_send"],
  absent: ["unknown_after_send"],
  replanned: ["sending"],
  held: ["pending", "unknown_after_send"],
  failed: ["pending", "sending"],
  cancelled: ["pending", "unknown_after_send"],
  committed: ["committing"],
  refuted: ["pending", "sending", "committing", "unknown_after_send", "sent"],
  "delivered by its caller": ["pending", "cancelled"],
  "failed by its caller": ["pending", "cancelled"],
  restored: ["pending", "sending", "unknown_after_send"],
  released: ["pending"],
  retried: ["pending", "unknown_after_send", "failed", "cancelled"],
  bound: ["pending"],
  revised: ["pending"],
  started: ["pending", "failed", "cancelled"],
  withdrawn: ["pending", "failed", "cancelled"],
  "fell back": ["pending", "sent"],
  resumed: ["pending"],
  closed: ["pending"],
  concluded: ["pending", "sent", "failed", "cancelled"],
};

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

const patchFor = (intent: DurableSendIntent, event: IntentEvent, now: number): Patch => {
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

const detailOf = (event: IntentEvent): string | undefined => {
  if (event.type === "retried") return event.by && `by ${event.by}`;
  if ("failure" in event) return `${event.failure.kind}, ${event.failure.certainty}: ${event.failure.message}`;
  if ("reason" in event) return event.reason;
  if (event.type === "concluded") return `${event.ending.id} is ${event.ending.held ? "held" : event.ending.status}`;
  if (event.type === "delivered") return [event.receipt.platformMessageId, event.by].filter(Boolean).join(", by ");
  return event.type === "committed" ? event.problem : undefined;
};

/** A claim adds no entry, so a new intent's claimed and unclaimed forms differ in columns only, and the store can pick one. */
const historyAfter = (intent: DurableSendIntent, event: IntentEvent, now: number): DurableSendIntent["trail"] => {
  if (event.type === "claimed") return intent.trail;
  const part = intent.cursor;
  const attempted = intent.status === "sending" && event.type !== "refuted";
  const before = attempted
    ? extendHistory(intent.trail, { at: intent.updatedAt, event: "attempt", part })
    : intent.trail;
  const entry: HistoryEntry = {
    at: now,
    event: event.type,
    part: event.type === "refuted" ? event.index : part < intent.batch.units.length ? part : undefined,
    detail: detailOf(event),
    until: "until" in event ? event.until : undefined,
  };
  return extendHistory(before, entry);
};

const objection = (intent: DurableSendIntent, event: IntentEvent): string | undefined => {
  if (!ALLOWED[event.type].includes(intent.status)) return `it is ${intent.status}`;
  if (event.type === "claimed" && intent.held) return "it is held";
  if (event.type === "failed" && intent.doubt) return "its current part may have been sent";
  if (event.type === "revised" && !isUnsent(intent)) return "some of it may have been sent";
  if (event.type !== "retried") return undefined;
  if (intent.step && !intent.held) return `it is a step of ${intent.step.of}. Retry that`;
  if (intent.batch.units.length === 0) return "it has nothing to send";
  const waiting = intent.status === "pending" || intent.status === "unknown_after_send";
  return waiting && !intent.held ? "it is still being worked on" : undefined;
};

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

/** Every change to an intent goes through here. */
export const transition = (
  intent: DurableSendIntent,
  event: IntentEvent,
  now: number,
): Either.Either<DurableSendIntent, IllegalTransition> => {
  const reason = objection(intent, event);
  if (reason !== undefined) {
    return Either.left(new IllegalTransition({ message: `Intent ${intent.id} cannot be ${event.type}: ${reason}` }));
  }
  // While a request is in flight, `updatedAt` is when it began.
  const updatedAt = intent.status === "sending" && event.type === "refuted" ? intent.updatedAt : now;
  return Either.right({
    ...intent,
    deadline: undefined,
    ...patchFor(intent, event, now),
    updatedAt,
    version: intent.version + 1,
    trail: historyAfter(intent, event, now),
  });
};
