// Counts what each visitor, or each address, has used of its allowance on this node.
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { Allowance } from "./config.js";
import { ChatRefusal } from "./refusal.js";

type Spend = (user: string, amount: number) => Effect.Effect<void, ChatRefusal>;

export interface Quotas {
  readonly request: Spend;
  readonly message: Spend;
  readonly uploadBytes: Spend;
  /** Fails if no further connection may be opened. */
  readonly connection: Spend;
  /** Counts a connection until the scope closes. */
  readonly holdConnection: (user: string) => Effect.Effect<void, never, Scope.Scope>;
}

const MINUTE_MS = 60_000;
/** Bounds a counter's memory to a few megabytes. Past it, newcomers wait for the next window. */
const MAX_USERS_IN_WINDOW = 100_000;

const limited = (message: string, retryAfterSeconds: number): ChatRefusal =>
  new ChatRefusal({ error: "rate_limited", message, retryAfterSeconds });

const fixedWindow = (limit: number, windowMs: number, message: string): Spend => {
  const used = new Map<string, number>();
  let startedAt = Number.NEGATIVE_INFINITY;
  return (user, amount) =>
    Effect.flatMap(Clock.currentTimeNanos, (nanos) => {
      const now = Number(nanos / 1_000_000n);
      if (now >= startedAt + windowMs) {
        startedAt = now;
        used.clear();
      }
      const total = (used.get(user) ?? 0) + amount;
      if (total > limit || (!used.has(user) && used.size >= MAX_USERS_IN_WINDOW)) {
        return limited(message, Math.ceil((startedAt + windowMs - now) / 1000));
      }
      used.set(user, total);
      return Effect.void;
    });
};

export const makeQuotas = (allowance: Allowance): Quotas => {
  const open = new Map<string, number>();
  const count = (user: string, change: number): Effect.Effect<unknown> =>
    Effect.sync(() => {
      const total = (open.get(user) ?? 0) + change;
      return total === 0 ? open.delete(user) : open.set(user, total);
    });
  return {
    request: fixedWindow(allowance.requestsPerMinute, MINUTE_MS, "Too many requests. Wait a minute."),
    message: fixedWindow(allowance.messagesPerMinute, MINUTE_MS, "Too many messages. Wait a minute."),
    uploadBytes: fixedWindow(allowance.uploadBytesPerHour, 60 * MINUTE_MS, "Too many files. Try again in an hour."),
    connection: (user, amount) =>
      Effect.suspend(() =>
        (open.get(user) ?? 0) + amount <= allowance.connections
          ? Effect.void
          : limited("This chat is open in too many windows.", 30),
      ),
    holdConnection: (user) => Effect.asVoid(Effect.acquireRelease(count(user, 1), () => count(user, -1))),
  };
};
