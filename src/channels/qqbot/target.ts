import { type Budget, type MessageTarget, path } from "../../sdk/index.js";

/** The ids of people, groups and guild chats look alike, so an address starts with which it is. */
const PLACES = new Map<string, { readonly kind: MessageTarget["kind"]; readonly route: string }>([
  ["user", { kind: "direct", route: "/v2/users" }],
  ["group", { kind: "group", route: "/v2/groups" }],
  ["channel", { kind: "channel", route: "/channels" }],
  ["dm", { kind: "direct", route: "/dms" }],
]);

export const resolveTarget = (id: string, threadId: string | undefined): MessageTarget | string => {
  const place = PLACES.get(/^(\w+):[\w-]+$/.exec(id)?.[1] ?? "");
  if (place === undefined)
    return "A QQ address is user:<openid> or group:<openid>, or in a guild channel:<id> or dm:<id>";
  return threadId === undefined ? { kind: place.kind, id } : "QQ has no threads";
};

/** A guild's channels and direct messages have an older API of their own. */
export const isInGuild = ({ id }: MessageTarget): boolean => /^(channel|dm):/.test(id);

export const chatPath = ({ id }: MessageTarget): string => {
  const colon = id.indexOf(":");
  return PLACES.get(id.slice(0, colon))?.route + path`/${id.slice(colon + 1)}`;
};

export const budgets = ({ id }: MessageTarget): ReadonlyArray<Budget> => [{ key: id, intervalMs: 500, burst: 4 }];
