// Limits on the bytes of inbound files that the whole process holds at once.
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { whileWaiting } from "../Waiting.js";

const MIB = 1024 * 1024;

export interface FileBudget {
  /** Waits until there is room, holding no turn slot meanwhile. The bytes are given back when the scope closes. */
  readonly reserve: (bytes: number) => Effect.Effect<void, never, Scope.Scope>;
}

/** One reservation counts for a quarter at most, so that no single turn can shut out the others. */
const makeFileBudget = (capacity: number): FileBudget => {
  const semaphore = Effect.unsafeMakeSemaphore(capacity);
  let reserved = 0;
  return {
    reserve: (bytes) =>
      Effect.uninterruptibleMask((restore) => {
        const permits = Math.ceil(Math.min(Math.max(bytes, 1), capacity / 4));
        const release = Effect.suspend(() => {
          reserved -= permits;
          return semaphore.release(permits);
        });
        const take = Effect.flatMap(restore(semaphore.take(permits)), () => {
          reserved += permits;
          return Effect.addFinalizer(() => release);
        });
        const wait = { reason: "room for its files", pausesTimeout: true };
        return reserved + permits <= capacity ? take : whileWaiting(wait, take);
      }),
  };
};

/** A turn reserves `disk` first and `memory` once, and waits for neither while it holds `downloads`, so turns cannot deadlock. */
export interface FileBudgetsService {
  /** Temporary files, until their turn ends. */
  readonly disk: FileBudget;
  /** Files that are in memory briefly: a download until it is on disk, or a document while its text is read. */
  readonly downloads: FileBudget;
  /** Files that an agent has asked for as bytes, until its turn ends. */
  readonly memory: FileBudget;
}

export const makeFileBudgets = (): FileBudgetsService => ({
  disk: makeFileBudget(2048 * MIB),
  downloads: makeFileBudget(128 * MIB),
  memory: makeFileBudget(256 * MIB),
});

export class FileBudgets extends Context.Reference<FileBudgets>()("waybill/FileBudgets", {
  defaultValue: makeFileBudgets,
}) {}
