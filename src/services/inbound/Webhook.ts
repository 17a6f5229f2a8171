import * as Effect from "effect/Effect";
import type { Account } from "../account/Account.js";
import { onAnyNode } from "../account/AccountHost.js";
import { type Receiver, type WebhookHandler, WebhookRefused } from "../ports/Receive.js";
import { StoreError } from "../ports/store/StoreError.js";
import { makeMutex } from "../runtime/Mutex.js";

const LOGIN_WAIT_MS = 2500;
const LOGIN_RETRY_MS = 1000;

export const makeWebhook = (account: Account, receiverNow: () => Receiver): WebhookHandler => {
  const handle = account.adapter.receive?.webhook;
  if (handle === undefined) {
    return () => new WebhookRefused({ status: 404, message: `Account ${account.id} takes no webhooks` });
  }
  const oneLogin = makeMutex();
  let nextLoginAt = 0;

  // An adapter needs a login to know its identity, and has had none here if it is paused or runs on another node.
  // The request is not verified yet, so logins are limited to one a second.
  const logIn = Effect.suspend(() => {
    if (account.connection.hasLoggedIn() || account.now() < nextLoginAt) return Effect.void;
    return Effect.ensuring(
      Effect.ignore(account.call(() => onAnyNode(account.connection.login))),
      Effect.sync(() => {
        nextLoginAt = account.now() + LOGIN_RETRY_MS;
      }),
    );
  }).pipe(oneLogin, Effect.timeoutOption(LOGIN_WAIT_MS));

  // The channel still verifies each request, so a forged one is told so whatever state the account is in.
  const notYet: Receiver["accept"] = () => new StoreError({ message: `Account ${account.id} has not logged in yet` });

  const serve: WebhookHandler = (request) => {
    const receiver = account.identity.current() === undefined ? { ...receiverNow(), accept: notYet } : receiverNow();
    const handled = account.call(() =>
      Effect.catchTag(onAnyNode(handle(request, receiver)), "WebhookRefused", Effect.succeed),
    );
    return Effect.flatMap(handled, (answer) => ("_tag" in answer ? Effect.fail(answer) : Effect.succeed(answer)));
  };

  return (request) =>
    Effect.suspend(() =>
      account.connection.hasLoggedIn() ? serve(request) : Effect.flatMap(logIn, () => serve(request)),
    );
};
