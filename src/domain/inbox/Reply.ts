import type { SendRequest } from "../intent/SendRequest.js";
import type { MessageTarget } from "../message/Message.js";
import type { AccountSettings } from "../settings/Settings.js";
import { isPrivateCommand } from "./Commands.js";
import type { InboundMessage } from "./Inbound.js";

export type ReplyRequest = SendRequest & { readonly to: MessageTarget };

/** The only person who may see this message's turn, if it is a private command in a shared chat. */
export const privateAudienceOf = (
  settings: AccountSettings,
  { command, sender, target }: InboundMessage,
): string | undefined => (target.kind !== "direct" && isPrivateCommand(settings, command) ? sender.id : undefined);

/** Where an answer goes. It depends on the inbound message alone, so nothing later can redirect it. */
export const replyTo = (
  { id, settings }: { readonly id: string; readonly settings: AccountSettings },
  message: InboundMessage,
): ReplyRequest => {
  const quotes = settings.quote === "always" || (settings.quote === "groups" && message.target.kind !== "direct");
  return {
    account: id,
    to: message.target,
    privateTo: isPrivateCommand(settings, message.command) ? message.sender.id : undefined,
    relation: {
      kind: "reply",
      inboundMessageId: message.id,
      senderId: message.sender.id,
      senderName: message.sender.name ?? message.sender.username,
      replyToId: quotes ? message.id : undefined,
      threadId: message.target.threadId,
      context: message.replyContext,
    },
  };
};
