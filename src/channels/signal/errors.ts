import * as Schema from "effect/Schema";
import { type DeliveryError, maybe, maybeSent, notSent, type RpcError } from "../../sdk/index.js";

export const RecipientResult = Schema.Struct({
  type: Schema.String,
  recipientAddress: maybe(Schema.Struct({ uuid: maybe(Schema.String), number: maybe(Schema.String) })),
  token: maybe(Schema.String),
  retryAfterSeconds: maybe(Schema.Number),
});
export type RecipientResult = typeof RecipientResult.Type;

const decodeResults = Schema.decodeUnknownOption(
  Schema.Struct({ response: Schema.Struct({ results: Schema.NonEmptyArray(RecipientResult) }) }),
);

const DEFAULT_WAIT_SECONDS = 60;
const REFUSALS = ["UNREGISTERED_FAILURE", "IDENTITY_FAILURE", "RATE_LIMIT_FAILURE", "INVALID_PRE_KEY_FAILURE"];

const unregistered = (): DeliveryError =>
  notSent("auth", "signal-cli has no registered account with this number. Run `signal-cli link` or `register`");

const notOnSignal = (): DeliveryError =>
  notSent("not_found", "The recipient is not on Signal", { missing: "conversation" });

const untrusted = (): DeliveryError =>
  notSent("permission", "The recipient's safety number has changed. Accept it with `signal-cli trust`");

const rateLimited = (results: ReadonlyArray<RecipientResult>): DeliveryError => {
  const seconds = Math.max(0, ...results.map((result) => result.retryAfterSeconds ?? 0)) || DEFAULT_WAIT_SECONDS;
  const message = results.some(({ token }) => token)
    ? "Signal wants a captcha: see `signal-cli submitRateLimitChallenge`"
    : "Signal is limiting this account's rate";
  return notSent("rate_limit", message, { retryAfterMs: seconds * 1000, scope: "account" });
};

/**
 * The failure of a send that reached nobody. If any recipient got it, it counts as sent, since a retry would duplicate.
 */
export const failureOfAll = (results: ReadonlyArray<RecipientResult>): DeliveryError | undefined => {
  const types = results.map(({ type }) => type);
  if (types.length === 0 || types.includes("SUCCESS")) return undefined;
  if (!types.every((type) => REFUSALS.includes(type))) return maybeSent("signal-cli could not reach Signal");
  if (types.includes("RATE_LIMIT_FAILURE")) return rateLimited(results);
  if (types.includes("IDENTITY_FAILURE")) return untrusted();
  if (types.includes("INVALID_PRE_KEY_FAILURE")) return notSent("transient", "The recipient's device has no valid key");
  return notOnSignal();
};

export const classify = ({ code, message = "", data }: RpcError): DeliveryError | undefined => {
  const answer = decodeResults(data);
  if (answer._tag === "Some") return failureOfAll(answer.value.response.results);
  if (/account does not exist|requires valid account|AuthorizationFailed/.test(message)) return unregistered();
  if (message.includes("AttachmentInvalidException")) return notSent("unknown", "signal-cli refused the attachment");
  if (code === -4) return untrusted();
  if (code === -5) return rateLimited([]);
  // Code -1 is mostly a mistake in the request, but a failure on the network can have it too.
  if (code !== -1 || message.startsWith("Failed to send message")) return undefined;
  if (/is not registered/.test(message)) return notOnSignal();
  if (/group not found/i.test(message))
    return notSent("not_found", "There is no such group", { missing: "conversation" });
  if (/not a member|not allowed/i.test(message))
    return notSent("permission", "The account may not write to this group");
  return notSent("invalid_payload", "signal-cli refused the request as invalid");
};

export const explainExit = (stderr: string): DeliveryError | undefined => {
  if (/^User \S+ is not registered/m.test(stderr)) return unregistered();
  return /UnsupportedClassVersionError|JAVA_HOME/.test(stderr)
    ? notSent("transient", "signal-cli exited because it needs a newer Java")
    : undefined;
};
