// Most of an account's memory is in its queues. A gateway with thousands of accounts makes them at an account's first use.

import * as Effect from "effect/Effect";
import * as ExecutionStrategy from "effect/ExecutionStrategy";
import * as Runtime from "effect/Runtime";
import * as Scope from "effect/Scope";
import type { Account } from "../account/Account.js";
import type { ConversationRedirects } from "../outbound/ConversationRedirects.js";
import { Placement } from "../ports/Placement.js";
import { supervise } from "../runtime/Supervisor.js";
import { type AccountQueues, makeAccountQueues, type QueueServices } from "./AccountQueues.js";

export interface QueuesHandle {
  /** Makes the queues if there are none yet. */
  readonly get: () => AccountQueues;
  readonly ifMade: () => AccountQueues | undefined;
  /** Waits until they are made. */
  readonly used: Effect.Effect<void>;
  /** Opens them until the scope closes: now, or else once they are made. */
  readonly open: (graceMs: number) => Effect.Effect<void, never, Scope.Scope>;
  /** Makes them and, if this node runs the account, waits until they are open. */
  readonly ready: Effect.Effect<void>;
}

/** Opening them takes one write. If that fails or the account is paused, the caller goes on without them. */
const OPEN_WITHIN_MS = 1000;

export const queuesAtOnce = (
  account: Account,
  redirects: ConversationRedirects,
): Effect.Effect<QueuesHandle, never, QueueServices | Scope.Scope> =>
  Effect.map(makeAccountQueues(account, redirects), (queues) => ({
    get: () => queues,
    ifMade: () => queues,
    used: Effect.void,
    open: queues.open,
    ready: Effect.void,
  }));

export const queuesOnDemand = Effect.fnUntraced(function* (
  account: Account,
  redirects: ConversationRedirects,
): Effect.fn.Return<QueuesHandle, never, QueueServices | Scope.Scope> {
  // Forked now, so that it closes after the account's loop, which starts later.
  const scope = yield* Effect.scopeWith((parent) => Scope.fork(parent, ExecutionStrategy.sequential));
  const runtime = yield* Effect.runtime<QueueServices>();
  const used = Effect.unsafeMakeLatch(false);
  const opened = Effect.unsafeMakeLatch(false);
  /** This node runs the account, and will open the queues once they are used. Without a cluster, it is about to. */
  let isAwaited = (yield* Placement).peers === undefined;
  let queues: AccountQueues | undefined;

  const get = (): AccountQueues => {
    queues ??= Runtime.runSync(runtime, Scope.extend(makeAccountQueues(account, redirects), scope));
    used.unsafeOpen();
    return queues;
  };
  return {
    get,
    ifMade: () => queues,
    used: Effect.suspend(() => {
      isAwaited = true;
      return used.await;
    }),
    ready: Effect.suspend(() => {
      get();
      if (!isAwaited) return Effect.void;
      return Effect.map(Effect.timeoutOption(opened.await, OPEN_WITHIN_MS), () => {
        isAwaited = false;
      });
    }),
    open: (graceMs) => {
      const open = Effect.suspend(() => Effect.uninterruptible(Effect.zipRight(get().open(graceMs), opened.open)));
      if (queues) return open;
      isAwaited = true;
      return supervise("start of the queues", Effect.zipRight(used.await, open), account.id);
    },
  };
});
