import * as Effect from "effect/Effect";
import type { AccountsService } from "../../services/account/Accounts.js";
import type { WebhookRequest, WebhookResponse } from "../../services/ports/Receive.js";

export interface HookAnswer extends WebhookResponse {
  readonly status: number;
}

const NO_ACCOUNT: WebhookResponse = { status: 404, body: { error: "not_found", message: "There is no such account" } };

/** Anyone can call a webhook, so internal errors go to the log and not into the response. */
export const webhookUnavailable = (accountId: string, cause: { readonly message: string }): Effect.Effect<HookAnswer> =>
  Effect.as(Effect.logWarning(`Account ${accountId} could not take a webhook: ${cause.message}`), {
    status: 503,
    body: { error: "unavailable", message: "The event could not be stored. Send it again later." },
  });

export const serveWebhook = (
  accounts: AccountsService,
  accountId: string,
  request: WebhookRequest,
): Effect.Effect<HookAnswer> => {
  const handled = Effect.flatMap(
    accounts.load(accountId),
    (actor) => actor?.webhook(request) ?? Effect.succeed(NO_ACCOUNT),
  );
  return Effect.matchEffect(handled, {
    onSuccess: (response) => Effect.succeed({ ...response, status: response.status ?? 200 }),
    onFailure: (error): Effect.Effect<HookAnswer> =>
      error._tag === "WebhookRefused"
        ? Effect.as(Effect.logDebug(`Account ${accountId} refused a webhook: ${error.message}`), {
            status: error.status,
            body: { error: "refused", message: error.message },
          })
        : webhookUnavailable(accountId, error),
  });
};
