// Holds events that were acknowledged before the store took them, and stores them in order.
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { estimateBytes } from "../../domain/EstimateBytes.js";
import { StoreError } from "../ports/store/StoreError.js";
import { untilStored } from "../runtime/Retry.js";
import { restartOnFailure } from "../runtime/Supervisor.js";

export interface EventBuffer<Batch> {
  readonly isEmpty: () => boolean;
  /** Waits until the batches that are here now are stored. It fails if that takes long, so the store must be down. */
  readonly flushed: Effect.Effect<void, StoreError>;
  /** Gives an effect that waits until the batch is stored. It fails at once if the buffer is full. */
  readonly add: (batch: Batch) => Effect.Effect<Effect.Effect<void>, StoreError>;
}

const MIB = 1024 * 1024;
const MAX_BYTES = 16 * MIB;
/** The memory of an entry's own objects, so that empty batches fill the buffer too. */
const ENTRY_BYTES = 512;
const FLUSH_WAIT_MS = 2000;

export const makeEventBuffer = Effect.fnUntraced(function* <Batch>(
  accountId: string,
  store: (batch: Batch) => Effect.Effect<void, StoreError>,
): Effect.fn.Return<EventBuffer<Batch>, never, Scope.Scope> {
  const scope = yield* Effect.scope;
  const entries: Array<{ batch: Batch; bytes: number; stored: Deferred.Deferred<void> }> = [];
  let usedBytes = 0;

  const flush = Effect.gen(function* () {
    for (let next = entries[0]; next; next = entries[0]) {
      yield* untilStored(store(next.batch));
      Deferred.unsafeDone(next.stored, Effect.void);
      usedBytes -= next.bytes;
      entries.shift();
    }
  });

  // The platform will not send these again, so shutdown tries once more to store them.
  yield* Effect.addFinalizer(() => Effect.ignore(Effect.forEach(entries, ({ batch }) => store(batch))));

  const add = Effect.fnUntraced(function* (batch: Batch): Effect.fn.Return<Effect.Effect<void>, StoreError> {
    const bytes = ENTRY_BYTES + estimateBytes(batch);
    if (entries.length > 0 && usedBytes + bytes > MAX_BYTES) {
      return yield* new StoreError({ message: `${MAX_BYTES / MIB} MiB of events are waiting for the store already` });
    }
    const stored = yield* Deferred.make<void>();
    usedBytes += bytes;
    if (entries.push({ batch, bytes, stored }) === 1) {
      yield* Effect.forkIn(restartOnFailure("event buffer", flush, accountId), scope);
    }
    return Deferred.await(stored);
  }, Effect.uninterruptible);

  const flushed = Effect.timeoutFail(
    Effect.suspend(() => entries.at(-1)?.stored ?? Effect.void),
    {
      duration: FLUSH_WAIT_MS,
      onTimeout: () => new StoreError({ message: "Earlier events are still waiting for the store" }),
    },
  );

  return { isEmpty: () => entries.length === 0, flushed, add };
});
