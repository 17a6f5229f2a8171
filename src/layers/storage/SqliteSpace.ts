// Keeps a full disk from being a dead end. To delete anything, SQLite must first move its write-ahead log into the
// database, and then write to the log again, and both can need space. So a reserve file as large as the log is kept
// beside them. When the disk fills, the reserve pays for that move, and the database may not grow until there is room.
import { dirname, join } from "node:path";
import * as Effect from "effect/Effect";
import { StoreError, StoreFull } from "../../services/ports/store/StoreError.js";
import { mapEager } from "../../services/runtime/Eager.js";
import type { Execute } from "./Database.js";
import { reserveFile, sizeOfFile } from "./ReserveFile.js";

export const RESERVE_FILE = "reserve";

const MIB = 2 ** 20;
const MARGIN_BYTES = MIB;
/** A log grows past this only while another connection holds a long read. */
const MAX_RESERVE_BYTES = 64 * MIB;
export const CHECKPOINT_PAGES = 4000;
const PAGE_BYTES = 4096;
/** A log that has reached the size of a checkpoint seldom grows again, so it is measured only every so many writes. */
const MEASURE_EVERY = 16;
const UNLIMITED_PAGES = 4_294_967_294;
/** Kept for accepted work to finish in, and as much again for deleting, which can split an index page. */
const SPARE_PAGES = 32;

type Step<A = void> = Effect.Effect<A, StoreError>;

/** None of these may run while the connection is in a transaction. */
export interface SqliteSpace {
  /** Runs a statement or a transaction. If the disk is full and room can be made, it runs once more. */
  readonly write: <A, E>(work: Effect.Effect<A, E>) => Effect.Effect<A, E | StoreError>;
  /** Until `endDeleting`, a full disk has the reserve's space to work in. */
  readonly beginDeleting: Step;
  readonly endDeleting: Step;
  /** Whether the disk was full when it was last looked at. It costs nothing. */
  readonly wasFull: () => boolean;
  /** True while new work must be refused, so that accepted work can still finish. */
  readonly isFull: Step<boolean>;
}

/** It touches no table, so it can be made before the database is read for the first time. */
export const makeSqliteSpace = (file: string, execute: Execute): SqliteSpace => {
  const reserve = reserveFile(join(dirname(file), RESERVE_FILE));
  let wanted = Math.max(reserve.size(), MARGIN_BYTES);
  /** Set while the disk is full: how many pages the database had when it filled. */
  let pageLimit: number | undefined;
  let deleting = 0;
  let writes = 0;

  const pragma = (text: string): Step<number> =>
    Effect.map(execute(`PRAGMA ${text}`, [], "unprepared"), ([row]) => Number(Object.values(row ?? {})[0]));
  const onFile = <A>(work: () => A): Step<A> =>
    Effect.try({ try: work, catch: (cause) => new StoreError({ message: `The store is unavailable: ${cause}` }) });

  /** Gives the database as much room as its state allows, and the reserve the rest. */
  const apply = Effect.gen(function* () {
    const extra = deleting > 0 ? 2 * SPARE_PAGES : SPARE_PAGES;
    yield* pragma(`max_page_count = ${pageLimit === undefined ? UNLIMITED_PAGES : pageLimit + extra}`);
    yield* pragma(`wal_autocheckpoint = ${pageLimit === undefined ? CHECKPOINT_PAGES : 1}`);
    if (pageLimit === undefined) return;
    yield* onFile(() => {
      reserve.shrinkTo(0);
      // Some is left free, so that the log can take ordinary commits into pages that a prune has freed.
      if (deleting === 0) reserve.growTo(Math.min(wanted, reserve.available() - MARGIN_BYTES / 2));
    });
  });

  const stopGrowing = Effect.gen(function* () {
    yield* onFile(() => reserve.shrinkTo(0));
    yield* Effect.ignore(pragma("wal_checkpoint(RESTART)"));
    pageLimit = yield* pragma("page_count");
    yield* apply;
    yield* Effect.logError("The store's disk is full. Free some space, or run waybill prune --older-than <age>");
  });

  /** True if the disk has room again. */
  const resumeGrowing: Step<boolean> = Effect.gen(function* () {
    const needed = wanted - reserve.size() + MARGIN_BYTES;
    if (!(yield* onFile(() => reserve.available() >= needed && reserve.growTo(wanted)))) return false;
    pageLimit = undefined;
    yield* apply;
    return true;
  });

  const keepReserve = (): Step => {
    const isFullSize = wanted > CHECKPOINT_PAGES * PAGE_BYTES && reserve.size() >= wanted;
    if (pageLimit !== undefined || (isFullSize && ++writes % MEASURE_EVERY !== 0)) return Effect.void;
    wanted = Math.max(wanted, Math.min(sizeOfFile(`${file}-wal`) + MARGIN_BYTES, MAX_RESERVE_BYTES));
    return reserve.size() >= wanted || reserve.growTo(wanted) ? Effect.void : Effect.ignore(stopGrowing);
  };

  const makeRoom: Step<boolean> = Effect.suspend(() =>
    pageLimit === undefined ? Effect.as(stopGrowing, true) : resumeGrowing,
  );

  // Opening the database makes its log and an index of it, which a full disk has no room for.
  if (reserve.available() < 0) reserve.shrinkTo(0);

  return {
    write: (work) =>
      Effect.matchEffect(work, {
        onSuccess: (result) => mapEager(keepReserve(), () => result),
        onFailure: (error) =>
          error instanceof StoreFull ? Effect.flatMap(makeRoom, (made) => (made ? work : error)) : Effect.fail(error),
      }),
    beginDeleting: Effect.suspend(() => {
      deleting++;
      return pageLimit === undefined ? Effect.void : apply;
    }),
    endDeleting: Effect.suspend(() => {
      deleting--;
      return pageLimit === undefined ? Effect.void : apply;
    }),
    wasFull: () => pageLimit !== undefined,
    isFull: Effect.gen(function* () {
      if (pageLimit === undefined || (yield* resumeGrowing)) return false;
      return (yield* pragma("page_count")) - (yield* pragma("freelist_count")) + SPARE_PAGES > pageLimit;
    }),
  };
};
