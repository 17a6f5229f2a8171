// Anyone can send a request with a wrong secret, so that is reported only when it keeps happening, and not each time.

const REFUSALS_IN_A_ROW = 5;
const REPORT_EVERY_MS = 60_000;

export interface RefusalCounter {
  /** Counts a refusal. If it is time to report, gives how many there have been in a row, and since when. */
  readonly refused: (now: number) => { readonly count: number; readonly since: number } | undefined;
  /** Starts the count again. Returns true if a report may be showing, which should then be cleared. */
  readonly accepted: () => boolean;
}

export const makeRefusalCounter = (): RefusalCounter => {
  let [count, since] = [0, 0];
  let reportedAt = Number.NEGATIVE_INFINITY;
  // True at first, since an earlier process may have reported it.
  let mayBeShown = true;
  return {
    refused: (now) => {
      if (++count === 1) since = now;
      if (count < REFUSALS_IN_A_ROW || Math.abs(now - reportedAt) < REPORT_EVERY_MS) return undefined;
      [reportedAt, mayBeShown] = [now, true];
      return { count, since };
    },
    accepted: () => {
      const wasShown = mayBeShown;
      count = 0;
      mayBeShown = false;
      return wasShown;
    },
  };
};
