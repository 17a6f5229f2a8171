// A file that only takes up disk space, to be given back when SQLite needs room. The calls are synchronous, because
// they run between two statements, and write a megabyte now and then.
import { randomBytes } from "node:crypto";
import { appendFileSync, statfsSync, statSync, truncateSync } from "node:fs";
import { dirname } from "node:path";

const CHUNK_BYTES = 256 * 1024;
/** Left free for the small files that a start writes. */
const SLACK_BYTES = 256 * 1024;

export interface ReserveFile {
  readonly size: () => number;
  /** How much it could still grow. */
  readonly available: () => number;
  /** Grows as far as the disk allows. False if the disk is too full for all of it. */
  readonly growTo: (bytes: number) => boolean;
  readonly shrinkTo: (bytes: number) => void;
}

export const sizeOfFile = (path: string): number => statSync(path, { throwIfNoEntry: false })?.size ?? 0;

export const reserveFile = (path: string): ReserveFile => {
  let size = sizeOfFile(path);
  const available = (): number => {
    const { blocks, bavail, bsize } = statfsSync(dirname(path));
    // Some network file systems report no sizes at all.
    return blocks === 0 ? Number.POSITIVE_INFINITY : bavail * bsize - SLACK_BYTES;
  };
  return {
    size: () => size,
    available,
    growTo: (bytes) => {
      try {
        // Zeros would take no space on a file system that compresses.
        for (; size < bytes && available() >= CHUNK_BYTES; size += CHUNK_BYTES)
          appendFileSync(path, randomBytes(CHUNK_BYTES), { mode: 0o600 });
        return size >= bytes;
      } catch (error) {
        size = sizeOfFile(path);
        // Any other failure is not about space, and SQLite's own writes report it.
        return !["ENOSPC", "EDQUOT"].includes((error as NodeJS.ErrnoException).code ?? "");
      }
    },
    shrinkTo: (bytes) => {
      if (size <= bytes) return;
      truncateSync(path, bytes);
      size = bytes;
    },
  };
};
