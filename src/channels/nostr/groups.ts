// A NIP-17 group is only the set of its members, so its address lists them: everyone but the bot, sorted.
import type { MessageTarget } from "../../sdk/index.js";
import { readPublicKey } from "./keys.js";

const PREFIX = "group:";

/** Each member costs a wrapped copy of every message, and NIP-17 advises against larger groups. */
export const MAX_MEMBERS = 10;

export const isGroupAddress = (address: string): boolean => address.startsWith(PREFIX);

/** Undefined unless these are 2 to 10 valid keys. */
export const groupOf = (keys: ReadonlyArray<string>): MessageTarget | undefined => {
  const members = keys.length <= MAX_MEMBERS ? [...new Set(keys.map(readPublicKey))] : [];
  return members.length < 2 || members.includes(undefined)
    ? undefined
    : { kind: "group", id: PREFIX + members.sort().join() };
};

/** The people at an address, which may be one person's. */
export const membersOf = (address: string): ReadonlyArray<string> =>
  isGroupAddress(address) ? address.slice(PREFIX.length).split(",") : [address];
