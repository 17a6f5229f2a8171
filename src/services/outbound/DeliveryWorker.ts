// Takes one intent as far as it can go now: claim a part, make the request, record what happened, and again.
import * as Effect from "effect/Effect";
import { currentUnit, type DurableSendIntent, isQueued, receiptOf } from "../../domain/intent/Intent.js";
import type { IllegalTransition, IntentEvent } from "../../domain/intent/IntentMachine.js";
import type { RenderedMessageUnit } from "../../domain/message/Batch.js";
import type { DeliveryFailure } from "../../domain/message/Failure.js";
import type { Account } from "../account/Account.js";
import { OriginCodec } from "../account/OriginCodec.js";
import type { Blobs } from "../ports/store/Blobs.js";
import type { Changes } from "../ports/store/Change.js";
import { IntentStore } from "../ports/store/IntentStore.js";
import { ReceiptStore } from "../ports/store/ReceiptStore.js";
import type { Conflict } from "../ports/store/StoreError.js";
import type { LaneStep, Lanes } from "../runtime/Lanes.js";
import { sendBackoff, untilStored } from "../runtime/Retry.js";
import { makeCallAdapter } from "./CallAdapter.js";
import type { ConversationRedirects } from "./ConversationRedirects.js";
import { handleFailure, hasHooks } from "./FailureHandling.js";
import type { Apply } from "./IntentWriter.js";
import { timeoutOf } from "./Part.js";
import { settleDoubt, wayOutFor } from "./Reconcile.js";
import { expectEcho } from "./SentTextHashes.js";

type Intent = DurableSendIntent;

export interface Claim {
  readonly event: IntentEvent;
  readonly inSameCommit: Changes;
}

export interface Progress {
  readonly intent: Intent;
  /** What the lane does now, if the intent still has its place at the head. */
  readonly wait?: LaneStep;
}

