import type { Budget, MessageTarget } from "../../sdk/index.js";

const THREAD_MARK = ";messageid=";

/** A channel's thread is a conversation whose id is the channel's, then the id of the thread's first message. */
export const splitConversation = (conversationId: string): Pick<MessageTarget, "id" | "threadId"> => {
  const [id = "", threadId] = conversationId.split(THREAD_MARK);
  return { id, threadId };
};

export const conversationOf = ({ id, threadId }: MessageTarget): string =>
  threadId === undefined ? id : id + THREAD_MARK + threadId;

/** The person in an address such as `user:<id>`: a Microsoft Entra object id, or a Teams id that begins with `29:`. */
export const userIn = (id: string): string | undefined =>
  /^user:([\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|29:[^\s;]+)$/i.exec(id)?.[1];

export const resolveTarget = (to: string, thread: string | undefined): MessageTarget | string => {
  if (userIn(to)) return thread === undefined ? { kind: "direct", id: to } : "In Teams only a channel has threads";
  const { id, threadId: named } = splitConversation(to);
  const threadId = thread ?? named;
  if (!/^(a|19):[^\s;]+$/.test(id))
    return "A Teams address is a conversation id, such as a:1Xy… or 19:…@thread.tacv2, or user: and a person's id";
  const kind = id.startsWith("a:") ? "direct" : /@thread\.(tacv2|skype)$/.test(id) ? "channel" : "group";
  if (threadId === undefined) return { kind, id };
  if (kind !== "channel") return "In Teams only a channel has threads";
  return /^\d+$/.test(threadId) ? { kind, id, threadId } : "A Teams thread id is the id of its first message: digits";
};

/** In a conversation: 7 in a second, 8 in two, 60 in 30 s and 1,800 an hour. In all: 50 a second. */
export const budgets = ({ id }: MessageTarget): ReadonlyArray<Budget> => [
  { key: `burst:${id}`, intervalMs: 550, burst: 4 },
  { key: `hour:${id}`, intervalMs: 2400, burst: 300 },
  { key: "bot", intervalMs: 25, burst: 10 },
];
