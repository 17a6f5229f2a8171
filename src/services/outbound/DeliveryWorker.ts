// Takes one intent as far as it can go now: claim a part, make the request, record what happened, and again.

import * as Effect from "effect/Effect";
import type { IllegalTransition } from "../../domain/IllegalTransition.js";
import { currentUnit, type DurableSendIntent, isQueued, isUnbound, receiptOf } from "../../domain/intent/Intent.js";
import type { IntentEvent } from "../../domain/intent/IntentEvent.js";
import type { SendPriority } from "../../domain/intent/Priority.js";
import type { RenderedMessageUnit } from "../../domain/message/Batch.js";
import type { DeliveryFailure } from "../../domain/message/Failure.js";
import type { PartReceipt } from "../../domain/message/Receipt.js";
import type { Account } from "../account/Account.js";
import { OriginCodec } from "../account/OriginCodec.js";
import type { Blobs } from "../ports/store/Blobs.js";
import type { Changes } from "../ports/store/Change.js";
import { IntentStore } from "../ports/store/IntentStore.js";
import { ReceiptStore } from "../ports/store/ReceiptStore.js";
import { type Conflict, UnstorableRecord } from "../ports/store/StoreError.js";
import { afterSteps } from "../runtime/ClockWatch.js";
import type { LaneStep, Lanes } from "../runtime/Lanes.js";
import { sendBackoff, untilStored } from "../runtime/Retry.js";
import { makeCallAdapter } from "./CallAdapter.js";
import type { ConversationRedirects } from "./ConversationRedirects.js";
import { handleFailure, hasHooks } from "./FailureHandling.js";
import { makeBind } from "./Follow.js";
import type { Apply } from "./IntentWriter.js";
import { isPastExpiry, timeoutOf } from "./Part.js";
import { settleDoubt, wayOutFor } from "./Reconcile.js";
import { expectEcho } from "./SentTextHashes.js";

type Intent = DurableSendIntent;

/** Marks a part as `sending`. It is stored before the request is made. */
export interface SendClaim {
  readonly event: IntentEvent;
  readonly inSameCommit: Changes;
}

export interface DeliveryProgress {
  readonly intent: Intent;
  /** What the lane waits for, if the intent is still at the head of its queue. */
  readonly wait?: LaneStep;
}

export interface DeliveryWorker {
  /** A claim on this unit, if it could leave at once. It spends a permit. */
  readonly tryClaim: (intent: Intent, unit: RenderedMessageUnit | undefined) => SendClaim | undefined;
  /** `claimed` says that the intent's `sending` mark is this caller's own, and no request has followed it. */
  readonly deliver: (intent: Intent, claimed: boolean, apply: Apply) => Effect.Effect<DeliveryProgress, Conflict>;
}

/** What a worker knows about an intent beyond what is stored. Each step gives a new value. */
interface Delivery {
  readonly intent: Intent;
  readonly apply: Apply;
  /**
   * Whether the `sending` mark is this worker's own, with no request made for it yet. A `stale` claim waited for the
   * store and has too little time left for a request, so it is given back and made again.
   */
  readonly claim: "none" | "held" | "stale";
  /** The credentials were renewed after the last attempt, so another `auth` failure is final. */
  readonly refreshed: boolean;
  /** A permit from the rate limiter has been waited for, and is not used yet. */
  readonly hasPermit: boolean;
}

type Next = Effect.Effect<Delivery, Conflict>;

const INTERRUPTED: DeliveryFailure = {
  kind: "transient",
  certainty: "maybe_sent",
  message: "The gateway stopped while the request was in flight",
};

const OTHER_IDENTITY: DeliveryFailure = {
  kind: "auth",
  certainty: "not_sent",
  message: "It was accepted while the account was someone else on the platform",
};

const HOOK_RETRIES = 3;

