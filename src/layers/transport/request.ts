// What a request looks like on the wire, and its limits.
import { randomUUID } from "node:crypto";
import type { HttpBody, HttpHeaders, HttpRequest } from "../../services/ports/transport/Http.js";

const TIMEOUT_MS = 120_000;
const SLOWEST_UPLOAD_BYTES_PER_MS = 50;
const MAX_RESPONSE_BYTES = 16 * 1024 * 1024;

type Content = string | Uint8Array | Blob | AsyncIterable<Uint8Array | string>;

export interface WireRequest {
  readonly url: URL;
  readonly headers: HttpHeaders;
  readonly content: Content | undefined;
  readonly timeoutMs: number;
  readonly maxBytes: number;
}

const quoted = (name: string): string => `"${name.replace(/["\\\r\n]/g, encodeURIComponent)}"`;

/** A Blob of Blobs knows its length, which some servers insist on, and reads no file until it is sent. */
const multipart = (form: FormData): readonly [Blob, string] => {
  const boundary = randomUUID();
  const pieces = [...form].flatMap(([name, value]) => {
    const file =
      typeof value === "string"
        ? ""
        : `; filename=${quoted(value.name)}\r\nContent-Type: ${value.type || "application/octet-stream"}`;
    return [`--${boundary}\r\nContent-Disposition: form-data; name=${quoted(name)}${file}\r\n\r\n`, value, "\r\n"];
  });
  return [new Blob([...pieces, `--${boundary}--\r\n`]), `multipart/form-data; boundary=${boundary}`];
};

const encode = (body: HttpBody): readonly [Content, string] => {
  if ("json" in body) return [JSON.stringify(body.json), "application/json"];
  if ("form" in body) return [new URLSearchParams(body.form).toString(), "application/x-www-form-urlencoded"];
  if ("multipart" in body) return multipart(body.multipart);
  return ["raw" in body ? body.raw : body.chunks(), "application/octet-stream"];
};

const sizeOf = (content: Content | undefined): number => {
  if (content instanceof Uint8Array) return content.length;
  return content instanceof Blob ? content.size : 0;
};

/** Undefined when the address is no URL. */
export const toWire = (request: HttpRequest): WireRequest | undefined => {
  const url = URL.parse(request.url);
  if (url === null) return undefined;
  const [content, type] = request.body ? encode(request.body) : [];
  const streamed = request.body && "chunks" in request.body ? request.body.length : undefined;
  const size = streamed ?? sizeOf(content);
  return {
    url,
    headers: {
      "user-agent": "waybill",
      "content-type": type,
      "content-length": streamed?.toString(),
      ...request.headers,
    },
    content,
    timeoutMs: request.timeoutMs ?? TIMEOUT_MS + Math.ceil(size / SLOWEST_UPLOAD_BYTES_PER_MS),
    maxBytes: request.maxBytes ?? MAX_RESPONSE_BYTES,
  };
};
