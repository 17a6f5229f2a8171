import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Predicate from "effect/Predicate";
import * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import {
  type AdapterError,
  clip,
  decodeWebhookBody,
  type KeyValues,
  type MessageReceiveAdapter,
  type Receiver,
  runInBackground,
  type SourceContext,
  verifySecret,
  WebhookRefused,
  withButtonValue,
} from "../../sdk/index.js";
import { type BotApi, Done } from "./api.js";
import type { TelegramConfig } from "./config.js";
import { toEvent } from "./inbound.js";
import { ALLOWED_UPDATES, Update } from "./updates.js";

const POLL_SECONDS = 30;
const POLL_TIMEOUT_MS = (POLL_SECONDS + 15) * 1000;
/** The least time between empty polls, for a server that does not long-poll. */
const IDLE_POLL_MS = 500;
/** Update ids restart after a quiet week, and an older offset could then acknowledge unseen updates. */
const OFFSET_LIFE_MS = 24 * 60 * 60_000;

const Updates = Schema.Struct({ result: Schema.Array(Update) });

type Accept = (
  updates: ReadonlyArray<Update>,
  receiver: Receiver,
  cursor?: string,
) => Effect.Effect<void, AdapterError>;

const offsetIn = (cursor: string | undefined, now: number): number | undefined => {
  const [offset, storedAt = Number.NaN] = cursor?.split("@").map(Number) ?? [];
  return now - storedAt < OFFSET_LIFE_MS ? offset : undefined;
};

/**
 * An offset acknowledges all earlier updates, so it is sent only after they are stored, and only until one poll
 * succeeds.
 */
const poll = Effect.fnUntraced(function* (
  api: BotApi,
  accept: Accept,
  context: SourceContext,
): Effect.fn.Return<never, AdapterError> {
  let offset = offsetIn(yield* context.cursor, yield* Clock.currentTimeMillis);
  // The first poll returns at once, to learn whether polling is allowed at all.
  for (let timeout = 0; ; timeout = POLL_SECONDS) {
    const askedAt = yield* Clock.currentTimeMillis;
    const params = { offset, timeout, allowed_updates: ALLOWED_UPDATES };
    const { result: updates } = yield* api.call("getUpdates", params, Updates, { timeoutMs: POLL_TIMEOUT_MS });
    const now = yield* Clock.currentTimeMillis;
    yield* timeout === 0 ? context.ready : context.alive;
    const last = updates.at(-1);
    const next = last && last.update_id + 1;
    if (last) yield* accept(updates, context, `${next}@${now}`);
    const idle = timeout > 0 && (next === undefined || next === offset);
    if (idle && now - askedAt < IDLE_POLL_MS) yield* Effect.sleep(IDLE_POLL_MS);
    offset = next;
  }
});

const webhookMode = (
  api: BotApi,
  accept: Accept,
  secret: Redacted.Redacted<string>,
  url: string | undefined,
): MessageReceiveAdapter => ({
  webhook: Effect.fnUntraced(function* (request, receiver) {
    yield* verifySecret(request.headers["x-telegram-bot-api-secret-token"], secret);
    if (request.method !== "POST") return yield* new WebhookRefused({ status: 405, message: "Updates come by POST" });
    yield* accept([yield* decodeWebhookBody(request, Update)], receiver);
    return {};
  }),
  source:
    url === undefined
      ? undefined
      : ({ ready }) =>
          api
            .call("setWebhook", { url, secret_token: Redacted.value(secret), allowed_updates: ALLOWED_UPDATES }, Done)
            .pipe(Effect.zipRight(ready), Effect.zipRight(Effect.never)),
});

export const makeReceive = (
  { mode, webhookSecret, webhookUrl }: TelegramConfig,
  api: BotApi,
  state: KeyValues,
  scope: Scope.Scope,
): MessageReceiveAdapter => {
  /** It only stops the button's spinner, so nothing waits for it and a failure is ignored. */
  const answerPress = (id: unknown, text: string | undefined): Effect.Effect<unknown> =>
    runInBackground(
      "Answering a button press",
      api.call("answerCallbackQuery", { callback_query_id: id, text: text && clip(text, 200) }, Done),
      scope,
    );

  const accept: Accept = Effect.fnUntraced(function* (updates, receiver, cursor) {
    const bot = yield* api.bot;
    const events = [];
    for (const update of updates) events.push(yield* withButtonValue(toEvent(update, bot), state));
    const { responses } = yield* receiver.accept(events, cursor);
    for (const [index, { callback_query: press }] of updates.entries()) {
      if (Predicate.hasProperty(press, "id"))
        yield* answerPress(press.id, responses?.get(events[index]?.key ?? "")?.notice);
    }
  });

  const transport: MessageReceiveAdapter =
    mode === "webhook" && webhookSecret
      ? webhookMode(api, accept, webhookSecret, webhookUrl)
      : { source: (context) => poll(api, accept, context), stallAfterMs: 2 * POLL_TIMEOUT_MS };
  return { ...transport, download: api.download };
};
