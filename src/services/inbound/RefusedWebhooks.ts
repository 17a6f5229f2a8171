// A wrong secret refuses every event, while the account still looks connected. This shows that in status.
import * as Effect from "effect/Effect";
import type { Account } from "../account/Account.js";
import type { WebhookHandler, WebhookRefused } from "../ports/Receive.js";
import type { ValuesService } from "../ports/store/Values.js";
import { mapEager } from "../runtime/Eager.js";
import { makeRefusalCounter } from "../runtime/RefusalCounter.js";
import { clearProblem, reportProblem } from "../runtime/ReportedProblems.js";

const KIND = "webhooks_refused";
const SHOWN_FOR_MS = 60 * 60_000;

export const watchRefusals = (account: Account, values: ValuesService, handle: WebhookHandler): WebhookHandler => {
  const refusals = makeRefusalCounter();

  const onRefused = ({ status, message }: WebhookRefused): Effect.Effect<void> => {
    // These come from browsers and scanners, and not from a platform.
    if (status === 404 || status === 405) return Effect.void;
    const run = refusals.refused(account.now());
    if (run === undefined) return Effect.void;
    const finding = {
      kind: KIND,
      account: account.id,
      summary: `has refused ${run.count} webhooks in a row`,
      cause: message,
      remedy: "Check that the account's webhook secret is the one that the platform has",
      at: run.since,
    };
    return reportProblem(values, finding, SHOWN_FOR_MS);
  };

  const onAccepted = (): Effect.Effect<void> =>
    refusals.accepted() ? clearProblem(values, { kind: KIND, account: account.id }) : Effect.void;

  return (request) =>
    Effect.matchEffect(handle(request), {
      onSuccess: (response) => mapEager(onAccepted(), () => response),
      onFailure: (error) =>
        Effect.zipRight(error._tag === "WebhookRefused" ? onRefused(error) : Effect.void, Effect.fail(error)),
    });
};
