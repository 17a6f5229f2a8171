// The inbox's state machine. Nothing else sets the status of an inbox record.

import * as Either from "effect/Either";
import { identity } from "effect/Function";
import { extendHistory, type HistoryEntry } from "../History.js";
import { IllegalTransition } from "../IllegalTransition.js";
import { type JournalRecord, journalForRetry, openQuestion } from "../turn/Journal.js";
import { CANCELLED, DELETED } from "./Amendment.js";
import { copyRecord } from "./CopyRecord.js";
import type { InboundMessage } from "./Inbound.js";
import type { InboxRecord, InboxStatus } from "./InboxRecord.js";

/** What a turn has sent or shown, stored in the same write as the event that carries it. */
export type TurnOutput = Pick<InboxRecord, "said" | "live" | "intentIds">;

/** The ways in which a turn ends. Each is named after the status that it leads to. */
export type TurnEnd = {
  readonly type: "done" | "dropped" | "failed" | "dead";
  readonly reason: string;
  readonly output?: TurnOutput;
};

export interface Deferral {
  readonly reason: string;
  readonly until: number;
  readonly outage: InboxRecord["outage"];
}

export type InboxEvent =
  /** A turn starts, and spends an attempt. `onArrival` means that the claim is stored by the insert itself. */
  | { readonly type: "claimed"; readonly onArrival?: boolean; readonly merged?: number; readonly lastAttempt?: true }
  /** The turn sent a message ahead of its answer, or its preview changed. */
  | { readonly type: "progressed"; readonly output: TurnOutput }
  /** The turn stored a step, a question or a checkpoint. */
  | { readonly type: "journaled"; readonly journal: JournalRecord }
  /** Its agent is down or busy. It is tried again at `until`, and gets its attempt back. */
  | ({ readonly type: "deferred"; readonly output?: TurnOutput } & Deferral)
  | TurnEnd
  /** Another record's turn answered this message too. */
  | { readonly type: "merged"; readonly into: string }
  /** The turn threw, and is tried again at `until`. */
  | { readonly type: "crashed"; readonly reason: string; readonly until: number }
  /** It was found `running` with no turn at work on it, so its process must have died. */
  | { readonly type: "interrupted" }
  /** A clean shutdown stopped the turn, which gets its attempt back. */
  | { readonly type: "shut down" }
  | { readonly type: "held"; readonly reason: string }
  /** An operator wants the turn run again, under the account's present identity. */
  | { readonly type: "retried"; readonly identity: string; readonly by?: string }
  /** An operator gave up on it. Its content goes and its key stays, so a redelivery still starts nothing. */
  | { readonly type: "cleared"; readonly reason: string }
  /** An operator withdrew it. A turn that is running finds that it can no longer write. */
  | { readonly type: "cancelled" }
  /** Its sender changed or removed the message on the platform. */
  | { readonly type: "edited"; readonly message: InboundMessage }
  | { readonly type: "deleted" }
  /** An amendment has done its work. */
  | { readonly type: "applied" }
  /** A turn has read this group message as history. */
  | { readonly type: "consumed" }
  /** An operator erased its sender or its account. Only its dedupe key stays. */
  | { readonly type: "erased" }
  /** Retention removed its content. */
  | { readonly type: "emptied" };

const WORK: ReadonlyArray<InboxStatus> = ["pending", "running"];
const NEEDS_OPERATOR: ReadonlyArray<InboxStatus> = ["held", "failed", "dead"];

/** The statuses in which each event may happen. */
const ALLOWED: Record<InboxEvent["type"], ReadonlyArray<InboxStatus>> = {
  claimed: ["pending"],
  progressed: ["running"],
  journaled: ["running"],
  deferred: ["running"],
  done: ["running"],
  failed: ["running"],
  crashed: ["running"],
  interrupted: ["running"],
  "shut down": ["running"],
  dropped: WORK,
  dead: WORK,
  merged: WORK,
  held: WORK,
  retried: NEEDS_OPERATOR,
  cleared: NEEDS_OPERATOR,
  cancelled: [...WORK, ...NEEDS_OPERATOR],
  edited: ["context", "done", "dropped", ...WORK, ...NEEDS_OPERATOR],
  deleted: ["context", "done", "dropped", ...NEEDS_OPERATOR],
  applied: ["pending"],
  consumed: ["context"],
  erased: [...WORK, ...NEEDS_OPERATOR, "context", "done", "dropped"],
  emptied: ["context", "done", "dropped", ...NEEDS_OPERATOR],
};

const NO_CONTENT: Partial<InboxRecord> = {
  message: undefined,
  said: undefined,
  journal: undefined,
  amendment: undefined,
};

export const ERASED = "erased";
const MERGED_INTO = "merged into ";

/** The id of the record whose turn answered this one too. */
export const mergedInto = ({ reason }: InboxRecord): string | undefined =>
  reason?.startsWith(MERGED_INTO) ? reason.slice(MERGED_INTO.length) : undefined;

/** How much of a journal will not have to be done again. */
const progressOf = (journal: JournalRecord | undefined): number =>
  journal === undefined
    ? 0
    : journal.steps.filter(({ status }) => status === "done").length +
      journal.questions.filter(({ answer }) => answer).length +
      Object.keys(journal.checkpoints).length;

