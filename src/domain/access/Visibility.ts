// `contextVisibility`: whether a stranger's words may reach an agent inside the message of someone who is allowed.
import { FORWARD_WITHHELD, isOnlyForwarded } from "../inbox/Forwards.js";
import { forwardsOf, type InboundMessage, isBareReference, ONLY_FORWARDED } from "../inbox/Inbound.js";
import type { MessageQuote } from "../message/Message.js";
import type { AccountSettings } from "../settings/Settings.js";
import { isListed } from "./Access.js";

export const QUOTE_OMITTED = "The message that this replies to was withheld, because its author is not allowed here.";
const FORWARD_OMITTED = "A forwarded message was withheld, because its author is not allowed here.";

const isByAllowedAuthor = (settings: AccountSettings, message: InboundMessage, { sender }: MessageQuote): boolean =>
  sender !== undefined &&
  (sender.isSelf === true || sender.id === message.sender.id || isListed(settings.allowFrom, sender));

/** By default, forwarding something in one's own chat is asking the agent to read it. */
export const showsForwards = ({ contextVisibility }: AccountSettings, { target }: InboundMessage): boolean =>
  contextVisibility === undefined && target.kind === "direct";

/** When a forward is the whole message, the message's text and files belong to the forward. */
const withForwardsApart = (message: InboundMessage): InboundMessage => {
  const [first, ...rest] = forwardsOf(message);
  if (first === undefined) return message;
  if (!isOnlyForwarded(message)) return { ...message, forwarded: undefined, forwards: [first, ...rest] };
  const attachments = message.attachments?.length
    ? [...(first.attachments ?? []), ...message.attachments]
    : first.attachments;
  return {
    ...message,
    text: ONLY_FORWARDED,
    textForAgent: undefined,
    textForCommands: undefined,
    attachments: undefined,
    forwarded: undefined,
    forwards: [{ ...first, attachments }, ...rest],
  };
};

/** The message as it may be stored and shown to an agent, who is told of anything that was removed. */
export const visibleMessage = (
  settings: AccountSettings,
  arrived: InboundMessage,
  everyoneAllowed: boolean,
): InboundMessage => {
  if (!arrived.quote && !arrived.forwarded && !arrived.forwards) return arrived;
  const message = withForwardsApart(arrived);
  const { quote, forwards = [] } = message;
  const { contextVisibility: visibility } = settings;
  const isAllowed = (said: MessageQuote): boolean =>
    everyoneAllowed || visibility === "all" || isByAllowedAuthor(settings, message, said);
  // A bare reference is judged once it has been looked up.
  const hidesQuote =
    quote !== undefined && !isAllowed(quote) && visibility !== "allowlist_quote" && !isBareReference(quote);
  // It may be a forward that the agent has been shown, which the lookup will find.
  const reference =
    hidesQuote && quote.messageId !== undefined && showsForwards(settings, message)
      ? { messageId: quote.messageId, text: "" }
      : undefined;
  const shown = showsForwards(settings, message) ? forwards : forwards.filter(isAllowed);
  const isEmptied = forwards.length > 0 && shown.length === 0 && isOnlyForwarded(message);
  const omitted = [
    ...(message.omitted ?? []),
    ...(hidesQuote && !reference ? [QUOTE_OMITTED] : []),
    ...(shown.length < forwards.length && !isEmptied ? [FORWARD_OMITTED] : []),
  ];
  return {
    ...message,
    text: isEmptied ? FORWARD_WITHHELD : message.text,
    quote: hidesQuote ? reference : quote,
    forwards: shown.length > 0 ? shown : undefined,
    omitted: omitted.length > 0 ? omitted : undefined,
  };
};

/** Those earlier messages of `message`'s thread that its agent may see. */
export const visibleThread = (
  settings: AccountSettings,
  message: InboundMessage,
  thread: ReadonlyArray<MessageQuote>,
  everyoneAllowed: boolean,
): ReadonlyArray<MessageQuote> =>
  everyoneAllowed || settings.contextVisibility === "all"
    ? thread
    : thread.filter((said) => isByAllowedAuthor(settings, message, said));
