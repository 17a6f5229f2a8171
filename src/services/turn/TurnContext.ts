// A claimed turn, and the `Turn` that an agent sees, built from facts.

import * as Effect from "effect/Effect";
import type { InboundMessage } from "../../domain/inbox/Inbound.js";
import type { InboxRecord, MessageRecord } from "../../domain/inbox/InboxRecord.js";
import { AgentError } from "../../domain/turn/AgentEvent.js";
import {
  type ContextVisibility,
  type ConversationFacts,
  type MessageFacts,
  type RouteFacts,
  type SenderFacts,
  type SupplementalContextFacts,
  visibleContext,
} from "../../domain/turn/TurnFacts.js";
import type { Account } from "../account/Account.js";
import type { Turn, TurnMedia } from "../ports/Agent.js";
import type { InboxService } from "../ports/store/Inbox.js";
import { sessionKeyOf } from "../ports/store/Sessions.js";
import type { StoreError } from "../ports/store/StoreError.js";
import { STEP_TOLERANCE_MS } from "../runtime/ClockWatch.js";

export type InboundMediaFacts = TurnMedia;

export interface TurnFacts
  extends Partial<
    Pick<
      Turn,
      "attempt" | "said" | "approval" | "trigger" | "choice" | "submission" | "command" | "observeOnly" | "transcript"
    >
  > {
  readonly channel: string;
  readonly accountId: string;
  readonly messageId: string;
  /** Left out, it is made from the session and the message. */
  readonly turnId?: string;
  readonly sender: SenderFacts;
  readonly conversation: ConversationFacts;
  readonly route: RouteFacts;
  readonly message: MessageFacts;
  readonly media?: ReadonlyArray<InboundMediaFacts>;
  readonly supplemental?: SupplementalContextFacts;
  readonly contextVisibility?: ContextVisibility;
}

const NO_TRANSCRIPT: Turn["transcript"] = Effect.succeed([]);

const needsGateway = (): AgentError =>
  new AgentError({ message: "Steps and questions are stored with a turn, so they need one that a gateway runs" });

/** From facts to what an agent sees. It is pure. */
export const buildContext = (facts: TurnFacts): Turn => ({
  id: facts.turnId ?? `${facts.route.routeSessionKey}:${facts.messageId}`,
  attempt: facts.attempt ?? 1,
  channel: facts.channel,
  account: facts.accountId,
  sessionKey: facts.route.routeSessionKey,
  conversation: facts.conversation,
  sender: facts.sender,
  messageId: facts.messageId,
  text: facts.message.bodyForAgent ?? facts.message.rawBody,
  media: facts.media ?? [],
  ...visibleContext(facts.supplemental ?? {}, facts.contextVisibility ?? "allowlist"),
  history: facts.message.inboundHistory ?? [],
  transcript: facts.transcript ?? NO_TRANSCRIPT,
  said: facts.said ?? [],
  approval: facts.approval,
  trigger: facts.trigger,
  choice: facts.choice,
  submission: facts.submission,
  command: facts.command,
  observeOnly: facts.observeOnly ?? false,
  step: needsGateway,
  ask: needsGateway,
});

/** A turn as it was claimed. It never changes: later versions of the record are private to the TurnWriter. */
export interface ClaimedTurn {
  readonly record: MessageRecord;
  /** Later messages that this turn answers too, oldest first. */
  readonly merged: ReadonlyArray<MessageRecord>;
  /** The newest of the messages, which the answer replies to. */
  readonly last: InboundMessage;
  readonly sessionKey: string;
}

export const claimedTurn = (
  account: Account,
  record: MessageRecord,
  merged: ReadonlyArray<MessageRecord>,
): ClaimedTurn => {
  const last = (merged.at(-1) ?? record).message;
  // A message that came before the first login belongs to the identity that then logged in.
  const identity = account.identity.current() ?? record.identity;
  return {
    record,
    merged,
    last,
    sessionKey: sessionKeyOf(account.id, identity, record.conversation, last.target.holderId),
  };
};

const HISTORY_LIMIT = 50;

export interface GroupHistory {
  readonly records: ReadonlyArray<InboxRecord>;
  /** The group said more since the last turn than `records` holds. */
  readonly isCut: boolean;
}

export const NO_HISTORY: GroupHistory = { records: [], isCut: false };

/** What the group said before this turn's message, and the rest of that message's album. */
export const readGroupHistory = (
  inbox: InboxService,
  { record, merged, last }: ClaimedTurn,
  now: number,
): Effect.Effect<GroupHistory, StoreError> =>
  Effect.map(inbox.history(record.accountId, record.conversation, HISTORY_LIMIT + 1), (found) => {
    const history = found.slice(-HISTORY_LIMIT);
    const { id } = merged.at(-1) ?? record;
    // Ids follow the clock, so a message from the future came before the clock was set back.
    const belongs = (other: InboxRecord): boolean =>
      other.id < id ||
      other.receivedAt > now + STEP_TOLERANCE_MS ||
      (last.albumId !== undefined && other.message?.albumId === last.albumId);
    return { records: history.slice(0, history.findLastIndex(belongs) + 1), isCut: found.length > HISTORY_LIMIT };
  });
