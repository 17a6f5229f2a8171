// The two kinds of record, and what an operator can do to each.
import type { Page } from "../../../src/domain/admin/Results.js";
import type { EventView, IntentDetail } from "../../../src/domain/admin/Views.js";
import { call, type Input, type Output } from "../lib/api.js";
import { dotted, fullDate } from "../lib/format.js";
import { now } from "../lib/session.js";
import { failureInWords, reasonInWords } from "../lib/words.js";

export type AnyRecord = IntentDetail | EventView;

export interface Remedy<R> {
  readonly label: string;
  /** For the button that applies it to all matches, where the label and "all" would not be clear. */
  readonly labelForAll?: string;
  /** Follows a count, as in "3 sends retried". */
  readonly done: string;
  /** The status filters under which it can be applied to all matches. */
  readonly filters: ReadonlyArray<string>;
  readonly suits: (record: R) => boolean;
  readonly consequence: string;
  /** True where nothing can be duplicated, lost or sent early, so that one record needs no question. */
  readonly isSafe?: (record: R) => boolean;
  /** Words that follow "It" or "3 of them". */
  readonly warning?: (record: R, isAlone: boolean) => string | undefined;
  /** The gateway changes only those of the records that still have the status. */
  readonly apply: (status: string, ids: ReadonlyArray<string>) => Promise<Output<"retryIntents">>;
}

export interface Kind<R> {
  readonly page: string;
  readonly title: string;
  readonly noun: string;
  readonly operation: "listIntents" | "listInbox";
  readonly counts: "sends" | "events";
  readonly filters: ReadonlyArray<string>;
  /** The filters whose records wait for an operator. */
  readonly troubles: ReadonlyArray<string>;
  /** The status filter that a change to this record is made under. */
  readonly statusOf: (record: R) => string;
  readonly stateOf: (record: R) => string;
  readonly timeOf: (record: R) => number;
  readonly reasonOf: (record: R) => string | undefined;
  readonly notesOf: (record: R) => string;
  readonly remedies: ReadonlyArray<Remedy<R>>;
}

/** A list's filters come from the address as text, and the gateway checks them. */
export type ListInput = Input<Kind<unknown>["operation"]>;

export const listRecords = <R>({ operation }: Kind<R>, input: object): Promise<Page<R>> =>
  call(operation, input as ListInput) as Promise<Page<R>>;

type BulkName = "retryIntents" | "cancelIntents" | "resolveIntents" | "retryInboxEvents" | "cancelInboxEvents";

const through =
  <N extends BulkName>(name: N, fields: Partial<Input<N>> = {}): Remedy<unknown>["apply"] =>
  (status, ids) =>
    call(name, { ...fields, status, ids } as Input<N>);

const MAY_DUPLICATE = "may have arrived already, and would then be seen twice";

/** A held send with no doubt about it was stopped before any attempt. A chain's head does not show its step's doubt. */
const isNeverSent = ({ held, status, chain }: IntentDetail): boolean => held === true && status === "pending" && !chain;
const isInDoubt = (send: IntentDetail): boolean => send.held === true && !isNeverSent(send);

const sendState = (send: IntentDetail): string => {
  const { status, held, sendAt, outcome, failure, receipt } = send;
  if (held) return isNeverSent(send) && !receipt ? "never sent" : "held";
  if (sendAt !== undefined) return "scheduled";
  if (outcome === "partial_failed" && status === "sent") return "partly failed";
  if (status === "cancelled" && failure?.message.startsWith("expired")) return "expired";
  return status === "unknown_after_send" ? "in doubt" : status;
};

const retryWarning = ({ status, failure, wasScheduledFor = 0 }: IntentDetail, isAlone: boolean): string | undefined => {
  if (failure?.certainty === "maybe_sent") return MAY_DUPLICATE;
  if (wasScheduledFor > now()) return `will be scheduled again${isAlone ? `, for ${fullDate(wasScheduledFor)}` : ""}`;
  return status === "cancelled" ? "will be sent now" : undefined;
};

