import * as Schema from "effect/Schema";
import {
  type ApiResponse,
  type ConnectionClosed,
  type DeliveryError,
  type DeliveryFailureKind,
  type FailureDetails,
  notSent,
  statusFailure,
} from "../../sdk/index.js";

const isRefusal = Schema.is(
  Schema.Struct({
    message: Schema.String,
    code: Schema.optional(Schema.Number),
    retry_after: Schema.optional(Schema.Number),
    global: Schema.optional(Schema.Boolean),
  }),
);

/** The codes that say more than their status does. */
const CODES: Readonly<Record<number, readonly [DeliveryFailureKind, FailureDetails["missing"]?]>> = {
  10003: ["not_found", "conversation"],
  10008: ["not_found", "message"],
  10013: ["not_found", "conversation"],
  20016: ["rate_limit"],
  20028: ["rate_limit"],
  30046: ["rate_limit"],
  40001: ["auth"],
  40005: ["invalid_payload"],
  50083: ["permission"],
  // The bot may not read history here, which a reply needs and a plain message does not.
  160002: ["not_found", "quote"],
  160005: ["permission"],
};

/** The user has blocked the bot, or closed their direct messages. */
const TAKES_NO_MESSAGES = 50007;

const WRONG_TOKEN = "Discord says that the token is wrong. Reset it on the application's Bot page, and copy it again.";

export const TURN_ON_CONTENT = "Turn on Message Content Intent on the application's Bot page, and restart.";

export const classify = ({ status, json, retryAfterMs }: ApiResponse): DeliveryError | undefined => {
  if (status === 401) return notSent("auth", WRONG_TOKEN);
  if (status < 400 || status >= 500 || !isRefusal(json)) return undefined;
  const { code = 0, retry_after: seconds } = json;
  const message = `Discord answered ${code || status}: ${json.message.slice(0, 200)}`;
  const wait: FailureDetails = {
    retryAfterMs: seconds === undefined ? retryAfterMs : Math.ceil(seconds * 1000),
    scope: json.global ? "account" : undefined,
  };
  if (code === TAKES_NO_MESSAGES) return notSent("permission", message, { blocked: true });
  const known = CODES[code];
  return known ? notSent(known[0], message, { ...wait, missing: known[1] }) : statusFailure(status, message, wait);
};

/** Close codes after which reconnecting would only use up the daily login allowance. */
const FATAL_CLOSES: Readonly<Record<number, string>> = {
  4004: WRONG_TOKEN,
  4010: "Discord refused the shard.",
  4011: "The bot is in too many servers for one connection, and Waybill does not shard.",
  4012: "Discord no longer serves version 10 of its gateway.",
  4013: "Discord refused the intents as invalid.",
  4014: `Discord refused an intent. ${TURN_ON_CONTENT}`,
};

export const classifyClose = ({ code = 0 }: ConnectionClosed): DeliveryError | undefined => {
  const fatal = FATAL_CLOSES[code];
  return fatal === undefined ? undefined : notSent("auth", fatal);
};

/** After these, the session cannot be resumed. */
export const endsSession = ({ code }: ConnectionClosed): boolean => code === 4003 || code === 4007 || code === 4009;

/** The bot lacks access, or the thing is gone. A retry would not help. */
export const isInaccessible = ({ kind }: DeliveryError): boolean => kind === "permission" || kind === "not_found";
