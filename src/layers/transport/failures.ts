import { type DeliveryError, maybeSent, notSent } from "../../domain/message/Failure.js";

export const CONNECT_TIMEOUT_MS = 10_000;

/** Only an error's code is safe to repeat: its message may quote a URL or a header. */
export const codeOf = (error: unknown): string =>
  error instanceof Error ? String("code" in error ? error.code : error.name) : "unknown error";

export const unreachable = (host: string, why: string): DeliveryError =>
  notSent("transient", `Could not connect to ${host} (${why})`);

export const unanswered = (host: string, why: string): DeliveryError =>
  maybeSent(`No complete answer from ${host} (${why})`);

export const badAddress = (): DeliveryError => notSent("unknown", "The address to call is not a valid URL");

export const tooLarge = (host: string, maxBytes: number): DeliveryError =>
  maybeSent(`The answer from ${host} is larger than ${maxBytes} bytes`, "unknown");
