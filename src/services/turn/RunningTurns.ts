// The turns that run on this node, and what stops one early: /stop, a newer message, a deletion, or the end of access.
import * as Effect from "effect/Effect";
import { hasMessage, type InboxRecord, type MessageRecord } from "../../domain/inbox/InboxRecord.js";
import { continues, MAX_MERGED, standsAlone } from "../../domain/inbox/Merging.js";
import type { AccountSettings } from "../../domain/settings/Settings.js";
import type { Account } from "../account/Account.js";
import type { InboxService } from "../ports/store/Inbox.js";
import { Conflict, type StoreError } from "../ports/store/StoreError.js";
import type { ValuesService } from "../ports/store/Values.js";
import type { AgentOutcome, TurnControl } from "./AgentRun.js";
import { withdrawalBy } from "./Amendments.js";
import { isRevoked } from "./SenderAccess.js";
import { albumHasGrown } from "./UnmarkedAlbums.js";

export const ACCESS_REVOKED = "access_revoked";
/** How far into the queue to look for a newer message, past prompts and amendments. */
const LOOKAHEAD = 20;

export interface RunningTurn extends TurnControl {
  readonly record: MessageRecord;
  readonly merged: ReadonlyArray<MessageRecord>;
}

export interface RunningTurnServices {
  readonly account: Account;
  readonly inbox: InboxService;
  readonly values: ValuesService;
}

/** `waiting` is the front of the conversation's queue, with the turn's own records. */
const isSuperseded = (
  { queue }: AccountSettings,
  { record, merged }: RunningTurn,
  waiting: ReadonlyArray<InboxRecord>,
): boolean => {
  const newer = waiting
    .filter(hasMessage)
    .find(({ id, trigger }) => !trigger && id !== record.id && !merged.some((own) => own.id === id));
  // Messages that were already waiting when the turn began, and did not fit in it, do not interrupt it.
  if (newer === undefined || newer.receivedAt < record.updatedAt || merged.length + 1 >= MAX_MERGED) return false;
  const { said, journal } = waiting.find(({ id }) => id === record.id) ?? record;
  // Once the turn has asked something, a newer message may be the answer.
  if (journal?.questions.length) return false;
  if (queue === "interrupt") return true;
  // Nothing in a comment shows that forwards will follow, so its turn began at once. Their turn answers both.
  const hasSpoken = said !== undefined || journal !== undefined;
  return !hasSpoken && !standsAlone(record) && !standsAlone(newer) && continues(merged.at(-1) ?? record, newer);
};

/** Reads the store, because another node may have received the message or the operator's request. */
const reasonToStop = Effect.fnUntraced(function* (
  { account, inbox, values }: RunningTurnServices,
  turn: RunningTurn,
): Effect.fn.Return<AgentOutcome | undefined, StoreError> {
  const { record, merged } = turn;
  const { conversation } = record;
  const waiting = yield* inbox.waiting(account.id, conversation, merged.length + LOOKAHEAD);
  // It has left the queue if an operator has cancelled it.
  const stored = waiting.find(({ id }) => id === record.id) ?? (yield* inbox.get(record.id));
  if (stored?.status !== "running") return { type: "lost", conflict: new Conflict({ change: "UpdateEvent" }) };
  if (yield* isRevoked(account, values, record)) return { type: "dropped", reason: ACCESS_REVOKED };
  if (waiting.length <= merged.length + 1) return undefined;
  if (yield* inbox.pendingStop(account.id, conversation)) return { type: "stopped", reason: "stopped" };
  const amendments = inbox.pendingAmendments ? yield* inbox.pendingAmendments(account.id, conversation) : waiting;
  const reason = amendments.map((amendment) => withdrawalBy(amendment, record)).find(Boolean);
  if (reason !== undefined) return { type: "dropped", reason };
  if (albumHasGrown(account, turn, waiting)) return { type: "requeued", reason: "more of its album arrived" };
  return isSuperseded(account.settings, turn, waiting) ? { type: "stopped", reason: "interrupted" } : undefined;
});

/** If the store is down, the next sweep asks again. */
export const stopIfNeeded = (services: RunningTurnServices, turn: RunningTurn): Effect.Effect<void> =>
  Effect.ignore(Effect.tap(reasonToStop(services, turn), (outcome) => outcome && turn.signals.end(outcome)));
