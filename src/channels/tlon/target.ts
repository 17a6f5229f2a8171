import { valid } from "@urbit/aura";
import type { MessageTarget } from "../../sdk/index.js";

const NEST = /^chat\/(~[a-z-]+)\/[a-z][\w.~-]*$/;
const WRIT_ID = /^(~[a-z-]+)\/([\d.]{1,60})$/;

export const isShip = (name: string): boolean => name.length < 64 && valid("p", name);
export const isChat = (nest: string): boolean => isShip(NEST.exec(nest)?.[1] ?? "");

/** A group DM, which the ship calls a club. */
export const isClub = (id: string): boolean => id.length < 64 && valid("uv", id);

/** The ship gives a post's id as bare digits, and takes it only in dotted groups of three. */
export const dotted = (id: string | bigint): string =>
  String(id)
    .replaceAll(".", "")
    .replace(/\B(?=(\d{3})+$)/g, ".");

/** A message's id in the form that the ship takes, or undefined if it is none. */
export const messageIdIn = ({ kind }: MessageTarget, id: string): string | undefined => {
  if (kind === "channel") return /^[1-9][\d.]{0,59}$/.test(id) ? dotted(id) : undefined;
  const [, author = "", time = ""] = WRIT_ID.exec(id) ?? [];
  return isShip(author) ? `${author}/${dotted(time)}` : undefined;
};

export const resolveTarget = (to: string, thread: string | undefined): MessageTarget | string => {
  if (!isShip(to) && !isChat(to) && !isClub(to))
    return "A Tlon address is a ship such as ~sampel-palnet, a channel such as chat/~host/name, or a group DM's id such as 0v4.abcde";
  const target: MessageTarget = { kind: isShip(to) ? "direct" : isClub(to) ? "group" : "channel", id: to };
  if (thread === undefined) return target;
  const threadId = messageIdIn(target, thread);
  return threadId === undefined ? "A Tlon thread is named by the id of its first message" : { ...target, threadId };
};

/** The state key that records that the account has posted in a thread. */
export const threadKey = ({ id, threadId }: MessageTarget): string => `thread:${id}/${threadId}`;
