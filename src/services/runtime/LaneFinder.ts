import * as Effect from "effect/Effect";
import type { LaneIndex } from "../ports/store/LaneIndex.js";
import type { Lanes } from "./Lanes.js";

/** Looks through the store for an account's conversations that have work and no lane, and starts their lanes. */
export interface LaneFinder {
  readonly request: () => void;
  readonly run: Effect.Effect<never>;
}

/** Pages start small. If hundreds of lanes started together, none would finish its first send until all had begun one. */
const FIRST_PAGE = 8;
const FULL_PAGE = 256;
const RAMP_PAUSE_MS = 25;

export const makeLaneFinder = <Item>(
  accountId: string,
  store: LaneIndex<Item>,
  lanes: Lanes<Item>,
  canWork: () => boolean,
): LaneFinder => {
  const requested = Effect.unsafeMakeLatch(false);
  const pass = Effect.gen(function* () {
    yield* requested.await;
    requested.unsafeClose();
    let after: string | undefined = "";
    for (let size = FIRST_PAGE; after !== undefined && canWork(); size = Math.min(size * 2, FULL_PAGE)) {
      const page: ReadonlyArray<string> = yield* store.conversationsWithWork(accountId, after, size);
      for (const conversation of page) yield* lanes.offer(conversation);
      after = page[size - 1];
      if (after !== undefined && size < FULL_PAGE) yield* Effect.sleep(RAMP_PAUSE_MS);
    }
  });
  // If the store is down, the next sweep requests another pass.
  return { request: () => requested.unsafeOpen(), run: Effect.forever(Effect.ignore(pass)) };
};
