// A request and its response, independent of the server that carries them.
import type { IncomingHttpHeaders } from "node:http";
import type { Readable } from "node:stream";
import type { WebhookResponse } from "../../services/ports/Receive.js";
import { ApiError, ERROR_STATUS } from "./ApiError.js";

export interface IncomingRequest {
  readonly method: string;
  /** Still percent-encoded. */
  readonly path: string;
  readonly query: URLSearchParams;
  readonly headers: IncomingHttpHeaders;
  readonly body: Readable;
  readonly remoteAddress: string | undefined;
}

export interface OutgoingResponse extends WebhookResponse {
  readonly status: number;
}

const headersOf = (error: ApiError["error"], retryAfter: number | undefined): OutgoingResponse["headers"] => {
  if (retryAfter !== undefined) return { "retry-after": String(retryAfter) };
  return ERROR_HEADERS[error];
};

const ERROR_HEADERS: Partial<Record<ApiError["error"], Record<string, string>>> = {
  unauthorized: { "www-authenticate": "Bearer" },
  timeout: { connection: "close" },
};

export const errorResponse = ({ error, message, retryAfter }: ApiError): OutgoingResponse => ({
  status: ERROR_STATUS[error],
  body: { error, message },
  headers: headersOf(error, retryAfter),
});

export const GATEWAY_CLOSED: ApiError = new ApiError({ error: "unavailable", message: "The gateway is closed" });

/** A webhook's signature covers the exact bytes, which a parser does not keep. */
export const BODY_ALREADY_READ: ApiError = new ApiError({
  error: "internal",
  message:
    "The server has already read this request's body. Mount Waybill before any body parser, such as express.json()",
});

export interface SerializedBody {
  readonly headers: Readonly<Record<string, string>>;
  readonly content: string | Uint8Array | undefined;
}

export const serializeBody = ({ body, headers }: OutgoingResponse): SerializedBody => {
  if (body === undefined) return { headers: { "content-length": "0", ...headers }, content: undefined };
  const isText = typeof body === "string";
  const content = isText || body instanceof Uint8Array ? body : JSON.stringify(body);
  const described = {
    "content-type": isText ? "text/plain; charset=utf-8" : "application/json",
    "content-length": String(Buffer.byteLength(content)),
    "x-content-type-options": "nosniff",
  };
  return { headers: headers ? { ...described, ...headers } : described, content };
};
