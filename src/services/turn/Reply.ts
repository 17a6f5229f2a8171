import type { InboundMessage } from "../../domain/inbox/Inbound.js";
import type { SendRequest } from "../../domain/intent/SendRequest.js";
import type { MessageTarget } from "../../domain/message/Message.js";
import type { Account } from "../account/Account.js";

export type ReplyRequest = SendRequest & { readonly to: MessageTarget };

/** Where an answer goes. It follows from the inbound message alone, so nothing later can redirect it. */
export const replyTo = ({ id, settings }: Account, message: InboundMessage): ReplyRequest => {
  const quotes = settings.quote === "always" || (settings.quote === "groups" && message.target.kind !== "direct");
  return {
    account: id,
    to: message.target,
    relation: {
      kind: "reply",
      inboundMessageId: message.id,
      replyToId: quotes ? message.id : undefined,
      threadId: message.target.threadId,
      context: message.replyContext,
    },
  };
};
