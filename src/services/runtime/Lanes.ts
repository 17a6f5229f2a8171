import * as Cause from "effect/Cause";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import type * as Fiber from "effect/Fiber";
import * as FiberId from "effect/FiberId";
import * as FiberSet from "effect/FiberSet";
import type * as Scope from "effect/Scope";
import { isStoreOutage, type StoreError } from "../ports/store/StoreError.js";
import { delayAfter, restartBackoff } from "./Retry.js";
import { reportFailure } from "./Supervisor.js";

/** Result of one drain: idle, run again now, or run again at this time. */
export type LaneStep = "idle" | "more" | number;

export interface LanesOptions<Item> {
  /** What status and the log call a lane that has failed. */
  readonly name?: string;
  readonly accountId?: string;
  /** How many lanes run at once. */
  readonly capacity: number;
  /** `claimed` is an item that was stored already claimed. Without one, the lane reads its work from the store. */
  readonly drain: (key: string, claimed: Item | undefined) => Effect.Effect<LaneStep, StoreError>;
  /** Called when new work arrives for a lane that is running. */
  readonly onNudge?: (key: string) => Effect.Effect<void>;
  /** Called when new work arrives while the lanes are closed, so that the node that runs them can be told. */
  readonly elsewhere: (key: string) => void;
}

/**
 * A lane is the queue of one conversation, drained by one fiber at a time. The work itself is in the store, so a lane
 * that is dropped from memory loses nothing: the sweep finds it again.
 */
export interface Lanes<Item> {
  /** Lanes run until the scope closes. Critical work then gets `graceMs` to finish. */
  readonly open: (graceMs: number) => Effect.Effect<void, never, Scope.Scope>;
  readonly isOpen: () => boolean;
  /** Call before storing work. Returns true, and reserves the lane, if it was idle and `mayClaim` agreed. */
  readonly enter: (key: string, mayClaim: () => boolean) => boolean;
  /** Call after every `enter`, with its result, and with the item if it was stored claimed. */
  readonly leave: (key: string, reserved: boolean, claimed?: Item) => void;
  readonly wake: (key: string) => void;
  /** Starts a lane that the sweep found, unless it is known. Blocks while many lanes are queued for a slot. */
  readonly offer: (key: string) => Effect.Effect<void>;
  readonly has: (key: string) => boolean;
  /** Whether work has arrived since the lane's current drain began. */
  readonly isDirty: (key: string) => boolean;
  /** Marks work that a clean shutdown waits for. */
  readonly critical: <A, E>(effect: Effect.Effect<A, E>) => Effect.Effect<A, E>;
  readonly criticalCount: () => number;
}

/** A lane that holds one of the `capacity` slots. */
interface Slot {
  /** Taken by `enter`, and no fiber has been started for it yet. */
  reserved: boolean;
  dirty: boolean;
}

/** The state of open lanes, which is dropped whole when they close. A lane is in at most one of the three collections. */
interface OpenLanes {
  readonly fork: <A>(effect: Effect.Effect<A>) => Fiber.RuntimeFiber<A>;
  readonly clock: Clock.Clock;
  readonly running: Map<string, Slot>;
  readonly queued: Set<string>;
  readonly sleeping: Map<string, Fiber.RuntimeFiber<void>>;
  /** How many drains of a lane have failed in a row. */
  readonly failures: Map<string, number>;
  /** Open while the queue is short enough for the sweep to add to it. */
  readonly hasRoom: Effect.Latch;
  critical: number;
  closing: boolean;
}

/** Past this many, waiting lanes are left to the sweep, so memory does not grow with the backlog. */
const MAX_REMEMBERED = 5000;
const RETRY_AFTER_STORE_ERROR_MS = 1000;

