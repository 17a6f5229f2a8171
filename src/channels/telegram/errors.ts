import * as Schema from "effect/Schema";
import {
  type ApiResponse,
  type DeliveryError,
  type DeliveryFailure,
  type FailureDetails,
  notSent,
  statusFailure,
} from "../../sdk/index.js";

const isRefusal = Schema.is(
  Schema.Struct({
    ok: Schema.Literal(false),
    error_code: Schema.optional(Schema.Number),
    description: Schema.optional(Schema.String),
    parameters: Schema.optional(
      Schema.Struct({ retry_after: Schema.optional(Schema.Number), migrate_to_chat_id: Schema.optional(Schema.Int) }),
    ),
  }),
);

/** Telegram answers most refusals with 400, and only the description tells them apart. The first match counts. */
const BAD_REQUESTS: ReadonlyArray<readonly [RegExp, DeliveryFailure["kind"], FailureDetails["missing"]?]> = [
  [/message to be replied not found|repl(y|ied) message not found/i, "not_found", "quote"],
  [/thread not found|TOPIC_DELETED|TOPIC_ID_INVALID/i, "not_found", "thread"],
  [/message (to \w+ )?not found|MESSAGE_ID_INVALID/i, "not_found", "message"],
  [/(chat|user) not found|PEER_ID_INVALID|chat was deactivated/i, "not_found", "conversation"],
  [/rights|can't be (edited|deleted)|TOPIC_CLOSED|_FORBIDDEN|CHAT_RESTRICTED|CHAT_ADMIN_REQUIRED/i, "permission"],
];

const BLOCKED = /blocked by the user|user is deactivated/i;

const CONFLICT =
  "Another program is polling with this token, or the bot has a webhook. Stop the other program, " +
  "use mode: webhook, or remove the webhook with the Bot API's deleteWebhook.";

export const wrongToken = (): DeliveryError =>
  notSent(
    "auth",
    "Telegram says that the token is wrong. Copy it again from @BotFather, and check apiUrl if it is set.",
  );

export const isNotModified = ({ json }: ApiResponse): boolean =>
  isRefusal(json) && json.description?.includes("message is not modified") === true;

export const classify = ({ status, json, retryAfterMs }: ApiResponse): DeliveryError | undefined => {
  if (status === 401) return wrongToken();
  if (!isRefusal(json)) return undefined;
  const { error_code: code = status, description = "no reason given", parameters } = json;
  // Quoted text in Telegram's description comes from the message, so it is removed.
  const reason = description.replace(/\s(["']).*\1/s, " …").slice(0, 300);
  const message = `Telegram answered ${code}: ${reason}`;
  if (code === 401) return wrongToken();
  if (code < 400) return notSent("unknown", message);
  if (code === 409) return notSent("conflict", `${message}. ${CONFLICT}`);
  if (parameters?.migrate_to_chat_id !== undefined) {
    return notSent("not_found", message, { missing: "conversation", movedTo: String(parameters.migrate_to_chat_id) });
  }
  if (code === 403 && BLOCKED.test(reason)) return notSent("permission", message, { blocked: true });
  const known = code === 400 ? BAD_REQUESTS.find(([pattern]) => pattern.test(reason)) : undefined;
  if (known) return notSent(known[1], message, { missing: known[2] });
  const seconds = parameters?.retry_after;
  return statusFailure(code, message, { retryAfterMs: seconds === undefined ? retryAfterMs : seconds * 1000 });
};
