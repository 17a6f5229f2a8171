// Group commit: one fiber gathers the writes of all others into a transaction, with a statement for each kind of change.

import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Fiber from "effect/Fiber";
import type * as Scope from "effect/Scope";
import type { Change, Changes } from "../../services/ports/store/Change.js";
import { Conflict, isStoreOutage, StoreError, UnstorableRecord } from "../../services/ports/store/StoreError.js";
import { lean } from "../../services/runtime/Lean.js";
import type { DatabaseService, Execute } from "./Database.js";
import { logWrites } from "./SqlEventLog.js";
import type { ChangeWriter, ChangeWriters } from "./Statement.js";

/** The status that each inserted or updated row of a commit was given, by id. */
export type Applied = ReadonlyMap<string, unknown>;

export interface JournalService {
  /** Succeeds once the changes are synced. A write cannot be withdrawn, so waiting for it cannot be interrupted. */
  readonly commit: (changes: Changes) => Effect.Effect<Applied, StoreError | Conflict>;
  /** Totals since the store was opened: writes asked for, and the synced transactions that carried them. */
  readonly counts: () => { readonly writes: number; readonly commits: number };
}

export class Journal extends Context.Tag("waybill/Journal")<Journal, JournalService>() {}

interface Write {
  readonly changes: Changes;
  readonly answer: (result: Effect.Effect<Applied, StoreError | Conflict>) => void;
}

/** Undoes a transaction in which some writes' guards failed, so that the others can be committed without them. */
class Refusals {
  readonly _tag = "Refusals";
  constructor(readonly refused: ReadonlyMap<Write, Change>) {}
}

const MAX_WRITES_PER_COMMIT = 512;
/** SQLite takes 32,766 parameters in a statement. */
const MAX_ROWS_PER_STATEMENT = 2048;
const closed = (): StoreError => new StoreError({ message: "The store is closed" });

export const makeJournal = Effect.fnUntraced(function* (
  database: DatabaseService,
  writers: ChangeWriters,
): Effect.fn.Return<JournalService, never, Scope.Scope> {
  const writerOf = (change: Change): ChangeWriter<Change> => writers[change._tag] as ChangeWriter<Change>;
  const rowOf = (change: Change): string | undefined => writerOf(change).touches?.(change);
  const order = Object.keys(writers) as ReadonlyArray<Change["_tag"]>;
  const hasWork = yield* Effect.makeLatch(false);
  const counts = { writes: 0, commits: 0 };
  // One array for good: an abandoned one in the old generation would keep its writes from the young collector.
  const queue: Array<Write> = [];
  let open = true;

  const takeBatch = (): ReadonlyArray<Write> => {
    const batch: Array<Write> = [];
    const later: Array<Write> = [];
    const touched = new Set<string | undefined>();
    const isTouched = (row: string | undefined): boolean => row !== undefined && touched.has(row);
    for (const write of queue.splice(0, MAX_WRITES_PER_COMMIT)) {
      const rows = write.changes.map(rowOf);
      (rows.some(isTouched) ? later : batch).push(write);
      for (const row of rows) touched.add(row);
    }
    queue.unshift(...later);
    return batch;
  };

  const apply = Effect.fnUntraced(function* (
    batch: ReadonlyArray<Write>,
    execute: Execute,
  ): Effect.fn.Return<Applied, StoreError | Refusals> {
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
        const rows = changes.map(row).filter((cells) => cells !== undefined);
        for (let at = 0; at < rows.length; at += MAX_ROWS_PER_STATEMENT) {
          statements.push(execute(...bind(rows.slice(at, at + MAX_ROWS_PER_STATEMENT))));
        }
      }
    }
    const applied = new Map<string, unknown>();
    const log = Effect.suspend(() => logWrites(execute, batch, (id) => applied.has(id)));
    // Only the results say which inbound events were new. Other commits save a round trip by logging with the rest.
    const logLast = byKind.has("InsertEvent");
    if (!logLast) statements.push(log);
    for (const results of yield* database.dialect.pipeline?.(statements) ?? Effect.all(statements)) {
      for (const result of results) applied.set(String(result.id), result.status);
    }
    const refused = new Map<Write, Change>();
    for (const write of batch) {
      for (const change of write.changes) {
        const guard = writerOf(change).guard?.(change);
        if (guard !== undefined && !applied.has(guard)) refused.set(write, change);
      }
    }
    if (refused.size > 0) return yield* Effect.fail(new Refusals(refused));
    if (logLast) yield* log;
    return applied;
  });

  const flush = (batch: ReadonlyArray<Write>): Effect.Effect<void> =>
    Effect.suspend(() => {
      if (batch.length === 0) return Effect.void;
      const transaction = database.transaction((execute) => apply(batch, execute));
      const answerAll = (result: Effect.Effect<Applied, StoreError>): Effect.Effect<void> =>
        Effect.sync(() => {
          for (const write of batch) write.answer(result);
        });
      return Effect.matchEffect(Effect.catchAllDefect(transaction, unwritable), {
        onSuccess: (applied) => {
          counts.commits++;
          return answerAll(Exit.succeed(applied));
        },
        onFailure: (error) => {
          if (error._tag === "Refusals") {
            for (const [write, change] of error.refused) write.answer(new Conflict({ change: change._tag }));
            return flush(batch.filter((write) => !error.refused.has(write)));
          }
          if (isStoreOutage(error) || batch.length === 1) return answerAll(error);
          const half = batch.length >> 1;
          return Effect.zipRight(flush(batch.slice(0, half)), flush(batch.slice(half)));
        },
      });
    });

  const writer = yield* Effect.gen(function* () {
    while (open || queue.length > 0) {
      yield* hasWork.await;
      yield* database.gather;
      yield* flush(takeBatch());
      if (open && queue.length === 0) hasWork.unsafeClose();
    }
  }).pipe(Effect.forkDaemon, lean);

  yield* Effect.addFinalizer(() => {
    open = false;
    return Effect.zipRight(hasWork.open, Fiber.join(writer));
  });

  return {
    counts: () => ({ ...counts }),
    commit: (changes) =>
      Effect.uninterruptible(
        Effect.async((answer) => {
          if (!open) return answer(closed());
          counts.writes++;
          queue.push({ changes, answer });
          hasWork.unsafeOpen();
        }),
      ),
  };
});

/** A defect here is a value that cannot be serialised, such as a cycle in an adapter's receipt. */
const unwritable = (defect: unknown): Effect.Effect<never, StoreError> =>
  new UnstorableRecord({
    message: `The store cannot hold this record: ${defect instanceof Error ? defect.message : defect}`,
  });
