// A webhook has no connection that could break, so an outage on the way to it shows only as silence. After a silence,
// history is read in case it was one.
import * as Effect from "effect/Effect";
import { DeliveryError } from "../../sdk/index.js";
import type { WebApi } from "./api.js";

/** Slack's last retry comes after five minutes, so an event can be lost only in a longer silence. */
const SUSPICIOUS_SILENCE_MS = 4 * 60_000;
const LEAST_REST_MS = 10 * 60_000;
const MOST_REST_MS = 4 * 60 * 60_000;
const PAUSE = "3 seconds";
const BACKOFF_FACTOR = 4;

export interface WebhookGaps {
  /** Notes a request from Slack. True if it ends a silence. */
  readonly reached: (now: number) => boolean;
  readonly isCheckDue: (now: number) => boolean;
  /** Notes a reading of history, which covers all that came before its start. */
  readonly checked: (startedAt: number, endedAt: number) => void;
  /** The time up to which no event can have been lost on the way. */
  readonly soundUntil: () => number;
}

export const makeWebhookGaps = (since: number): WebhookGaps => {
  let [reachedAt, soundUntil] = [since, since];
  let check = { endedAt: since, tookMs: 0 };
  return {
    reached: (now) => {
      const silence = now - reachedAt;
      if (now - soundUntil <= SUSPICIOUS_SILENCE_MS) soundUntil = now;
      reachedAt = now;
      return silence > SUSPICIOUS_SILENCE_MS;
    },
    isCheckDue: (now) => {
      // The longer that an account has been quiet, or the longer that reading takes, the less often it is checked.
      const rest = Math.max(LEAST_REST_MS, check.endedAt - reachedAt, BACKOFF_FACTOR * check.tookMs);
      const hasRested = Math.abs(now - check.endedAt) >= Math.min(rest, MOST_REST_MS);
      return hasRested && Math.abs(now - soundUntil) > SUSPICIOUS_SILENCE_MS;
    },
    checked: (startedAt, endedAt) => {
      soundUntil = startedAt;
      check = { endedAt, tookMs: endedAt - startedAt };
    },
    soundUntil: () => soundUntil,
  };
};

/** Leaves most of Slack's rate limit to lookups and threads: it pauses before each call, and waits longer than it is told. */
export const throttled = (api: WebApi): WebApi => ({
  ...api,
  call: (...request) =>
    Effect.mapError(Effect.delay(api.call(...request), PAUSE), (error) =>
      error.retryAfterMs === undefined
        ? error
        : new DeliveryError({ ...error, message: error.message, retryAfterMs: error.retryAfterMs * BACKOFF_FACTOR }),
    ),
});
