// Callers' idempotency keys and the gateway's own share one index, and are kept apart by how they are stored.

/** The gateway's own keys begin with one of these, and are stored as they are. Use `waybill:` for a new kind. */
const INTERNAL_PREFIXES = ["waybill:", "waybill-alert:", "turn:", "broadcast:"];

/** Requests may not have a control character in a key, so no key that is given can begin with this. */
const ESCAPE = "\u001f";

/** Each API key has a namespace of its own, so that tenants can neither collide nor probe each other's names. */
export const inNamespace = (apiKeyId: string, name: string): string => `${ESCAPE}${apiKeyId}${ESCAPE}${name}`;

/** How a caller's key is stored: unchanged, unless it looks like one of the gateway's own. */
export const storedCallerKey = (key: string): string =>
  INTERNAL_PREFIXES.some((prefix) => key.startsWith(prefix)) ? ESCAPE + key : key;

/** A stored key as its sender gave it. */
const keyAsGiven = (stored: string): string => stored.slice(stored.lastIndexOf(ESCAPE) + 1);

/** A stored key as its caller gave it, or `undefined` if it is one of the gateway's own. */
export const callersKey = (stored: string | undefined): string | undefined =>
  stored === undefined || INTERNAL_PREFIXES.some((prefix) => stored.startsWith(prefix))
    ? undefined
    : keyAsGiven(stored);
