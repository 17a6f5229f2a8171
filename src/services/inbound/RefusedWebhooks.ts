// A wrong secret refuses every event, while the account still looks connected. This shows that in status.
import * as Effect from "effect/Effect";
import type { Account } from "../account/Account.js";
import type { WebhookHandler, WebhookRefused } from "../ports/Receive.js";
import type { ValuesService } from "../ports/store/Values.js";
import { clearProblem, reportProblem } from "../runtime/ReportedProblems.js";

const KIND = "webhooks_refused";
const REFUSALS_IN_A_ROW = 5;
/** Anyone can cause a refusal, so refusals must not cost a commit each. */
const REPORT_EVERY_MS = 60_000;
const SHOWN_FOR_MS = 60 * 60_000;

export const watchRefusals = (account: Account, values: ValuesService, handle: WebhookHandler): WebhookHandler => {
  let refusals = 0;
  let since = 0;
  let reportedAt: number | undefined;
  // True at first, since an earlier process may have reported it.
  let mayBeShown = true;

  const onRefused = ({ status, message }: WebhookRefused): Effect.Effect<void> => {
    // These come from browsers and scanners, and not from a platform.
    if (status === 404 || status === 405) return Effect.void;
    const now = account.now();
    if (++refusals === 1) since = now;
    const isRecent = reportedAt !== undefined && Math.abs(now - reportedAt) < REPORT_EVERY_MS;
    if (refusals < REFUSALS_IN_A_ROW || isRecent) return Effect.void;
    reportedAt = now;
    mayBeShown = true;
    const finding = {
      kind: KIND,
      account: account.id,
      summary: `has refused ${refusals} webhooks in a row`,
      cause: message,
      remedy: "Check that the account's webhook secret is the one that the platform has",
      at: since,
    };
    return reportProblem(values, finding, SHOWN_FOR_MS);
  };

  const onAccepted = (): Effect.Effect<void> => {
    refusals = 0;
    if (!mayBeShown) return Effect.void;
    mayBeShown = false;
    return clearProblem(values, { kind: KIND, account: account.id });
  };

  return (request) =>
    Effect.tapBoth(handle(request), {
      onSuccess: onAccepted,
      onFailure: (error) => (error._tag === "WebhookRefused" ? onRefused(error) : Effect.void),
    });
};
