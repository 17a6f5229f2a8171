// Predicates and helpers for delivery errors.
import { type DeliveryError, type FailureDetails, notSent } from "../domain/message/Failure.js";

/** A retry would fail the same way, and the rest of the account is unaffected. */
export const isFinal = ({ kind }: DeliveryError): boolean =>
  kind !== "transient" && kind !== "rate_limit" && kind !== "auth";

/** Sets what a `not_found` error refers to, where only the request can tell. Other errors pass unchanged. */
export const missingIs =
  (missing: FailureDetails["missing"]) =>
  (error: DeliveryError): DeliveryError =>
    error.kind === "not_found" ? notSent("not_found", error.message, { missing }) : error;

/** Recognises a platform's codes, in failures whose message begins `<label> answered <code>:`. */
export const hasErrorCode =
  (label: string) =>
  (codes: ReadonlyArray<number>) =>
  (error: DeliveryError): boolean =>
    codes.some((code) => error.message.startsWith(`${label} answered ${code}:`));
