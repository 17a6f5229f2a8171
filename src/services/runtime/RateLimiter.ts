import type * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import type { DeliveryFailure } from "../../domain/message/Failure.js";
import type { MessageTarget } from "../../domain/message/Message.js";
import type { Budget } from "../ports/Adapter.js";
import { monotonicMillis } from "./MonotonicTime.js";

/** How many calls of a budget each priority must leave unused, for higher priorities. */
const HEADROOM = { final: 0, preview: 1, typing: 2 } as const;
export type Priority = keyof typeof HEADROOM;

/** Paces one account by its channel's declared budgets, and by any retry-after that the platform has given. */
export interface RateLimiter {
  /** Takes a permit if there is one now. */
  readonly tryTake: (target: MessageTarget, priority: Priority) => boolean;
  /** Queues for a permit. Previews and typing never queue, so they cannot get ahead of this. */
  readonly take: (target: MessageTarget) => Effect.Effect<void>;
  /** A lane holds its slot while it waits in `take`. If too many threads of one chat do, this says when to try again. */
  readonly crowdedUntil: (target: MessageTarget) => number | undefined;
  readonly blockedUntil: (target: MessageTarget) => number;
  readonly block: (target: MessageTarget, scope: DeliveryFailure["scope"], until: number) => void;
}

const MAX_QUEUED_PER_CHAT = 32;
const FORGET_ABOVE = 1024;

/** A map of times. Past times count as absent, and are removed when the map has grown. */
const makeTimes = (now: () => number): { get: (key: string) => number; raise: (key: string, time: number) => void } => {
  const times = new Map<string, number>();
  let limit = FORGET_ABOVE;
  return {
    get: (key) => times.get(key) ?? 0,
    raise: (key, time) => {
      times.set(key, Math.max(time, times.get(key) ?? 0));
      if (times.size <= limit) return;
      for (const [other, at] of times) if (at <= now()) times.delete(other);
      limit = FORGET_ABOVE + 2 * times.size;
    },
  };
};

export const makeRateLimiter = (
  budgetsOf: (target: MessageTarget) => ReadonlyArray<Budget>,
  clock: Clock.Clock,
): RateLimiter => {
  const now = (): number => monotonicMillis(clock);
  const wallTime = (): number => clock.unsafeCurrentTimeMillis();
  const queued = new Map<string, number>();
  // For each budget, the time at which it will be full again.
  const fullAt = makeTimes(now);
  const blocks = makeTimes(wallTime);
  let accountBlockedUntil = 0;

  const waitFor = ({ key, intervalMs, burst }: Budget, headroom: number): number =>
    fullAt.get(key) - now() - Math.max(0, burst - 1 - headroom) * intervalMs;
  const spend = ({ key, intervalMs }: Budget): void => fullAt.raise(key, Math.max(fullAt.get(key), now()) + intervalMs);
  const blockedUntil = (target: MessageTarget): number => Math.max(accountBlockedUntil, blocks.get(target.id));

  const count = ({ id }: MessageTarget, change: number): Effect.Effect<unknown> =>
    Effect.sync(() => {
      const waiting = (queued.get(id) ?? 0) + change;
      return waiting === 0 ? queued.delete(id) : queued.set(id, waiting);
    });

  // One budget at a time, so that a send waiting for its conversation's budget reserves nothing of the account's.
  const queue = Effect.fnUntraced(function* (target: MessageTarget): Effect.fn.Return<void> {
    const budgets = budgetsOf(target);
    for (const budget of budgets) {
      const wait = waitFor(budget, HEADROOM.final);
      spend(budget);
      if (wait > 0) yield* Effect.sleep(Math.ceil(wait));
    }
    for (const { key, intervalMs } of budgets) fullAt.raise(key, now() + intervalMs);
  });

  return {
    blockedUntil,
    block: (target, scope, until) => {
      if (scope === "account") accountBlockedUntil = Math.max(accountBlockedUntil, until);
      else blocks.raise(target.id, until);
    },
    tryTake: (target, priority) => {
      const budgets = budgetsOf(target);
      if (blockedUntil(target) > wallTime() || budgets.some((budget) => waitFor(budget, HEADROOM[priority]) > 0))
        return false;
      budgets.forEach(spend);
      return true;
    },
    crowdedUntil: (target) =>
      (queued.get(target.id) ?? 0) < MAX_QUEUED_PER_CHAT
        ? undefined
        : wallTime() +
          Math.ceil(Math.max(2, ...budgetsOf(target).map((budget) => waitFor(budget, HEADROOM.final))) / 2),
    take: (target) =>
      Effect.acquireUseRelease(
        count(target, 1),
        () => queue(target),
        () => count(target, -1),
      ),
  };
};
