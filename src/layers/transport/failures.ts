import { type DeliveryError, maybeSent, notSent } from "../../domain/message/Failure.js";

export const CONNECT_TIMEOUT_MS = 10_000;

/** Only an error's code is safe to repeat: its message may quote a URL or a header. */
export const codeOf = (error: unknown): string =>
  error instanceof Error ? String("code" in error ? error.code : error.name) : "unknown error";

/** Its `code` names the proxy and what it did, and holds no password. `status` is its answer to CONNECT. */
export class ProxyError extends Error {
  readonly code: string;
  constructor(
    proxy: string,
    what: string,
    readonly status?: number,
  ) {
    super(`the proxy ${proxy} ${what}`);
    this.code = this.message;
  }
}

export const unreachable = (host: string, why: string): DeliveryError =>
  notSent("transient", `Could not connect to ${host} (${why})`);

export const unanswered = (host: string, why: string): DeliveryError =>
  maybeSent(`No complete answer from ${host} (${why})`);

export const badAddress = (): DeliveryError => notSent("unknown", "The address to call is not a valid URL");

export const tooLarge = (host: string, maxBytes: number): DeliveryError =>
  maybeSent(`The answer from ${host} is larger than ${maxBytes} bytes`, "unknown");
