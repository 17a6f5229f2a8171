// Where a message goes that only one person may see. It is never posted for everyone.
import * as Either from "effect/Either";
import { InvalidMessage, type SendRequest } from "../../domain/intent/SendRequest.js";
import type { ChannelMessage } from "../../domain/message/Message.js";
import type { Account } from "../account/Account.js";

/**
 * Leaves `privateTo` on the message only where the channel can hide it from the rest of the conversation. Otherwise
 * the message is addressed to that person's direct chat, or refused.
 */
export const routePrivately = (
  { adapter, channel, connection }: Account,
  { relation }: Pick<SendRequest, "relation">,
  message: ChannelMessage,
): Either.Either<ChannelMessage, InvalidMessage> => {
  const { privateTo, target, body, attachments } = message;
  if (privateTo === undefined) return Either.right(message);
  // Only an inbound message proves that a chat is direct: some channels cannot tell from an address.
  if (target.kind === "direct" && relation?.kind === "reply" && relation.senderId === privateTo)
    return Either.right({ ...message, privateTo: undefined });

  const onlyText = !attachments?.length && !body.poll && !body.reaction;
  const native = connection.capabilities().interactive?.privateReplies && target.kind !== "direct" && onlyText;
  if (native && adapter.send.canSendPrivately?.(message) !== false) return Either.right(message);

  const direct = adapter.directTarget?.(privateTo);
  if (direct === undefined || typeof direct === "string") {
    const why = direct ?? "it has neither private replies nor a way to start a direct chat";
    return Either.left(new InvalidMessage({ message: `"privateTo" cannot be honoured on ${channel}: ${why}` }));
  }
  // A quote, a reaction and a reply token all belong to the conversation that the message is leaving.
  return Either.right({
    ...message,
    privateTo: undefined,
    target: direct,
    redirectedFrom: target,
    body: { ...body, reaction: undefined },
    relation: message.relation?.kind === "reply" ? { kind: "reply" } : { kind: "system", reason: "automation" },
  });
};
