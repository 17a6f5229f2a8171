// What a token's scopes allow, and what to tell the operator about those it lacks.
import type { Login, MessageCapabilities, MessageTarget, Recovery } from "../../sdk/index.js";
import type { WebApi } from "./api.js";
import { CATCH_UP_SCOPES } from "./catchUp.js";
import { addScopes } from "./errors.js";
import { MAX_TEXT_BYTES } from "./render.js";
import { isDirect } from "./target.js";

export const capabilities: MessageCapabilities = {
  text: { maxLength: MAX_TEXT_BYTES, unit: "bytes" },
  attachments: { upload: true, remoteUrl: false },
  threads: { reply: false, nativeThread: true },
  interactive: {
    buttons: true,
    selects: true,
    cards: true,
    tables: true,
    forms: true,
    commands: true,
    mentions: true,
    privateReplies: true,
    reactions: true,
  },
  // An app may edit about 50 times a minute.
  live: {
    edit: true,
    delete: true,
    nativeStream: true,
    typingMs: 120_000,
    intervalMs: 1200,
    staleAfterMs: 60_000,
    ownRateLimits: true,
  },
  delivery: { lookup: "exact" },
  origin: "native",
};

const DIRECT_HISTORY = ["im:history"];
/** An id does not tell which of these kinds of conversation it names. */
const ROOM_HISTORY = ["channels:history", "groups:history", "mpim:history"];
const HISTORY = [...ROOM_HISTORY, ...DIRECT_HISTORY];

const NEEDS: ReadonlyArray<readonly [scopes: ReadonlyArray<string>, without: string]> = [
  [["chat:write"], "Nothing can be sent"],
  [HISTORY, "Some conversations cannot be read, so delivery to them is at least once"],
  [["files:write"], "Files cannot be sent"],
  [["files:read"], "Files cannot be downloaded"],
  [["reactions:write"], "Reactions cannot be sent"],
  [["users:read"], "Agents are not told people's names"],
  [CATCH_UP_SCOPES, "After an outage, only the conversations that were heard from before are caught up"],
];

/** What an installation asks for. The last two have no warning, since only some uses need them. */
export const ALL_SCOPES: ReadonlyArray<string> = [...NEEDS.flatMap(([scopes]) => scopes), "im:write", "reactions:read"];

const recoveryWith = (api: WebApi, scopes: ReadonlyArray<string>): Recovery => {
  if (scopes.every(api.hasScope)) return { lookup: "exact" };
  return scopes.some(api.hasScope) ? { lookup: "presence" } : {};
};

export const recoveryIn = (api: WebApi, { id }: MessageTarget): Recovery =>
  recoveryWith(api, isDirect(id) ? DIRECT_HISTORY : ROOM_HISTORY);

export const allowedTo = (api: WebApi): Required<Omit<Login, "identity">> => ({
  capabilities: {
    ...capabilities,
    attachments: { upload: api.hasScope("files:write"), remoteUrl: false },
    interactive: { ...capabilities.interactive, reactions: api.hasScope("reactions:write") },
    delivery: recoveryWith(api, HISTORY),
  },
  warnings: NEEDS.flatMap(([scopes, without]) => {
    const missing = scopes.filter((scope) => !api.hasScope(scope));
    return missing.length === 0 ? [] : [`${without}. ${addScopes(missing.join(", "))}`];
  }),
});
