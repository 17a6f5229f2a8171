// The lanes that have work and are not running: those queued for a slot, and those that sleep until a time.
import { higherOf, PRIORITIES, type SendPriority } from "../../domain/intent/Priority.js";
import { makeTimerQueue } from "./TimerQueue.js";

/** A lane is in at most one queue, or asleep. Times are monotonic. */
export interface WaitingLanes {
  readonly priorityOf: (key: string) => SendPriority | undefined;
  readonly queuedAt: (priority: SendPriority) => number;
  readonly isSleeping: (key: string) => boolean;
  /** A lane that is queued at this priority already keeps its place. */
  readonly enqueue: (key: string, priority: SendPriority) => void;
  readonly dequeue: (priority: SendPriority) => string | undefined;
  readonly sleep: (key: string, until: number, priority: SendPriority) => void;
  /** Raises the priority of a lane that is known, without waking it. */
  readonly raise: (key: string, priority: SendPriority) => void;
  /** Queues the lanes whose time has come. Returns the time of the next. */
  readonly queueDue: (now: number) => number | undefined;
  /** Whether a lane of this priority that was forgotten has work by now. It says so once. */
  readonly takeForgotten: (priority: SendPriority, now: number) => boolean;
}

/** Past these, a lane is forgotten and found again in the store. A sleeping lane takes about 150 bytes. */
const MAX_QUEUED = 5000;
const MAX_SLEEPING = 250_000;

export const makeWaitingLanes = (): WaitingLanes => {
  const queues = { high: new Set<string>(), normal: new Set<string>(), low: new Set<string>() };
  const sleeping = makeTimerQueue<SendPriority>();
  const forgottenDueAt = { high: Infinity, normal: Infinity, low: Infinity };

  const priorityOf: WaitingLanes["priorityOf"] = (key) =>
    sleeping.get(key)?.value ?? PRIORITIES.find((priority) => queues[priority].has(key));

  const forget = (priority: SendPriority, dueAt: number): void => {
    forgottenDueAt[priority] = Math.min(forgottenDueAt[priority], dueAt);
  };

  const enqueue: WaitingLanes["enqueue"] = (key, priority) => {
    if (queues[priority].has(key)) return;
    sleeping.delete(key);
    for (const other of PRIORITIES) queues[other].delete(key);
    if (queues[priority].size < MAX_QUEUED) queues[priority].add(key);
    else forget(priority, -Infinity);
  };

  return {
    priorityOf,
    enqueue,
    queuedAt: (priority) => queues[priority].size,
    isSleeping: (key) => sleeping.get(key) !== undefined,
    dequeue: (priority) => {
      const key = queues[priority].values().next().value;
      if (key !== undefined) queues[priority].delete(key);
      return key;
    },
    sleep: (key, until, priority) =>
      sleeping.size() < MAX_SLEEPING ? sleeping.set(key, until, priority) : forget(priority, until),
    raise: (key, priority) => {
      const [known, timer] = [priorityOf(key), sleeping.get(key)];
      if (known === undefined || higherOf(known, priority) === known) return;
      if (timer) sleeping.set(key, timer.at, priority);
      else enqueue(key, priority);
    },
    queueDue: (now) => {
      for (let next = sleeping.earliest(); next; next = sleeping.earliest()) {
        if (next.at > now) return next.at;
        enqueue(next.key, next.value);
      }
      return undefined;
    },
    takeForgotten: (priority, now) => {
      if (forgottenDueAt[priority] > now) return false;
      forgottenDueAt[priority] = Infinity;
      return true;
    },
  };
};
