import * as Schema from "effect/Schema";

/** A kind of operation that a caller can be allowed. */
export const AccessScope = Schema.Literal("send", "read", "bodies", "operate", "accounts");
export type AccessScope = typeof AccessScope.Type;

/** What an operation asks of its caller: a scope, the root token, or only a valid key. */
export type Permission = AccessScope | "root" | "any";

/** An authenticated caller, and what it may do. */
export const Principal = Schema.Struct({
  /** `root`, or the id of an API key. */
  id: Schema.String,
  name: Schema.String,
  scopes: Schema.Array(AccessScope),
  /** The accounts that it can see and use. Left out, it has all of them. */
  accounts: Schema.optional(Schema.Array(Schema.String)),
  /** The agents that it may choose for an account or a prompt. Left out, it may choose any. */
  agents: Schema.optional(Schema.Array(Schema.String)),
}).annotations({ identifier: "Principal" });
export type Principal = typeof Principal.Type;

/** Whoever has the gateway's own token, or runs in its process. */
export const ROOT: Principal = { id: "root", name: "root", scopes: AccessScope.literals };

export const isRoot = ({ id }: Principal): boolean => id === ROOT.id;

export const isPermitted = (principal: Principal, needed: Permission): boolean =>
  isRoot(principal) || needed === "any" || (needed !== "root" && principal.scopes.includes(needed));

export const canUseAccount = ({ accounts }: Principal, id: string): boolean => accounts?.includes(id) ?? true;

/** How a record's history names who changed it. */
export const nameInHistory = (principal: Principal): string =>
  isRoot(principal) ? "an operator" : `${principal.name} (${principal.id})`;
