import type * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import { PRIORITIES, type SendPriority } from "../../domain/intent/Priority.js";
import type { DeliveryFailure } from "../../domain/message/Failure.js";
import type { MessageTarget } from "../../domain/message/Message.js";
import type { Budget } from "../ports/Adapter.js";
import type { Deadlines } from "./Deadlines.js";
import { monotonicMillis } from "./MonotonicTime.js";

/** How many calls of a budget each kind of call must leave unused, for more important kinds. */
const HEADROOM = { final: 0, preview: 1, typing: 2 } as const;
export type CallKind = keyof typeof HEADROOM;

/**
 * Paces one account by its channel's declared budgets, and by any retry-after that the platform has given. It takes and
 * gives epoch milliseconds, but keeps monotonic time.
 */
export interface RateLimiter {
  /** Takes a permit if there is one now, and no send is queued for it. */
  readonly tryTake: (target: MessageTarget, kind: CallKind) => boolean;
  /** Queues for a permit. `priority` is asked whenever a permit is given out, since it can rise during the wait. */
  readonly take: (target: MessageTarget, priority: () => SendPriority) => Effect.Effect<void>;
  /** A lane holds its slot while it waits in `take`. If too many threads of one chat do, this says when to try again. */
  readonly crowdedUntil: (target: MessageTarget, priority: SendPriority) => number | undefined;
  /** Whether a send to this target would have to queue for a permit. */
  readonly isPaced: (target: MessageTarget) => boolean;
  /** Whether so many sends wait for permits that more would only join them. */
  readonly isBackedUp: () => boolean;
  /** When the platform's retry-after ends, or 0 if there is none. Without a target, that of the whole account. */
  readonly blockedUntil: (target?: MessageTarget) => number;
  /** `previews` blocks the whole account's previews and typing, and no send. */
  readonly block: (target: MessageTarget, scope: DeliveryFailure["scope"] | "previews", until: number) => void;
}

interface Waiter {
  readonly priority: () => SendPriority;
  readonly grant: () => void;
}

/** The sends that wait for one budget, in the order in which they came. */
interface PermitQueue {
  readonly waiters: Set<Waiter>;
  /** How many permits in a row went to a higher priority while this one waited. */
  readonly passedOver: Record<SendPriority, number>;
}

/** A priority that has been passed over this often gets the next permit, so that bulk work still advances. */
const MAX_PASSED_OVER: Readonly<Record<SendPriority, number>> = { high: Infinity, normal: 4, low: 9 };
const MAX_QUEUED_PER_CHAT = 32;
const BACKED_UP_CHATS = 16;
const FORGET_ABOVE = 1024;

const nextWaiter = ({ waiters, passedOver }: PermitQueue): Waiter | undefined => {
  const first: Partial<Record<SendPriority, Waiter>> = {};
  for (const waiter of waiters) first[waiter.priority()] ??= waiter;
  const waiting = PRIORITIES.filter((priority) => first[priority]);
  const chosen = waiting.findLast((priority) => passedOver[priority] >= MAX_PASSED_OVER[priority]) ?? waiting[0];
  for (const priority of PRIORITIES) {
    passedOver[priority] = first[priority] && priority !== chosen ? passedOver[priority] + 1 : 0;
  }
  return chosen && first[chosen];
};

/** A map of times. Past times count as absent, and are removed when the map has grown. */
const makeTimes = (now: () => number): { get: (key: string) => number; raise: (key: string, time: number) => void } => {
  const times = new Map<string, number>();
  let limit = FORGET_ABOVE;
  return {
    get: (key) => times.get(key) ?? 0,
    raise: (key, time) => {
      times.set(key, Math.max(time, times.get(key) ?? 0));
      if (times.size <= limit) return;
      const past = now();
      for (const [other, at] of times) if (at <= past) times.delete(other);
      limit = FORGET_ABOVE + 2 * times.size;
    },
  };
};

