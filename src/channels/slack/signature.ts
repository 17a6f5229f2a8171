import * as Effect from "effect/Effect";
import type * as Redacted from "effect/Redacted";
import { verifyFresh, verifyHmac, WebhookRefused, type WebhookRequest } from "../../sdk/index.js";

/** Refuses a request that Slack did not sign within the last five minutes. */
export const verifySigned = Effect.fnUntraced(function* (
  request: WebhookRequest,
  secret: Redacted.Redacted<string>,
): Effect.fn.Return<void, WebhookRefused> {
  const { "x-slack-signature": signature, "x-slack-request-timestamp": seconds } = request.headers;
  yield* verifyHmac({ signature, secret, signed: [`v0:${seconds}:`, request.body], encoding: "hex", prefix: "v0=" });
  yield* verifyFresh(Number(seconds) * 1000);
  if (request.method !== "POST") return yield* new WebhookRefused({ status: 405, message: "Events come by POST" });
});
