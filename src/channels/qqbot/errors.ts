import * as Schema from "effect/Schema";
import {
  type ApiResponse,
  type DeliveryError,
  type DeliveryFailureKind,
  errorPrefix,
  hasErrorCode,
  maybeSent,
  notSent,
  statusFailure,
} from "../../sdk/index.js";

const Code = Schema.optional(Schema.Number);
const isAnswer = Schema.is(Schema.Struct({ code: Code, err_code: Code, message: Schema.optional(Schema.String) }));

export const REPLY_WINDOW_CLOSED = [304027, 304103, 40034005, 40034024, 40034128];
export const SEQUENCE_USED = [40054005];
const UNDER_REVIEW = [304023, 304024];

/** A fault of QQ's own, which does not say whether the message went out. */
const INTERNAL = [50001, 50055001, 50055002, 50055006];
const MARKDOWN_OR_BUTTONS_REFUSED = [50056, 304036, 304037, 305007, 40034011, 40034029, 40034108, 40034124, 40034127];

const CODES: ReadonlyArray<readonly [DeliveryFailureKind, ReadonlyArray<number>, remedy?: string]> = [
  ["rate_limit", [20028, 50002]],
  // The per-minute or the daily quota. It is not a rate limit, since waiting a day would block the conversation's
  // replies.
  ["transient", [22009, 40034100], "The allowance of messages to this chat is used up."],
  ["auth", [11241, 11243, 11244, 100007, 100016], "Check appId and appSecret."],
  ["transient", [11298], "Put this machine's public address on the bot's IP allowlist."],
  ["permission", [11253, 11254, 40034006, 40034101, 40034105, 40054002, 40054003, 40054004, 40054013]],
  ["permission", REPLY_WINDOW_CLOSED, "The message's reply window has closed, or its replies are used up."],
  ["permission", [304003, 40054010], "A link must be registered beforehand, in the bot's settings."],
  ["transient", [11242, 11252, 304082, 304083, 40034004, 40054006, 40054016]],
  ["invalid_payload", [50006, 40054007, 40054018, ...MARKDOWN_OR_BUTTONS_REFUSED]],
  ["permission", [40007, 40034020], "The stream has ended, or cannot be changed."],
  ["unknown", SEQUENCE_USED, "Another program has answered this message as the same bot."],
];

/** One refusal can carry two codes. */
const codesOf = (json: unknown): ReadonlyArray<number> =>
  isAnswer(json) ? [json.err_code ?? 0, json.code ?? 0].filter((code) => code !== 0) : [];

export const isUnderReview = ({ json }: ApiResponse): boolean =>
  codesOf(json).some((code) => UNDER_REVIEW.includes(code));

export const hasCode = hasErrorCode("QQ");

/** A known code is a refusal whatever the status, which can be 200 or 500. */
export const classify = ({ status, json, retryAfterMs }: ApiResponse): DeliveryError | undefined => {
  const given = codesOf(json);
  if (!isAnswer(json) || given.length === 0) return undefined;
  const [kind, codes = given, remedy = ""] =
    CODES.find(([, known]) => given.some((code) => known.includes(code))) ?? [];
  const message =
    `QQ answered ${given.find((code) => codes.includes(code))}: ${errorPrefix(json.message)}. ${remedy}`.trim();
  if (given.some((code) => INTERNAL.includes(code))) return maybeSent(message);
  if (kind === undefined && status >= 300) return statusFailure(status, message, { retryAfterMs });
  return notSent(kind ?? "unknown", message, { retryAfterMs });
};
