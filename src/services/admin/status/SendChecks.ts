// Sends that did not arrive, and sends that are not moving.
import * as Effect from "effect/Effect";
import { counted, type Finding } from "../../../domain/admin/Finding.js";
import type { AccountHealth } from "../../../domain/admin/Results.js";
import type { DurableSendIntent } from "../../../domain/intent/Intent.js";
import { IntentStore } from "../../ports/store/IntentStore.js";
import type { UnsentKind } from "../../ports/store/Queries.js";
import { type AdminEffect, accountFilter, requireQueries } from "../AdminContext.js";
import { ALERT_KEY, minutes, type StatusCheck } from "./Check.js";

type Intent = DurableSendIntent;

const LONG_RATE_LIMIT_MS = 60_000;
const FAILING_AFTER_MS = 5 * 60_000;
export const STALLED_AFTER_MS = 15 * 60_000;

/** A row that cannot be read is shown as quarantined. */
const readIntent = (id: string | undefined): AdminEffect<Intent | undefined> =>
  id === undefined
    ? Effect.succeed(undefined)
    : Effect.flatMap(IntentStore, (intents) => Effect.orElseSucceed(intents.get(id), () => undefined));

const expiryCause = ({ trail }: Intent): string =>
  trail.findLast(({ event }) => event === "deferred")?.detail ??
  "its turn never came, as the account was offline or rate limited, or other sends were ahead";

const REMEDIES: Record<UnsentKind, string> = {
  held: "See: waybill intents list --status held",
  failed: "Retry or clear: waybill intents list --status failed",
  expired: "Retry or clear: waybill intents list --status expired",
};

export const checkUnsent: StatusCheck = Effect.fnUntraced(function* () {
  const unsent = yield* (yield* requireQueries).unsentSends(yield* accountFilter(), ALERT_KEY);
  return yield* Effect.forEach(unsent, ({ account, kind, count, latestId }) =>
    Effect.map(readIntent(latestId), (latest) => ({
      kind,
      account,
      summary: `has ${counted(count, `${kind} send`)}`,
      cause: latest && (kind === "expired" ? expiryCause(latest) : latest.failure?.message),
      remedy: REMEDIES[kind],
      at: latest?.updatedAt,
    })),
  );
});

const PROGRESS = new Set(["accepted", "released", "retried", "delivered", "skipped"]);

/** The first attempt since the send last got further. Time spent behind other sends does not count. */
const failingSince = ({ trail, updatedAt }: Intent): number =>
  trail[trail.findLastIndex(({ event }) => PROGRESS.has(event)) + 1]?.at ?? updatedAt;

const delayOf = (intent: Intent, { state, lastSendAt = 0 }: AccountHealth, now: number): Finding | undefined => {
  const { id, accountId: account, failure, nextAttemptAt = now } = intent;
  const since = failingSince(intent);
  const common = { account, at: intent.idempotencyKey?.startsWith(ALERT_KEY) ? undefined : since };
  const trace = `See: waybill trace ${id}`;
  if (failure?.kind === "rate_limit" && nextAttemptAt > now - LONG_RATE_LIMIT_MS) {
    const lasts = Math.max(nextAttemptAt, now) - since;
    if (lasts < LONG_RATE_LIMIT_MS) return undefined;
    const remedy = `Sends continue when it ends. Send less, or ask the platform for a higher limit. ${trace}`;
    const summary = `is rate limited for ${minutes(lasts)}`;
    return { ...common, kind: "rate_limited", summary, cause: failure.message, remedy };
  }
  // A long queue is not stalled while its account delivers.
  const isFlowing = now - lastSendAt < STALLED_AFTER_MS;
  const isFailing = failure !== undefined && !intent.incomplete && now - intent.updatedAt < FAILING_AFTER_MS;
  if (isFailing ? now - since < FAILING_AFTER_MS : isFlowing || now - since < STALLED_AFTER_MS) return undefined;
  const cause = failure?.message ?? (state === "connected" ? "no attempt has ended" : `the account is ${state}`);
  const summary = `has a send that has not moved for ${minutes(now - since)}`;
  return { ...common, kind: "stalled", summary, cause, remedy: trace };
};

/** Looks at each account's first waiting send, and at the two ends of those that wait to be tried again. */
export const checkDelayedSends: StatusCheck = Effect.fnUntraced(function* ({ accounts, now }) {
  const retrying = yield* (yield* requireQueries).retryingSends(yield* accountFilter());
  const findings: Array<Finding> = [];
  for (const account of accounts) {
    const { oldest } = account.sends;
    if (oldest === undefined) continue;
    const byKind = new Map<string, Finding>();
    for (const id of new Set([...(retrying.get(account.id) ?? []), oldest.id])) {
      const intent = yield* readIntent(id);
      const found = intent && delayOf(intent, account, now);
      if (found && !byKind.has(found.kind)) byKind.set(found.kind, found);
    }
    findings.push(...byKind.values());
  }
  return findings;
});