export const SENDS: Kind<IntentDetail> = {
  page: "sends",
  title: "Sends",
  noun: "send",
  operation: "listIntents",
  counts: "sends",
  filters: ["waiting", "scheduled", "held", "failed", "expired", "sent", "cancelled"],
  troubles: ["held", "failed", "expired"],
  statusOf: ({ held, status }) => (held ? "held" : status),
  stateOf: sendState,
  timeOf: ({ createdAt }) => createdAt,
  reasonOf: ({ failure }) => failure && failureInWords(failure),
  notesOf: ({ attempt, parts, receipt, relation, reason, chain, stepOf, failureNotice }) =>
    dotted(
      !failureNotice && (relation === "system" ? reason?.replaceAll("_", " ") : relation),
      attempt > 1 && `${attempt} attempts`,
      parts > 1 && `${parts} parts`,
      receipt?.possibleDuplicate && "possible duplicate",
      chain && `destination ${Math.max(1, chain.started)} of ${chain.steps.length}`,
      stepOf && "one destination of a send with fallbacks",
    ),
  remedies: [
    {
      label: "Retry",
      done: "retried",
      filters: ["failed", "expired", "cancelled"],
      suits: ({ status, parts, stepOf }) => (status === "failed" || status === "cancelled") && parts > 0 && !stepOf,
      consequence: "A send goes back into its conversation's queue. Parts that have a receipt are not sent again.",
      isSafe: (send) => retryWarning(send, true) === undefined,
      warning: retryWarning,
      apply: through("retryIntents"),
    },
    {
      label: "Mark sent",
      done: "marked sent",
      filters: ["held"],
      suits: isInDoubt,
      consequence: "The part that was held counts as delivered, and is never sent again. Check the chat first.",
      apply: through("resolveIntents", { as: "sent" }),
    },
    {
      label: "Resend",
      done: "queued again",
      filters: ["held"],
      suits: isInDoubt,
      consequence: "The part that was held is sent again.",
      warning: () => MAY_DUPLICATE,
      apply: through("resolveIntents", { as: "resend" }),
    },
    {
      label: "Send",
      labelForAll: "Send all never sent",
      done: "queued",
      filters: ["held"],
      suits: isNeverSent,
      consequence:
        "What was never sent goes now, from the bot that the account has today. Check that the address still means the same chat.",
      apply: through("resolveIntents", { as: "resend" }),
    },
    {
      label: "Cancel",
      done: "cancelled",
      filters: ["waiting", "scheduled", "held"],
      suits: ({ status }) => status === "pending" || status === "unknown_after_send",
      consequence: "What has not left yet is not sent. A cancelled send can still be retried.",
      apply: through("cancelIntents"),
    },
  ],
};

const UNANSWERED = ["held", "failed", "dead"];

const eventReason = ({ status, reason, unsentAnswer }: EventView): string | undefined => {
  if (status !== "done" || unsentAnswer === undefined) return reason && reasonInWords(reason);
  return `The answer has not arrived${unsentAnswer.cause ? `: ${unsentAnswer.cause}` : " yet"}`;
};

export const EVENTS: Kind<EventView> = {
  page: "inbound",
  title: "Inbound",
  noun: "event",
  operation: "listInbox",
  counts: "events",
  filters: ["waiting", ...UNANSWERED, "done", "dropped", "context"],
  troubles: UNANSWERED,
  statusOf: ({ status }) => status,
  stateOf: ({ status, unsentAnswer }) => (status === "done" && unsentAnswer ? `answer ${unsentAnswer.status}` : status),
  timeOf: ({ receivedAt }) => receivedAt,
  reasonOf: eventReason,
  notesOf: ({ attempts, sender, senderName, to, strayDrafts }) =>
    dotted(
      (senderName !== undefined || (sender !== undefined && sender !== to)) && `from ${senderName ?? sender}`,
      attempts > 1 && `${attempts} attempts`,
      Boolean(strayDrafts) && "a draft may be left in the chat",
    ),
  remedies: [
    {
      label: "Retry",
      done: "retried",
      filters: UNANSWERED,
      suits: ({ status }) => UNANSWERED.includes(status),
      consequence: "The agent runs the turn again, and its answer is sent.",
      isSafe: ({ status }) => status !== "held",
      warning: ({ status }) =>
        status === "held" ? "came to another bot than the one that the account has today" : undefined,
      apply: through("retryInboxEvents"),
    },
    {
      label: "Cancel",
      done: "cancelled",
      filters: ["waiting", ...UNANSWERED],
      suits: ({ status }) => ["pending", "running", ...UNANSWERED].includes(status),
      consequence: "The message is never answered, and a turn that is running stops. This cannot be undone.",
      apply: through("cancelInboxEvents"),
    },
  ],
};
