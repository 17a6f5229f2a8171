import type { MessageTarget } from "../../sdk/index.js";

// Neither pattern allows a comma or a mask, which would send one line to many people.
export const NICK = /^[\p{L}[\]\\`_^{|}][\p{L}\p{N}[\]\\`_^{|}-]{0,49}$/u;
export const CHANNEL = /^[#&][^\s,*?\p{Cc}]{0,64}$/u;

/** The case folding that all servers share, used for stored ids. */
export const lowerCase = (name: string): string => name.replace(/[A-Z]/g, (letter) => letter.toLowerCase());

/** Folds a name as a server with this CASEMAPPING does. */
export const fold = (name: string, caseMapping: string): string => {
  if (!caseMapping.includes("rfc1459")) return lowerCase(name);
  const upper = caseMapping === "rfc1459" ? /[A-Z[\\\]^]/g : /[A-Z[\\\]]/g;
  return name.replace(upper, (character) => String.fromCharCode(character.charCodeAt(0) + 32));
};

export const resolveTarget = (to: string, threadId?: string): MessageTarget | string => {
  const name = to.trim();
  if (threadId !== undefined) return "IRC has no threads";
  if (CHANNEL.test(name)) return { kind: "group", id: lowerCase(name), label: name };
  if (NICK.test(name)) return { kind: "direct", id: lowerCase(name), label: name };
  return "An IRC address is one channel, such as #ops, or one nickname";
};
