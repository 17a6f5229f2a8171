import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import {
  type AdapterError,
  decodeWebhookBody,
  type InboundEvent,
  type MessageReceiveAdapter,
  type SourceContext,
  verifySecret,
} from "../../sdk/index.js";
import { type BotApi, codeOf, Done } from "./api.js";
import type { ZaloConfig } from "./config.js";

const POLL_SECONDS = 30;
const POLL_TIMEOUT_MS = (POLL_SECONDS + 15) * 1000;
/** The least time between empty polls, for a server that does not long-poll. */
const IDLE_POLL_MS = 500;
const NOTHING_ARRIVED = 408;

const Polled = Schema.Struct({ ok: Schema.Boolean, result: Schema.optional(Schema.NullOr(Schema.Object)) });
const Body = Schema.Record({ key: Schema.String, value: Schema.Unknown });

type ToEvent = (update: unknown) => InboundEvent;

/** A poll brings one update, which Zalo forgets as it answers. */
const poll = Effect.fnUntraced(function* (
  api: BotApi,
  toEvent: ToEvent,
  context: SourceContext,
): Effect.fn.Return<never, AdapterError> {
  // The first poll is short, to learn whether polling is allowed at all.
  for (let seconds = 1; ; seconds = POLL_SECONDS) {
    const askedAt = yield* Clock.currentTimeMillis;
    const { result } = yield* api("getUpdates", { timeout: String(seconds) }, Polled, {
      timeoutMs: POLL_TIMEOUT_MS,
      accept: (answer) => codeOf(answer) === NOTHING_ARRIVED,
    });
    if (result && Object.keys(result).length > 0) yield* context.accept([toEvent(result)]);
    else if ((yield* Clock.currentTimeMillis) - askedAt < IDLE_POLL_MS) yield* Effect.sleep(IDLE_POLL_MS);
    yield* context.ready;
  }
});

export const makeReceive = (
  { mode, webhookSecret: secret, webhookUrl: url }: ZaloConfig,
  api: BotApi,
  toEvent: ToEvent,
): MessageReceiveAdapter => {
  if (mode === "polling" || secret === undefined) {
    return { source: (context) => poll(api, toEvent, context), stallAfterMs: 2 * POLL_TIMEOUT_MS };
  }
  return {
    webhook: Effect.fnUntraced(function* (request, receiver) {
      yield* verifySecret(request.headers["x-bot-api-secret-token"], secret);
      const body = yield* decodeWebhookBody(request, Body);
      yield* receiver.accept([toEvent(body.result ?? body)]);
      return {};
    }),
    source:
      url === undefined
        ? undefined
        : ({ ready }) =>
            api("setWebhook", { url, secret_token: Redacted.value(secret) }, Done).pipe(
              Effect.zipRight(ready),
              Effect.zipRight(Effect.never),
            ),
  };
};
