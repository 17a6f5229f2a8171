import type { Budget, MessageTarget } from "../../sdk/index.js";
import { PHONE_NUMBER } from "./config.js";

const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;
const GROUP = /^group:[\w+/-]{22,43}={0,2}$/;
const GROUP_PREFIX = "group:";

export const groupTarget = (groupId: string): MessageTarget => ({ kind: "group", id: GROUP_PREFIX + groupId });

export const isPerson = (id: string): boolean => PHONE_NUMBER.test(id) || UUID.test(id);

export const resolveTarget = (to: string, threadId: string | undefined): MessageTarget | string => {
  const id = to.trim();
  if (threadId !== undefined) return "Signal has no threads";
  if (GROUP.test(id)) return { kind: "group", id };
  if (isPerson(id)) return { kind: "direct", id: id.toLowerCase() };
  return "A Signal address is a number such as +15551234567, an account's UUID, or group: and a group's id";
};

export const address = ({ id }: MessageTarget): object =>
  id.startsWith(GROUP_PREFIX) ? { groupId: id.slice(GROUP_PREFIX.length) } : { recipient: [id] };

/** Signal names a message by its time and its author. The account's own have only the time. */
export const messageId = (timestamp: number, author: string | undefined): string =>
  author === undefined ? String(timestamp) : `${timestamp}:${author}`;

export const parseMessageId = (
  id: string | undefined,
  self: string,
): { readonly timestamp: number; readonly author: string } | undefined => {
  const [, timestamp, author = self] = /^(\d{1,15})(?::([+\w-]+))?$/.exec(id ?? "") ?? [];
  return timestamp === undefined ? undefined : { timestamp: Number(timestamp), author };
};

/** Signal publishes no limits, and shows a captcha to fast senders. */
export const budgets = ({ id }: MessageTarget): ReadonlyArray<Budget> => [
  { key: `chat:${id}`, intervalMs: 1000, burst: 5 },
  { key: "account", intervalMs: 200, burst: 10 },
];
