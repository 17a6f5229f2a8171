// `secure_delete` overwrites a row where it is now. When SQLite rearranges a page, it can also leave old copies of rows
// in that page's unallocated region, and the only cure that it offers, VACUUM, would stop the gateway and need twice
// the disk. So this zeroes those regions in the file.
//
// No reader looks at those bytes, so any part of a write may land or not. A power cut could only harm the bytes beside
// them, and SQLite's own writes rely on that not happening (SQLITE_IOCAP_POWERSAFE_OVERWRITE). What remains is a page
// that changes between the read and the write, which only a checkpoint can do, and there is none while the log is empty.
import { closeSync, fdatasyncSync, openSync, readSync, writeSync } from "node:fs";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { StoreError } from "../../services/ports/store/StoreError.js";
import type { Mutex } from "../../services/runtime/Mutex.js";
import { afterPendingInput, type Execute } from "./Database.js";

/** The first byte of a b-tree page, and the size of its header. */
const HEADER_BYTES: Readonly<Record<number, number>> = { 2: 12, 5: 12, 10: 8, 13: 8 };
/** Other pages start with a page number, whose first byte is 0 or 1 in a file with fewer pages than this. */
const MAX_PAGES = 2 ** 25;
const SLICE_BYTES = 4 * 2 ** 20;

/** From the end of the cell pointers to the start of the cells. */
const unallocatedRegion = (page: Buffer): readonly [start: number, end: number] => {
  const header = HEADER_BYTES[page.readUInt8(0)];
  if (header === undefined) return [0, 0];
  const [start, end] = [header + 2 * page.readUInt16BE(3), page.readUInt16BE(5)];
  return start < end && end <= page.length ? [start, end] : [0, 0];
};

/** Returns false at the end of the file. */
const wipeSlice = (descriptor: number, offset: number, pageSize: number, slice: Buffer): boolean => {
  const length = readSync(descriptor, slice, 0, SLICE_BYTES, offset);
  const zeros = Buffer.alloc(pageSize);
  let changed = false;
  for (let at = 0; at + pageSize <= length; at += pageSize) {
    const [start, end] = unallocatedRegion(slice.subarray(at, at + pageSize));
    if (slice.compare(zeros, start, end, at + start, at + end) === 0) continue;
    writeSync(descriptor, zeros, start, end - start, offset + at + start);
    changed = true;
  }
  if (changed) fdatasyncSync(descriptor);
  return length === SLICE_BYTES;
};

/**
 * Open this before the connection, so that it closes after it: closing any descriptor of a file drops every lock that
 * the process has on it.
 */
export const openForWiping = (file: string): Effect.Effect<number, StoreError, Scope.Scope> =>
  Effect.acquireRelease(
    Effect.try({
      try: () => openSync(file, "r+"),
      catch: (cause) => new StoreError({ message: `Cannot open ${file}: ${cause}` }),
    }),
    (descriptor) => Effect.sync(() => closeSync(descriptor)),
  );

/** Works a slice at a time, and sends go on in between. It fails while another connection reads or writes. */
export const wipeDeleted = Effect.fnUntraced(function* (
  descriptor: number,
  execute: Execute,
  oneAtATime: Mutex,
): Effect.fn.Return<void, StoreError> {
  const pragma = (text: string): Effect.Effect<number, StoreError> =>
    Effect.map(execute(`PRAGMA ${text}`, [], "unprepared"), ([row]) => Number(Object.values(row ?? {})[0]));
  const slice = Buffer.allocUnsafe(SLICE_BYTES);
  const wipeFrom = Effect.fnUntraced(function* (offset: number): Effect.fn.Return<boolean, StoreError, Scope.Scope> {
    // While the log is empty and this connection has the write lock, nothing else can change the file.
    const version = yield* pragma("data_version");
    const isBusy = (yield* pragma("wal_checkpoint(TRUNCATE)")) !== 0;
    yield* Effect.acquireRelease(execute("BEGIN IMMEDIATE"), () =>
      // Cached pages still hold the old bytes, and would write them back.
      Effect.ignore(Effect.zipRight(execute("ROLLBACK"), pragma("shrink_memory"))),
    );
    if (isBusy || version !== (yield* pragma("data_version")))
      return yield* new StoreError({ message: "another process is using the database" });
    // An auto-vacuum database has pointer map pages, which could be taken for b-tree pages.
    if ((yield* pragma("page_count")) >= MAX_PAGES || (yield* pragma("auto_vacuum")) !== 0) return false;
    const pageSize = yield* pragma("page_size");
    return yield* Effect.try({
      try: () => wipeSlice(descriptor, offset, pageSize, slice),
      catch: (cause) => new StoreError({ message: String(cause) }),
    });
  }, Effect.scoped);
  for (let offset = 0; yield* oneAtATime(wipeFrom(offset)); offset += SLICE_BYTES) yield* afterPendingInput;
});
