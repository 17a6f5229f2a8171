// Telegram's updates as Waybill's events.
import {
  decodeEvent,
  type InboundEvent,
  ignoredEvent,
  type MessageActor,
  type MessageQuote,
  type MessageTarget,
  ONLY_FORWARDED,
} from "../../sdk/index.js";
import type { Bot } from "./api.js";
import { addressing, attachmentOf, describeContent, joined } from "./content.js";
import { isPrivate } from "./target.js";
import { CallbackQuery, Message, type Place, Reaction, type Update, type UserOrChat } from "./updates.js";

const nameOf = (party: UserOrChat): string | undefined =>
  party.title ?? (joined(" ", party.first_name, party.last_name) || undefined);

const actorOf = (party: UserOrChat, bot: Bot): MessageActor => ({
  id: String(party.id),
  name: nameOf(party),
  username: party.username,
  isBot: party.is_bot,
  isSelf: String(party.id) === bot.id,
});

/** When someone posts as a chat, `from` is a placeholder user that all such senders share. */
const senderOf = ({ sender_chat, from }: Pick<Message, "sender_chat" | "from">, bot: Bot): MessageActor | undefined => {
  const party = sender_chat ?? from;
  return party && actorOf(party, bot);
};

const targetOf = ({ chat, is_topic_message, message_thread_id }: Place): MessageTarget => {
  const id = String(chat.id);
  const roomKind = chat.type === "channel" ? "channel" : "group";
  return {
    kind: (chat.type === undefined ? isPrivate(id) : chat.type === "private") ? "direct" : roomKind,
    id,
    label: nameOf(chat),
    // An ordinary chain of replies has a thread id too, and nothing can be sent to it.
    threadId: is_topic_message ? message_thread_id?.toString() : undefined,
  };
};

const millis = (seconds: number | undefined): number | undefined => (seconds ? seconds * 1000 : undefined);

const quoteOf = ({ reply_to_message: replied, quote }: Message, bot: Bot): MessageQuote | undefined => {
  // Every message in a topic is marked as a reply to the topic's creation. That is not a quote.
  if (replied === undefined || replied.forum_topic_created !== undefined) return quote;
  return {
    messageId: String(replied.message_id),
    text: quote?.text ?? replied.text ?? replied.caption ?? "",
    sender: senderOf(replied, bot),
  };
};

const fromMessage = (message: Message, updateId: string, bot: Bot): InboundEvent => {
  const key = `${updateId}:${message.chat.id}:${message.message_id}`;
  const said = message.text ?? message.caption ?? describeContent(message);
  const attachment = attachmentOf(message);
  if (said === "" && attachment === undefined)
    return ignoredEvent(key, "a service message, or content that is not read");

  const sender = senderOf(message, bot) ?? actorOf(message.chat, bot);
  const origin = message.forward_origin;
  const author = origin && (origin.sender_user ?? origin.sender_chat ?? origin.chat);
  // Forwarded words are someone else's: they are context, and neither a command nor a mention.
  const forwarded = origin && { text: said, sender: author && actorOf(author, bot) };
  const text = forwarded ? ONLY_FORWARDED : said;
  const addressed = forwarded ? undefined : addressing(text, message, bot);
  if (addressed?.forAnotherBot) return ignoredEvent(key, "a command for another bot");

  const quote = quoteOf(message, bot);
  return {
    kind: "message",
    key,
    message: {
      id: String(message.message_id),
      target: targetOf(message),
      sender,
      text,
      textForAgent: addressed?.textForAgent === text ? undefined : addressed?.textForAgent,
      timestamp: millis(message.date),
      mentioned: addressed?.mentioned === true || quote?.sender?.isSelf === true,
      attachments: attachment && [attachment],
      albumId: message.media_group_id?.toString(),
      quote,
      forwarded,
    },
  };
};

const fromPress = ({ id, from, message, data }: CallbackQuery, updateId: string, bot: Bot): InboundEvent => {
  const key = `${updateId}:${id}`;
  if (message === undefined || data === undefined) return ignoredEvent(key, "a button of a game or an inline message");
  return {
    kind: "interaction",
    key,
    message: {
      id: String(message.message_id),
      target: targetOf(message),
      sender: actorOf(from, bot),
      text: data,
      mentioned: true,
    },
  };
};

const fromReaction = (reaction: Reaction, updateId: string, bot: Bot): InboundEvent => {
  const { chat, message_id, old_reaction, new_reaction } = reaction;
  const key = `${updateId}:${chat.id}:${message_id}:reaction`;
  const added = new_reaction.find(({ emoji }) => emoji && !old_reaction.some((old) => old.emoji === emoji))?.emoji;
  if (added === undefined) return ignoredEvent(key, "a reaction that was removed, or is no emoji");
  return {
    kind: "reaction",
    key,
    message: {
      id: String(message_id),
      target: targetOf(reaction),
      sender: actorOf(reaction.user ?? reaction.actor_chat ?? chat, bot),
      text: added,
      timestamp: millis(reaction.date),
    },
  };
};

/** Update ids can start again, so a key also names what the update is about. */
export const toEvent = (update: Update, bot: Bot): InboundEvent => {
  const id = String(update.update_id);
  const { message = update.channel_post, callback_query: press, message_reaction: reaction } = update;
  if (message) return decodeEvent(Message, id, message, (decoded) => fromMessage(decoded, id, bot));
  if (press) return decodeEvent(CallbackQuery, id, press, (decoded) => fromPress(decoded, id, bot));
  if (reaction) return decodeEvent(Reaction, id, reaction, (decoded) => fromReaction(decoded, id, bot));
  return ignoredEvent(id, "a kind of update that starts nothing");
};
