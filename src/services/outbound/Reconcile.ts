// Reconciles a part that may have been sent, by a lookup, a wait or a hold. Resends are the DeliveryWorker's.
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import { type WayOut, wayOutOfDoubt } from "../../domain/intent/DoubtPolicy.js";
import { MAX_ATTEMPTS } from "../../domain/intent/FailurePolicy.js";
import type { Doubt, DurableSendIntent } from "../../domain/intent/Intent.js";
import type { IntentEvent } from "../../domain/intent/IntentEvent.js";
import type { RenderedMessageUnit } from "../../domain/message/Batch.js";
import type { DeliveryFailure } from "../../domain/message/Failure.js";
import type { PartReceipt } from "../../domain/message/Receipt.js";
import type { Account } from "../account/Account.js";
import { refreshCredentials } from "../account/ConnectionLoops.js";
import type { OutboundPart } from "../ports/Adapter.js";
import type { ReceiptStoreService } from "../ports/store/ReceiptStore.js";
import { delayAfter, sendBackoff, untilStored } from "../runtime/Retry.js";
import { usableReceipt } from "./CallAdapter.js";
import { hasHooks, obeyRateLimit } from "./FailureHandling.js";
import { isPastExpiry, partOf, recoveryOf, timeoutOf } from "./Part.js";

type Intent = DurableSendIntent;

/** The doubt's times by the clock as it is now, which may have stepped since they were stored. */
const byCurrentClock = (account: Account, unit: RenderedMessageUnit, doubt: Doubt): Doubt => ({
  ...doubt,
  // An idempotency key is trusted only if it cannot have lapsed.
  since: Math.max(0, account.now() - account.clockWatch.mostElapsedSince(doubt.since)),
  deadline: doubt.deadline + account.clockWatch.stepSince(doubt.deadline - timeoutOf(account, unit)),
});

export const wayOutFor = (account: Account, intent: Intent, unit: RenderedMessageUnit, doubt: Doubt): WayOut => {
  const { onUnknown, onUnknownFor } = account.settings;
  const now = account.now();
  return wayOutOfDoubt({
    now,
    doubt: byCurrentClock(account, unit, doubt),
    unit,
    attempt: intent.attempt,
    recovery: recoveryOf(account, partOf(account, intent, unit)),
    timeoutMs: timeoutOf(account, unit),
    onUnknown: onUnknownFor?.[intent.message.relation?.kind ?? "system"] ?? onUnknown,
    expired: isPastExpiry(account, intent),
  });
};

/** A platform's history can lag a little behind what it has accepted. */
const HISTORY_LAG_MS = 1000;
const LOOKUP_TIMEOUT_MS = 60_000;

/** A lookup by text and time can find an earlier message with the same text. Such a message already has a receipt. */
const belongsToEarlierSend = (
  account: Account,
  receipts: ReceiptStoreService,
  part: OutboundPart,
  { platformMessageId }: PartReceipt,
): Effect.Effect<boolean> =>
  platformMessageId === undefined || recoveryOf(account, part).lookup === "exact"
    ? Effect.succeed(false)
    : Effect.map(
        untilStored(receipts.find({ platformMessageId, accountId: account.id, targetId: part.target.id })),
        (found) => found.length > 0,
      );

const lookUp = Effect.fnUntraced(function* (
  account: Account,
  receipts: ReceiptStoreService,
  intent: Intent,
  unit: RenderedMessageUnit,
  doubt: Doubt,
): Effect.fn.Return<ReadonlyArray<IntentEvent>> {
  const part = partOf(account, intent, unit);
  const conclusiveFrom = doubt.deadline + HISTORY_LAG_MS;
  const askedAt = account.now();
  const conclusive = askedAt >= conclusiveFrom;
  const ask = account.adapter.send.reconcileUnknownSend;
  const asking = account.callWithin(
    LOOKUP_TIMEOUT_MS,
    () => ask?.(part) ?? Effect.succeed({ status: "unresolved" as const }),
  );
  const answer = yield* Effect.either(account.tracing.span("reconcile", { intent: intent.id }, asking, intent.trace));
  const again = account.now() + (yield* delayAfter(sendBackoff, doubt.lookups + 2));
  const later = (reason: string, until: number, asked: boolean): Array<IntentEvent> => [
    { type: "postponed", reason, until, asked },
  ];

  if (Either.isLeft(answer)) {
    const error = answer.left;
    if (error.kind === "auth") yield* refreshCredentials(account);
    const limited = error.kind === "rate_limit";
    const counts = !limited && (yield* account.connection.probe) && conclusive;
    return later(
      `the lookup failed: ${error.message}`,
      limited ? Math.max(again, obeyRateLimit(account, intent, error)) : again,
      counts,
    );
  }
  const found = answer.right;
  if (found.status === "sent" && !(yield* belongsToEarlierSend(account, receipts, part, found.receipt))) {
    return [{ type: "delivered", receipt: usableReceipt(found.receipt), hooks: hasHooks(account), by: "lookup" }];
  }
  if (!conclusive)
    return later(
      "not found, but it may still be in flight",
      conclusiveFrom + account.clockWatch.stepSince(askedAt),
      false,
    );
  if (recoveryOf(account, part).lookup !== "exact")
    return later("not found, which proves nothing", account.now(), true);
  if (found.status === "unresolved") return later("the lookup could not tell", again, true);
  if (intent.attempt < MAX_ATTEMPTS || intent.failure === undefined) return [{ type: "absent" }];
  return [{ type: "absent" }, { type: "failed", failure: { ...intent.failure, certainty: "not_sent" } }];
});

export const settleDoubt = (
  account: Account,
  receipts: ReceiptStoreService,
  intent: Intent,
  unit: RenderedMessageUnit,
  stored: Doubt,
  way: Exclude<WayOut, { readonly type: "repeat" | "resend" }>,
): Effect.Effect<ReadonlyArray<IntentEvent>> => {
  const doubt = byCurrentClock(account, unit, stored);
  if (way.type === "lookup") return lookUp(account, receipts, intent, unit, doubt);
  if (way.type !== "hold") {
    const reason =
      way.type === "await_evidence" ? "waiting for the platform's report" : "the edit may still be in flight";
    return Effect.succeed([{ type: "postponed", reason, until: doubt.deadline, asked: false }]);
  }
  const failure: DeliveryFailure = {
    kind: intent.failure?.kind ?? "unknown",
    certainty: "maybe_sent",
    message: `It may have been sent, and ${way.reason}. Last cause: ${intent.failure?.message}`,
  };
  return Effect.succeed([
    unit.required ? { type: "held", failure } : { type: "skipped", failure, hooks: hasHooks(account) },
  ]);
};
