import * as Schema from "effect/Schema";
import {
  type ApiResponse,
  type DeliveryError,
  type DeliveryFailureKind,
  errorPrefix,
  type FailureDetails,
  hasErrorCode,
  maybeSent,
  notSent,
  parseRetryAfter,
  statusFailure,
} from "../../sdk/index.js";

const isAnswer = Schema.is(Schema.Struct({ code: Schema.Number, msg: Schema.optional(Schema.String) }));

export const STREAM_CLOSED = [200510, 200850, 300309];
export const BAD_COMMENT_PARAMETER = [1069302];

const CODES: ReadonlyArray<readonly [DeliveryFailureKind, ReadonlyArray<number>, FailureDetails?]> = [
  ["rate_limit", [99991400], { scope: "account" }],
  ["rate_limit", [230020, 11232]],
  ["auth", [514, 10014, 10015, 20005, 20013, 99991661, 99991663, 99991664, 99991665, 99991668, 99991671]],
  // A comment that is forbidden, fails review or exceeds a limit; or the monthly API quota is used up.
  ["permission", [1069303, 1069306, 1069308, 99991403]],
  ["permission", [230002, 230006, 230013, 230018, 230022, 230027, 230028, 230035, 230038, 230072, 230075, 99991672]],
  // The user has chosen to take no more messages from the bot.
  ["permission", [230053], { blocked: true }],
  // Recalled, hidden from the bot, about to destroy itself, or a card that has expired.
  ["not_found", [200740, 200750, 230011, 230050, 230110, 230111, 231003], { missing: "message" }],
  ["not_found", [230029, 230034, 232009, 1069304, 1069305], { missing: "conversation" }],
  ["not_found", [230019], { missing: "thread" }],
  ["invalid_payload", [230001, 230025, 230099]],
  // A card is being pressed, or its update was numbered too low. The next attempt has a higher number.
  ["transient", [200810, 300317]],
];

/** An earlier request with this uuid is still being worked on. */
const IN_PROGRESS = 230049;

/** A comment's generic "fail". It comes as a 400, but does not prove that nothing was posted. */
const COMMENT_FAULT = 1069301;

/** Feishu's own faults have many codes, come with any status, and do not say whether the work was done. */
const INTERNAL = /^internal (\w+ )?(error|timeout)/i;

/** From a token request, this means a malformed app id. From any other request, only that request is at fault. */
const INVALID_PARAMETER = 10003;

/** The app has no published version with a bot. */
const NO_BOT = 11205;
const PUBLISH_BOT =
  "Add the bot ability to the app, and publish a version. Subscribe to events once Waybill has connected.";

const CHECK_CREDENTIALS = "Check appId and appSecret, and apiUrl for Lark.";

export const hasCode = hasErrorCode("Feishu");

/** The code decides: a refusal can come with HTTP 200, and a rate limit with 400. */
export const classify = ({ status, json, headers, retryAfterMs }: ApiResponse): DeliveryError | undefined => {
  if (!isAnswer(json) || json.code === 0) return undefined;
  const message = `Feishu answered ${json.code}: ${errorPrefix(json.msg)}`;
  if ([IN_PROGRESS, COMMENT_FAULT].includes(json.code) || INTERNAL.test(json.msg ?? "")) return maybeSent(message);
  if (json.code === NO_BOT) return notSent("permission", `${message}. ${PUBLISH_BOT}`);
  const wait = { retryAfterMs: parseRetryAfter(headers["x-ogw-ratelimit-reset"], 0) ?? retryAfterMs };
  const [kind, , details] = CODES.find(([, codes]) => codes.includes(json.code)) ?? [];
  if (kind === "auth") return notSent(kind, `${message}. ${CHECK_CREDENTIALS}`);
  if (kind) return notSent(kind, message, { ...details, ...(kind === "rate_limit" && wait) });
  return status < 300 ? notSent("unknown", message) : statusFailure(status, message, wait);
};

/** For the calls that carry the app's own secret. */
export const classifyLogin = (answer: ApiResponse): DeliveryError | undefined => {
  const error = classify(answer);
  return error && hasCode([INVALID_PARAMETER])(error)
    ? notSent("auth", `${error.message}. ${CHECK_CREDENTIALS}`)
    : error;
};
