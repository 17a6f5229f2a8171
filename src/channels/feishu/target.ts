import type { Budget, MessageTarget } from "../../sdk/index.js";

export interface DocumentRef {
  readonly type: string;
  readonly token: string;
}

export const commentsOn = ({ type, token }: DocumentRef): string => `comment:${type}:${token}`;

/** The document that a target names, if it is a comment thread and not a chat. */
export const documentOf = (id: string): DocumentRef | undefined => {
  const [, type, token] = /^comment:([a-z]+):(\w+)$/.exec(id) ?? [];
  return type === undefined || token === undefined ? undefined : { type, token };
};

export const isChatId = (id: string): boolean => id.startsWith("oc_");

export const resolveTarget = (id: string, threadId: string | undefined): MessageTarget | string => {
  if (documentOf(id)) {
    return /^\d+$/.test(threadId ?? "0") ? { kind: "group", id, threadId } : "A Feishu comment id is digits";
  }
  if (!/^o[cu]_\w+$/.test(id)) {
    return "A Feishu address is a chat id (oc_…), a person's open id (ou_…) or comment:<file type>:<file token>";
  }
  if (threadId !== undefined && !(isChatId(id) && /^om_\w+$/.test(threadId))) {
    return "A Feishu topic is named by its chat (oc_…) and its first message (om_…)";
  }
  return { kind: isChatId(id) ? "group" : "direct", id, threadId };
};

/** Five a second in a chat, and 1,000 a minute in all. */
export const budgets = ({ id }: MessageTarget): ReadonlyArray<Budget> => [
  { key: `chat:${id}`, intervalMs: 300, burst: 2 },
  { key: "app", intervalMs: 62, burst: 25 },
];
