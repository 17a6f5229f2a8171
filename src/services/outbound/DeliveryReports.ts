import * as Effect from "effect/Effect";
import * as Schedule from "effect/Schedule";
import type { EvidenceEvent } from "../../domain/inbox/Inbound.js";
import { type DurableSendIntent, isFinished } from "../../domain/intent/Intent.js";
import type { IntentEvent } from "../../domain/intent/IntentEvent.js";
import { parsePartKey, type RenderedMessageUnit } from "../../domain/message/Batch.js";
import { failureOf } from "../../domain/message/Failure.js";
import type { Account } from "../account/Account.js";
import { Inbox } from "../ports/store/Inbox.js";
import { IntentStore } from "../ports/store/IntentStore.js";
import { ReceiptStore } from "../ports/store/ReceiptStore.js";
import type { StoreError } from "../ports/store/StoreError.js";
import type { Lanes } from "../runtime/Lanes.js";
import { usableReceipt } from "./CallAdapter.js";
import { hasHooks } from "./FailureHandling.js";
import type { IntentWriter } from "./IntentWriter.js";
import { withFileNotice } from "./RefusedFile.js";

/** Applies a platform's report to the send that it is about, and returns the reason to record for it. It is safe to repeat. */
export type ApplyEvidence = (evidence: EvidenceEvent) => Effect.Effect<string, StoreError>;

interface Subject {
  readonly intentId: string;
  readonly index: number;
}

const awaitReceipt = Schedule.intersect(Schedule.spaced("100 millis"), Schedule.recurs(20));

const eventsFor = (
  account: Account,
  intent: DurableSendIntent,
  index: number,
  evidence: EvidenceEvent,
  units: ReadonlyArray<RenderedMessageUnit> | undefined,
): Array<IntentEvent> => {
  const events: Array<IntentEvent> = [];
  const settles = intent.cursor === index && !isFinished(intent) && intent.status !== "committing";
  const delivered = settles || intent.parts.some((part) => part.index === index);
  // The refusal goes first, so that nobody is told "sent" on the way to "failed".
  if (evidence.failure && delivered && !intent.refuted?.includes(index)) {
    events.push({ type: "refuted", index, failure: failureOf(evidence.failure), units });
  }
  if (settles)
    events.push({
      type: "delivered",
      receipt: usableReceipt(evidence.receipt),
      hooks: hasHooks(account),
      by: "report",
    });
  return events;
};

export const makeApplyEvidence = Effect.fnUntraced(function* (
  account: Account,
  intentWriter: IntentWriter,
  lanes: Lanes<DurableSendIntent>,
): Effect.fn.Return<ApplyEvidence, never, IntentStore | ReceiptStore | Inbox> {
  const intents = yield* IntentStore;
  const receipts = yield* ReceiptStore;
  const inbox = yield* Inbox;

  const runsElsewhere = (): boolean => account.connection.status().state === "standby";

  const subjectOf = ({ partKey, receipt, failure }: EvidenceEvent): Effect.Effect<Subject | undefined, StoreError> => {
    const parsed = partKey === undefined ? undefined : parsePartKey(partKey);
    if (parsed) return Effect.succeed({ intentId: parsed.batchKey, index: parsed.index });
    const { platformMessageId } = receipt;
    if (platformMessageId === undefined || failure === undefined) return Effect.succeed(undefined);
    const find = Effect.map(receipts.find({ platformMessageId, accountId: account.id }), (found) => found[0]);
    // A report can arrive before the receipt that links its message id to a send is stored.
    return Effect.repeat(find, {
      schedule: Schedule.passthrough(awaitReceipt),
      while: (found) => found === undefined && (lanes.criticalCount() > 0 || runsElsewhere()),
    }) as Effect.Effect<Subject | undefined, StoreError>;
  };

  /** A part's key is the same on every attempt, so only the message id says which attempt a report is about. */
  const isAboutOtherAttempt = (
    intent: DurableSendIntent,
    index: number,
    { receipt }: EvidenceEvent,
  ): Effect.Effect<boolean, StoreError> => {
    const { platformMessageId } = receipt;
    const currentId = intent.parts.find((part) => part.index === index)?.platformMessageId;
    if (platformMessageId === undefined) return Effect.succeed(false);
    if (currentId !== undefined) return Effect.succeed(currentId !== platformMessageId);
    // An operator's retry drops a part from the intent, but its id stays among the receipts.
    return Effect.map(receipts.find({ platformMessageId, accountId: account.id }), (found) =>
      found.some((entry) => entry.intentId === intent.id && entry.index === index),
    );
  };

  /** While a part is being sent again, a failure could be about either attempt. Its receipt will tell. */
  const intentOf = (
    { intentId }: Subject,
    { failure }: EvidenceEvent,
  ): Effect.Effect<DurableSendIntent | undefined, StoreError> =>
    Effect.repeat(intents.get(intentId), {
      schedule: Schedule.passthrough(awaitReceipt),
      while: (intent) => failure !== undefined && intent?.status === "sending" && intent.possibleDuplicate === true,
    }) as Effect.Effect<DurableSendIntent | undefined, StoreError>;

  return (evidence) =>
    Effect.gen(function* () {
      const subject = yield* subjectOf(evidence);
      const intent = subject && (yield* intentOf(subject, evidence));
      if (!subject || intent?.accountId !== account.id) return "a report that settles nothing";
      const { failure } = evidence;
      const units =
        failure?.kind === "invalid_payload" && account.now() < intent.expiresAt
          ? yield* withFileNotice(account, intent, intent.batch.units[subject.index], failure)
          : undefined;
      const events = eventsFor(account, intent, subject.index, evidence, units);
      if (events.length > 0) {
        // The inbox drops a redelivered event only when it is written, which is after this.
        if (yield* inbox.findByKey(account.id, account.identity.binding(), evidence.key)) return "a repeated report";
        if (yield* isAboutOtherAttempt(intent, subject.index, evidence))
          return `a report on another attempt of ${intent.id}`;
        yield* intentWriter.apply(intent, events);
        lanes.wake(intent.conversation);
      }
      return `a report on ${intent.id}`;
    }).pipe(
      Effect.retry({ while: (error) => error._tag === "Conflict" }),
      Effect.catchTags({ Conflict: Effect.die, IllegalTransition: (error) => Effect.succeed(error.message) }),
    );
});
