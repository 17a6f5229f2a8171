// A lookup that goes back by this machine's time would miss its part, and call it absent, if this clock were ahead.
import * as Effect from "effect/Effect";
import type { HttpResponse } from "../services/ports/transport/Http.js";

export interface ServerClock {
  /** Learns the difference from an answer's Date header. */
  readonly observe: (answer: HttpResponse) => void;
  /** A time by the server's clock that is surely before this one by ours. */
  readonly before: (time: number) => number;
}

/** For a header that is missing, or comes from a proxy with a clock of its own. */
const MARGIN_MS = 10 * 60_000;

export const makeServerClock: Effect.Effect<ServerClock> = Effect.map(Effect.clock, (clock) => {
  let aheadMs = 0;
  return {
    // The most ever seen, since this clock may have been put right after the time in question.
    observe: ({ headers }) => {
      aheadMs = Math.max(aheadMs, clock.unsafeCurrentTimeMillis() - Date.parse(headers.date ?? "") || 0);
    },
    before: (time) => Math.max(0, time - aheadMs - MARGIN_MS),
  };
});
