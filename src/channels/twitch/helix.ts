import * as Effect from "effect/Effect";
import * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import {
  type ApiResponse,
  beforeSend,
  type DeliveryError,
  errorPrefix,
  type Http,
  makeApiClient,
  maybe,
  memoizeByKey,
  notSent,
  type OutboundPart,
  statusFailure,
} from "../../sdk/index.js";
import type { Auth } from "./auth.js";
import { WHISPER_SCOPES } from "./config.js";

/** Twitch counts messages, and remembers a duplicate, for this long. */
const CHAT_WINDOW_MS = 30_000;

const Users = Schema.Struct({ data: Schema.Array(Schema.Struct({ id: Schema.String })) });
const Sent = Schema.Struct({
  data: Schema.NonEmptyArray(
    Schema.Struct({
      message_id: Schema.String,
      is_sent: Schema.Boolean,
      drop_reason: maybe(Schema.Struct({ code: Schema.String })),
    }),
  ),
});
const isExplained = Schema.is(Schema.Struct({ message: Schema.String }));

const classify = ({ status, headers, json, retryAfterMs }: ApiResponse, now: number): DeliveryError | undefined => {
  if (status < 400) return undefined;
  const reason = isExplained(json) ? `: ${errorPrefix(json.message)}` : "";
  const message = `Twitch answered HTTP ${status}${reason}`;
  // This 401 concerns whispers alone, and must not park an account whose chat works.
  if (status === 401 && /phone/i.test(reason))
    return notSent("permission", `${message}. To whisper, verify a phone number in the bot's Twitch settings.`);
  if (status !== 429) {
    const lostQuote = status === 400 && /reply|parent/i.test(reason);
    return lostQuote ? notSent("not_found", message, { missing: "quote" }) : statusFailure(status, message);
  }
  // If the API's rate-limit bucket still has points, the limit that was hit is this chat's own.
  const untilReset = Number(headers["ratelimit-reset"]) * 1000 - now;
  return untilReset > 0 && !(Number(headers["ratelimit-remaining"]) > 0)
    ? notSent("rate_limit", message, { retryAfterMs: untilReset, scope: "account" })
    : notSent("rate_limit", message, { retryAfterMs: retryAfterMs ?? CHAT_WINDOW_MS });
};

/** Chat's refusals come as HTTP 200. */
const dropped = (code: string, inDoubt: boolean): DeliveryError => {
  const message = `Twitch dropped the message: ${code}`;
  // After an ambiguous attempt, the "duplicate" may be this part itself. Waiting and retrying would post it twice.
  if (/duplicate/.test(code) && inDoubt) return notSent("unknown", message);
  if (/rate_?limit|slow_?mode|duplicate/.test(code))
    return notSent("rate_limit", message, { retryAfterMs: CHAT_WINDOW_MS });
  if (/channel_suspended/.test(code)) return notSent("not_found", message, { missing: "conversation" });
  return notSent("permission", message);
};

export interface Helix {
  /** Gives the message's id. */
  readonly say: (part: OutboundPart) => Effect.Effect<string, DeliveryError>;
  /** Twitch gives a whisper no id. */
  readonly whisper: (userId: string, text: string) => Effect.Effect<void, DeliveryError>;
  /** Without a channel, it is to an event of the bot's own user. */
  readonly subscribe: (
    channel: string | undefined,
    sessionId: string,
    type: string,
  ) => Effect.Effect<void, DeliveryError>;
}

export const makeHelix = Effect.fnUntraced(function* (
  baseUrl: string,
  auth: Auth,
): Effect.fn.Return<Helix, never, Http> {
  const clock = yield* Effect.clock;
  const client = yield* makeApiClient({
    label: "Twitch",
    baseUrl,
    headers: Effect.zipWith(auth.user, auth.token, ({ clientId }, token) => ({
      authorization: `Bearer ${Redacted.value(token)}`,
      "client-id": clientId,
    })),
    classify: (answer) => classify(answer, clock.unsafeCurrentTimeMillis()),
  });
  const idOf = memoizeByKey((login) =>
    Effect.flatMap(
      Effect.mapError(client({ method: "GET", path: "/users", query: { login } }, Users), beforeSend),
      ({ data: [user] }) =>
        user
          ? Effect.succeed(user.id)
          : notSent("not_found", `Twitch has no channel ${login}`, { missing: "conversation" }),
    ),
  );

  return {
    say: Effect.fnUntraced(function* ({ target, text, replyToId, inDoubt }) {
      const json = {
        broadcaster_id: target.nativeChannelId ?? (yield* idOf(target.id)),
        sender_id: (yield* Effect.mapError(auth.user, beforeSend)).id,
        message: text,
        reply_parent_message_id: replyToId,
      };
      const [sent] = (yield* client({ method: "POST", path: "/chat/messages", body: { json } }, Sent)).data;
      return sent.is_sent ? sent.message_id : yield* dropped(sent.drop_reason?.code ?? "no reason given", inDoubt);
    }),
    whisper: Effect.fnUntraced(function* (to_user_id, message) {
      const { id: from_user_id, scopes } = yield* Effect.mapError(auth.user, beforeSend);
      if (!scopes.includes(WHISPER_SCOPES[0]))
        return yield* notSent("permission", `A whisper needs a token with the scope ${WHISPER_SCOPES[0]}`);
      const query = { from_user_id, to_user_id };
      yield* client({ method: "POST", path: "/whispers", query, body: { json: { message } } }, Schema.Unknown);
    }),
    subscribe: Effect.fnUntraced(function* (channel, session_id, type) {
      const json = {
        type,
        version: "1",
        condition: { broadcaster_user_id: channel && (yield* idOf(channel)), user_id: (yield* auth.user).id },
        transport: { method: "websocket", session_id },
      };
      yield* client({ method: "POST", path: "/eventsub/subscriptions", body: { json } }, Schema.Unknown);
    }),
  };
});
