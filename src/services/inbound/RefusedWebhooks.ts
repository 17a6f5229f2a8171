// A wrong secret refuses every event, while the account still looks connected. This shows that in status.
import * as Effect from "effect/Effect";
import type { Account } from "../account/Account.js";
import type { WebhookHandler, WebhookRefused } from "../ports/Receive.js";
import type { ValuesService } from "../ports/store/Values.js";
import { mapEager } from "../runtime/Eager.js";
import { makeRefusalCounter } from "../runtime/RefusalCounter.js";

export const watchRefusals = (account: Account, values: ValuesService, handle: WebhookHandler): WebhookHandler => {
  const refusals = makeRefusalCounter(values, { kind: "webhooks_refused", account: account.id }, account.buildVersion);

  const onRefused = ({ status, message }: WebhookRefused): Effect.Effect<void> =>
    // These come from browsers and scanners, and not from a platform.
    status === 404 || status === 405
      ? Effect.void
      : refusals.refused((count) => ({
          summary: `has refused ${count} webhooks in a row`,
          cause: message,
          remedy: "Check that the account's webhook secret is the one that the platform has",
        }));

  return (request) =>
    Effect.matchEffect(handle(request), {
      // A GET, such as a handshake, may be checked against another secret than events are.
      onSuccess: (response) =>
        request.method === "POST" ? mapEager(refusals.accepted(), () => response) : Effect.succeed(response),
      onFailure: (error) =>
        Effect.zipRight(error._tag === "WebhookRefused" ? onRefused(error) : Effect.void, Effect.fail(error)),
    });
};