export const makeLanes = <Item>(options: LanesOptions<Item>): Lanes<Item> => {
  const { capacity, name = "lane", accountId } = options;
  /** For each lane, how many callers are between `enter` and `leave`. */
  const writers = new Map<string, number>();
  let current: OpenLanes | undefined;

  const accepting = (): OpenLanes | undefined => (current?.closing ? undefined : current);

  const has = (key: string): boolean =>
    writers.has(key) ||
    (current !== undefined && (current.running.has(key) || current.queued.has(key) || current.sleeping.has(key)));

  const retryAfter = (lanes: OpenLanes, key: string, cause: Cause.Cause<StoreError>): Effect.Effect<LaneStep> => {
    const after = (ms: number): LaneStep => lanes.clock.unsafeCurrentTimeMillis() + ms;
    if (Cause.isFailType(cause) && isStoreOutage(cause.error)) {
      const logged = Effect.logError(`A ${name} cannot use the store, and will try again`, cause.error);
      return Effect.as(logged, after(RETRY_AFTER_STORE_ERROR_MS));
    }
    const failures = (lanes.failures.get(key) ?? 0) + 1;
    if (lanes.failures.size >= MAX_REMEMBERED) lanes.failures.clear();
    lanes.failures.set(key, failures);
    return Effect.map(
      Effect.zipRight(reportFailure(name, cause, accountId), delayAfter(restartBackoff, failures)),
      after,
    );
  };

  const run = (lanes: OpenLanes, key: string, slot: Slot, claimed?: Item): void => {
    lanes.running.set(key, slot);
    const drain = Effect.suspend(() => {
      // The count that `enter` took is held until here, where the drain can mark its own work as critical.
      if (claimed !== undefined) lanes.critical--;
      return options.drain(key, claimed);
    });
    const supervised = Effect.matchCauseEffect(drain, {
      onFailure: (cause) => retryAfter(lanes, key, cause),
      onSuccess: (step) => {
        lanes.failures.delete(key);
        return Effect.succeed(step);
      },
    });
    lanes.fork(supervised).addObserver((exit) => Exit.isSuccess(exit) && release(lanes, key, exit.value));
  };

  const schedule = (key: string): void => {
    const lanes = accepting();
    if (lanes === undefined) {
      options.elsewhere(key);
      return;
    }
    const timer = lanes.sleeping.get(key);
    if (lanes.sleeping.delete(key)) timer?.unsafeInterruptAsFork(FiberId.none);
    if (lanes.running.size < capacity && lanes.queued.size === 0) run(lanes, key, { reserved: false, dirty: false });
    else if (lanes.queued.size < MAX_REMEMBERED) lanes.queued.add(key);
  };

  const sleepUntil = (lanes: OpenLanes, key: string, time: number): void => {
    if (lanes.closing || lanes.sleeping.size >= MAX_REMEMBERED) return;
    const timer = lanes.fork(Effect.sleep(Math.max(1, time - lanes.clock.unsafeCurrentTimeMillis())));
    lanes.sleeping.set(key, timer);
    timer.addObserver(() => lanes.sleeping.get(key) === timer && !lanes.closing && schedule(key));
  };

  /** Gives a lane's slot to the next in the queue. */
  const release = (lanes: OpenLanes, key: string, step: LaneStep): void => {
    const dirty = lanes.running.get(key)?.dirty;
    lanes.running.delete(key);
    for (const next of lanes.queued) {
      if (lanes.running.size >= capacity || lanes.closing) break;
      lanes.queued.delete(next);
      run(lanes, next, { reserved: false, dirty: false });
    }
    if (lanes.queued.size < capacity) lanes.hasRoom.unsafeOpen();
    if (step === "more" || dirty) schedule(key);
    else if (step !== "idle") sleepUntil(lanes, key, step);
  };

  const nudge = (key: string): void => {
    const { onNudge } = options;
    if (onNudge === undefined) return;
    accepting()?.fork(Effect.catchAllCause(onNudge(key), (cause) => reportFailure(name, cause, accountId)));
  };

  const wake = (key: string): void => {
    const slot = current?.running.get(key);
    if (slot === undefined) schedule(key);
    else {
      slot.dirty = true;
      nudge(key);
    }
  };

  const finishCriticalWork = Effect.fnUntraced(function* (lanes: OpenLanes, graceMs: number): Effect.fn.Return<void> {
    lanes.closing = true;
    const deadline = (yield* Clock.currentTimeMillis) + graceMs;
    while (lanes.critical > 0 && (yield* Clock.currentTimeMillis) < deadline) yield* Effect.sleep(10);
  });

  return {
    has,
    wake,
    isOpen: () => accepting() !== undefined,
    isDirty: (key) => current?.running.get(key)?.dirty === true,
    criticalCount: () => current?.critical ?? 0,
    open: Effect.fnUntraced(function* (graceMs) {
      const hasRoom = yield* Effect.makeLatch(true);
      yield* Effect.addFinalizer(() => {
        current = undefined;
        return hasRoom.open;
      });
      const fork = yield* Effect.interruptible(FiberSet.makeRuntime());
      const lanes: OpenLanes = {
        // A fiber that began at once could finish at once too, and start the next lane on the same stack.
        fork: (effect) => fork(effect, { immediate: false }),
        clock: yield* Effect.clock,
        running: new Map(),
        queued: new Set(),
        sleeping: new Map(),
        failures: new Map(),
        hasRoom,
        critical: 0,
        closing: false,
      };
      current = lanes;
      yield* Effect.addFinalizer(() => finishCriticalWork(lanes, graceMs));
    }),
    enter: (key, mayClaim) => {
      const lanes = accepting();
      const reserved = lanes !== undefined && !has(key) && lanes.running.size < capacity && mayClaim();
      writers.set(key, (writers.get(key) ?? 0) + 1);
      if (reserved) {
        lanes.running.set(key, { reserved, dirty: false });
        lanes.critical++;
      }
      return reserved;
    },
    leave: (key, reserved, claimed) => {
      const others = (writers.get(key) ?? 1) - 1;
      if (others === 0) writers.delete(key);
      else writers.set(key, others);
      const slot = current?.running.get(key);
      // A reservation is lost if the lanes were closed while its work was being stored.
      if (current === undefined || !reserved || !slot?.reserved) return wake(key);
      slot.reserved = false;
      if (claimed !== undefined) return run(current, key, slot, claimed);
      current.critical--;
      release(current, key, "more");
    },
    offer: (key) =>
      Effect.suspend(() => {
        if (!has(key)) wake(key);
        else if (current?.running.has(key)) nudge(key);
        if (current === undefined || current.queued.size < capacity) return Effect.void;
        current.hasRoom.unsafeClose();
        return current.hasRoom.await;
      }),
    critical: (effect) =>
      Effect.uninterruptibleMask((restore) => {
        const lanes = current;
        if (lanes === undefined) return restore(effect);
        lanes.critical++;
        return Effect.flatMap(Effect.exit(restore(effect)), (exit) => {
          lanes.critical--;
          return exit;
        });
      }),
  };
};
