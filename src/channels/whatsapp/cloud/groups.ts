// The groups that a business number has created through Meta's Groups API. Their ids are opaque, so addresses have a prefix.
import type { MessageTarget } from "../../../sdk/index.js";

const PREFIX = "group:";

export const groupTarget = (groupId: string): MessageTarget => ({ kind: "group", id: PREFIX + groupId });

/** Meta's id for the group at this address, if it is one. */
export const groupIdOf = (address: string): string | undefined =>
  /^group:[\w+/=@.-]{1,200}$/.test(address) ? address.slice(PREFIX.length) : undefined;
