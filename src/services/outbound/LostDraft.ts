// Looks for a draft whose creation had no answer, so that it can be removed. That needs an idempotency key or a lookup.
import * as Effect from "effect/Effect";
import type { ChannelMessage } from "../../domain/message/Message.js";
import type { PartReceipt } from "../../domain/message/Receipt.js";
import type { Account } from "../account/Account.js";
import { usableReceipt } from "./CallAdapter.js";
import { obeyPreviewRateLimit } from "./FailureHandling.js";
import { partOf, prepareUnits, recoveryOf } from "./Part.js";
import { renderLiteral } from "./Render.js";

export interface LostDraft {
  /** Its id and `index` make the idempotency key of the request. */
  readonly message: ChannelMessage;
  readonly index: number;
  /** When the request began, and for how long after that it could still arrive. */
  readonly at: number;
  readonly inFlightMs: number;
}

/** `unsettled` means that asking again later may help, and `unknowable` that it cannot. */
export type DraftSearch = PartReceipt | "absent" | "unsettled" | "unknowable";

export const findLostDraft = (
  account: Account,
  { message, index, at, inFlightMs }: LostDraft,
  timeoutMs: number,
): Effect.Effect<DraftSearch> => {
  const { adapter, now } = account;
  const search = Effect.gen(function* () {
    const [unit] = renderLiteral(account, message, "…");
    if (unit === undefined) return "unknowable";
    const lostAt = at + account.clockWatch.stepSince(at);
    const hasLanded = now() >= lostAt + inFlightMs;
    const draft = Object.assign({}, unit, { kind: "preview" as const, index });
    const [prepared = draft] = yield* prepareUnits(account, message.id, message, [draft]);
    const doubt = { since: at, deadline: at + inFlightMs, attempts: 1, lookups: 0 };
    const part = partOf(account, { id: message.id, message, doubt }, prepared);
    const { keyWindowMs = 0, lookup } = recoveryOf(account, part);
    if (now() + timeoutMs <= lostAt + keyWindowMs) return usableReceipt(yield* adapter.send.send(part));
    if (lookup !== "exact" || !adapter.send.reconcileUnknownSend) return "unknowable";
    const found = yield* adapter.send.reconcileUnknownSend(part);
    if (found.status === "sent") return usableReceipt(found.receipt);
    return found.status === "not_sent" && hasLanded ? "absent" : "unsettled";
  });
  return Effect.suspend(() => {
    if (!account.connection.online()) return Effect.succeed("unsettled");
    const request = account.callWithin<DraftSearch>(timeoutMs, () => search);
    return Effect.matchEffect(account.tracing.span("preview", { turn: message.id }, request), {
      onSuccess: (found) =>
        Effect.succeed(typeof found === "object" && found.platformMessageId === undefined ? "unknowable" : found),
      onFailure: (error) => {
        if (error.kind === "rate_limit") obeyPreviewRateLimit(account, message, error);
        return Effect.as(Effect.logDebug(`A draft could not be looked for: ${error.message}`), "unsettled");
      },
    });
  });
};
