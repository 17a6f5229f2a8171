import type { Agent } from "node:http";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type * as Stream from "effect/Stream";
import type { DeliveryError } from "../../../domain/message/Failure.js";
import type { ProxySetting } from "../../../domain/settings/Proxy.js";

export type HttpMethod = "GET" | "POST" | "PUT" | "PATCH" | "DELETE";

/** Names are in lower case. */
export type HttpHeaders = Readonly<Record<string, string | undefined>>;

/** Blobs are read as they are sent, so a large file is never held in memory. */
export type HttpBody =
  | { readonly json: unknown }
  | { readonly form: Readonly<Record<string, string>> }
  | { readonly multipart: FormData }
  | { readonly raw: string | Uint8Array | Blob }
  | StreamedBody;

/** `length` bytes, made as they are sent. */
export interface StreamedBody {
  readonly length: number;
  readonly chunks: () => AsyncIterable<Uint8Array | string>;
}

export interface HttpRequest {
  readonly method: HttpMethod;
  readonly url: string;
  readonly headers?: HttpHeaders;
  readonly body?: HttpBody;
  /** Until the whole answer is in, or a stream's headers: 2 minutes by default, and more for an upload. */
  readonly timeoutMs?: number;
  /** The largest answer to take: 16 MiB by default. It does not bind a stream. */
  readonly maxBytes?: number;
  /** The stream is a model's answer. While many of those are open, they are read in batches, up to 200 ms late. */
  readonly carriesTokens?: boolean;
  /** PEM certificates to trust in place of the system's. */
  readonly ca?: string;
  /** Set by the core from the account's `proxy`. Left out, the environment's variables decide. */
  readonly proxy?: ProxySetting;
}

/** For a library that makes its own connections, so that they too go through the proxy. */
export interface LibraryAgents {
  /** For `node:http`, `node:https` and `ws`. */
  readonly agent: Agent;
  /** An undici dispatcher, for `fetch`. */
  readonly dispatcher: unknown;
}

export interface HttpResponse<Body = Buffer> {
  readonly status: number;
  readonly headers: HttpHeaders;
  readonly body: Body;
}

export interface HttpStreamResponse extends HttpResponse<Stream.Stream<Uint8Array, DeliveryError>> {
  /**
   * A cheaper way to read `body` when it comes in many small chunks. It gives each to `consume` until that returns
   * false, and then succeeds with true and may be called again. At the end of the body it succeeds with false.
   */
  readonly read?: (consume: (bytes: Uint8Array) => boolean) => Effect.Effect<boolean, DeliveryError>;
}

/**
 * Any status is an answer: nothing is retried and no redirect is followed. A failure is `not_sent` only if the request
 * never left, and names the host at most, because paths and queries carry secrets.
 */
export interface HttpService {
  readonly request: (request: HttpRequest) => Effect.Effect<HttpResponse, DeliveryError>;
  /** The body can be read once, until the scope closes. */
  readonly stream: (request: HttpRequest) => Effect.Effect<HttpStreamResponse, DeliveryError, Scope.Scope>;
  /** Use `libraryAgents` from the SDK. */
  readonly libraryAgents?: (proxy?: ProxySetting) => Effect.Effect<LibraryAgents | undefined>;
}

export class Http extends Context.Tag("waybill/Http")<Http, HttpService>() {}

/** What to give a library that does not connect through `Http` and `Sockets`. Undefined if there is no proxy. */
export const libraryAgents: Effect.Effect<LibraryAgents | undefined, never, Http> = Effect.flatMap(
  Http,
  (http) => http.libraryAgents?.() ?? Effect.succeed(undefined),
);
