// Questions that channels ask of a failure.
import { type DeliveryError, type FailureDetails, notSent } from "../domain/message/Failure.js";

/** Asking again would get the same answer, and the rest of the account is unaffected. */
export const isFinal = ({ kind }: DeliveryError): boolean =>
  kind !== "transient" && kind !== "rate_limit" && kind !== "auth";

/** Says what a `not_found` is about, where only the request can tell. Other failures pass unchanged. */
export const missingIs =
  (missing: FailureDetails["missing"]) =>
  (error: DeliveryError): DeliveryError =>
    error.kind === "not_found" ? notSent("not_found", error.message, { missing }) : error;

/** Recognises a platform's codes, in failures whose message begins `<label> answered <code>:`. */
export const answeredWith =
  (label: string) =>
  (codes: ReadonlyArray<number>) =>
  (error: DeliveryError): boolean =>
    codes.some((code) => error.message.startsWith(`${label} answered ${code}:`));
