import * as Cause from "effect/Cause";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import type * as Scope from "effect/Scope";
import type { StoreError } from "../ports/store/StoreError.js";
import { makeWorkers, type Workers } from "./Workers.js";

/** After a turn at its work, a lane has nothing more, has more now, or has more at a time. */
export type LaneStep = "idle" | "more" | number;

export interface LanesOptions<Item> {
  /** How many lanes work at once. */
  readonly capacity: number;
  /** `claimed` is an item that was stored already claimed; otherwise the lane reads the store. */
  readonly drain: (key: string, claimed: Item | undefined) => Effect.Effect<LaneStep, StoreError>;
  /** Told of new work in a lane that is working. */
  readonly onNudge?: (key: string) => Effect.Effect<void>;
  /** Told of new work while the lanes are not open here. */
  readonly elsewhere: (key: string) => void;
}

/** One fiber per conversation with work. The store is the mailbox: a lane that is forgotten is found by the sweep. */
export interface Lanes<Item> {
  /** Lanes work until the scope closes. Critical work then gets `graceMs` to finish. */
  readonly open: (graceMs: number) => Effect.Effect<void, never, Scope.Scope>;
  readonly isOpen: () => boolean;
  /** Says that work is about to be stored. True if the lane was idle and `mayClaim` agreed: it is then reserved. */
  readonly enter: (key: string, mayClaim: () => boolean) => boolean;
  /** Follows every `enter`, with its result, and with the item if it was stored claimed. */
  readonly leave: (key: string, reserved: boolean, claimed?: Item) => void;
  readonly wake: (key: string) => void;
  /** Starts a lane that the sweep found, unless it is known. It waits while many others wait for a place. */
  readonly offer: (key: string) => Effect.Effect<void>;
  readonly has: (key: string) => boolean;
  /** Work has come since the lane last began. */
  readonly isDirty: (key: string) => boolean;
  /** Marks work that a clean shutdown should not cut short. */
  readonly critical: <A, E>(effect: Effect.Effect<A, E>) => Effect.Effect<A, E>;
  readonly criticalCount: () => number;
}

interface Lane {
  /** Callers between `enter` and `leave`. */
  holders: number;
  /** It has a place: it is working, or reserved for a claim. */
  busy: boolean;
  dirty: boolean;
  /** Set while it sleeps, and calls that off. */
  timer: (() => void) | undefined;
}

/** Past this many, waiting lanes are left to the sweep, so memory does not follow the backlog. */
const MAX_REMEMBERED = 5000;
const RETRY_AFTER_ERROR_MS = 1000;

