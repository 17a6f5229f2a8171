import type { Budget, MessageTarget } from "../../sdk/index.js";

const CHAT_ID = /^-?[1-9]\d{0,18}$/;
const USERNAME = /^@[a-z]\w{3,31}$/i;
const TOPIC_ID = /^[1-9]\d{0,9}$/;
const GENERAL_TOPIC = "1";
const DIRECT_TOPIC = /^dm:([1-9]\d{0,15})$/;

/** The thread id of one person's topic in a channel's direct messages, which the API addresses by another field. */
export const directTopic = (topicId: number | string): string => `dm:${topicId}`;
export const isDirectTopic = ({ threadId = "" }: MessageTarget): boolean => DIRECT_TOPIC.test(threadId);

const GUEST = "guest:";

/**
 * A chat that mentioned the bot without having it as a member. Its id must never be sent to: in a private chat it is
 * the other person's, and so names the bot's own chat with them.
 */
export const guestTarget = (chat: MessageTarget, callerId: string): MessageTarget =>
  isPrivate(chat.id)
    ? { kind: "group", id: `${GUEST}${callerId}:${chat.id}`, label: chat.label }
    : { kind: "group", id: GUEST + chat.id, label: chat.label, parentId: chat.id };

export const isGuestChat = ({ id }: MessageTarget): boolean => id.startsWith(GUEST);

/** People have positive ids. Groups and channels have negative ones, or a name. */
export const isPrivate = (chatId: string): boolean => /^\d/.test(chatId);

/** A forum's General topic is the chat itself: Telegram refuses its id. */
const topicOf = (chatId: string, threadId: string | undefined): string | undefined =>
  threadId === GENERAL_TOPIC && !isPrivate(chatId) ? undefined : threadId;

export const resolveTarget = (to: string, threadId: string | undefined): MessageTarget | string => {
  const id = to.trim();
  if (!CHAT_ID.test(id) && !USERNAME.test(id)) {
    return "A Telegram address is a chat id such as 12345 or -1001234567890, or the @name of a public group or channel";
  }
  if (threadId !== undefined && !TOPIC_ID.test(threadId) && !DIRECT_TOPIC.test(threadId)) {
    return "A Telegram topic id is a positive whole number, with dm: before it in a channel's direct messages";
  }
  return { kind: isPrivate(id) ? "direct" : "group", id, threadId: topicOf(id, threadId) };
};

/** An id as the API takes it: a number, unless that would change it. */
export const wireId = (id: string | undefined): number | string | undefined =>
  Number.isSafeInteger(Number(id)) && String(Number(id)) === id ? Number(id) : id;

export const address = ({ id, threadId }: MessageTarget): Readonly<Record<string, unknown>> => {
  const direct = threadId === undefined ? undefined : DIRECT_TOPIC.exec(threadId)?.[1];
  return direct === undefined
    ? { chat_id: wireId(id), message_thread_id: wireId(topicOf(id, threadId)) }
    : { chat_id: wireId(id), direct_messages_topic_id: wireId(direct) };
};

const WHOLE_BOT: Budget = { key: "bot", intervalMs: 40, burst: 5 };

/** About one message a second in a chat, 20 a minute in a group with all its topics, and 30 a second in all. */
export const budgets = ({ id }: MessageTarget): ReadonlyArray<Budget> => [
  { key: `chat:${id}`, intervalMs: isPrivate(id) ? 1000 : 3500, burst: 3 },
  WHOLE_BOT,
];
