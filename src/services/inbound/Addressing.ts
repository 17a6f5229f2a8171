// Whether a group message is meant for the bot, including the ways that need no mention.

import * as Effect from "effect/Effect";
import { setBounded } from "../../domain/BoundedMap.js";
import type { InboundMessage, MessageEvent } from "../../domain/inbox/Inbound.js";
import { continues, isDebounced, type Received } from "../../domain/inbox/Merging.js";
import { conversationKey } from "../../domain/message/Message.js";
import type { Account } from "../account/Account.js";
import type { Change } from "../ports/store/Change.js";
import { Inbox } from "../ports/store/Inbox.js";
import { ReceiptStore } from "../ports/store/ReceiptStore.js";
import type { StoreError } from "../ports/store/StoreError.js";
import { Values } from "../ports/store/Values.js";
import { isGroupThread, lastAnsweredIn } from "../turn/LastAnswered.js";

const MAX_RECENT = 500;

/** A message that ends someone's exchange with the bot adds that change to `inSameCommit`. */
export type IsAddressed = (event: MessageEvent, inSameCommit: Array<Change>) => Effect.Effect<boolean, StoreError>;

export const makeIsAddressed = Effect.fnUntraced(function* (
  account: Account,
): Effect.fn.Return<IsAddressed, never, Inbox | Values | ReceiptStore> {
  const [inbox, values, receipts] = [yield* Inbox, yield* Values, yield* ReceiptStore];
  /** Each person's latest message to the bot. Only one part of an album or a long paste carries the mention. */
  const recent = new Map<string, Received>();

  const isFollowUp = Effect.fnUntraced(function* (
    { key, message }: MessageEvent,
    inSameCommit: Array<Change>,
  ): Effect.fn.Return<boolean, StoreError> {
    if (!isGroupThread(message) || message.target.threadId === message.id) return false;
    const [table, conversation] = [lastAnsweredIn(account), conversationKey(message.target)];
    const answered = yield* table.get(values, conversation);
    const end = table.remove(conversation);
    if (answered === undefined || inSameCommit.some((change) => isSameRemoval(change, end))) return false;
    if (answered === message.sender.id && !message.mentionsOthers) return true;
    // A redelivered message was said before the answer, and so ends nothing.
    if (!(yield* inbox.findByKey(account.id, account.identity.binding(), key))) inSameCommit.push(end);
    return false;
  });

  /** For platforms that say which message is quoted, but not who wrote it. */
  const quotesBot = ({ quote, target }: InboundMessage): Effect.Effect<boolean, StoreError> =>
    quote?.messageId === undefined || quote.sender !== undefined
      ? Effect.succeed(false)
      : Effect.map(
          receipts.find({ platformMessageId: quote.messageId, accountId: account.id, targetId: target.id }),
          (found) => found.length > 0,
        );

  const inGroup: IsAddressed = Effect.fnUntraced(function* (event, inSameCommit) {
    const { message } = event;
    const speaker = `${conversationKey(message.target)} ${message.sender.id}`;
    const [previous, current] = [recent.get(speaker), { message, receivedAt: account.now() }];
    const followsUp = yield* isFollowUp(event, inSameCommit);
    const isNextPart =
      previous !== undefined && (continues(previous, current) || isDebounced(previous, current, account.settings));
    const addressed = message.mentioned === true || followsUp || isNextPart || (yield* quotesBot(message));
    recent.delete(speaker);
    if (addressed) setBounded(recent, speaker, current, MAX_RECENT);
    return addressed;
  });

  return (event, inSameCommit) => {
    const { kind, message } = event;
    if (kind === "message" && message.target.kind !== "direct" && account.settings.requireMention) {
      return inGroup(event, inSameCommit);
    }
    return Effect.succeed(message.mentioned === true || (kind !== "message" && kind !== "edit"));
  };
});

const isSameRemoval = (a: Change, b: Change): boolean =>
  a._tag === "RemoveValue" && b._tag === "RemoveValue" && a.scope === b.scope && a.key === b.key;
