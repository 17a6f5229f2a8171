// Tracks clock skew. If our clock is ahead, a history lookup by our time would miss a part and wrongly call it absent.
import * as Effect from "effect/Effect";
import type { HttpResponse } from "../services/ports/transport/Http.js";

export interface ServerClock {
  /** Learns the difference from an answer's Date header. */
  readonly observe: (answer: HttpResponse) => void;
  /** Converts our time to a server time that is certainly not later. */
  readonly before: (time: number) => number;
}

/** For a header that is missing, or comes from a proxy with a clock of its own. */
const MARGIN_MS = 10 * 60_000;

export const makeServerClock: Effect.Effect<ServerClock> = Effect.map(Effect.clock, (clock) => {
  let aheadMs = 0;
  return {
    // Keeps the largest skew seen, since our clock may have been corrected after the time in question.
    observe: ({ headers }) => {
      aheadMs = Math.max(aheadMs, clock.unsafeCurrentTimeMillis() - Date.parse(headers.date ?? "") || 0);
    },
    before: (time) => Math.max(0, time - aheadMs - MARGIN_MS),
  };
});