export const makeLanes = <Item>(options: LanesOptions<Item>, clock: Clock.Clock): Lanes<Item> => {
  const lanes = new Map<string, Lane>();
  const queued = new Set<string>();
  const room = Effect.unsafeMakeLatch(true);
  let workers: Workers | undefined;
  let closing = false;
  let busy = 0;
  let sleeping = 0;
  let critical = 0;
  // Claims whose worker has not begun, and so has not yet marked them critical.
  let handedOver = 0;

  const isOpen = (): boolean => workers !== undefined && !closing;

  const laneOf = (key: string): Lane => {
    const known = lanes.get(key);
    if (known) return known;
    const lane = { holders: 0, busy: false, dirty: false, timer: undefined };
    lanes.set(key, lane);
    return lane;
  };

  const forgetIfIdle = (key: string, lane: Lane): void => {
    if (lane.holders === 0 && !lane.busy && lane.timer === undefined && !queued.has(key)) lanes.delete(key);
  };

  const occupy = (lane: Lane): void => {
    lane.busy = true;
    busy++;
  };

  const cancelTimer = (lane: Lane): void => {
    if (lane.timer === undefined) return;
    lane.timer();
    lane.timer = undefined;
    sleeping--;
  };

  const failed = (cause: Cause.Cause<StoreError>): Effect.Effect<LaneStep> =>
    Effect.as(
      Effect.logError("A lane failed, and will start again", Cause.squash(cause)),
      clock.unsafeCurrentTimeMillis() + RETRY_AFTER_ERROR_MS,
    );

  const run = (key: string, lane: Lane, claimed: Item | undefined): void => {
    if (claimed === undefined) lane.dirty = false;
    else handedOver++;
    const work = Effect.suspend(() => {
      if (claimed !== undefined) handedOver--;
      return options.drain(key, claimed);
    });
    workers?.start(Effect.catchAllCause(work, failed), (exit) => Exit.isSuccess(exit) && vacate(key, lane, exit.value));
  };

  const schedule = (key: string, lane: Lane): void => {
    cancelTimer(lane);
    if (!isOpen()) options.elsewhere(key);
    else if (busy < options.capacity && queued.size === 0) {
      occupy(lane);
      run(key, lane, undefined);
    } else if (queued.size < MAX_REMEMBERED) queued.add(key);
  };

  const vacate = (key: string, lane: Lane, step: LaneStep): void => {
    if (!lane.busy) return;
    lane.busy = false;
    busy--;
    for (const next of queued) {
      if (busy >= options.capacity || !isOpen()) break;
      queued.delete(next);
      occupy(laneOf(next));
      run(next, laneOf(next), undefined);
    }
    if (queued.size < options.capacity) room.unsafeOpen();
    if (step === "more" || lane.dirty) schedule(key, lane);
    else if (step !== "idle" && isOpen() && sleeping < MAX_REMEMBERED) {
      sleeping++;
      const wait = Effect.sleep(Math.max(1, step - clock.unsafeCurrentTimeMillis()));
      lane.timer = workers?.start(wait, (exit) => Exit.isSuccess(exit) && wake(key));
    }
    forgetIfIdle(key, lane);
  };

  const nudge = (key: string): void => {
    if (options.onNudge && isOpen()) workers?.start(options.onNudge(key), () => {});
  };

  const wake = (key: string): void => {
    const lane = laneOf(key);
    lane.dirty = true;
    if (lane.busy) nudge(key);
    else schedule(key, lane);
    forgetIfIdle(key, lane);
  };

  const reset = (): void => {
    workers = undefined;
    queued.clear();
    busy = 0;
    sleeping = 0;
    handedOver = 0;
    for (const [key, lane] of lanes) {
      lane.busy = false;
      lane.timer = undefined;
      forgetIfIdle(key, lane);
    }
    room.unsafeOpen();
  };

  const finishCriticalWork = Effect.fnUntraced(function* (graceMs: number): Effect.fn.Return<void> {
    closing = true;
    const deadline = (yield* Clock.currentTimeMillis) + graceMs;
    while (critical + handedOver > 0 && (yield* Clock.currentTimeMillis) < deadline) yield* Effect.sleep(10);
  });

  return {
    isOpen,
    wake,
    open: Effect.fnUntraced(function* (graceMs) {
      yield* Effect.addFinalizer(() => Effect.sync(reset));
      workers = yield* makeWorkers;
      closing = false;
      yield* Effect.addFinalizer(() => finishCriticalWork(graceMs));
    }),
    enter: (key, mayClaim) => {
      const idle = !lanes.has(key);
      const lane = laneOf(key);
      lane.holders++;
      if (!idle || !isOpen() || busy >= options.capacity || !mayClaim()) return false;
      occupy(lane);
      critical++;
      return true;
    },
    leave: (key, reserved, claimed) => {
      const lane = laneOf(key);
      lane.holders--;
      if (reserved && claimed !== undefined && lane.busy) run(key, lane, claimed);
      else if (reserved && lane.busy) vacate(key, lane, "more");
      else wake(key);
      if (reserved) critical--;
    },
    offer: (key) =>
      Effect.suspend(() => {
        const lane = lanes.get(key);
        if (lane === undefined) wake(key);
        else if (lane.busy) nudge(key);
        if (queued.size < options.capacity) return Effect.void;
        room.unsafeClose();
        return room.await;
      }),
    has: (key) => lanes.has(key),
    isDirty: (key) => lanes.get(key)?.dirty === true,
    criticalCount: () => critical,
    critical: (effect) =>
      Effect.uninterruptibleMask((restore) => {
        critical++;
        return Effect.flatMap(Effect.exit(restore(effect)), (exit) => {
          critical--;
          return exit;
        });
      }),
  };
};
