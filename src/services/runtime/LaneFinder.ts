import * as Effect from "effect/Effect";
import { constFalse } from "effect/Function";
import { PRIORITIES, type SendPriority } from "../../domain/intent/Priority.js";
import { inBackground } from "../ports/store/BackgroundReads.js";
import type { SendLaneIndex } from "../ports/store/IntentStore.js";
import type { LaneIndex } from "../ports/store/LaneIndex.js";
import type { StoreError } from "../ports/store/StoreError.js";
import type { Lanes } from "./Lanes.js";
import { monotonicMillis } from "./MonotonicTime.js";

/** Looks through the store for an account's conversations that have work and no lane, and starts their lanes. */
export interface LaneFinder {
  /** Asks for a pass at full speed, because work is likely to be found. */
  readonly request: () => void;
  /** Asks for a pass in case a wake-up was lost. It is slow where many lanes are asleep, so that they cost no CPU. */
  readonly recheck: () => void;
  readonly run: Effect.Effect<never>;
}

/** A walk through the conversations that have work of one priority. */
interface Pass {
  after: string;
  pageSize: number;
  /** The monotonic time before which its next page is not read. */
  notBefore: number;
  slow: boolean;
}

/** Pages start small. If hundreds of lanes started together, none would finish its first send until all had begun one. */
const FIRST_PAGE = 8;
const FULL_PAGE = 256;
const RAMP_PAUSE_MS = 25;
const PAUSE_PER_SLEEPING_LANE_MS = 2;

export const makeLaneFinder = <Item>(
  accountId: string,
  store: LaneIndex<Item> & Partial<Pick<SendLaneIndex, "conversationsAt">>,
  lanes: Lanes<Item>,
  canWork: () => boolean,
  isBackedUp: () => boolean = constFalse,
): LaneFinder => {
  const { conversationsAt } = store;
  const priorities: ReadonlyArray<SendPriority> = conversationsAt ? PRIORITIES : ["normal"];
  const passes = new Map<SendPriority, Pass>();
  /** The passes that begin once the current one of their priority has ended, and whether each may be slow. */
  const requested = new Map<SendPriority, { readonly slow: boolean }>();
  const changed = Effect.unsafeMakeLatch(false);
  const signal = (): void => changed.unsafeOpen();

  const requestPass = (priority: SendPriority, slow: boolean): void => {
    requested.set(priority, { slow: slow && requested.get(priority)?.slow !== false });
    const pass = passes.get(priority);
    if (pass?.slow && !slow) Object.assign(pass, { slow, notBefore: 0 });
    signal();
  };

  const beginPasses = Effect.gen(function* () {
    const beginning = [...requested].filter(([priority]) => !passes.has(priority));
    for (const [priority, { slow }] of beginning) {
      requested.delete(priority);
      passes.set(priority, { after: "", pageSize: FIRST_PAGE, notBefore: 0, slow });
    }
    // Most accounts have no work when they start, and one query shows that.
    if (beginning.length > 1 && (yield* store.conversationsWithWork(accountId, "", 1)).length === 0) passes.clear();
  });

  const readPage = Effect.fnUntraced(function* (
    priority: SendPriority,
    pass: Pass,
    now: number,
  ): Effect.fn.Return<void, StoreError> {
    const { after, pageSize } = pass;
    const read =
      conversationsAt?.(accountId, priority, after, pageSize) ??
      store.conversationsWithWork(accountId, after, pageSize);
    // It queues behind the reads that earlier pages started, so that a slow store slows the pass.
    const page = yield* priority === "high" ? read : inBackground(read);
    const sleeping = page.filter((conversation) => lanes.offer(conversation, priority)).length;
    const last = page[pageSize - 1];
    if (last === undefined) return void passes.delete(priority);
    const pause = pass.slow ? sleeping * PAUSE_PER_SLEEPING_LANE_MS : 0;
    pass.notBefore = now + Math.max(pause, pageSize < FULL_PAGE ? RAMP_PAUSE_MS : 0);
    // Lanes that would only wait for the rate limit are started gradually, or a reply would queue behind their reads.
    const gradually = priority !== "high" && sleeping === 0 && isBackedUp();
    pass.pageSize = gradually ? FIRST_PAGE : Math.min(pageSize * 2, FULL_PAGE);
    pass.after = last;
  });

  /** Reads a page of each pass that can go on, or else waits until one can. */
  const round = Effect.gen(function* () {
    changed.unsafeClose();
    if (!canWork()) {
      passes.clear();
      requested.clear();
    }
    yield* beginPasses;
    const now = monotonicMillis(yield* Effect.clock);
    let next = Infinity;
    for (const [priority, pass] of passes) {
      if (!lanes.hasRoom(priority, signal)) continue;
      next = Math.min(next, pass.notBefore);
      if (pass.notBefore <= now) yield* readPage(priority, pass, now);
    }
    if (next > now) yield* next === Infinity ? changed.await : Effect.timeoutOption(changed.await, next - now);
  });

  return {
    request: () => priorities.forEach((priority) => requestPass(priority, false)),
    recheck: () => priorities.forEach((priority) => requestPass(priority, !lanes.takeForgotten(priority))),
    // If the store is down, the passes go on at the next sweep.
    run: Effect.forever(Effect.catchAll(round, () => changed.await)),
  };
};
