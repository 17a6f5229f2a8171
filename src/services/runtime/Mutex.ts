import * as Effect from "effect/Effect";
import { afterExit, withCleanUp } from "./Finally.js";
import { asyncOnce, uninterruptibleMask } from "./Regions.js";

/** Runs its effects one at a time, in the order in which they came. */
export type Mutex = <A, E, R>(work: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>;

interface Ticket {
  wake: ((turn: Effect.Effect<void>) => void) | undefined;
}

/** Effect's semaphore does not keep that order: a newcomer can take the permit ahead of fibers that are waiting. */
export const makeMutex = (): Mutex => {
  const line = new Set<Ticket>();
  const holder = (): Ticket | undefined => line.values().next().value;
  const turnOf = (ticket: Ticket): Effect.Effect<void> =>
    asyncOnce((wake) => {
      if (holder() === ticket) wake(Effect.void);
      else ticket.wake = wake;
    });
  return (work) =>
    uninterruptibleMask((restore) => {
      const ticket: Ticket = { wake: undefined };
      const inTurn = line.add(ticket).size === 1 ? work : Effect.zipRight(turnOf(ticket), work);
      return afterExit(restore(inTurn), () => {
        line.delete(ticket);
        holder()?.wake?.(Effect.void);
      });
    });
};

/** A mutex for each key, which exists only while it is in use. */
export const makeKeyedMutex = (): (<A, E, R>(key: string, work: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>) => {
  const locks = new Map<string, { readonly mutex: Mutex; users: number }>();
  return (key, work) =>
    withCleanUp(
      () => {
        const lock = locks.get(key) ?? { mutex: makeMutex(), users: 0 };
        lock.users++;
        locks.set(key, lock);
        return lock.mutex(work);
      },
      () => {
        const lock = locks.get(key);
        if (lock && --lock.users === 0) locks.delete(key);
      },
    );
};
