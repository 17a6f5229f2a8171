// Telegram's updates as Waybill's events.
import {
  decodeEvent,
  type InboundEvent,
  ignoredEvent,
  Md,
  type MessageActor,
  type MessageQuote,
  type MessageTarget,
  nonEmpty,
  ONLY_FORWARDED,
} from "../../sdk/index.js";
import type { Bot } from "./api.js";
import { isServiceMessage, readContent, unreadableIn } from "./content.js";
import type { GuestQuery } from "./guest.js";
import { directTopic, guestTarget, isPrivate } from "./target.js";
import {
  CallbackQuery,
  type Content,
  Message,
  type Origin,
  type Place,
  Reaction,
  type Update,
  type UserOrChat,
} from "./updates.js";

/** Clients cut a text of over 4,096 units at the best break in its second half. */
const SHORTEST_PIECE = 2048;

const nameOf = (party: UserOrChat): string | undefined =>
  party.title ?? (Md.join(" ", [party.first_name, party.last_name]) || undefined);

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

const targetOf = ({
  chat,
  is_topic_message,
  message_thread_id,
  direct_messages_topic: direct,
}: Place): MessageTarget => {
  const id = String(chat.id);
  const roomKind = chat.type === "channel" ? "channel" : "group";
  return {
    kind: (chat.type === undefined ? isPrivate(id) : chat.type === "private") ? "direct" : roomKind,
    id,
    label: nameOf(chat),
    // An ordinary chain of replies has a thread id too, and nothing can be sent to it.
    threadId: direct ? directTopic(direct.topic_id) : is_topic_message ? message_thread_id?.toString() : undefined,
  };
};

const millis = (seconds: number | undefined): number | undefined => (seconds ? seconds * 1000 : undefined);

/** People can hide their account in forwards, which leaves only a name. */
const authorOf = (origin: Origin, bot: Bot): MessageActor | undefined => {
  const party = origin.sender_user ?? origin.sender_chat ?? origin.chat;
  if (party) return actorOf(party, bot);
  return origin.sender_user_name === undefined ? undefined : { id: "", name: origin.sender_user_name };
};

const asQuote = (content: Content, sender: MessageActor | undefined, excerpt?: string): MessageQuote => {
  const { markdown, attachments } = readContent(content);
  return { text: excerpt ?? markdown, sender, attachments: nonEmpty(attachments) };
};

const quoteOf = (message: Message, bot: Bot): MessageQuote | undefined => {
  const { reply_to_message: replied, external_reply: external, reply_to_story: story, quote } = message;
  if (external) return asQuote(external, authorOf(external.origin, bot), quote?.text);
  if (story) return { text: Md.describe("A story, which bots cannot open"), sender: actorOf(story.chat, bot) };
  // Every message in a topic is marked as a reply to the topic's creation. That is not a quote.
  if (replied === undefined || replied.forum_topic_created !== undefined) return quote;
  // The core finds it among what it has received, and so knows that it was forwarded into this chat.
  if (replied.forward_origin && message.chat.type === "private")
    return { messageId: String(replied.message_id), text: "" };
  // The words of a forward are its author's, whoever forwarded it.
  const sender = replied.forward_origin ? authorOf(replied.forward_origin, bot) : senderOf(replied, bot);
  return { messageId: String(replied.message_id), ...asQuote(replied, sender, quote?.text) };
};

const fromMessage = (
  kind: "message" | "edit",
  raw: object,
  message: Message,
  updateId: string,
  bot: Bot,
): InboundEvent => {
  const key = `${updateId}:${message.chat.id}:${message.message_id}`;
  const { forward_origin: origin, direct_messages_topic: direct, reply_to_message: replied } = message;
  // Forwarded words are someone else's: they are context, and neither a command nor a mention.
  const content = readContent(message, origin ? undefined : bot);
  const unreadable = unreadableIn(raw, content);
  if (unreadable && isServiceMessage(raw)) return ignoredEvent(key, "a service message");
  if (content.forAnotherBot && !origin) return ignoredEvent(key, "a command for another bot");

  const { text, markdown } = content;
  const sender = senderOf(message, bot) ?? actorOf(message.chat, bot);
  const quote = quoteOf(message, bot);
  const repliesToBot =
    replied !== undefined && quote?.messageId !== undefined && senderOf(replied, bot)?.isSelf === true;
  // Whoever writes in their own topic of a channel's direct messages is writing to the channel.
  const writesToChannel = direct?.user !== undefined && String(direct.user.id) === sender.id;
  return {
    kind,
    key,
    message: {
      id: String(message.message_id),
      target: targetOf(message),
      chatAliases:
        message.chat.username && !isPrivate(String(message.chat.id)) ? [`@${message.chat.username}`] : undefined,
      sender,
      text: origin ? ONLY_FORWARDED : text,
      textForAgent: origin || markdown === text ? undefined : markdown,
      timestamp: millis(message.date),
      mentioned: content.mentioned || repliesToBot || writesToChannel,
      mentionsOthers: (content.mentionsOthers && !origin) || undefined,
      attachments: nonEmpty(content.attachments),
      unreadable,
      albumId: message.media_group_id?.toString(),
      mayContinue: (!origin && (message.text?.length ?? 0) >= SHORTEST_PIECE) || undefined,
      quote,
      forwarded: origin && { text: markdown, sender: authorOf(origin, bot) },
    },
  };
};

const fromGuestMessage = (raw: object, decoded: Message, updateId: string, bot: Bot): InboundEvent => {
  // Two people's private chat is shared, like a group.
  const event = fromMessage("message", raw, { ...decoded, chat: { ...decoded.chat, type: "group" } }, updateId, bot);
  if (event.kind !== "message") return event;
  if (decoded.guest_query_id === undefined) return ignoredEvent(event.key, "a guest message with no query to answer");
  const { message } = event;
  const replyContext: GuestQuery = { guestQueryId: String(decoded.guest_query_id), askedAt: message.timestamp ?? 0 };
  const target = guestTarget(message.target, message.sender.id);
  return { ...event, message: { ...message, target, mentioned: true, replyContext } };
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
      press: { token: data, messageId: String(message.message_id) },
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
  const said = message ?? update.edited_message ?? update.edited_channel_post;
  if (said) {
    return decodeEvent(Message, id, said, (decoded) =>
      fromMessage(message ? "message" : "edit", said, decoded, id, bot),
    );
  }
  const { guest_message: guest } = update;
  if (guest) return decodeEvent(Message, id, guest, (decoded) => fromGuestMessage(guest, decoded, id, bot));
  // Anyone can connect a bot to their account, and an answer would be sent in that person's name.
  if (update.business_message)
    return ignoredEvent(`${id}:business`, "a message to a connected business account, not to the bot");
  if (press) return decodeEvent(CallbackQuery, id, press, (decoded) => fromPress(decoded, id, bot));
  if (reaction) return decodeEvent(Reaction, id, reaction, (decoded) => fromReaction(decoded, id, bot));
  return ignoredEvent(id, "a kind of update that starts nothing");
};
