import * as Cause from "effect/Cause";
import type * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import { constVoid } from "effect/Function";
import type * as Scope from "effect/Scope";
import { higherOf, PRIORITIES, type SendPriority } from "../../domain/intent/Priority.js";
import { isStoreOutage, type StoreError } from "../ports/store/StoreError.js";
import { makeFiberPool, type RunInPool } from "./FiberPool.js";
import { withCleanUp } from "./Finally.js";
import { monotonicMillis } from "./MonotonicTime.js";
import { delayAfter, restartBackoff } from "./Retry.js";
import { reportFailure } from "./Supervisor.js";
import { makeWaitingLanes, type WaitingLanes } from "./WaitingLanes.js";

/** Result of one drain: idle, run again now, or run again at this time. The wait itself is monotonic. */
export type LaneStep = "idle" | "more" | number;

export interface LanesOptions<Item> {
  /** What status and the log call a lane that has failed. */
  readonly name?: string;
  readonly accountId?: string;
  /** How many lanes of each priority run at once. It is read each time that a lane could start. */
  readonly capacity: number;
  /** `claimed` is an item that was stored already claimed. Without one, the lane reads its work from the store. */
  readonly drain: (key: string, claimed: Item | undefined) => Effect.Effect<LaneStep, StoreError>;
  /** Called when new work arrives for a lane that is running. */
  readonly onNudge?: (key: string) => Effect.Effect<void>;
  /** Called when work of a higher priority arrives for a lane that is running. */
  readonly onRaise?: (key: string) => void;
  /** For how many more milliseconds no lane can get anything done. Until then, none is started. */
  readonly blockedFor?: () => number;
  /** Called when new work arrives while the lanes are closed, so that the node that runs them can be told. */
  readonly elsewhere: (key: string, priority: SendPriority | undefined) => void;
}

/**
 * A lane is the queue of one conversation, drained by one fiber at a time. The work itself is in the store, so a lane
 * that is dropped from memory loses nothing: the `LaneFinder` finds it again. A lane has the priority of the most
 * urgent work in it, `normal` unless said otherwise. Each priority has its own slots, so none waits for another's.
 */
export interface Lanes<Item> {
  /** Lanes run until the scope closes. Critical work then gets `graceMs` to finish. */
  readonly open: (graceMs: number) => Effect.Effect<void, never, Scope.Scope>;
  readonly isOpen: () => boolean;
  /** Call before storing work. Returns true, and reserves the lane, if it was idle and `mayClaim` agreed. */
  readonly enter: (key: string, mayClaim: () => boolean, priority?: SendPriority) => boolean;
  /** Call after every `enter`, with its result, and with the item if it was stored claimed. */
  readonly leave: (key: string, reserved: boolean, claimed?: Item, priority?: SendPriority) => void;
  readonly wake: (key: string, priority?: SendPriority) => void;
  /** Starts a lane that was found in the store, unless it is known. Returns true if it is asleep, and stays so. */
  readonly offer: (key: string, priority: SendPriority) => boolean;
  /** Whether few lanes of this priority are queued. If not, `onRoom` is called once that changes. */
  readonly hasRoom: (priority: SendPriority, onRoom: () => void) => boolean;
  /** Whether a lane of this priority with work to do was dropped from memory since this was last asked. */
  readonly takeForgotten: (priority: SendPriority) => boolean;
  readonly has: (key: string) => boolean;
  /** The priority of a running lane. */
  readonly priorityOf: (key: string) => SendPriority;
  /** A drain says what it has read. Returns false if its slot is of a higher priority: it must then end with `more`. */
  readonly setPriority: (key: string, priority: SendPriority) => boolean;
  /** Whether work has arrived since the lane's current drain began. */
  readonly isDirty: (key: string) => boolean;
  /** Marks work that a clean shutdown waits for. */
  readonly critical: <A, E>(effect: Effect.Effect<A, E>) => Effect.Effect<A, E>;
  readonly criticalCount: () => number;
}

/** A running lane. */
interface Slot {
  /** The priority whose `capacity` it counts against. */
  readonly pool: SendPriority;
  priority: SendPriority;
  /** The highest priority among the work that has arrived since its drain began. */
  arrived: SendPriority | undefined;
  /** Taken by `enter`, and no fiber has been started for it yet. */
  reserved: boolean;
  dirty: boolean;
}

/** The state of open lanes, which is dropped whole when they close. A lane is running or waiting, never both. */
interface OpenLanes {
  readonly start: RunInPool<never>;
  readonly clock: Clock.Clock;
  readonly running: Map<string, Slot>;
  readonly slotsUsed: Record<SendPriority, number>;
  readonly waiting: WaitingLanes;
  /** How many drains of a lane have failed in a row. */
  readonly failures: Map<string, number>;
  readonly onRoom: Partial<Record<SendPriority, () => void>>;
  /** The one timer, for the next sleeping lane or the end of a block. */
  timer: { readonly at: number; readonly cancel: () => void } | undefined;
  critical: number;
  closing: boolean;
}

