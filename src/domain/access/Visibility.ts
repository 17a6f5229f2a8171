import { type InboundMessage, ONLY_FORWARDED } from "../inbox/Inbound.js";
import type { MessageQuote } from "../message/Message.js";
import type { AccountSettings } from "../settings/Settings.js";
import { visibleContext } from "../turn/TurnFacts.js";
import { isListed } from "./Access.js";

const WITHHELD = "[A forwarded message was withheld, because its author is not allowed here.]";

/** The message as it may be stored and shown to an agent: `contextVisibility` removes what strangers wrote. */
export const visibleMessage = (
  settings: AccountSettings,
  message: InboundMessage,
  everyoneAllowed: boolean,
): InboundMessage => {
  if (!message.quote && !message.forwarded) return message;
  const flagged = (quote: MessageQuote | undefined): (MessageQuote & { senderAllowed: boolean }) | undefined => {
    const author = quote?.sender;
    const known = author && (author.isSelf || author.id === message.sender.id || isListed(settings.allowFrom, author));
    return quote && { ...quote, senderAllowed: everyoneAllowed || known === true };
  };
  const shown = visibleContext(
    { quote: flagged(message.quote), forwarded: flagged(message.forwarded) },
    settings.contextVisibility,
  );
  if (!message.forwarded || shown.forwarded) return { ...message, ...shown };
  // When the forward is the whole message, the message's text and files are the stranger's too.
  const hasOwnText = !["", ONLY_FORWARDED, message.forwarded.text].includes(message.text);
  return hasOwnText
    ? { ...message, ...shown }
    : {
        ...message,
        ...shown,
        text: WITHHELD,
        textForAgent: undefined,
        textForCommands: undefined,
        attachments: undefined,
      };
};
