// Waits out an agent's server that is down or busy. The wait is stored, so it holds no slot and survives a restart.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { gatewayFailureOrigin } from "../../../domain/message/Origin.js";
import { notice } from "../../../domain/settings/Notices.js";
import type { Outage } from "../../../domain/turn/AgentEvent.js";
import type { Account } from "../../account/Account.js";
import type { Conflict } from "../../ports/store/StoreError.js";
import type { ValuesService } from "../../ports/store/Values.js";
import { valueTable } from "../../ports/store/ValueTable.js";
import { reportProblem } from "../../runtime/ReportedProblems.js";
import { backoff, delayAfter, untilStored } from "../../runtime/Retry.js";
import type { ClaimedTurn } from "../TurnContext.js";
import type { TurnWriter } from "../TurnWriter.js";

const outageBackoff = backoff("250 millis", "10 seconds");
/** A shorter wait looks like a slow answer, and needs no notice. */
const TELL_AFTER_MS = 10_000;
const LAST_TRY_MARGIN_MS = 30_000;

/** By session: until when its person knows of the delay. Messages that came before then get no second notice. */
const ToldUntil = valueTable("delay notice", Schema.Number);

/** Puts the turn back in its queue. It returns false, and does nothing, once the wait would pass `turnTimeout`. */
export const waitOutOutage = Effect.fnUntraced(function* (
  { account, values }: { readonly account: Account; readonly values: ValuesService },
  { record, sessionKey, last }: ClaimedTurn,
  writer: TurnWriter,
  reason: string,
  { retryAfterMs = 0, maxTries = Number.POSITIVE_INFINITY }: Outage,
): Effect.fn.Return<boolean, Conflict> {
  const now = account.now();
  const { since: began, tries } = writer.outage() ?? { since: now, tries: 0 };
  const since = began + account.clockWatch.stepSince(began);
  const giveUpAt = since + account.settings.turnTimeout;
  if (tries + 1 >= maxTries || now + retryAfterMs >= giveUpAt) return false;
  const until = Math.min(giveUpAt, now + Math.max(retryAfterMs, yield* delayAfter(outageBackoff, tries + 1)));
  if (tries === 0) yield* Effect.logWarning(`Turn ${record.id} waits for its agent: ${reason}`);
  const deferral = { reason, until, outage: { since, tries: tries + 1 } };
  if (until - since < TELL_AFTER_MS) return yield* Effect.as(writer.defer(deferral), true);

  const expiresAt = until + LAST_TRY_MARGIN_MS;
  const summary = "has turns that wait for an agent that is down or busy";
  const remedy = "Check the agent's server. The turns continue by themselves once it answers";
  const finding = { kind: "agent_unavailable", account: account.id, summary, cause: reason, remedy };
  // Only a long outage raises an alert.
  yield* reportProblem(values, { ...finding, at: now - since >= 60_000 ? since : undefined }, expiresAt - now);
  const told = ToldUntil.partition(account.id);
  const knows = record.receivedAt <= ((yield* untilStored(told.get(values, sessionKey))) ?? -1);
  const text = notice(account.settings, "delayed");
  const origin = gatewayFailureOrigin("agent_failed_before_reply");
  const payload = knows || last.sender.isBot ? undefined : { text, format: "plain" as const, origin };
  const inSameCommit = [told.put(sessionKey, until, expiresAt + account.settings.turnTimeout)];
  return yield* Effect.as(writer.defer({ ...deferral, payload, inSameCommit }), true);
});
