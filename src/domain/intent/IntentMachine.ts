import * as Either from "effect/Either";
import { extendHistory, type HistoryEntry } from "../History.js";
import { IllegalTransition } from "../IllegalTransition.js";
import { copyIntent } from "./CopyIntent.js";
import { type DurableSendIntent, type IntentStatus, isUnsent } from "./Intent.js";
import type { IntentEvent } from "./IntentEvent.js";
import { patchFor } from "./IntentPatch.js";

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
  // While a request is in flight or a retry is awaited, `updatedAt` is when that began. Clock steps are measured from it.
  const goesOn =
    intent.status === "sending" ? event.type === "refuted" : event.type === "revised" && intent.nextAttemptAt;
  const updatedAt = goesOn ? intent.updatedAt : now;
  const trail = historyAfter(intent, event, now);
  const always = { deadline: undefined, updatedAt, version: intent.version + 1, trail };
  return Either.right(Object.assign(copyIntent(intent), always, patchFor(intent, event, now)));
};