export interface DeliveryWorker {
  /** A claim on this unit, if it could leave at once. It spends a permit. */
  readonly tryClaim: (intent: Intent, unit: RenderedMessageUnit | undefined) => Claim | undefined;
  /** `claimed` says that the intent's `sending` mark is this caller's own, and no request has followed it. */
  readonly deliver: (intent: Intent, claimed: boolean, apply: Apply) => Effect.Effect<Progress, Conflict>;
}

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
  const { connection, rateLimiter, now } = account;
  const callAdapter = yield* makeCallAdapter(account);
  const intents = yield* IntentStore;
  const receipts = yield* ReceiptStore;
  const origins = yield* OriginCodec;
  const hooks = hasHooks(account);
  const canWork = (): boolean => connection.online() && lanes().isOpen();

  const claimOn = (intent: Intent, unit: RenderedMessageUnit, blind?: boolean): Claim => ({
    event: { type: "claimed", deadline: now() + timeoutOf(account, unit), blind },
    inSameCommit: connection.capabilities().receive?.reflectsSends
      ? [...connection.fence(), expectEcho(account, intent, unit)]
      : connection.fence(),
  });

  const tryPermit = (intent: Intent, unit: RenderedMessageUnit): boolean =>
    unit.action?.type === "keep" || rateLimiter.tryTake(intent.message.target, "final");

  const tryClaim: DeliveryWorker["tryClaim"] = (intent, unit) =>
    unit && canWork() && now() < intent.expiresAt && tryPermit(intent, unit) ? claimOn(intent, unit) : undefined;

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

  const deliver: DeliveryWorker["deliver"] = (start, startsClaimed, apply) => {
    let intent = start;
    let claimed = startsClaimed;
    let refreshed = false;
    let permitted = false;
    // A claim that waited for the store has too little time left for a request, so it is given back and made anew.
    let waited = false;

    const adopt = (after: Intent): Effect.Effect<void> => {
      intent = after;
      claimed = after.status === "sending";
      waited &&= claimed;
      return Effect.void;
    };

    const record = (events: ReadonlyArray<IntentEvent>, inSameCommit?: Changes): Effect.Effect<void, Conflict> => {
      const write = apply(intent, events, inSameCommit);
      return Effect.matchEffect(write, {
        onSuccess: adopt,
        onFailure: (error) => {
          waited = true;
          const retried: Effect.Effect<Intent, Conflict | IllegalTransition> =
            error._tag === "StoreError" ? untilStored(write) : Effect.fail(error);
          return Effect.flatMap(Effect.catchTag(retried, "IllegalTransition", Effect.die), adopt);
        },
      });
    };

    /** A receipt is a fact, whoever has changed the intent or taken the account meanwhile. */
    const recordLate = (delivered: IntentEvent, index: number): Effect.Effect<void> =>
      untilStored(
        Effect.flatMap(intents.get(intent.id), (stored) =>
          stored?.cursor === index ? apply(stored, [delivered]) : Effect.void,
        ),
      ).pipe(Effect.retry({ while: (error) => error._tag === "Conflict" }), Effect.ignore);

    const attempt = (unit: RenderedMessageUnit): Effect.Effect<void, Conflict> =>
      Effect.matchEffect(
        account.tracing.span(
          "send",
          { intent: intent.id, part: unit.index, attempt: intent.attempt },
          callAdapter(waited ? { ...intent, deadline: 0 } : intent, unit),
          intent.trace,
        ),
        {
          onSuccess: (receipt) => {
            refreshed = false;
            const delivered: IntentEvent = { type: "delivered", receipt, hooks };
            // A retried intent may have receipts further on, so only the machine knows which unit is next.
            const inSequence = (intent.parts.at(-1)?.index ?? -1) < unit.index;
            const next = inSequence ? tryClaim(intent, intent.batch.units[unit.index + 1]) : undefined;
            const stored = next ? record([delivered, next.event], next.inSameCommit) : record([delivered]);
            return Effect.tapError(stored, () => recordLate(delivered, unit.index));
          },
          onFailure: (error) =>
            Effect.flatMap(handleFailure(account, redirects, intent, unit, error, refreshed), (outcome) => {
              refreshed = outcome.refreshed === true;
              return Effect.zipRight(record([outcome.event], outcome.inSameCommit), outcome.afterwards ?? Effect.void);
            }),
        },
      );

    const attemptClaimed = (): Effect.Effect<void, Conflict> => {
      const unit = currentUnit(intent);
      return claimed && unit ? Effect.flatMap(attempt(unit), attemptClaimed) : Effect.void;
    };

    /** A claim, its request and its receipt are seen through even by a gateway that is shutting down. */
    const send = (claim: Claim | undefined): Effect.Effect<void, Conflict> => {
      const parts = Effect.flatMap(claim ? record([claim.event], claim.inSameCommit) : Effect.void, attemptClaimed);
      return lanes().critical(intent.message.origin ? origins.whileSending(intent.message, parts) : parts);
    };

    /** Does the next thing, or says what to wait for. */
    const step = (): Effect.Effect<void, Conflict> | LaneStep => {
      const unit = currentUnit(intent);
      const { doubt } = intent;
      if (claimed) return send(undefined);
      if (intent.status === "sending")
        return record([{ type: "doubted", failure: INTERRUPTED, until: now(), spent: true }]);
      if (!doubt && unit && now() >= intent.expiresAt) return record([{ type: "cancelled", reason: "expired" }]);
      if (!canWork()) return "idle";
      if (unit === undefined) return Effect.flatMap(runHooks(intent), (event) => record([event]));
      if (!account.identity.owns(intent.identity)) return record([{ type: "held", failure: OTHER_IDENTITY }]);
      const notBefore = Math.max(intent.nextAttemptAt ?? 0, rateLimiter.blockedUntil(intent.message.target));
      if (notBefore > now()) return notBefore;

      const way = doubt && wayOutFor(account, intent, unit, doubt);
      if (doubt && way && way.type !== "repeat" && way.type !== "resend") {
        return Effect.flatMap(settleDoubt(account, receipts, intent, unit, doubt, way), record);
      }
      if (!permitted && !tryPermit(intent, unit)) {
        // The wait may outlast a key's window or the intent itself, so everything is judged again after it.
        permitted = true;
        return rateLimiter.crowdedUntil(intent.message.target) ?? rateLimiter.take(intent.message.target);
      }
      permitted = false;
      return send(
        claimOn(intent, unit, way?.type === "resend" && unit.action === undefined && unit.kind !== "preview"),
      );
    };

    const proceed = (): Effect.Effect<Progress, Conflict> => {
      const next = isQueued(intent) ? step() : undefined;
      return Effect.isEffect(next) ? Effect.flatMap(next, proceed) : Effect.succeed({ intent, wait: next });
    };
    return Effect.suspend(proceed);
  };

  return { tryClaim, deliver };
});
