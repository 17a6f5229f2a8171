// Lets a running turn wait, for a person or for a model that is down, without holding a turn slot.
import * as Effect from "effect/Effect";
import * as FiberRef from "effect/FiberRef";
import type { InboundMessage } from "../../domain/inbox/Inbound.js";
import type { Deadlines } from "../runtime/Deadlines.js";
import type { TurnSlots } from "./TurnSlots.js";

export interface Wait {
  /** What the turn waits for, as operators read it: "an answer to its question". */
  readonly reason: string;
  /** The wait does not count against `turnTimeout`, so it needs a limit of its own. */
  readonly pausesTimeout?: boolean;
}

/** One running turn's slot and time limit. */
export interface TurnWaits {
  readonly during: <A, E, R>(wait: Wait, work: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>;
  /** What the turn is waiting for now, if anything. */
  readonly reason: () => string | undefined;
  /** Calls `onExpiry` once the turn has used `ms`, not counting waits that pause the time-out. */
  readonly startTimeout: (ms: number, onExpiry: () => void) => void;
  /** Opens when something may have arrived for the turn. Whoever waits on it closes it. */
  readonly news: () => Effect.Latch;
  readonly nudge: () => void;
  /** The turn is over: its time-out is cancelled, and it takes no slot again. */
  readonly close: () => void;
}

/** Set on the fiber that runs a turn, and so on the agent's fiber and every fiber that it forks. */
export const currentTurnWaits = FiberRef.unsafeMake<TurnWaits | undefined>(undefined);

/**
 * Runs `work` with the turn's slot given up, and queues for a slot afterwards. Later messages in the conversation still
 * wait for the turn. Outside a gateway's turn it only runs `work`.
 */
export const whileWaiting = <A, E, R>(wait: Wait, work: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  FiberRef.getWith(currentTurnWaits, (waits) => (waits ? waits.during(wait, work) : work));

export interface TurnWaitsOptions {
  readonly slots: TurnSlots;
  readonly conversation: string;
  readonly message: InboundMessage;
  readonly deadlines: Deadlines;
  /** Monotonic milliseconds. */
  readonly elapsed: () => number;
  /** Gives up whatever else the turn holds that others wait for. */
  readonly onWait: () => void;
}

export const makeTurnWaits = (options: TurnWaitsOptions): TurnWaits => {
  const { slots, conversation, message, deadlines, elapsed } = options;
  const waits: Array<Wait> = [];
  let hasSlot: Effect.Latch | undefined;
  let news: Effect.Latch | undefined;
  let closed = false;
  let timeout: { left: number; readonly onExpiry: () => void } | undefined;
  let timer: { readonly since: number; readonly cancel: () => void } | undefined;
  let awaitsSlot = false;

  const syncTimer = (): void => {
    const runs = !closed && !awaitsSlot && !waits.some((wait) => wait.pausesTimeout);
    if (timeout === undefined || runs === (timer !== undefined)) return;
    if (timer) {
      timer.cancel();
      timeout.left -= elapsed() - timer.since;
    }
    timer = runs ? { since: elapsed(), cancel: deadlines.after(timeout.left, timeout.onExpiry) } : undefined;
  };

  const resume = (): void => {
    awaitsSlot = false;
    hasSlot?.unsafeOpen();
    syncTimer();
  };

  const begin = (wait: Wait): void => {
    if (closed) return;
    waits.push(wait);
    awaitsSlot = false;
    slots.release(conversation);
    options.onWait();
    syncTimer();
  };

  const end = (wait: Wait): Effect.Effect<void> => {
    if (closed) return Effect.void;
    waits.splice(waits.indexOf(wait), 1);
    // Waits that overlap share one slot, which is taken again when the last of them ends.
    if (waits.length > 0) return Effect.sync(syncTimer);
    if (slots.tryAcquire(conversation, message)) return Effect.sync(resume);
    awaitsSlot = true;
    syncTimer();
    hasSlot ??= Effect.unsafeMakeLatch();
    hasSlot.unsafeClose();
    slots.enqueue(conversation, message, resume);
    return hasSlot.await;
  };

  return {
    during: (wait, work) =>
      Effect.acquireUseRelease(
        Effect.sync(() => begin(wait)),
        () => work,
        () => end(wait),
      ),
    reason: () => (awaitsSlot ? "a turn slot" : waits[0]?.reason),
    startTimeout: (left, onExpiry) => {
      timeout = { left, onExpiry };
      syncTimer();
    },
    news: () => (news ??= Effect.unsafeMakeLatch()),
    nudge: () => news?.unsafeOpen(),
    close: () => {
      closed = true;
      resume();
    },
  };
};
