import * as Data from "effect/Data";
import type * as Effect from "effect/Effect";
import type { DeliveryError } from "../../../domain/message/Failure.js";

export class ConnectionClosed extends Data.TaggedError("ConnectionClosed")<{
  /** A WebSocket's close code or a program's exit code. */
  readonly code: number | undefined;
  readonly message: string;
}> {}

/** Messages both ways: a WebSocket's frames, or the lines of a TCP connection or a program. It ends with its scope. */
export interface Connection {
  /** The next message, of at most 16 MiB. All that arrived before a close comes first. An idle reader slows the peer. */
  readonly receive: Effect.Effect<Buffer, ConnectionClosed>;
  /** Succeeds once it is written, which does not prove that it arrived. A line gets its ending here, and may hold none. */
  readonly send: (message: string | Uint8Array) => Effect.Effect<void, DeliveryError>;
  /** Closes early. Only a WebSocket carries the code; without one it is dropped, which leaves a session resumable. */
  readonly close: (code?: number) => Effect.Effect<void>;
}
