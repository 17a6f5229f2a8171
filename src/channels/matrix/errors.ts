import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { type ApiResponse, type DeliveryError, isFinal, notSent, statusFailure } from "../../sdk/index.js";

const isRefusal = Schema.is(
  Schema.Struct({
    errcode: Schema.String,
    error: Schema.optional(Schema.Unknown),
    retry_after_ms: Schema.optional(Schema.Unknown),
  }),
);

/** Our own wording, because a server's error text can quote the message. */
const REASONS = new Map([
  ["M_UNKNOWN_TOKEN", "the access token is wrong, has expired or was logged out"],
  ["M_MISSING_TOKEN", "no access token reached it. Check that a proxy passes the Authorization header"],
  ["M_USER_LOCKED", "the account is locked"],
  ["M_FORBIDDEN", "the bot is not in that room, or its power level there is too low"],
  ["M_TOO_LARGE", "it is larger than the homeserver allows"],
  ["M_UNRECOGNIZED", "it does not know this request. Check that apiUrl is the homeserver's client address"],
]);

export const hasCode =
  (code: string) =>
  ({ json }: ApiResponse): boolean =>
    isRefusal(json) && json.errcode === code;

export const classify = ({ status, json, retryAfterMs }: ApiResponse): DeliveryError | undefined => {
  if (!isRefusal(json)) return undefined;
  const { errcode, error, retry_after_ms: waitMs } = json;
  const answered = `Matrix answered ${status} ${errcode.slice(0, 60)}`;
  if (status === 400 && /relation to unknown event|threads from an event with a relation/i.test(String(error))) {
    return notSent("not_found", `${answered}: the event that it relates to is unknown, or cannot start a thread`, {
      missing: "thread",
    });
  }
  const reason = REASONS.get(errcode);
  const message = reason ? `${answered}: ${reason}` : answered;
  if (status < 300) return notSent("unknown", message);
  return statusFailure(status, message, {
    retryAfterMs: retryAfterMs ?? (typeof waitMs === "number" ? waitMs : undefined),
  });
};

/** For optional information: returns undefined when the server refuses permanently. */
export const undefinedIfRefused = <A>(
  request: Effect.Effect<A, DeliveryError>,
): Effect.Effect<A | undefined, DeliveryError> => Effect.catchIf(request, isFinal, () => Effect.succeed(undefined));
