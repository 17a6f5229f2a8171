import * as Effect from "effect/Effect";
import type { LaneIndex } from "../ports/store/LaneIndex.js";
import type { Lanes } from "./Lanes.js";

/** One account's part in the sweep: it looks through the store for work that no lane knows of. */
export interface LaneFinder {
  readonly request: () => void;
  readonly run: Effect.Effect<never>;
}

/** Hundreds of lanes started at once would each take their first step before any took its last, so a pass starts slowly. */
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
  // A pass that fails is made up for by the next.
  return { request: () => requested.unsafeOpen(), run: Effect.forever(Effect.ignore(pass)) };
};
