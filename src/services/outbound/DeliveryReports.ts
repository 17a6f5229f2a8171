import * as Effect from "effect/Effect";
import * as Schedule from "effect/Schedule";
import type { EvidenceEvent } from "../../domain/inbox/Inbound.js";
import { type DurableSendIntent, isFinished } from "../../domain/intent/Intent.js";
import type { IntentEvent } from "../../domain/intent/IntentMachine.js";
import { parsePartKey } from "../../domain/message/Batch.js";
import { failureOf } from "../../domain/message/Failure.js";
import type { Account } from "../account/Account.js";
import { IntentStore } from "../ports/store/IntentStore.js";
import { ReceiptStore } from "../ports/store/ReceiptStore.js";
import type { StoreError } from "../ports/store/StoreError.js";
import type { Lanes } from "../runtime/Lanes.js";
import { hasHooks } from "./FailureHandling.js";
import type { IntentWriter } from "./IntentWriter.js";

/** Applies a platform's report to the send that it is about, and says what came of it. It is safe to repeat. */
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
): Array<IntentEvent> => {
  const events: Array<IntentEvent> = [];
  const settles = intent.cursor === index && !isFinished(intent) && intent.status !== "committing";
  const delivered = settles || intent.parts.some((part) => part.index === index);
  // The refusal goes first, so that nobody is told "sent" on the way to "failed".
  if (evidence.failure && delivered && !intent.refuted?.includes(index)) {
    events.push({ type: "refuted", index, failure: failureOf(evidence.failure) });
  }
  if (settles) events.push({ type: "delivered", receipt: evidence.receipt, hooks: hasHooks(account), by: "report" });
  return events;
};

export const makeApplyEvidence = Effect.fnUntraced(function* (
  account: Account,
  intentWriter: IntentWriter,
  lanes: Lanes<DurableSendIntent>,
): Effect.fn.Return<ApplyEvidence, never, IntentStore | ReceiptStore> {
  const intents = yield* IntentStore;
  const receipts = yield* ReceiptStore;

  const subjectOf = ({ partKey, receipt, failure }: EvidenceEvent): Effect.Effect<Subject | undefined, StoreError> => {
    const parsed = partKey === undefined ? undefined : parsePartKey(partKey);
    if (parsed) return Effect.succeed({ intentId: parsed.batchKey, index: parsed.index });
    const { platformMessageId } = receipt;
    if (platformMessageId === undefined || failure === undefined) return Effect.succeed(undefined);
    const find = Effect.map(receipts.find({ platformMessageId, accountId: account.id }), (found) => found[0]);
    // A report can outrun the receipt that would name its send.
    return Effect.repeat(find, {
      schedule: Schedule.passthrough(awaitReceipt),
      while: (found) => found === undefined && lanes.criticalCount() > 0,
    }) as Effect.Effect<Subject | undefined, StoreError>;
  };

  return (evidence) =>
    Effect.gen(function* () {
      const subject = yield* subjectOf(evidence);
      const intent = subject && (yield* intents.get(subject.intentId));
      if (!subject || intent?.accountId !== account.id) return "a report that settles nothing";
      const events = eventsFor(account, intent, subject.index, evidence);
      if (events.length > 0) {
        yield* intentWriter.apply(intent, events);
        lanes.wake(intent.conversation);
      }
      return `a report on ${intent.id}`;
    }).pipe(
      Effect.retry({ while: (error) => error._tag === "Conflict" }),
      Effect.catchTags({ Conflict: Effect.die, IllegalTransition: (error) => Effect.succeed(error.message) }),
    );
});
