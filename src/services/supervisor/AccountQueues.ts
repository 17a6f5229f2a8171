// An account's send and turn queues, with the receivers that feed them and the finders that look for stored work.

import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { Account } from "../account/Account.js";
import type { OriginCodec } from "../account/OriginCodec.js";
import { makeReceivers } from "../inbound/Receiver.js";
import { AccountsWithHooks } from "../outbound/AccountsWithHooks.js";
import type { ConversationRedirects } from "../outbound/ConversationRedirects.js";
import { hasHooks } from "../outbound/FailureHandling.js";
import { removeLeftPreviews } from "../outbound/LeftPreviews.js";
import { makeSendQueue, type SendQueue } from "../outbound/SendQueue.js";
import type { LaneKind, Placement } from "../ports/Placement.js";
import type { Receiver } from "../ports/Receive.js";
import { Inbox } from "../ports/store/Inbox.js";
import { IntentStore } from "../ports/store/IntentStore.js";
import { Values } from "../ports/store/Values.js";
import { type LaneFinder, makeLaneFinder } from "../runtime/LaneFinder.js";
import { supervise } from "../runtime/Supervisor.js";
import type { CrashIsolation } from "../turn/CrashIsolation.js";
import { makeTurnQueue, type TurnQueue } from "../turn/TurnQueue.js";
import type { TurnRunnerNeeds } from "../turn/TurnRunner.js";

export type QueueServices = TurnRunnerNeeds | Placement | OriginCodec | CrashIsolation;

export interface AccountQueues {
  readonly sendQueue: SendQueue;
  readonly turns: TurnQueue;
  readonly receiverNow: () => Receiver;
  readonly finders: Readonly<Record<LaneKind, LaneFinder>>;
  /** Whether they hold anything that the store does not, and that stopping them would lose. */
  readonly holdsWork: () => boolean;
  /** Works through the queues until the scope closes. Turns then stop first, and sends finish after them. */
  readonly open: (graceMs: number) => Effect.Effect<void, never, Scope.Scope>;
}

/** It does no I/O, so it can be run synchronously. */
export const makeAccountQueues = Effect.fnUntraced(function* (
  account: Account,
  redirects: ConversationRedirects,
): Effect.fn.Return<AccountQueues, never, QueueServices | Scope.Scope> {
  const { id, connection, identity } = account;
  const values = yield* Values;
  const sendQueue = yield* makeSendQueue(account, redirects);
  const turns = yield* makeTurnQueue(account, sendQueue);
  const { receiverNow, hasUnstored } = yield* makeReceivers(account, sendQueue, turns);
  const finders = {
    send: makeLaneFinder(id, yield* IntentStore, sendQueue.lanes, connection.online, account.rateLimiter.isBackedUp),
    turn: makeLaneFinder(id, yield* Inbox, turns, () => identity.current() !== undefined),
  };
  const open: AccountQueues["open"] = (graceMs) =>
    Effect.gen(function* () {
      yield* sendQueue.lanes.open(graceMs);
      yield* turns.open(graceMs);
      yield* supervise("send finder", finders.send.run, id);
      yield* supervise("turn finder", finders.turn.run, id);
      finders.turn.request();
      if (connection.online()) finders.send.request();
      if (hasHooks(account)) yield* Effect.ignore(AccountsWithHooks.set(values, id, { account: id }));
      if (connection.capabilities().live?.delete)
        yield* supervise("preview clean-up", Effect.provideService(removeLeftPreviews(sendQueue), Values, values), id);
    });
  const holdsWork = (): boolean =>
    hasUnstored() || sendQueue.hasUnstored() || sendQueue.livePreviews.size > 0 || sendQueue.lanes.criticalCount() > 0;
  return { sendQueue, turns, receiverNow, finders, holdsWork, open };
});
