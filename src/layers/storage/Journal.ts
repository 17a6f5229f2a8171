// Group commit: one writer fiber puts every waiting write into one transaction, with one statement per kind of change.

import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Fiber from "effect/Fiber";
import type * as Scope from "effect/Scope";
import type { Change, Changes } from "../../services/ports/store/Change.js";
import type { CommitResult } from "../../services/ports/store/StorageDriver.js";
import {
  Conflict,
  isStoreOutage,
  StoreError,
  StoreFull,
  UnstorableRecord,
} from "../../services/ports/store/StoreError.js";
import { asyncOnce, uninterruptibleMask } from "../../services/runtime/Regions.js";
import { fatalOnFailure } from "../../services/runtime/Supervisor.js";
import type { Cells, DatabaseService, Execute, Rows } from "./Database.js";
import { logWrites } from "./SqlEventLog.js";
import type { ChangeWriter, ChangeWriters } from "./Statement.js";

export interface JournalService {
  /** Succeeds once the changes are synced. A write cannot be withdrawn, so waiting for it cannot be interrupted. */
  readonly commit: (changes: Changes) => Effect.Effect<CommitResult, StoreError | Conflict>;
  /** Totals since the store was opened: calls of `commit`, and transactions synced. */
  readonly counts: () => { readonly writes: number; readonly commits: number };
}

export class Journal extends Context.Tag("waybill/Journal")<Journal, JournalService>() {}

/** A class, because after a burst V8 would allocate an object literal in its old generation, and keep its changes alive. */
class Write {
  constructor(
    readonly changes: Changes,
    /** The rows that it changes. Two writes to the same row go into separate commits. */
    readonly rows: ReadonlyArray<string | undefined>,
    /** Resumes the caller. Calls after the first are ignored. */
    readonly answer: (result: Effect.Effect<CommitResult, StoreError | Conflict>) => void,
  ) {}
}

/** Rolls back a transaction in which some writes conflicted, so that the others can be committed without them. */
class Conflicts {
  readonly _tag = "Conflicts";
  constructor(readonly conflicting: ReadonlyMap<Write, Change>) {}
}

const MAX_WRITES_PER_COMMIT = 512;
/** SQLite allows 32,766 parameters in a statement, which leaves room for 31 columns. */
const MAX_ROWS_PER_STATEMENT = 1024;
const full = (): StoreError => new StoreFull({ message: "The store is unavailable: its disk is full" });
const closed = (): StoreError => new StoreError({ message: "The store is closed" });

const isNewWork = ({ changes }: Write): boolean =>
  changes.some(({ _tag }) => _tag === "InsertIntent" || _tag === "InsertEvent") &&
  !changes.some(({ _tag }) => _tag === "UpdateIntent" || _tag === "UpdateEvent");

