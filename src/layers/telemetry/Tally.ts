// What this process has seen end, counted as it happens. Every event passes here, so it is plain arithmetic.
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { isWork } from "../../domain/inbox/InboxRecord.js";
import { isSettled } from "../../domain/intent/Intent.js";
import { Events } from "../../services/runtime/Events.js";

export const DELAY_BOUNDS_MS: ReadonlyArray<number> = [5, 25, 100, 250, 1000, 2500, 10_000, 60_000, 600_000, Infinity];

export interface AccountTally {
  /** By the status that they ended in. */
  readonly sends: Record<string, number>;
  readonly events: Record<string, number>;
  possibleDuplicates: number;
  /** How many fell under each bound, and not under the one before. */
  readonly delays: Array<number>;
  delaySumMs: number;
}

export type Tally = ReadonlyMap<string, AccountTally>;

export const emptyTally = (): AccountTally => ({
  sends: { sent: 0, failed: 0, cancelled: 0, held: 0 },
  events: { done: 0, dropped: 0, context: 0, held: 0, failed: 0, dead: 0 },
  possibleDuplicates: 0,
  delays: DELAY_BOUNDS_MS.map(() => 0),
  delaySumMs: 0,
});

const addOne = <Key extends PropertyKey>(counts: Record<Key, number>, key: Key): void => {
  counts[key]++;
};

export const keepTally: Effect.Effect<Tally, never, Events | Scope.Scope> = Effect.gen(function* () {
  const tally = new Map<string, AccountTally>();
  const of = (account: string): AccountTally => {
    const counts = tally.get(account) ?? emptyTally();
    tally.set(account, counts);
    return counts;
  };
  yield* (yield* Events).listen((event) => {
    if (event.type === "inbox" && !isWork(event.record)) addOne(of(event.record.accountId).events, event.record.status);
    if (event.type !== "intent" || !isSettled(event.intent)) return;
    const { accountId, held, status, possibleDuplicate, createdAt, updatedAt, trail } = event.intent;
    const counts = of(accountId);
    addOne(counts.sends, held ? "held" : status);
    if (status !== "sent") return;
    // A scheduled send is late only from the time that it asked for.
    const delay = Math.max(0, updatedAt - (trail[0]?.until ?? createdAt));
    addOne<number>(
      counts.delays,
      DELAY_BOUNDS_MS.findIndex((bound) => delay <= bound),
    );
    counts.delaySumMs += delay;
    if (possibleDuplicate) counts.possibleDuplicates++;
  });
  return tally;
});
