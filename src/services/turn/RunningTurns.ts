// The turns that run on this node, and what stops one early: /stop, a newer message, a deletion, or the end of access.
import * as Effect from "effect/Effect";
import * as Queue from "effect/Queue";
import { hasMessage, type MessageRecord } from "../../domain/inbox/InboxRecord.js";
import { continues, MAX_MERGED, standsAlone } from "../../domain/inbox/Merging.js";
import type { Account } from "../account/Account.js";
import type { InboxService } from "../ports/store/Inbox.js";
import type { StoreError } from "../ports/store/StoreError.js";
import type { ValuesService } from "../ports/store/Values.js";
import type { AgentOutcome, TurnControl } from "./AgentRun.js";
import { isRevoked } from "./SenderAccess.js";

export const ACCESS_REVOKED = "access_revoked";

export interface RunningTurn extends TurnControl {
  readonly record: MessageRecord;
  readonly merged: ReadonlyArray<MessageRecord>;
}

export interface RunningTurnServices {
  readonly account: Account;
  readonly inbox: InboxService;
  readonly values: ValuesService;
}

const isSuperseded = Effect.fnUntraced(function* (
  { account, inbox }: RunningTurnServices,
  { record, merged }: RunningTurn,
): Effect.fn.Return<boolean, StoreError> {
  // Messages that were already waiting when the turn began, and did not fit in it, do not interrupt it.
  if (merged.length + 1 >= MAX_MERGED) return false;
  const waiting = yield* inbox.waiting(account.id, record.conversation, merged.length + 1 + MAX_MERGED);
  const newer = waiting
    .filter(hasMessage)
    .find(({ id, trigger }) => !trigger && id !== record.id && !merged.some((own) => own.id === id));
  if (newer === undefined || newer.receivedAt < record.updatedAt) return false;
  if (account.settings.queue === "interrupt") return true;
  // Nothing in a comment shows that forwards will follow, so its turn began at once. Their turn answers both.
  const hasSpoken = waiting[0]?.said !== undefined;
  return !hasSpoken && !standsAlone(record) && !standsAlone(newer) && continues(merged.at(-1) ?? record, newer);
});

/** Reads the store, because another node may have received the message or the operator's request. */
const reasonToStop = Effect.fnUntraced(function* (
  services: RunningTurnServices,
  turn: RunningTurn,
  hasNews: boolean,
): Effect.fn.Return<AgentOutcome | undefined, StoreError> {
  const { account, inbox, values } = services;
  const { record } = turn;
  if (yield* isRevoked(account, values, record)) return { type: "dropped", reason: ACCESS_REVOKED };
  if (yield* inbox.pendingStop(account.id, record.conversation)) return { type: "stopped", reason: "stopped" };
  if (hasNews && (yield* isSuperseded(services, turn))) return { type: "stopped", reason: "interrupted" };
  return undefined;
});

/** If the store is down, the next sweep asks again. */
export const stopIfNeeded = (services: RunningTurnServices, turn: RunningTurn, hasNews: boolean): Effect.Effect<void> =>
  Effect.ignore(
    Effect.tap(reasonToStop(services, turn, hasNews), (outcome) => outcome && Queue.offer(turn.signals, outcome)),
  );
