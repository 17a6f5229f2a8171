// A queue between a connection and its source. It is bounded in bytes, and slows the connection rather than drop events.
import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import * as Schedule from "effect/Schedule";
import type * as Scope from "effect/Scope";
import { estimateBytes } from "../domain/EstimateBytes.js";
import type { InboundEvent } from "../domain/inbox/Inbound.js";
import type { Receiver } from "../services/ports/Receive.js";

const MAX_BYTES = 16 * 1024 * 1024;
/** The memory of an entry's own objects, so that empty items fill the queue too. */
const ENTRY_BYTES = 512;
const MAX_BATCH = 256;
const DRAIN_MS = 2000;

export interface Pausable {
  pause(): unknown;
  resume(): unknown;
}

/** It has one reader. */
export interface EventQueue<A> {
  /** Waits while the queue is full. */
  readonly offer: (item: A) => Effect.Effect<void>;
  /** For a library's callback, which cannot wait. Its `socket` is paused for as long as the queue is full. */
  readonly push: (item: A, socket: Pausable | null | undefined) => void;
  readonly take: Effect.Effect<A>;
  /** Waits for at least one item. */
  readonly takeBatch: Effect.Effect<ReadonlyArray<A>>;
  /** Whatever is left, without waiting. A paused socket stays paused. */
  readonly takeRest: () => ReadonlyArray<A>;
}

export const makeEventQueue = <A>(): EventQueue<A> => {
  const entries: Array<{ readonly item: A; readonly bytes: number }> = [];
  const [hasItems, hasRoom] = [Effect.unsafeMakeLatch(false), Effect.unsafeMakeLatch(true)];
  let usedBytes = 0;
  let paused: Pausable | null | undefined;

  const push: EventQueue<A>["push"] = (item, socket) => {
    const bytes = ENTRY_BYTES + estimateBytes(item);
    entries.push({ item, bytes });
    usedBytes += bytes;
    if (usedBytes >= MAX_BYTES) {
      hasRoom.unsafeClose();
      paused = socket ?? paused;
      socket?.pause();
    }
    hasItems.unsafeOpen();
  };

  const remove = (count: number): ReadonlyArray<A> => {
    const taken = entries.splice(0, count);
    for (const { bytes } of taken) usedBytes -= bytes;
    if (entries.length === 0) hasItems.unsafeClose();
    if (usedBytes < MAX_BYTES) {
      paused?.resume();
      paused = undefined;
      hasRoom.unsafeOpen();
    }
    return taken.map(({ item }) => item);
  };

  return {
    push,
    offer: (item) => hasRoom.whenOpen(Effect.sync(() => push(item, undefined))),
    take: hasItems.whenOpen(Effect.sync(() => remove(1)[0] as A)),
    takeBatch: hasItems.whenOpen(Effect.sync(() => remove(MAX_BATCH))),
    takeRest: () => {
      paused = undefined;
      return remove(entries.length);
    },
  };
};

/**
 * `accept` for events that the platform will never send again. While the gateway can hold no more, it waits, so the
 * source's queue fills and later events stay at the platform.
 */
export const acceptOrWait = (
  { accept }: Pick<Receiver, "accept">,
  events: ReadonlyArray<InboundEvent>,
): Effect.Effect<void> =>
  Effect.ignore(
    Effect.retry(
      Effect.suspend(() => accept(events)),
      Schedule.spaced("1 second"),
    ),
  );

/** Gives `storeRest` two seconds when the source ends, for events that were acknowledged and are still in its queue. */
export const drainOnStop = (storeRest: Effect.Effect<unknown, unknown>): Effect.Effect<void, never, Scope.Scope> =>
  Effect.addFinalizer(() =>
    storeRest.pipe(
      Effect.interruptible,
      Effect.timeout(DRAIN_MS),
      Effect.ignore,
      // The source's own fiber may have been interrupted, which would end the work at once.
      Effect.forkDaemon,
      Effect.flatMap(Fiber.await),
    ),
  );