export const makeJournal = Effect.fnUntraced(function* (
  database: DatabaseService,
  writers: ChangeWriters,
): Effect.fn.Return<JournalService, never, Scope.Scope> {
  const writerOf = (change: Change): ChangeWriter<Change> => writers[change._tag] as ChangeWriter<Change>;
  const rowOf = (change: Change): string | undefined => writerOf(change).touches?.(change);
  const order = Object.keys(writers) as ReadonlyArray<Change["_tag"]>;
  const hasWork = yield* Effect.makeLatch(false);
  const counts = { writes: 0, commits: 0 };
  // Never replaced: a discarded array in V8's old generation would keep its writes alive until a full collection.
  const queue: Array<Write> = [];
  let committing: ReadonlyArray<Write> = [];
  let open = true;

  const takeBatch = (): ReadonlyArray<Write> => {
    const batch: Array<Write> = [];
    const later: Array<Write> = [];
    const touched = new Set<string | undefined>();
    const isTouched = (row: string | undefined): boolean => row !== undefined && touched.has(row);
    for (const write of queue.splice(0, MAX_WRITES_PER_COMMIT)) {
      (write.rows.some(isTouched) ? later : batch).push(write);
      for (const row of write.rows) touched.add(row);
    }
    queue.unshift(...later);
    return batch;
  };

  const apply = Effect.fnUntraced(function* (
    batch: ReadonlyArray<Write>,
    execute: Execute,
  ): Effect.fn.Return<CommitResult, StoreError | Conflicts> {
    const byKind = new Map<Change["_tag"], Array<Change>>();
    for (const write of batch)
      for (const change of write.changes) {
        const kind = byKind.get(change._tag);
        if (kind) kind.push(change);
        else byKind.set(change._tag, [change]);
      }
    const statements: Array<ReturnType<Execute>> = [];
    for (const tag of order) {
      const changes = byKind.get(tag);
      if (changes === undefined) continue;
      for (const { bind, row } of (writers[tag] as ChangeWriter<Change>).statements) {
        const rows: Array<Cells> = [];
        // Every write of an account carries the same fence, which need be checked only once.
        for (const change of tag === "Fence" ? new Set(changes) : changes) {
          const cells = row(change);
          if (cells) rows.push(cells);
        }
        for (let at = 0; at < rows.length; at += MAX_ROWS_PER_STATEMENT) {
          statements.push(execute(...bind(rows.slice(at, at + MAX_ROWS_PER_STATEMENT))));
        }
      }
    }
    const applied = new Map<string, unknown>();
    const log = Effect.suspend(() => logWrites(execute, batch, applied));
    const { pipeline } = database.dialect;
    // Only the results say which inbound events were new. Other commits save a round trip by logging with the rest.
    const logLast = pipeline === undefined || byKind.has("InsertEvent");
    const note = (results: Rows): void => {
      for (const result of results) applied.set(String(result.id), result.status);
    };
    if (pipeline) (yield* pipeline(logLast ? statements : [...statements, log])).forEach(note);
    else for (const statement of statements) note(yield* statement);
    const conflicting = new Map<Write, Change>();
    for (const write of batch) {
      for (const change of write.changes) {
        const guard = writerOf(change).guard?.(change);
        if (guard !== undefined && !applied.has(guard)) conflicting.set(write, change);
      }
    }
    if (conflicting.size > 0) return yield* Effect.fail(new Conflicts(conflicting));
    if (logLast) yield* log;
    return applied;
  });

  const flush = (batch: ReadonlyArray<Write>): Effect.Effect<void> =>
    Effect.suspend(() => {
      if (batch.length === 0) return Effect.void;
      const transaction = database.transaction((execute) => apply(batch, execute));
      const answerAll = (result: Effect.Effect<CommitResult, StoreError>): Effect.Effect<void> =>
        Effect.sync(() => {
          for (const write of batch) write.answer(result);
        });
      return Effect.matchEffect(Effect.catchAllDefect(transaction, unstorable), {
        onSuccess: (applied) => {
          counts.commits++;
          return answerAll(Exit.succeed(applied));
        },
        onFailure: (error) => {
          if (error._tag === "Conflicts") {
            for (const [write, change] of error.conflicting) write.answer(new Conflict({ change: change._tag }));
            return flush(batch.filter((write) => !error.conflicting.has(write)));
          }
          if (isStoreOutage(error) || batch.length === 1) return answerAll(error);
          // One of the writes holds a bad value. Halving the batch finds it, and commits the others.
          const half = batch.length >> 1;
          return Effect.zipRight(flush(batch.slice(0, half)), flush(batch.slice(half)));
        },
      });
    });

  /** The last of a full disk's space is kept for the receipts and answers of work that was accepted already. */
  const withoutNewWork = (batch: ReadonlyArray<Write>): Effect.Effect<ReadonlyArray<Write>> =>
    Effect.map(
      Effect.orElseSucceed(database.isFull ?? Effect.succeed(false), () => false),
      (isFull) => {
        if (!isFull) return batch;
        for (const write of batch.filter(isNewWork)) write.answer(full());
        return batch.filter((write) => !isNewWork(write));
      },
    );

  const writeUntilClosed = Effect.gen(function* () {
    while (open || queue.length > 0) {
      yield* hasWork.await;
      yield* database.gather;
      committing = takeBatch();
      yield* flush(database.mayBeFull?.() ? yield* withoutNewWork(committing) : committing);
      committing = [];
      if (open && queue.length === 0) hasWork.unsafeClose();
    }
  });

  /** Callers wait uninterruptibly, so any that the writer left unanswered would hang, and shutdown with them. */
  const failWaitingWrites = Effect.sync(() => {
    open = false;
    for (const write of [...committing, ...queue.splice(0)]) write.answer(closed());
  });

  // A daemon, because it must outlive the fiber that opened the store and flush what is queued when the scope closes.
  const writer = yield* fatalOnFailure("store's writer", writeUntilClosed).pipe(
    Effect.ensuring(failWaitingWrites),
    Effect.forkDaemon,
  );

  yield* Effect.addFinalizer(() => {
    open = false;
    return Effect.zipRight(hasWork.open, Fiber.join(writer));
  });

  return {
    counts: () => ({ ...counts }),
    commit: (changes) =>
      uninterruptibleMask(() =>
        asyncOnce((answer) => {
          if (!open) return answer(closed());
          try {
            queue.push(new Write(changes, changes.map(rowOf), answer));
          } catch (defect) {
            return answer(unstorable(defect));
          }
          counts.writes++;
          hasWork.unsafeOpen();
        }),
      ),
  };
});

/** Binding a change to its statement throws only for a value of the wrong type, or one that JSON cannot hold. */
const unstorable = (defect: unknown): Effect.Effect<never, StoreError> =>
  new UnstorableRecord({
    message: `The store cannot hold this record: ${defect instanceof Error ? defect.message : defect}`,
  });
