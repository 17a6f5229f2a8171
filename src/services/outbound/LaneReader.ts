// Reads a send lane's queue from the store in windows whose bytes are counted, and keeps the lane's priority true.
import * as Effect from "effect/Effect";
import type { DurableSendIntent } from "../../domain/intent/Intent.js";
import { higherOf, priorityOf, type SendPriority } from "../../domain/intent/Priority.js";
import { inBackground } from "../ports/store/BackgroundReads.js";
import { IntentStore, type LaneFront } from "../ports/store/IntentStore.js";
import type { Conflict, StoreError } from "../ports/store/StoreError.js";
import { withCleanUp } from "../runtime/Finally.js";
import type { LaneStep, Lanes } from "../runtime/Lanes.js";
import { SendMemory } from "./SendMemory.js";

type Intent = DurableSendIntent;
type Failure = StoreError | Conflict;

export interface LaneSender {
  /** Takes one intent as far as it can go. Gives what the lane must wait for, if anything. */
  readonly deliver: (intent: Intent) => Effect.Effect<LaneStep | undefined, Failure>;
  /** Runs when the stored queue has been read to its end. */
  readonly atEnd: (key: string) => Effect.Effect<LaneStep, Failure>;
  /** The first of the lane's intents that are not in the store. While there is one, a store outage does not stop the lane. */
  readonly firstUnstored: (key: string) => Intent | undefined;
}

export interface LaneReader {
  readonly drain: (key: string) => Effect.Effect<LaneStep, Failure>;
  /** Whether the lane may keep this intent in memory from its acceptance on. */
  readonly hasRoomFor: (intent: Intent) => boolean;
  /** Counts an intent that is in memory already, while `work` runs. */
  readonly holding: <A, E>(intent: Intent, work: Effect.Effect<A, E>) => Effect.Effect<A, E>;
  /** A lane that waits for memory starts again, at its new priority. One whose read is queued reads at once. */
  readonly onRaise: (key: string) => void;
}

/** At most `limit` intents, each of at most `maxBytes`. */
interface Window {
  readonly limit: number;
  readonly maxBytes: number;
}

/** A larger intent is read alone, once there is room for it. */
const SMALL_BYTES = 4096;
/** The first read is short, since the head may be waiting to retry. */
const SHORT: Window = { limit: 2, maxBytes: SMALL_BYTES };
const LONG: Window = { limit: 32, maxBytes: SMALL_BYTES };
/** After this many, the lane gives its slot to the next. */
const SENDS_PER_DRAIN = 32;
const NOTHING: LaneFront = { intents: [] };

/** Close to its stored size: the text is in the message, and again in its parts. */
export const estimatedBytes = ({ message }: Intent): number => 1024 + 2 * (message.body?.text?.length ?? 0);

const bytesOf = ({ limit, maxBytes }: Window): number => limit * maxBytes;

export const makeLaneReader = Effect.fnUntraced(function* (
  accountId: string,
  lanes: () => Lanes<Intent>,
  sender: LaneSender,
): Effect.fn.Return<LaneReader, never, IntentStore> {
  const store = yield* IntentStore;
  const memory = yield* SendMemory;
  const holders = { high: `high ${accountId}`, normal: `normal ${accountId}`, low: `low ${accountId}` };
  const waitingForMemory = new Map<string, () => void>();
  const waitingToRead = new Map<string, () => void>();
  const holderOf = (key: string): string => holders[lanes().priorityOf(key)];

  const atLanePriority = <A>(key: string, read: Effect.Effect<A, StoreError>): Effect.Effect<A, StoreError> =>
    lanes().priorityOf(key) === "high"
      ? read
      : withCleanUp(
          () => inBackground(read, (hurry) => waitingToRead.set(key, hurry)),
          () => waitingToRead.delete(key),
        );

  /** A reply behind bulk sends in its own conversation lends them its priority, since they must leave first. */
  const priorityIn = (key: string, { intents }: LaneFront, more: boolean): Effect.Effect<SendPriority, StoreError> => {
    const unstored = sender.firstUnstored(key);
    const read = intents.map(priorityOf).reduce(higherOf, unstored ? priorityOf(unstored) : "low");
    return more && read !== "high"
      ? Effect.map(atLanePriority(key, store.highestPriority(accountId, key)), (stored) => higherOf(read, stored))
      : Effect.succeed(read);
  };

  /** Gives the lane's next step, or the window to read next and how many intents this one had. */
  const drainWindow = Effect.fnUntraced(function* (
    key: string,
    { limit, maxBytes }: Window,
  ): Effect.fn.Return<LaneStep | { readonly next: Window; readonly count: number }, Failure> {
    const read = atLanePriority(key, store.front(accountId, key, limit, maxBytes));
    const front = yield* sender.firstUnstored(key) ? Effect.orElseSucceed(read, () => NOTHING) : read;
    const { intents, nextBytes } = front;
    const more = intents.length === limit || nextBytes !== undefined;
    const hasWork = more || intents.length > 0 || sender.firstUnstored(key) !== undefined;
    if (hasWork && !lanes().setPriority(key, yield* priorityIn(key, front, more))) return "more";
    for (const intent of intents) {
      const wait = yield* sender.deliver(intent);
      if (wait !== undefined) return wait;
    }
    if (!more) return yield* sender.atEnd(key);
    if (nextBytes !== undefined) return { next: { limit: 1, maxBytes: nextBytes }, count: intents.length };
    // Long windows only save queries, so they are not used when memory is getting short.
    const long = maxBytes === SMALL_BYTES && memory.hasRoom(holderOf(key), 4 * bytesOf(LONG));
    return { next: long ? LONG : SHORT, count: intents.length };
  });

  return {
    drain: Effect.fnUntraced(function* (key) {
      for (let window = SHORT, count = 0; count < SENDS_PER_DRAIN; ) {
        const work = Effect.suspend(() => {
          waitingForMemory.delete(key);
          return drainWindow(key, window);
        });
        const result = yield* memory.hold(holderOf(key), bytesOf(window), work, (giveUp) =>
          waitingForMemory.set(key, giveUp),
        );
        if (typeof result !== "object") return result ?? "more";
        window = result.next;
        count += result.count;
      }
      return "more";
    }),
    hasRoomFor: (intent) => memory.hasRoom(holders[priorityOf(intent)], estimatedBytes(intent)),
    holding: (intent, work) => {
      let free: () => void;
      return withCleanUp(
        () => {
          free = memory.take(holders[priorityOf(intent)], estimatedBytes(intent));
          return work;
        },
        () => free(),
      );
    },
    onRaise: (key) => {
      waitingToRead.get(key)?.();
      waitingForMemory.get(key)?.();
      waitingForMemory.delete(key);
    },
  };
});
