// Carries out the failure policy: from one failed attempt to the events that record what happens next.
import * as Effect from "effect/Effect";
import { remedyFor } from "../../domain/intent/FailurePolicy.js";
import type { DurableSendIntent } from "../../domain/intent/Intent.js";
import type { IntentEvent } from "../../domain/intent/IntentEvent.js";
import { numbered, sentFresh, type Unit, withoutQuote } from "../../domain/intent/Plan.js";
import type { RenderedMessageUnit } from "../../domain/message/Batch.js";
import { type DeliveryFailure, failureOf } from "../../domain/message/Failure.js";
import type { Account } from "../account/Account.js";
import { park, refreshCredentials } from "../account/ConnectionLoops.js";
import type { Changes } from "../ports/store/Change.js";
import { delayAfter, sendBackoff, untilStored } from "../runtime/Retry.js";
import type { ConversationRedirects } from "./ConversationRedirects.js";
import { partOf, prepareUnits, recoveryOf } from "./Part.js";
import { withFileNotice } from "./RefusedFile.js";
import { asPlainText } from "./Render.js";

export interface FailureOutcome {
  readonly event: IntentEvent;
  readonly inSameCommit?: Changes;
  /** The credentials were renewed, so another `auth` failure is final. */
  readonly refreshed?: boolean;
  /** Runs once the event is stored. */
  readonly afterwards?: Effect.Effect<void>;
}

export const hasHooks = ({ adapter: { send } }: Account): boolean =>
  send.afterSendSuccess !== undefined || send.afterCommit !== undefined;

const isOptional = (intent: DurableSendIntent, unit: RenderedMessageUnit): boolean =>
  !unit.required || intent.batch.atomicity === "best_effort_parts";

const UNSTATED_RETRY_AFTER_MS = 2000;

/** Blocks the conversation or account that was rate-limited, and returns when the block ends. */
export const obeyRateLimit = (
  account: Account,
  intent: Pick<DurableSendIntent, "message">,
  failure: DeliveryFailure,
  scope: DeliveryFailure["scope"] | "previews" = failure.scope,
): number => {
  const told = failure.retryAfterMs;
  const until =
    account.now() + (told !== undefined && Number.isFinite(told) ? Math.ceil(told) : UNSTATED_RETRY_AFTER_MS);
  account.rateLimiter.block(intent.message.target, scope, until);
  return until;
};

/** The same, after a preview or a typing indicator was refused. */
export const obeyPreviewRateLimit = (
  account: Account,
  message: DurableSendIntent["message"],
  failure: DeliveryFailure,
): number =>
  obeyRateLimit(
    account,
    { message },
    failure,
    account.connection.capabilities().live?.ownRateLimits ? "previews" : failure.scope,
  );

/** Keeps a platform that says "wait 0" from being asked in a tight loop. */
const SHORTEST_WAIT_MS = 50;

export const handleFailure = Effect.fnUntraced(function* (
  account: Account,
  redirects: ConversationRedirects,
  intent: DurableSendIntent,
  unit: RenderedMessageUnit,
  error: DeliveryFailure,
  refreshed: boolean,
): Effect.fn.Return<FailureOutcome> {
  const { message, batch, cursor } = intent;
  const circular = error.movedTo !== undefined && !redirects.isProgress(message.target.id, error.movedTo);
  const retryAfterMs = Number.isFinite(error.retryAfterMs) ? error.retryAfterMs : undefined;
  const failure = { ...failureOf(error), retryAfterMs, movedTo: circular ? undefined : error.movedTo };
  const suspect = failure.kind === "transient" || failure.certainty === "maybe_sent";
  const accountHealthy = suspect ? yield* account.connection.probe : true;
  const recovery = recoveryOf(account, partOf(account, intent, unit));
  const remedy = remedyFor(failure, {
    unit,
    accountHealthy,
    attempt: intent.attempt,
    inDoubt: intent.doubt !== undefined,
    canAsk: recovery.keyWindowMs !== undefined || recovery.lookup !== undefined,
    canRefreshCredentials: !refreshed && account.adapter.refreshCredentials !== undefined,
    editsLimitedApart: account.connection.capabilities().live?.ownRateLimits,
    triedPlainText: intent.plainFallback === true,
    optional: isOptional(intent, unit) && !(unit.required && intent.doubt),
  });
  yield* Effect.annotateLogs(Effect.logDebug("An attempt failed"), {
    intent: intent.id,
    cause: failure.message,
    remedy,
  });

  const backedOff = Effect.map(
    delayAfter(sendBackoff, intent.attempt),
    (delay) => account.now() + Math.max(delay, retryAfterMs ?? 0),
  );
  const unspent = (until: number): IntentEvent => ({ type: "deferred", failure, until, spent: false });
  const rest = batch.units.slice(cursor);
  const replan = (how: string, next: () => ReadonlyArray<Unit>, plain?: boolean): Effect.Effect<FailureOutcome> =>
    Effect.suspend(() =>
      prepareUnits(account, intent.id, message, numbered([...batch.units.slice(0, cursor), ...next()]), cursor),
    ).pipe(
      untilStored,
      Effect.catchAllDefect(() => Effect.fail(failure)),
      Effect.filterOrFail((units) => units.length > cursor),
      Effect.match({
        onSuccess: (units) => ({
          event: { type: "replanned", reason: `${how}, after: ${failure.message}`, units, plain },
        }),
        onFailure: () => ({ event: { type: intent.doubt ? "refused" : "failed", failure } }),
      }),
    );

  const units =
    remedy === "skip" || remedy === "fail" ? yield* withFileNotice(account, intent, unit, failure) : undefined;
  if (units && !intent.doubt)
    return { event: { type: "file refused", failure, units, required: remedy === "fail", hooks: hasHooks(account) } };

  switch (remedy) {
    case "doubt":
      return { event: { type: "doubted", failure, until: yield* backedOff, spent: accountHealthy } };
    case "wait_as_told":
      return { event: unspent(Math.max(obeyRateLimit(account, intent, failure), account.now() + SHORTEST_WAIT_MS)) };
    case "wait_for_account":
      return { event: unspent(yield* backedOff) };
    case "retry":
      return { event: { type: "deferred", failure, until: yield* backedOff, spent: true } };
    case "refresh_credentials":
      yield* refreshCredentials(account);
      return { event: unspent(account.now()), refreshed: true };
    case "park_account":
      return { event: unspent(account.now()), afterwards: park(account, failure.message) };
    case "plain_text":
      return yield* replan("as plain text", () => asPlainText(account, message, rest), true);
    case "send_fresh":
      return yield* replan("as a new message", () => sentFresh(rest, intent.parts));
    case "drop_quote":
      return yield* replan("without its quote", () => withoutQuote(rest));
    case "follow_move": {
      const id = failure.movedTo ?? message.target.id;
      const target = { ...message.target, id };
      return {
        event: {
          type: "replanned",
          reason: `the chat moved to ${id}`,
          units: numbered(withoutQuote(batch.units)),
          target,
        },
        inSameCommit: [redirects.remember(message.target.id, id)],
      };
    }
    case "already_done":
      return { event: { type: "delivered", receipt: {}, hooks: hasHooks(account), by: "its absence" } };
    case "keep_doubt":
      return { event: { type: "refused", failure } };
    case "skip":
      return { event: { type: "skipped", failure, hooks: hasHooks(account) } };
    case "fail":
      return { event: { type: "failed", failure } };
  }
});
