import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { DeliveryError } from "../../../domain/message/Failure.js";
import type { ProxySetting } from "../../../domain/settings/Proxy.js";
import type { Connection } from "./Connection.js";

export interface WebSocketRequest {
  readonly url: string;
  readonly headers?: Readonly<Record<string, string>>;
  /** PEM certificates to trust in place of the system's. */
  readonly ca?: string;
  /** Set by the core from the account's `proxy`. */
  readonly proxy?: ProxySetting;
  /** Pings the peer, and closes the socket if nothing at all comes from it for this long. */
  readonly silenceTimeoutMs?: number;
}

export interface TcpRequest {
  readonly host: string;
  readonly port: number;
  readonly tls: boolean;
  readonly ca?: string;
  /** Set by the core from the account's `proxy`. */
  readonly proxy?: ProxySetting;
}

/** A failure to connect is `not_sent`, and names the host at most. */
export interface SocketsService {
  /** A handshake refused with 401 is an `auth` failure. */
  readonly webSocket: (request: WebSocketRequest) => Effect.Effect<Connection, DeliveryError, Scope.Scope>;
  /** For protocols made of lines. They go out with CRLF, and may come in with CRLF or LF. */
  readonly tcp: (request: TcpRequest) => Effect.Effect<Connection, DeliveryError, Scope.Scope>;
}

export class Sockets extends Context.Tag("waybill/Sockets")<Sockets, SocketsService>() {}
