import type { Budget, MessageTarget } from "../../sdk/index.js";

const ID = /^[CGDUW][A-Z0-9]{2,30}$/;
const TIMESTAMP = /^\d{1,12}\.\d{6}$/;

export const isUser = (id: string): boolean => /^[UW]/.test(id);
export const isDirect = (id: string): boolean => id.startsWith("D") || isUser(id);

export const targetOf = (id: string, threadId: string | undefined): MessageTarget => ({
  kind: isDirect(id) ? "direct" : threadId === undefined ? "channel" : "thread",
  id,
  threadId,
});

export const resolveTarget = (to: string, threadId: string | undefined): MessageTarget | string => {
  const id = to.trim();
  if (!ID.test(id)) return "A Slack address is the id of a conversation (C0123ABCD, D0123ABCD) or a person (U0123ABCD)";
  if (threadId !== undefined && !TIMESTAMP.test(threadId)) {
    return "A Slack thread id is its first message's ts, as text with all six decimals, such as 1700000000.000100";
  }
  return targetOf(id, threadId);
};

/** About one message a second in a conversation with all its threads, and several hundred a minute in a workspace. */
export const budgets = ({ id }: MessageTarget): ReadonlyArray<Budget> => [
  { key: `channel:${id}`, intervalMs: 1000, burst: 3 },
  { key: "workspace", intervalMs: 200, burst: 20 },
  // An app may edit about 50 times a minute in all. The rest is left for finals.
  { key: "edits", intervalMs: 1500, burst: 6, previewsOnly: true },
];
