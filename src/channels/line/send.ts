import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  type ApiClient,
  type DeliveryError,
  type MessageRenderAdapter,
  type MessageSendAdapter,
  type OutboundPart,
  uuidKey,
} from "../../sdk/index.js";
import { fits } from "./cards.js";
import { format, toLineMessage } from "./content.js";
import { isDeadReplyToken } from "./errors.js";
import type { Quotes } from "./quotes.js";
import type { Grant, ReplyToken, TokenRefusals } from "./replies.js";

export const RETRY_KEY_WINDOW_MS = 24 * 60 * 60_000;
const TIMEOUT_MS = 10_000;

const Sent = Schema.Struct({
  sentMessages: Schema.optional(
    Schema.Array(Schema.Struct({ id: Schema.String, quoteToken: Schema.optional(Schema.String) })),
  ),
});
type Sent = typeof Sent.Type;

/** Fixed before the first attempt, because requests with the same retry key must be identical. */
interface Prepared {
  readonly reply?: ReplyToken;
  readonly quoteToken?: string;
}

const preparedOf = (part: OutboundPart): Prepared => part.prepared ?? {};

const liveToken = (part: OutboundPart, at: number): string | undefined => {
  const { reply } = preparedOf(part);
  return reply !== undefined && at < reply.expiresAt ? reply.token : undefined;
};

export const makeRender = (grant: Grant | undefined, quotes: Quotes): MessageRenderAdapter => ({
  format,
  fits,
  prepare: (part) =>
    Effect.all({
      reply: grant?.(part) ?? Effect.void,
      quoteToken: Effect.map(quotes.find(part.target.id, part.replyToId), (quoted) => quoted?.token),
    }),
});

export const makeSend = (api: ApiClient, quotes: Quotes, refusals: TokenRefusals): MessageSendAdapter => {
  const push = (part: OutboundPart, message: object): Effect.Effect<Sent, DeliveryError> =>
    api(
      {
        method: "POST",
        path: "/v2/bot/message/push",
        headers: { "x-line-retry-key": uuidKey(part.key) },
        body: { json: { to: part.target.id, messages: [message], notificationDisabled: part.message.silent } },
        accept: ({ status, headers }) => status === 409 && headers["x-line-accepted-request-id"] !== undefined,
      },
      Sent,
    );

  const replyOrPush = Effect.fnUntraced(function* (
    part: OutboundPart,
    message: object,
  ): Effect.fn.Return<Sent, DeliveryError> {
    const replyToken = liveToken(part, yield* Clock.currentTimeMillis);
    if (replyToken === undefined || (part.inDoubt && (yield* refusals.has(part)))) return yield* push(part, message);
    const json = { replyToken, messages: [message], notificationDisabled: part.message.silent };
    return yield* Effect.catchIf(
      api({ method: "POST", path: "/v2/bot/message/reply", body: { json } }, Sent),
      isDeadReplyToken,
      // A token this young has not expired, so the attempt that had no answer used it.
      () => (part.inDoubt ? Effect.succeed({}) : Effect.zipRight(refusals.add(part), push(part, message))),
    );
  });

  return {
    timeoutMs: TIMEOUT_MS,
    recovery: (part) => {
      const tokenLifeMs = (preparedOf(part).reply?.expiresAt ?? 0) - part.firstAttemptAt;
      // A token works once, so while it lives it serves as an idempotency key. The core ends repeats one time-out before
      // the window does, and may start one up to half a time-out late.
      return { keyWindowMs: tokenLifeMs > 0 ? tokenLifeMs + TIMEOUT_MS / 2 : RETRY_KEY_WINDOW_MS };
    },
    send: Effect.fnUntraced(function* (part) {
      const { quoteToken } = preparedOf(part);
      const { sentMessages } = yield* replyOrPush(part, yield* toLineMessage(part, quoteToken));
      const [sent] = sentMessages ?? [];
      if (sent?.quoteToken) yield* quotes.keep(part.target.id, sent.id, { token: sent.quoteToken, own: true });
      return { platformMessageId: sent?.id, replyToId: quoteToken && part.replyToId };
    }),
  };
};