export const makeRateLimiter = (
  allBudgetsOf: (target: MessageTarget) => ReadonlyArray<Budget>,
  clock: Clock.Clock,
  deadlines: Deadlines,
): RateLimiter => {
  const budgetsOf = (target: MessageTarget): ReadonlyArray<Budget> =>
    allBudgetsOf(target).filter((budget) => !budget.previewsOnly);
  const now = (): number => monotonicMillis(clock);
  const wallTime = (): number => clock.unsafeCurrentTimeMillis();
  const queues = new Map<string, PermitQueue>();
  /** By priority and chat. */
  const queuedInChat = new Map<string, number>();
  // For each budget, the time at which it will be full again.
  const fullAt = makeTimes(now);
  const blocks = makeTimes(now);
  let accountBlockedUntil = 0;
  let previewsBlockedUntil = 0;

  const waitFor = ({ key, intervalMs, burst }: Budget, headroom: number): number =>
    fullAt.get(key) - now() - Math.max(0, burst - 1 - headroom) * intervalMs;
  const isFree = (budget: Budget, headroom: number): boolean =>
    !queues.has(budget.key) && waitFor(budget, headroom) <= 0;
  const spend = ({ key, intervalMs }: Budget): void => fullAt.raise(key, Math.max(fullAt.get(key), now()) + intervalMs);

  const blockedUntil: RateLimiter["blockedUntil"] = (target) => {
    const until = Math.max(accountBlockedUntil, target ? blocks.get(target.id) : 0);
    const left = until === 0 ? 0 : until - now();
    return left > 0 ? wallTime() + left : 0;
  };

  /** Gives out the permits that there are, and sets a timer for the next. */
  const serve = (budget: Budget, queue: PermitQueue): void => {
    while (queue.waiters.size > 0) {
      const wait = waitFor(budget, HEADROOM.final);
      if (wait > 0) {
        deadlines.after(Math.ceil(wait), () => serve(budget, queue));
        return;
      }
      const waiter = nextWaiter(queue) as Waiter;
      queue.waiters.delete(waiter);
      spend(budget);
      waiter.grant();
    }
    queues.delete(budget.key);
  };

  const takeOne = (budget: Budget, priority: () => SendPriority): Effect.Effect<void> =>
    Effect.async((resume) => {
      if (isFree(budget, HEADROOM.final)) return resume(Effect.succeed(spend(budget)));
      const known = queues.get(budget.key);
      const queue = known ?? { waiters: new Set(), passedOver: { high: 0, normal: 0, low: 0 } };
      const waiter = { priority, grant: () => resume(Effect.void) };
      queue.waiters.add(waiter);
      queues.set(budget.key, queue);
      if (known === undefined) serve(budget, queue);
      return Effect.sync(() => queue.waiters.delete(waiter));
    });

  // One budget at a time, so that a send waiting for its conversation's budget takes nothing of the account's.
  const takeAll = Effect.fnUntraced(function* (
    target: MessageTarget,
    priority: () => SendPriority,
  ): Effect.fn.Return<void> {
    const budgets = budgetsOf(target);
    for (const budget of budgets) yield* takeOne(budget, priority);
    for (const { key, intervalMs } of budgets) fullAt.raise(key, now() + intervalMs);
  });

  const count = (chat: string, change: number): string => {
    const waiting = (queuedInChat.get(chat) ?? 0) + change;
    if (waiting === 0) queuedInChat.delete(chat);
    else queuedInChat.set(chat, waiting);
    return chat;
  };

  return {
    blockedUntil,
    block: (target, scope, until) => {
      const at = now() + until - wallTime();
      if (scope === "account") accountBlockedUntil = Math.max(accountBlockedUntil, at);
      else if (scope === "previews") previewsBlockedUntil = Math.max(previewsBlockedUntil, at);
      else blocks.raise(target.id, at);
    },
    isBackedUp: () => queuedInChat.size >= BACKED_UP_CHATS,
    isPaced: (target) => !budgetsOf(target).every((budget) => isFree(budget, HEADROOM.final)),
    tryTake: (target, kind) => {
      if (kind !== "final" && previewsBlockedUntil > now()) return false;
      const budgets = kind === "preview" ? allBudgetsOf(target) : budgetsOf(target);
      if (blockedUntil(target) > 0 || !budgets.every((budget) => isFree(budget, HEADROOM[kind]))) return false;
      budgets.forEach(spend);
      return true;
    },
    crowdedUntil: (target, priority) => {
      if ((queuedInChat.get(`${priority} ${target.id}`) ?? 0) < MAX_QUEUED_PER_CHAT) return undefined;
      const slowest = Math.max(1, ...budgetsOf(target).map(({ intervalMs }) => intervalMs));
      return wallTime() + Math.ceil((slowest * MAX_QUEUED_PER_CHAT) / 2);
    },
    take: (target, priority) =>
      Effect.acquireUseRelease(
        Effect.sync(() => count(`${priority()} ${target.id}`, 1)),
        () => takeAll(target, priority),
        (chat) => Effect.sync(() => count(chat, -1)),
      ),
  };
};
