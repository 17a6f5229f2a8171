import { type DeliveryError, maybeSent, notSent } from "../../domain/message/Failure.js";
import type { HttpHeaders } from "../../services/ports/transport/Http.js";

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

/** The error types of RFC 9209's `Proxy-Status` that come before any connection to the server. */
const NOT_FORWARDED =
  /\berror=(?:dns_(?:timeout|error)|destination_(?:not_found|unavailable|ip_prohibited|ip_unroutable)|connection_(?:refused|timeout|limit_reached))\b/;

/** Whether a proxy's answer to a forwarded request says that it never reached the server. A bare 502 does not. */
export const wasNotForwarded = (status: number, headers: HttpHeaders, statusText: string | undefined): boolean =>
  status === 407 ||
  (status >= 500 &&
    (NOT_FORWARDED.test(headers["proxy-status"] ?? "") ||
      /^ERR_(?:CONNECT|DNS)_FAIL\b/.test(headers["x-squid-error"] ?? "") ||
      (headers.server?.startsWith("tinyproxy") === true && statusText === "Unable to connect")));

export const unreachable = (host: string, why: string): DeliveryError =>
  notSent("transient", `Could not connect to ${host} (${why})`);

export const unanswered = (host: string, why: string): DeliveryError =>
  maybeSent(`No complete answer from ${host} (${why})`);

export const badAddress = (): DeliveryError => notSent("unknown", "The address to call is not a valid URL");

export const tooLarge = (host: string, maxBytes: number): DeliveryError =>
  maybeSent(`The answer from ${host} is larger than ${maxBytes} bytes`, "unknown");