export const makeDeliveryWorker = Effect.fnUntraced(function* (
  account: Account,
  redirects: ConversationRedirects,
  lanes: () => Lanes<Intent>,
): Effect.fn.Return<DeliveryWorker, never, Blobs | OriginCodec | IntentStore | ReceiptStore> {
  const { connection, rateLimiter, clockWatch, now } = account;
  const callAdapter = yield* makeCallAdapter(account);
  const intents = yield* IntentStore;
  const receipts = yield* ReceiptStore;
  const origins = yield* OriginCodec;
  const bind = yield* makeBind(account);
  const hooks = hasHooks(account);
  const canWork = (): boolean => connection.online() && lanes().isOpen();

  const claimOn = (intent: Intent, unit: RenderedMessageUnit, blind?: boolean): SendClaim => ({
    event: { type: "claimed", deadline: now() + timeoutOf(account, unit), blind },
    inSameCommit: connection.capabilities().receive?.reflectsSends
      ? [...connection.fence(), expectEcho(account, intent, unit)]
      : connection.fence(),
  });

  const tryPermit = (intent: Intent, unit: RenderedMessageUnit): boolean =>
    unit.action?.type === "keep" || rateLimiter.tryTake(intent.message.target, "final");

  const tryClaim: DeliveryWorker["tryClaim"] = (intent, unit) =>
    unit && !isUnbound(intent) && canWork() && !isPastExpiry(account, intent) && tryPermit(intent, unit)
      ? claimOn(intent, unit)
      : undefined;

  const runHooks = (intent: Intent): Effect.Effect<IntentEvent> => {
    const { afterSendSuccess, afterCommit } = account.adapter.send;
    const receipt = receiptOf(intent);
    return Effect.forEach([afterSendSuccess, afterCommit], (hook) =>
      account
        .callWithin(timeoutOf(account), () => (hook && receipt ? hook(intent.message, receipt) : Effect.void))
        .pipe(Effect.retry({ times: HOOK_RETRIES, schedule: sendBackoff })),
    ).pipe(
      Effect.tapError((error) => Effect.logWarning(`A channel hook failed for ${intent.id}: ${error.message}`)),
      Effect.match({
        onSuccess: () => ({ type: "committed" }),
        onFailure: (error) => ({ type: "committed", problem: `a hook failed: ${error.message}` }),
      }),
    );
  };

  /** Stores the events, however long the store is down. `ifUnstorable` replaces events that the store rejects as invalid. */
  const record = (
    delivery: Delivery,
    events: ReadonlyArray<IntentEvent>,
    inSameCommit?: Changes,
    ifUnstorable?: (problem: string) => IntentEvent,
  ): Next => {
    const decidedAt = now();
    const write = delivery.apply(delivery.intent, events, inSameCommit);
    const stored = (intent: Intent, claim: Delivery["claim"]): Delivery => ({
      intent,
      apply: delivery.apply,
      claim: intent.status === "sending" ? claim : "none",
      refreshed: delivery.refreshed,
      hasPermit: delivery.hasPermit,
    });
    return Effect.matchEffect(write, {
      onSuccess: (intent) => Effect.succeed(stored(intent, "held")),
      onFailure: (error) => {
        if (ifUnstorable && error instanceof UnstorableRecord) return record(delivery, [ifUnstorable(error.message)]);
        const moved = (event: IntentEvent): IntentEvent => afterSteps(clockWatch, decidedAt, event);
        const again = Effect.suspend(() => delivery.apply(delivery.intent, events.map(moved), inSameCommit));
        const retried: Effect.Effect<Intent, Conflict | IllegalTransition> =
          error._tag === "StoreError" ? untilStored(again) : Effect.fail(error);
        return Effect.map(Effect.catchTag(retried, "IllegalTransition", Effect.die), (intent) =>
          stored(intent, "stale"),
        );
      },
    });
  };

  /** The part was sent, so its receipt is stored even if the intent has changed or the account has a new owner. */
  const recordLate = ({ intent, apply }: Delivery, delivered: IntentEvent): Effect.Effect<void> =>
    untilStored(
      Effect.flatMap(intents.get(intent.id), (stored) =>
        stored?.cursor === intent.cursor ? apply(stored, [delivered]) : Effect.void,
      ),
    ).pipe(Effect.retry({ while: (error) => error._tag === "Conflict" }), Effect.ignore);

  /** One transaction stores this part's receipt and, if the next part can leave at once, marks it `sending`. */
  const onReceipt = (delivery: Delivery, unit: RenderedMessageUnit, receipt: PartReceipt): Next => {
    const { intent } = delivery;
    const delivered: IntentEvent = { type: "delivered", receipt, hooks };
    // A retried intent may have receipts further on, so only the machine knows which unit is next.
    const inSequence = (intent.parts.at(-1)?.index ?? -1) < unit.index;
    const next = inSequence ? tryClaim(intent, intent.batch.units[unit.index + 1]) : undefined;
    const events = next ? [delivered, next.event] : [delivered];
    const withoutReceipt = (): IntentEvent => ({ ...delivered, receipt: {} });
    const reset = delivery.refreshed ? { ...delivery, refreshed: false } : delivery;
    return Effect.tapError(record(reset, events, next?.inSameCommit, withoutReceipt), () =>
      recordLate(delivery, delivered),
    );
  };

  const onFailure = (delivery: Delivery, unit: RenderedMessageUnit, error: DeliveryFailure): Next =>
    Effect.flatMap(handleFailure(account, redirects, delivery.intent, unit, error, delivery.refreshed), (outcome) =>
      Effect.zipLeft(
        record(
          { ...delivery, refreshed: outcome.refreshed === true },
          [outcome.event],
          outcome.inSameCommit,
          (message) => ({
            type: delivery.intent.doubt ? "refused" : "failed",
            failure: { kind: "invalid_payload", certainty: error.certainty, message },
          }),
        ),
        outcome.afterwards ?? Effect.void,
      ),
    );

  /** Sends parts for as long as each receipt comes with a claim on the next. */
  const sendClaimed = (delivery: Delivery): Next => {
    const { intent, claim } = delivery;
    const unit = currentUnit(intent);
    if (claim === "none" || unit === undefined) return Effect.succeed(delivery);
    const request = account.tracing.span(
      "send",
      { intent: intent.id, part: unit.index, attempt: intent.attempt },
      callAdapter(claim === "stale" ? { ...intent, deadline: 0 } : intent, unit),
      intent.trace,
    );
    const recorded = Effect.matchEffect(request, {
      onSuccess: (receipt) => onReceipt(delivery, unit, receipt),
      onFailure: (error) => onFailure(delivery, unit, error),
    });
    return Effect.flatMap(recorded, sendClaimed);
  };

  /** A clean shutdown waits for a claim, its request and its receipt. */
  const send = (delivery: Delivery, claim?: SendClaim): Next => {
    const { message } = delivery.intent;
    const parts = claim
      ? Effect.flatMap(record(delivery, [claim.event], claim.inSameCommit), sendClaimed)
      : sendClaimed(delivery);
    return lanes().critical(message.origin ? origins.whileSending(message, parts) : parts);
  };

  /** Does the next thing, or says what to wait for. */
  const step = (delivery: Delivery): Next | LaneStep => {
    const { intent } = delivery;
    const { doubt, message } = intent;
    const unit = currentUnit(intent);
    if (delivery.claim !== "none") return send(delivery);
    if (intent.status === "sending")
      return record(delivery, [{ type: "doubted", failure: INTERRUPTED, until: now(), spent: true }]);
    if (!doubt && unit && isPastExpiry(account, intent))
      return record(delivery, [{ type: "cancelled", reason: "expired" }]);
    if (!canWork()) return "idle";
    if (unit === undefined) return Effect.flatMap(runHooks(intent), (event) => record(delivery, [event]));
    if (!account.identity.owns(intent.identity)) return record(delivery, [{ type: "held", failure: OTHER_IDENTITY }]);
    if (isUnbound(intent)) return Effect.flatMap(bind(intent), (event) => record(delivery, [event]));
    const retryAt = intent.nextAttemptAt ? intent.nextAttemptAt + clockWatch.stepSince(intent.updatedAt) : 0;
    const notBefore = Math.max(retryAt, rateLimiter.blockedUntil(message.target));
    if (notBefore > now()) return notBefore;

    const way = doubt && wayOutFor(account, intent, unit, doubt);
    if (doubt && way && way.type !== "repeat" && way.type !== "resend") {
      return Effect.flatMap(settleDoubt(account, receipts, intent, unit, doubt, way), (events) =>
        record(delivery, events),
      );
    }
    if (!delivery.hasPermit && !tryPermit(intent, unit)) {
      // The wait may outlast the platform's idempotency window or the intent's expiry, so all is checked again after it.
      const priority = (): SendPriority => lanes().priorityOf(intent.conversation);
      return (
        rateLimiter.crowdedUntil(message.target, priority()) ??
        Effect.as(rateLimiter.take(message.target, priority), { ...delivery, hasPermit: true })
      );
    }
    // A placeholder is always followed by its text. A preview that stands alone has words of its own.
    const isPlaceholder = unit.kind === "preview" && intent.batch.units.length > 1;
    const blind = way?.type === "resend" && unit.action === undefined && !isPlaceholder;
    return send({ ...delivery, hasPermit: false }, claimOn(intent, unit, blind));
  };

  const proceed = (delivery: Delivery): Effect.Effect<DeliveryProgress, Conflict> => {
    const { intent } = delivery;
    const next = isQueued(intent) ? step(delivery) : undefined;
    return Effect.isEffect(next) ? Effect.flatMap(next, proceed) : Effect.succeed({ intent, wait: next });
  };

  return {
    tryClaim,
    deliver: (intent, claimed, apply) =>
      Effect.suspend(() =>
        proceed({ intent, apply, claim: claimed ? "held" : "none", refreshed: false, hasPermit: false }),
      ),
  };
});
