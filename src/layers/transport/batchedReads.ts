// Connections that are read at intervals. A model sends each token in a packet of its own, and waking up for each is
// most of what a streamed answer costs. Meanwhile the packets wait in the kernel's buffer.
import type { Socket } from "node:net";
import { Duplex } from "node:stream";
import type { buildConnector } from "undici";
import connectorFor from "undici/lib/core/connect.js";

/** Shared by all connections, because each read is copied out of it at once. */
const readBuffer = Buffer.allocUnsafe(64 * 1024);
/** A server that has sent this much is not waiting for a model, so it is read at full speed. */
const LARGE_READ_BYTES = 8 * 1024;
/** An answer that is whole this soon after its first byte is never delayed. */
const SHORT_ANSWER_MS = 200;

/** A socket stops reading only if it has `onread`, and undici cannot read such a socket. So undici gets this instead. */
class BatchedSocket extends Duplex {
  private isWaiting = false;
  private isFull = false;
  private bytesJustRead = 0;
  private answerBeganAt: number | undefined;

  constructor(
    private readonly socket: Socket,
    private readonly atNextInterval: (callback: () => void) => void,
  ) {
    super({ allowHalfOpen: false });
    socket.on("error", (error) => this.destroy(error)).on("close", () => this.push(null));
  }

  /** Returns whether there is room for more. */
  receive(bytes: Buffer): boolean {
    this.answerBeganAt ??= performance.now();
    // TLS hands over one record at a time, so whether to pause is decided once all that was waiting has been read.
    if (this.bytesJustRead === 0) setImmediate(() => this.pauseIfSlow());
    this.bytesJustRead += bytes.length;
    this.isFull = !this.push(bytes);
    return !this.isFull;
  }

  private pauseIfSlow(): void {
    const isLongAnswer = this.answerBeganAt !== undefined && performance.now() - this.answerBeganAt > SHORT_ANSWER_MS;
    if (isLongAnswer && this.bytesJustRead < LARGE_READ_BYTES && !this.isWaiting) {
      this.isWaiting = true;
      this.socket.pause();
      this.atNextInterval(() => this.endPause());
    }
    this.bytesJustRead = 0;
  }

  private endAnswer(): void {
    this.answerBeganAt = undefined;
    this.endPause();
  }

  private endPause(): void {
    this.isWaiting = false;
    if (!this.isFull) this.socket.resume();
  }

  override _read(): void {
    this.isFull = false;
    if (!this.isWaiting) this.socket.resume();
  }

  override _writev(writes: Array<{ chunk: Buffer }>, done: (error?: Error | null) => void): void {
    this.endAnswer();
    this.socket.write(Buffer.concat(writes.map(({ chunk }) => chunk)), done);
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    this.socket.destroy();
    done(error);
  }

  ref(): void {
    this.socket.ref();
  }

  /** undici calls this for an idle connection. That must be read, or it would be reused after its server closed it. */
  unref(): void {
    this.endAnswer();
    this.socket.unref();
  }
}

export const batchedConnector = (
  options: buildConnector.BuildOptions,
  intervalMs: number,
): buildConnector.connector => {
  // One timer for all connections, so that the process wakes once to read them all.
  const waiting: Array<() => void> = [];
  const callWaiting = (): void => {
    for (const callback of waiting.splice(0)) callback();
  };
  const atNextInterval = (callback: () => void): void => {
    if (waiting.push(callback) === 1) setTimeout(callWaiting, intervalMs);
  };

  // Each connection needs its own `onread`, and so its own connector, which would forget the TLS session.
  const sessions = new Map<string | undefined, Buffer>();

  return (destination, connected) => {
    let batched: BatchedSocket | undefined;
    const callback = (length: number): boolean => batched?.receive(Buffer.copyBytesFrom(readBuffer, 0, length)) ?? true;
    const withOnread = {
      ...options,
      session: sessions.get(destination.host),
      onread: { buffer: readBuffer, callback },
    };
    connectorFor(withOnread)(destination, (...result) => {
      if (result[0]) return connected(...result);
      result[1].on("session", (session: Buffer) => sessions.set(destination.host, session));
      batched = new BatchedSocket(result[1], atNextInterval);
      connected(null, batched as Duplex as Socket);
    });
  };
};
