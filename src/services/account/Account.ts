import * as Effect from "effect/Effect";
import * as Random from "effect/Random";
import type { AccountSettings } from "../../domain/settings/Settings.js";
import type { ChannelMessageAdapter } from "../ports/Adapter.js";
import type { ClockWatch } from "../runtime/ClockWatch.js";
import type { Deadlines } from "../runtime/Deadlines.js";
import type { RateLimiter } from "../runtime/RateLimiter.js";
import type { Tracing } from "../runtime/Tracing.js";
import type { AdapterCalls } from "./AdapterCalls.js";
import type { AccountChats } from "./ChatStore.js";
import type { ConnectionState } from "./ConnectionState.js";
import type { Identity } from "./Identity.js";
import type { ActiveConfig } from "./RuntimeConfig.js";

/** What an account's send queue, turn queue and receiver share. */
export interface Account extends AdapterCalls {
  readonly id: string;
  readonly channel: string;
  /** A reload changes this object in place, so read a setting each time that it is needed. */
  readonly settings: AccountSettings;
  /** The `buildVersionOf` the config that it was built from. */
  readonly buildVersion: string;
  readonly adapter: ChannelMessageAdapter;
  readonly identity: Identity;
  readonly chats: AccountChats;
  readonly connection: ConnectionState;
  readonly rateLimiter: RateLimiter;
  readonly runtimeConfig: () => ActiveConfig;
  readonly tracing: Tracing;
  readonly deadlines: Deadlines;
  /** For files that last no longer than a turn. It is in the data folder, because `/tmp` is often in memory. */
  readonly temporaryDirectory: string;
  readonly now: () => number;
  readonly clockWatch: ClockWatch;
  readonly nextId: (prefix: string) => string;
}

const base36 = (value: number, digits: number): string => value.toString(36).padStart(digits, "0");
const FIVE_DIGITS = 36 ** 5;

/** Ids sort by time, so inserts go to the end of an index. A random part keeps accounts and processes from colliding. */
export const makeIds = (now: () => number): Effect.Effect<(prefix: string) => string> =>
  Effect.map(Effect.replicateEffect(Random.nextIntBetween(0, FIVE_DIGITS), 2), (halves) => {
    const source = halves.map((half) => base36(half, 5)).join("");
    let [count, stampedAt, stamp] = [0, Number.NaN, ""];
    return (prefix) => {
      const time = now();
      if (time !== stampedAt) [stampedAt, stamp] = [time, `_${base36(time, 9)}${source}`];
      return prefix + stamp + base36(count++ % FIVE_DIGITS, 5);
    };
  });
