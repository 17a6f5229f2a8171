import type * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type * as Stream from "effect/Stream";
import type { Connection } from "../../services/ports/transport/Connection.js";
import type { HttpHeaders } from "../../services/ports/transport/Http.js";
import type { SpawnRequest } from "../../services/ports/transport/Processes.js";
import type { TcpRequest, WebSocketRequest } from "../../services/ports/transport/Sockets.js";

export interface FakeRequest {
  readonly method: string;
  readonly url: URL;
  readonly headers: HttpHeaders;
  /** Parsed JSON, or a form's fields with each file as a `File`. Anything else is left as it came. */
  readonly body: unknown;
  /** The exact bytes, unless the body is multipart or a Blob. */
  readonly raw: Buffer;
}

export interface FakeResponse {
  /** 200 unless said otherwise. */
  readonly status?: number;
  readonly headers?: HttpHeaders;
  readonly json?: unknown;
  readonly body?: string | Uint8Array;
  /** A body that comes in pieces. If it fails, the connection is reset. */
  readonly stream?: Stream.Stream<string | Uint8Array, unknown>;
}

/**
 * `refuse` simulates a refused connection, so change no state before it. `reset` drops the connection with no response.
 * To hang, never return. As on a real server, a handler keeps running after its caller gives up.
 */
export type FakeHttp = (request: FakeRequest) => Effect.Effect<FakeResponse | "refuse" | "reset">;

/** Plays the far end of one connection, which closes when this ends. `peer.close` sets the close or exit code. */
export type FakeSession = (peer: Connection) => Effect.Effect<unknown, unknown, Scope.Scope>;

/** The other side of the transports. What is left out refuses every connection. */
export interface FakePlatform {
  readonly http?: FakeHttp;
  readonly webSocket?: (request: WebSocketRequest) => FakeSession | "refuse" | "unauthorized";
  readonly tcp?: (request: TcpRequest) => FakeSession | "refuse";
  readonly spawn?: (request: SpawnRequest, writeStderr: (text: string) => void) => FakeSession | "missing";
}