const MAX_FAILURES_REMEMBERED = 5000;
/** The `LaneFinder` adds to a queue only while it is shorter than this. */
const SHORT_QUEUE = 512;
const RETRY_AFTER_STORE_ERROR_MS = 1000;
/** A real timer cannot be longer than about 24 days. */
const LONGEST_SLEEP_MS = 2 ** 30;

export const makeLanes = <Item>(options: LanesOptions<Item>): Lanes<Item> => {
  const { name = "lane", accountId } = options;
  /** For each lane, how many callers are between `enter` and `leave`. */
  const writers = new Map<string, number>();
  let current: OpenLanes | undefined;

  const accepting = (): OpenLanes | undefined => (current?.closing ? undefined : current);

  const has = (key: string): boolean =>
    writers.has(key) ||
    (current !== undefined && (current.running.has(key) || current.waiting.priorityOf(key) !== undefined));

  const retryAfter = (lanes: OpenLanes, key: string, cause: Cause.Cause<StoreError>): Effect.Effect<LaneStep> => {
    const after = (ms: number): LaneStep => lanes.clock.unsafeCurrentTimeMillis() + ms;
    if (Cause.isFailType(cause) && isStoreOutage(cause.error)) {
      const logged = Effect.logError(`A ${name} cannot use the store, and will try again`, cause.error);
      return Effect.as(logged, after(RETRY_AFTER_STORE_ERROR_MS));
    }
    const failures = (lanes.failures.get(key) ?? 0) + 1;
    if (lanes.failures.size >= MAX_FAILURES_REMEMBERED) lanes.failures.clear();
    lanes.failures.set(key, failures);
    return Effect.map(
      Effect.zipRight(reportFailure(name, cause, accountId), delayAfter(restartBackoff, failures)),
      after,
    );
  };

  const takeSlot = (lanes: OpenLanes, key: string, priority: SendPriority, reserved: boolean): void => {
    lanes.running.set(key, { pool: priority, priority, arrived: undefined, reserved, dirty: false });
    lanes.slotsUsed[priority]++;
  };

  const run = (lanes: OpenLanes, key: string, claimed?: Item): void => {
    const drain = Effect.suspend(() => {
      // The count that `enter` took is held until here, where the drain can mark its own work as critical.
      if (claimed !== undefined) lanes.critical--;
      return options.drain(key, claimed);
    });
    lanes.start(drain, (exit) => {
      if (Exit.isSuccess(exit)) {
        lanes.failures.delete(key);
        return release(lanes, key, exit.value);
      }
      // Once the lanes have closed, this is not run.
      lanes.start(
        retryAfter(lanes, key, exit.cause),
        (wait) => Exit.isSuccess(wait) && release(lanes, key, wait.value),
      );
    });
  };

  const setTimer = (lanes: OpenLanes, at: number): void => {
    if (lanes.closing || (lanes.timer && lanes.timer.at <= at)) return;
    lanes.timer?.cancel();
    const sleep = Effect.sleep(Math.min(Math.max(1, at - monotonicMillis(lanes.clock)), LONGEST_SLEEP_MS));
    const cancel = lanes.start(sleep, (exit) => {
      if (Exit.isFailure(exit) || lanes.timer?.cancel !== cancel) return;
      lanes.timer = undefined;
      const next = lanes.waiting.queueDue(monotonicMillis(lanes.clock));
      if (next !== undefined) setTimer(lanes, next);
      for (const priority of PRIORITIES) startQueued(lanes, priority);
    });
    lanes.timer = { at, cancel };
  };

  const startQueued = (lanes: OpenLanes, priority: SendPriority): void => {
    if (lanes.closing || lanes.waiting.queuedAt(priority) === 0) return;
    const blockedFor = options.blockedFor?.() ?? 0;
    if (blockedFor > 0) {
      setTimer(lanes, monotonicMillis(lanes.clock) + blockedFor);
      return;
    }
    while (lanes.slotsUsed[priority] < options.capacity) {
      const key = lanes.waiting.dequeue(priority);
      if (key === undefined) break;
      takeSlot(lanes, key, priority, false);
      run(lanes, key);
    }
    if (lanes.waiting.queuedAt(priority) >= SHORT_QUEUE) return;
    lanes.onRoom[priority]?.();
    lanes.onRoom[priority] = undefined;
  };

  const schedule = (key: string, given: SendPriority | undefined): void => {
    const lanes = accepting();
    if (lanes === undefined) {
      options.elsewhere(key, given);
      return;
    }
    const priority = higherOf(lanes.waiting.priorityOf(key) ?? given ?? "normal", given);
    lanes.waiting.enqueue(key, priority);
    startQueued(lanes, priority);
  };

  /** Gives a lane's slot to the next in the queue. */
  const release = (lanes: OpenLanes, key: string, step: LaneStep): void => {
    const slot = lanes.running.get(key);
    if (slot === undefined) return;
    lanes.running.delete(key);
    lanes.slotsUsed[slot.pool]--;
    startQueued(lanes, slot.pool);
    if (step === "more" || slot.dirty) schedule(key, slot.priority);
    else if (step !== "idle") {
      const at = monotonicMillis(lanes.clock) + step - lanes.clock.unsafeCurrentTimeMillis();
      lanes.waiting.sleep(key, at, slot.priority);
      setTimer(lanes, at);
    }
  };

  /** Tells a running lane of work that it may not have read. */
  const nudge = (key: string, slot: Slot, priority: SendPriority | undefined): void => {
    const before = slot.priority;
    slot.priority = higherOf(before, priority);
    if (slot.priority !== before) options.onRaise?.(key);
    const { onNudge } = options;
    if (onNudge === undefined) return;
    accepting()?.start(
      Effect.catchAllCause(onNudge(key), (cause) => reportFailure(name, cause, accountId)),
      constVoid,
    );
  };

  const wake: Lanes<Item>["wake"] = (key, priority) => {
    const slot = current?.running.get(key);
    if (slot === undefined) return schedule(key, priority);
    slot.dirty = true;
    if (priority) slot.arrived = higherOf(priority, slot.arrived);
    nudge(key, slot, priority);
  };

  const finishCriticalWork = Effect.fnUntraced(function* (lanes: OpenLanes, graceMs: number): Effect.fn.Return<void> {
    lanes.closing = true;
    const deadline = monotonicMillis(lanes.clock) + graceMs;
    while (lanes.critical > 0 && monotonicMillis(lanes.clock) < deadline) yield* Effect.sleep(10);
  });

  return {
    has,
    wake,
    isOpen: () => accepting() !== undefined,
    isDirty: (key) => current?.running.get(key)?.dirty === true,
    criticalCount: () => current?.critical ?? 0,
    priorityOf: (key) => current?.running.get(key)?.priority ?? "normal",
    setPriority: (key, priority) => {
      const slot = current?.running.get(key);
      if (slot === undefined) return true;
      slot.priority = higherOf(priority, slot.arrived);
      return higherOf(slot.priority, slot.pool) === slot.priority;
    },
    takeForgotten: (priority) => current?.waiting.takeForgotten(priority, monotonicMillis(current.clock)) === true,
    hasRoom: (priority, onRoom) => {
      if (current === undefined || current.waiting.queuedAt(priority) < SHORT_QUEUE) return true;
      current.onRoom[priority] = onRoom;
      return false;
    },
    open: Effect.fnUntraced(function* (graceMs) {
      yield* Effect.addFinalizer(() =>
        Effect.sync(() => {
          current = undefined;
        }),
      );
      const lanes: OpenLanes = {
        start: yield* makeFiberPool(),
        clock: yield* Effect.clock,
        running: new Map(),
        slotsUsed: { high: 0, normal: 0, low: 0 },
        waiting: makeWaitingLanes(),
        failures: new Map(),
        onRoom: {},
        timer: undefined,
        critical: 0,
        closing: false,
      };
      current = lanes;
      yield* Effect.addFinalizer(() => finishCriticalWork(lanes, graceMs));
    }),
    enter: (key, mayClaim, priority = "normal") => {
      const lanes = accepting();
      const reserved = lanes !== undefined && !has(key) && lanes.slotsUsed[priority] < options.capacity && mayClaim();
      writers.set(key, (writers.get(key) ?? 0) + 1);
      if (reserved) {
        takeSlot(lanes, key, priority, true);
        lanes.critical++;
      }
      return reserved;
    },
    leave: (key, reserved, claimed, priority) => {
      const others = (writers.get(key) ?? 1) - 1;
      if (others === 0) writers.delete(key);
      else writers.set(key, others);
      const slot = current?.running.get(key);
      // A reservation is lost if the lanes were closed while its work was being stored.
      if (current === undefined || !reserved || !slot?.reserved) return wake(key, priority);
      slot.reserved = false;
      if (claimed !== undefined) return run(current, key, claimed);
      current.critical--;
      release(current, key, "more");
    },
    offer: (key, priority) => {
      const slot = current?.running.get(key);
      if (slot) nudge(key, slot, priority);
      else if (!has(key)) schedule(key, priority);
      else if (current) {
        current.waiting.raise(key, priority);
        startQueued(current, priority);
      }
      return current?.waiting.isSleeping(key) === true;
    },
    critical: (effect) => {
      let lanes: OpenLanes | undefined;
      return withCleanUp(
        () => {
          lanes = current;
          if (lanes) lanes.critical++;
          return effect;
        },
        () => lanes && lanes.critical--,
      );
    },
  };
};
