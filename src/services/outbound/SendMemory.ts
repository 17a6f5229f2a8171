// Bounds the bytes of waiting messages that all send lanes hold in memory together.
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";

/**
 * A holder is one priority of one account. It may hold as much as it leaves free, so a slow platform cannot take it all,
 * and one that holds nothing gets a message of any size while anything is free.
 */
export interface SendMemoryService {
  readonly hasRoom: (holder: string, bytes: number) => boolean;
  /** Counts bytes that are in memory already. Returns a function that frees them. */
  readonly take: (holder: string, bytes: number) => () => void;
  /**
   * Waits for room, and holds it while `work` runs. `onWait` gets a function that ends the wait early, and `work` is then
   * not run.
   */
  readonly hold: <A, E>(
    holder: string,
    bytes: number,
    work: Effect.Effect<A, E>,
    onWait: (giveUp: () => void) => void,
  ) => Effect.Effect<A | undefined, E>;
}

interface Waiter {
  readonly bytes: number;
  readonly grant: (free: () => void) => void;
}

/** As stored. On the heap, text takes up to twice as much. */
const LIMIT_BYTES = 32 * 2 ** 20;

export const makeSendMemory = (limit = LIMIT_BYTES): SendMemoryService => {
  const held = new Map<string, number>();
  const waiting = new Map<string, Set<Waiter>>();
  let used = 0;

  const fits = (holder: string, bytes: number): boolean => {
    const own = held.get(holder);
    return own === undefined ? used < limit : own + bytes <= limit - used;
  };
  const hasRoom: SendMemoryService["hasRoom"] = (holder, bytes) => !waiting.has(holder) && fits(holder, bytes);

  const count = (holder: string, bytes: number): void => {
    const own = (held.get(holder) ?? 0) + bytes;
    if (own === 0) held.delete(holder);
    else held.set(holder, own);
    used += bytes;
  };

  const leaveQueue = (holder: string, waiter: Waiter): void => {
    const waiters = waiting.get(holder);
    if (waiters?.delete(waiter) && waiters.size === 0) waiting.delete(holder);
  };

  /** `last` has just freed memory, and is served after the others so that holders take turns. */
  const serve = (last: string): void => {
    const own = waiting.get(last);
    if (own && waiting.delete(last)) waiting.set(last, own);
    for (const [holder, waiters] of waiting) {
      if (used >= limit) return;
      for (const waiter of waiters) {
        if (!fits(holder, waiter.bytes)) break;
        leaveQueue(holder, waiter);
        waiter.grant(take(holder, waiter.bytes));
      }
    }
  };

  const take: SendMemoryService["take"] = (holder, bytes) => {
    count(holder, bytes);
    return () => {
      count(holder, -bytes);
      serve(holder);
    };
  };

  return {
    hasRoom,
    take,
    hold: <A, E>(holder: string, bytes: number, work: Effect.Effect<A, E>, onWait: (giveUp: () => void) => void) =>
      Effect.uninterruptibleMask((restore) => {
        // Set outside the fiber, so that room which is granted just as the fiber is interrupted is freed too.
        let free = hasRoom(holder, bytes) ? take(holder, bytes) : undefined;
        if (free) return Effect.ensuring(restore(work), Effect.sync(free));
        const decided = Effect.unsafeMakeLatch(false);
        const waiter: Waiter = {
          bytes,
          grant: (granted) => {
            free = granted;
            decided.unsafeOpen();
          },
        };
        const giveUp = (): void => {
          leaveQueue(holder, waiter);
          decided.unsafeOpen();
        };
        waiting.set(holder, (waiting.get(holder) ?? new Set<Waiter>()).add(waiter));
        onWait(giveUp);
        return Effect.ensuring(
          restore(
            Effect.flatMap(
              decided.await,
              (): Effect.Effect<A | undefined, E> => (free ? work : Effect.succeed(undefined)),
            ),
          ),
          Effect.sync(() => {
            giveUp();
            if (free) free();
            else serve(holder);
          }),
        );
      }),
  };
};

/** By default the gateways of a process share one, as they share its heap. */
export class SendMemory extends Context.Reference<SendMemory>()("waybill/SendMemory", {
  defaultValue: (): SendMemoryService => makeSendMemory(),
}) {}