const patchFor = (record: InboxRecord, event: InboxEvent, now: number): Partial<InboxRecord> => {
  switch (event.type) {
    case "claimed":
      return event.onArrival
        ? { status: "running", attempts: record.attempts + 1 }
        : {
            status: "running",
            attempts: record.attempts + 1,
            nextAttemptAt: undefined,
            reason: undefined,
            merged: event.merged,
            lastAttempt: event.lastAttempt,
          };
    case "progressed":
      return event.output;
    case "journaled":
      // The limits on attempts and outages are for a turn that gets nowhere, so progress starts them again.
      return progressOf(event.journal) > progressOf(record.journal)
        ? { journal: event.journal, attempts: 1, interruptions: undefined, lastAttempt: undefined, outage: undefined }
        : { journal: event.journal };
    case "deferred": {
      const { reason, until: nextAttemptAt, outage, output } = event;
      return { status: "pending", attempts: record.attempts - 1, reason, nextAttemptAt, outage, ...output };
    }
    case "done":
    case "dropped":
    case "failed":
    case "dead":
      return { status: event.type, reason: event.reason, ...event.output };
    case "merged":
      return { status: "done", reason: MERGED_INTO + event.into };
    case "crashed":
      return { status: "pending", reason: event.reason, nextAttemptAt: event.until };
    case "interrupted":
      // A turn that was only waiting for a person is not what killed the process.
      if (now < (openQuestion(record.journal)?.expiresAt ?? 0))
        return { status: "pending", attempts: record.attempts - 1 };
      return { status: "pending", interruptions: (record.interruptions ?? 0) + 1 };
    case "shut down":
      return { status: "pending", attempts: record.attempts - 1 };
    case "held":
      return { status: "held", reason: event.reason };
    case "retried":
      return {
        status: "pending",
        identity: event.identity,
        attempts: 0,
        interruptions: undefined,
        nextAttemptAt: undefined,
        reason: undefined,
        live: undefined,
        outage: undefined,
        journal: record.journal && journalForRetry(record.journal),
      };
    case "cleared":
      return { status: "dropped", reason: event.reason, ...NO_CONTENT };
    case "cancelled":
      return { status: "dropped", reason: CANCELLED, nextAttemptAt: undefined };
    case "edited":
      return { message: event.message };
    case "deleted":
      return ["done", "dropped"].includes(record.status)
        ? NO_CONTENT
        : { status: "dropped", reason: DELETED, ...NO_CONTENT };
    case "applied":
      return { status: "done", reason: `${record.amendment?.type} applied`, ...NO_CONTENT };
    case "consumed":
      return { status: "dropped" };
    case "erased":
      return {
        ...NO_CONTENT,
        status: "dropped",
        reason: ERASED,
        messageId: undefined,
        trigger: undefined,
        live: undefined,
        intentIds: undefined,
      };
    case "emptied":
      return { status: record.status === "context" ? "dropped" : record.status, ...NO_CONTENT };
  }
};

/** Events that the store applies without rewriting the record's body, and routine ones, leave no entry. */
const historyEntry = (event: InboxEvent, patch: Partial<InboxRecord>, at: number): HistoryEntry | undefined => {
  if (["progressed", "journaled", "consumed", "emptied"].includes(event.type)) return undefined;
  if (event.type === "claimed" && event.onArrival) return undefined;
  const detail = event.type === "retried" && event.by ? `by ${event.by}` : patch.reason;
  return { at, event: event.type === "merged" ? "done" : event.type, detail, until: patch.nextAttemptAt };
};

/** The next version of a record. The store applies it only if the stored version is still the one that was read. */
export const transition = (
  record: InboxRecord,
  event: InboxEvent,
  now: number,
): Either.Either<InboxRecord, IllegalTransition> => {
  if (!ALLOWED[event.type].includes(record.status)) {
    const message = `Event ${record.id} cannot be ${event.type}: it is ${record.status}`;
    return Either.left(new IllegalTransition({ message }));
  }
  const patch = patchFor(record, event, now);
  const entry = historyEntry(event, patch, now);
  const always = {
    // Retention counts from `updatedAt`, so emptying a record must not extend its life.
    updatedAt: event.type === "emptied" ? record.updatedAt : now,
    version: record.version + 1,
    trail: entry ? extendHistory(event.type === "erased" ? [] : record.trail, entry) : record.trail,
  };
  return Either.right(Object.assign(copyRecord(record), patch, always));
};

/** `transition` for a caller that knows the record's status, so that an illegal event is a defect. */
export const transitionOrThrow = (record: InboxRecord, event: InboxEvent, now: number): InboxRecord =>
  Either.getOrThrowWith(transition(record, event, now), identity);

/** What admission decided: start a turn, keep as history for a later turn, nothing more to do, or refuse. */
export type AdmissionOutcome = "admitted" | "context" | "done" | "dropped";

export type NewRecord = Omit<InboxRecord, "status" | "attempts" | "receivedAt" | "updatedAt" | "version" | "trail">;

/** The first version of a record. */
export const received = (fields: NewRecord, outcome: AdmissionOutcome, now: number): InboxRecord => {
  const detail = `${fields.trigger?.reason ?? outcome}: ${fields.reason ?? fields.amendment?.type ?? `for agent ${fields.agent}`}`;
  const initial: Omit<InboxRecord, keyof NewRecord> = {
    status: outcome === "admitted" ? "pending" : outcome,
    attempts: 0,
    receivedAt: now,
    updatedAt: now,
    version: 0,
    trail: [{ at: now, event: "received", detail }],
  };
  return Object.assign(copyRecord(fields as InboxRecord), initial);
};
