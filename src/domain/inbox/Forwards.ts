import { forwardsOf, type InboundMessage, ONLY_FORWARDED } from "./Inbound.js";

/** The text of a message that was only a forward, once `contextVisibility` has removed the forward. */
export const FORWARD_WITHHELD = "[A forwarded message was withheld, because its author is not allowed here.]";

/** The sender added no words, so the message's text and files are all someone else's. */
export const isOnlyForwarded = (message: InboundMessage): boolean =>
  message.text === FORWARD_WITHHELD ||
  forwardsOf(message).some(({ text }) => ["", ONLY_FORWARDED, text].includes(message.text));
