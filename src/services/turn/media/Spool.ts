// Writes downloads to temporary files, so that a file's size does not decide the gateway's memory.
import { randomUUID } from "node:crypto";
import { type FileHandle, mkdir, open, unlink } from "node:fs/promises";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import * as Scope from "effect/Scope";
import * as Stream from "effect/Stream";
import { type DeliveryError, notSent } from "../../../domain/message/Failure.js";
import type { FileSpoolService, InboundFile } from "../../ports/InboundFile.js";

const IN_MEMORY_BYTES = 64 * 1024;
const READ_BYTES = 64 * 1024;
const WRITE_BYTES = 512 * 1024;

const onDisk = <A>(work: () => Promise<A>): Effect.Effect<A, DeliveryError> =>
  Effect.tryPromise({ try: work, catch: (cause) => notSent("unknown", `It cannot be written to disk: ${cause}`) });

/** The name is removed at once, so the system frees the space when the file is closed or the process dies. */
const openUnnamed = async (directory: string): Promise<FileHandle> => {
  await mkdir(directory, { recursive: true, mode: 0o700 });
  const path = join(directory, `download-${randomUUID()}`);
  const handle = await open(path, "wx+", 0o600);
  await unlink(path);
  return handle;
};

/** A full disk shows as a short write, and only the next one as an error. */
const writeAll = async (handle: FileHandle, chunks: ReadonlyArray<Uint8Array>): Promise<void> => {
  const { bytesWritten } = await handle.writev(chunks);
  if (bytesWritten < chunks.reduce((sum, { length }) => sum + length, 0)) throw new Error("the disk is full");
};

async function* readChunks(handle: FileHandle, size: number, into?: Buffer): AsyncGenerator<Uint8Array> {
  for (let position = 0; position < size; ) {
    const buffer = into ?? Buffer.allocUnsafe(Math.min(READ_BYTES, size - position));
    const { bytesRead } = await handle.read(buffer, 0, buffer.length, position);
    if (bytesRead === 0) throw new Error("A temporary file is shorter than what was written to it");
    position += bytesRead;
    yield buffer.subarray(0, bytesRead);
  }
}

export const fileOfBytes = (bytes: Uint8Array): InboundFile => ({
  size: bytes.length,
  async *chunks() {
    yield bytes;
  },
});

/** Its files are closed with `scope`. */
export const makeSpool = (directory: string, scope: Scope.Scope): FileSpoolService => {
  const openFile = Scope.extend(
    Effect.acquireRelease(
      onDisk(() => openUnnamed(directory)),
      (handle) => Effect.ignore(onDisk(() => handle.close())),
    ),
    scope,
  );
  return {
    write: Effect.fnUntraced(function* (body, maxBytes): Effect.fn.Return<InboundFile, DeliveryError> {
      const unwritten: Array<Uint8Array> = [];
      let [size, written] = [0, 0];
      let handle: FileHandle | undefined;
      const flush = (file: FileHandle): Effect.Effect<void, DeliveryError> => {
        handle = file;
        written = size;
        return onDisk(() => writeAll(file, unwritten.splice(0)));
      };
      yield* Stream.runForEach(body, (chunk) => {
        size += chunk.length;
        if (size > maxBytes) return notSent("unknown", `It is larger than ${Math.round(maxBytes / 2 ** 20)} MB`);
        unwritten.push(chunk);
        if (handle) return size - written >= WRITE_BYTES ? flush(handle) : Effect.void;
        return size > IN_MEMORY_BYTES ? Effect.flatMap(openFile, flush) : Effect.void;
      });
      const file = handle;
      if (file && size > written) yield* flush(file);
      return file ? { size, chunks: (into) => readChunks(file, size, into) } : fileOfBytes(Buffer.concat(unwritten));
    }),
  };
};

/** The first `limit` bytes of a file, or all of it. */
export const readBytes = async (file: InboundFile, limit: number = file.size): Promise<Buffer> => {
  const bytes = Buffer.alloc(Math.min(limit, file.size));
  let filled = 0;
  for await (const chunk of file.chunks()) {
    bytes.set(chunk.subarray(0, bytes.length - filled), filled);
    filled += chunk.length;
    if (filled >= bytes.length) break;
  }
  return bytes;
};
