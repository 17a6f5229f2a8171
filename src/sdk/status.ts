import {
  DeliveryError,
  type DeliveryFailureKind,
  type FailureDetails,
  failureOf,
  maybeSent,
  notSent,
} from "../domain/message/Failure.js";

const REFUSALS: Readonly<Record<number, DeliveryFailureKind>> = {
  400: "invalid_payload",
  401: "auth",
  403: "permission",
  404: "not_found",
  409: "conflict",
  410: "not_found",
  413: "invalid_payload",
  415: "invalid_payload",
  422: "invalid_payload",
  425: "transient",
  429: "rate_limit",
};

/** The redirects that ask for the same request elsewhere. A 302 or 303 can come after the work is done. */
const MOVED = [301, 307, 308];

/** Reads a Retry-After header, which holds seconds or a date. */
export const parseRetryAfter = (header: string | undefined, now: number): number | undefined => {
  if (header === undefined) return undefined;
  if (/^\s*\d{1,9}(\.\d+)?\s*$/.test(header)) return Math.ceil(Number(header) * 1000);
  const date = header.includes("GMT") ? Date.parse(header) : Number.NaN;
  return Number.isNaN(date) ? undefined : Math.max(0, date - now);
};

/** What an HTTP status that is not a success usually means. */
export const statusFailure = (status: number, message: string, details?: FailureDetails): DeliveryError => {
  if (MOVED.includes(status)) return notSent("unknown", `${message}. Redirects are not followed: check the address.`);
  if (status < 400 || status === 408 || status >= 500) return maybeSent(message);
  return notSent(REFUSALS[status] ?? "unknown", message, details);
};

/** Marks the failure of a step before the send, such as a token request or an upload, as `not_sent`. */
export const beforeSend = (error: DeliveryError): DeliveryError =>
  new DeliveryError({ ...failureOf(error), certainty: "not_sent" });
