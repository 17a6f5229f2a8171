// Admission for edits and deletions. Each is stored as an amendment, which its conversation's lane then applies.
import * as Effect from "effect/Effect";
import { DELETED, withEdit } from "../../domain/inbox/Amendment.js";
import type { DeleteEvent, InboundEvent, MessageEvent } from "../../domain/inbox/Inbound.js";
import { hasMessage, type InboxRecord, isInChat } from "../../domain/inbox/InboxRecord.js";
import { conversationKey } from "../../domain/message/Message.js";
import type { Account } from "../account/Account.js";
import type { Change } from "../ports/store/Change.js";
import type { InboxService } from "../ports/store/Inbox.js";
import type { StoreError } from "../ports/store/StoreError.js";
import type { EarlyAmendments } from "./EarlyAmendments.js";
import type { Verdict } from "./Verdict.js";

const UNKNOWN = "its message is not stored";

export interface Lookup {
  readonly account: Account;
  readonly inbox: InboxService;
  /** The records ahead of this event in its batch, which are not stored yet. */
  readonly batch: ReadonlyArray<InboxRecord>;
  readonly early: EarlyAmendments;
  readonly inSameCommit: Array<Change>;
}

/** One event for each message, since they may be in different threads. */
export const splitDeletion = (event: InboundEvent): ReadonlyArray<InboundEvent> =>
  event.kind === "delete" && event.messageIds.length > 1
    ? event.messageIds.map((id) => ({ ...event, key: `${event.key} ${id}`, messageIds: [id] }))
    : [event];

/** Every record about this message, oldest first. It is undefined if the store cannot look them up. */
const recordsOf = (
  { account, inbox, batch }: Lookup,
  messageId: string,
  chatId: string | undefined,
): Effect.Effect<ReadonlyArray<InboxRecord> | undefined, StoreError> =>
  inbox.findByMessageId === undefined
    ? Effect.succeed(undefined)
    : Effect.map(inbox.findByMessageId(account.id, messageId), (stored) =>
        [...stored, ...batch.filter((record) => record.messageId === messageId)].filter(
          (record) => account.identity.owns(record.identity) && (chatId === undefined || isInChat(record, chatId)),
        ),
      );

/** It has no `messageId`, so that it is not taken for a record of the message itself. */
const skipped = (what: string, why: string): Verdict => ({
  outcome: "dropped",
  fields: { reason: `${what} ignored: ${why}` },
});

const amending = ({ conversation, messageId }: InboxRecord, amendment: InboxRecord["amendment"]): Verdict => ({
  outcome: "admitted",
  fields: { conversation, messageId, amendment },
});

export const judgeDeletion = Effect.fnUntraced(function* (
  lookup: Lookup,
  { messageIds: [messageId], chatId, senderId }: DeleteEvent,
): Effect.fn.Return<Verdict, StoreError> {
  const records = messageId === undefined ? [] : yield* recordsOf(lookup, messageId, chatId);
  const original = records?.findLast(hasMessage);
  if (messageId !== undefined && records?.length === 0)
    lookup.early.keep({ chatId, messageId }, { type: "deletion", senderId }, lookup.inSameCommit);
  if (original === undefined) return skipped("deletion", UNKNOWN);
  const { id, aliases = [] } = original.message.sender;
  if (senderId !== undefined && ![id, ...aliases].includes(senderId)) return skipped("deletion", "not by the author");
  return amending(original, { type: "deletion" });
});

/** `judgeAsMessage` applies access control and `contextVisibility` to the new text, as it would to a new message. */
export const judgeEdit = Effect.fnUntraced(function* (
  lookup: Lookup,
  event: MessageEvent,
  judgeAsMessage: (event: MessageEvent, inSameCommit: Array<Change>) => Effect.Effect<Verdict, StoreError>,
): Effect.fn.Return<Verdict, StoreError> {
  const { message } = event;
  const { early, inSameCommit } = lookup;
  const of = { chatId: message.target.id, messageId: message.id };
  if (message.sender.isSelf) return { outcome: "dropped", fields: { reason: "self_echo" } };
  const records = yield* recordsOf(lookup, message.id, message.target.id);
  if (records === undefined) return skipped("edit", "the store cannot find messages by id");
  const original = records.findLast(hasMessage);
  if (original && original.message.sender.id !== message.sender.id) return skipped("edit", "not by the author");

  const hadTurn = records.some(({ agent }) => agent !== undefined);
  // Some platforms deliver a group's messages only when they mention the bot.
  const wasUnaddressed = records.length === 0 || records.some(({ reason }) => reason === "not_mentioned");
  if (!hadTurn && wasUnaddressed && message.mentioned && message.target.kind !== "direct") {
    const verdict = yield* judgeAsMessage(event, inSameCommit);
    if (records.length === 0 && verdict.outcome === "admitted")
      early.keep(of, { type: "replacement", senderId: message.sender.id }, inSameCommit);
    return verdict;
  }
  if (records.length === 0) {
    // Only what would have been stored as a message is kept, and judging it has no other effect.
    const { fields } = yield* judgeAsMessage({ ...event, message: { ...message, timestamp: undefined } }, []);
    if (fields.message) early.keep(of, { type: "edit", message: fields.message }, inSameCommit);
  }
  if (original === undefined) return skipped("edit", UNKNOWN);

  const { fields } = yield* judgeAsMessage(
    {
      ...event,
      message: { ...message, mentioned: true, timestamp: undefined },
    },
    inSameCommit,
  );
  return fields.message
    ? amending(original, { type: "edit", message: fields.message })
    : skipped("edit", fields.reason ?? "not admitted");
});

/** Judges a message as its author has left it, if an edit or a deletion arrived first. */
export const judgeAmended = Effect.fnUntraced(function* (
  early: EarlyAmendments,
  event: MessageEvent,
  judgeAsMessage: (event: MessageEvent) => Effect.Effect<Verdict, StoreError>,
): Effect.fn.Return<Verdict, StoreError> {
  const { message } = event;
  const [amendment] = yield* early.find(message);
  if (amendment === undefined) return yield* judgeAsMessage(event);
  if (amendment.type === "edit")
    return yield* judgeAsMessage({ ...event, message: withEdit(message, amendment.message) });
  const reason = amendment.type === "deletion" ? DELETED : "its edit arrived first, and took its place";
  return {
    outcome: "dropped",
    fields: { conversation: conversationKey(message.target), messageId: message.id, reason },
  };
});
