import type { ServerResponse } from "node:http";
import { type ApiError, ERROR_STATUS } from "./api/Operation.js";

export interface Answer {
  readonly status: number;
  /** A string goes out as plain text, bytes as they are, and anything else as JSON. */
  readonly body?: unknown;
  readonly headers?: Readonly<Record<string, string>>;
}

export const refusal = ({ error, message }: ApiError): Answer => ({
  status: ERROR_STATUS[error],
  body: { error, message },
  headers: error === "unauthorized" ? { "www-authenticate": "Bearer" } : undefined,
});

export const writeAnswer = (response: ServerResponse, { status, body, headers }: Answer): void => {
  if (body === undefined) {
    response.writeHead(status, { "content-length": 0, ...headers }).end();
    return;
  }
  const isText = typeof body === "string";
  const content = isText || body instanceof Uint8Array ? body : JSON.stringify(body);
  const described = {
    "content-type": isText ? "text/plain; charset=utf-8" : "application/json",
    "content-length": Buffer.byteLength(content),
    "x-content-type-options": "nosniff",
  };
  response.writeHead(status, headers ? { ...described, ...headers } : described).end(content);
};
