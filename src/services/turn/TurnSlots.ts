// Shares an account's `maxConcurrentTurns` among its conversations, so that no sender or group can take them all.
import type { InboundMessage } from "../../domain/inbox/Inbound.js";

/** A slot belongs to a conversation, which runs one turn at a time. `message` says whose turn it is. */
export interface TurnSlots {
  /** True if the conversation now has a slot, or had one already. */
  readonly tryAcquire: (conversation: string, message: InboundMessage) => boolean;
  /** Joins the queue for a slot. The conversation has it by the time `onAcquired` is called. */
  readonly enqueue: (conversation: string, message: InboundMessage, onAcquired: () => void) => void;
  /** Gives up the conversation's slot, or its place in the queue. */
  readonly release: (conversation: string) => void;
  readonly queueLength: () => number;
  readonly isQueued: (conversation: string) => boolean;
  readonly clear: () => void;
}

interface Waiter {
  readonly owners: ReadonlyArray<string>;
  readonly onAcquired: () => void;
}

const ownersOf = ({ sender, target }: InboundMessage): ReadonlyArray<string> => [
  `sender ${sender.id}`,
  `chat ${target.parentId ?? target.id}`,
];

/**
 * A sender or a chat gets another slot only while it holds fewer than are free. Alone it can take half of them, and the
 * last free slot always goes to someone who has none.
 */
export const makeTurnSlots = (capacity: () => number): TurnSlots => {
  const holders = new Map<string, ReadonlyArray<string>>();
  const heldBy = new Map<string, number>();
  const queue = new Map<string, Waiter>();

  const count = (owners: ReadonlyArray<string>, change: 1 | -1): void => {
    for (const owner of owners) {
      const held = (heldBy.get(owner) ?? 0) + change;
      if (held === 0) heldBy.delete(owner);
      else heldBy.set(owner, held);
    }
  };

  const take = (conversation: string, owners: ReadonlyArray<string>): boolean => {
    const free = capacity() - holders.size;
    if (owners.some((owner) => (heldBy.get(owner) ?? 0) >= free)) return false;
    queue.delete(conversation);
    holders.set(conversation, owners);
    count(owners, 1);
    return true;
  };

  return {
    tryAcquire: (conversation, message) => holders.has(conversation) || take(conversation, ownersOf(message)),
    enqueue: (conversation, message, onAcquired) => {
      queue.set(conversation, { owners: ownersOf(message), onAcquired });
    },
    release: (conversation) => {
      queue.delete(conversation);
      const owners = holders.get(conversation);
      if (owners === undefined) return;
      holders.delete(conversation);
      count(owners, -1);
      for (const [next, waiter] of queue) {
        if (holders.size >= capacity()) break;
        if (take(next, waiter.owners)) waiter.onAcquired();
      }
    },
    queueLength: () => queue.size,
    isQueued: (conversation) => queue.has(conversation),
    clear: () => {
      for (const map of [holders, heldBy, queue]) map.clear();
    },
  };
};
