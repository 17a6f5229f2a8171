// What the bot's secret allows: posting and reacting.
import { randomBytes } from "node:crypto";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  type ApiResponse,
  type DeliveryError,
  type Http,
  hmacSha256,
  type KeyValues,
  type MessageSendAdapter,
  makeApiClient,
  maybeSent,
  notSent,
  type OutboundPart,
  type PartReceipt,
  path,
  shortKey,
} from "../../sdk/index.js";
import { OCS_HEADERS, type TalkConfig } from "./config.js";

const THROTTLE_MS = 60_000;
const KEPT_MS = 14 * 24 * 60 * 60_000;
const BAD_REQUEST = "Nextcloud answered HTTP 400";

/** A login page or a proxy's can be a 200 too. */
const Done = Schema.Struct({ ocs: Schema.Object });
const Status = Schema.Struct({ maintenance: Schema.optional(Schema.Boolean) });

export const referenceOf = ({ key }: OutboundPart): string => shortKey(key, 64);

const classify = ({ status, retryAfterMs = THROTTLE_MS }: ApiResponse): DeliveryError | undefined => {
  // Talk answers 401 both for a wrong secret and for a room without the bot. One room must not stop the whole account.
  if (status === 401) {
    return notSent("permission", "Nextcloud refused the bot: enable it in this conversation, and check webhookSecret");
  }
  if (status === 400) return notSent("invalid_payload", BAD_REQUEST);
  if (status !== 429) return undefined;
  const message = "Nextcloud is throttling this address after refused signatures";
  return notSent("rate_limit", message, { retryAfterMs, scope: "account" });
};

export interface TalkBot extends Pick<MessageSendAdapter, "send" | "react"> {
  readonly probe: Effect.Effect<unknown, DeliveryError>;
}

export const makeBot = (
  { apiUrl, webhookSecret, ca }: TalkConfig,
  find: MessageSendAdapter["reconcileUnknownSend"],
  state: KeyValues,
): Effect.Effect<TalkBot, never, Http> =>
  Effect.map(makeApiClient({ label: "Nextcloud", baseUrl: apiUrl, headers: OCS_HEADERS, classify, ca }), (client) => {
    /** The signature covers one field's text, not the body. */
    const post = (to: string, signed: string, json: object): Effect.Effect<unknown, DeliveryError> =>
      Effect.suspend(() => {
        const random = randomBytes(32).toString("hex");
        const headers = {
          "x-nextcloud-talk-bot-random": random,
          "x-nextcloud-talk-bot-signature": hmacSha256(webhookSecret, [random, signed], "hex"),
        };
        return client(
          { method: "POST", path: `/ocs/v2.php/apps/spreed/api/v1/bot${to}`, headers, body: { json } },
          Done,
        );
      });
    const lostQuote = (): DeliveryError =>
      notSent("not_found", "Nextcloud cannot quote that message", { missing: "quote" });

    /** Without history access, a 400 to a quoted reply is ambiguous, and the resend goes without the quote. */
    const quoteOf = ({ key, replyToId }: OutboundPart): Effect.Effect<string | undefined> =>
      replyToId === undefined || find !== undefined
        ? Effect.succeed(replyToId)
        : Effect.match(state.get(`unquoted:${key}`, Schema.Boolean), {
            onSuccess: (refused) => (refused ? undefined : replyToId),
            onFailure: () => replyToId,
          });

    /** Talk answers 400 to a quote that is gone, and to any fault of its own, even one after the message is saved. */
    const explain = (part: OutboundPart): Effect.Effect<PartReceipt, DeliveryError> => {
      const doubt = maybeSent(`${BAD_REQUEST}, and may have saved the message first`);
      if (part.replyToId === undefined && (part.target.threadId === undefined || find === undefined)) return doubt;
      if (find === undefined)
        return Effect.zipRight(Effect.ignore(state.set(`unquoted:${part.key}`, true, KEPT_MS)), doubt);
      return Effect.flatMap(
        Effect.orElseFail(find(part), () => doubt),
        (found) => {
          if (found.status === "sent") return Effect.succeed(found.receipt);
          if (found.status !== "not_sent") return doubt;
          return part.replyToId === undefined
            ? notSent("not_found", "Nextcloud has no such thread", { missing: "thread" })
            : lostQuote();
        },
      );
    };

    return {
      probe: Effect.filterOrFail(
        client({ method: "GET", path: "/status.php" }, Status),
        ({ maintenance }) => !maintenance,
        () => notSent("transient", "Nextcloud is in maintenance mode"),
      ),
      send: (part) =>
        Effect.flatMap(quoteOf(part), (replyToId) => {
          if (replyToId !== undefined && !/^\d{1,15}$/.test(replyToId)) return lostQuote();
          // PHP refuses JSON with half a surrogate pair, and the signature must be of what it reads.
          const text = Buffer.from(part.text).toString();
          // A reply joins the thread of its parent, on every version of Talk that has threads.
          const { threadId } = part.target;
          const replyTo = Number(replyToId ?? threadId) || undefined;
          const body = { message: text, referenceId: referenceOf(part), replyTo, silent: part.message.silent };
          return post(path`/${part.target.id}/message`, text, body).pipe(
            Effect.as({ replyToId, threadId }),
            Effect.catchIf(
              ({ message }) => message === BAD_REQUEST,
              () => explain(part),
            ),
          );
        }),
      react: ({ target }, { messageId, emoji }) =>
        post(path`/${target.id}/reaction/${messageId}`, emoji, { reaction: emoji }),
    };
  });
