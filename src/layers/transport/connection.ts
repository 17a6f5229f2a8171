// What sockets and child processes share.
import type { Readable, Writable } from "node:stream";
import * as Effect from "effect/Effect";
import { type DeliveryError, maybeSent, notSent } from "../../domain/message/Failure.js";
import { type Connection, ConnectionClosed } from "../../services/ports/transport/Connection.js";
import { codeOf } from "./failures.js";
import type { Inbound } from "./inbound.js";

export const MAX_MESSAGE_BYTES = 16 * 1024 * 1024;
const LF = 0x0a;
const CR = 0x0d;

type Send = Connection["send"];
type Write = (message: string | Uint8Array, done: (error?: Error | null) => void) => void;

export const closed = (peer: string, why?: string, code?: number): ConnectionClosed =>
  new ConnectionClosed({ code, message: `The connection to ${peer} closed${why ? ` (${why})` : ""}` });

export const sender =
  (peer: string, isOpen: () => boolean, write: Write): Send =>
  (message) =>
    Effect.async<void, DeliveryError>((resume) => {
      if (!isOpen()) return resume(Effect.fail(notSent("transient", `The connection to ${peer} is closed`)));
      write(message, (error) =>
        resume(error ? Effect.fail(maybeSent(`Writing to ${peer} failed (${codeOf(error)})`)) : Effect.void),
      );
    });

/** A line break inside a line would start a command of the text's own choosing. */
export const oneLineOnly =
  (send: Send): Send =>
  (message) => {
    const bytes = Buffer.from(message);
    return bytes.includes(LF) || bytes.includes(CR)
      ? Effect.fail(notSent("invalid_payload", "A line cannot hold a line break"))
      : send(bytes);
  };

export const lineSender = (peer: string, output: Writable, ending: string): Send =>
  oneLineOnly(
    sender(
      peer,
      () => output.writable,
      (line, done) => output.write(Buffer.concat([Buffer.from(line), Buffer.from(ending)]), done),
    ),
  );

/** Feeds `inbound` with whole lines. One that the peer never ended may be cut short, so it is dropped. */
export const readLines = (peer: string, input: Readable, inbound: Inbound<ConnectionClosed>): void => {
  let pieces: Array<Buffer> = [];
  let length = 0;
  input.on("data", (chunk: Buffer) => {
    for (let start = 0; start < chunk.length; ) {
      const end = chunk.indexOf(LF, start);
      const piece = chunk.subarray(start, end < 0 ? undefined : end);
      pieces.push(piece);
      length += piece.length;
      if (length > MAX_MESSAGE_BYTES) {
        inbound.end(closed(peer, `a line is longer than ${MAX_MESSAGE_BYTES} bytes`));
        input.destroy();
        return;
      }
      if (end < 0) return;
      const line = Buffer.concat(pieces);
      inbound.push(line.at(-1) === CR ? line.subarray(0, -1) : line, input);
      pieces = [];
      length = 0;
      start = end + 1;
    }
  });
};
