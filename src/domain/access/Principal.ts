import * as Schema from "effect/Schema";

/** A kind of operation that a caller can be allowed. */
export const AccessScope = Schema.Literal("send", "read", "bodies", "operate", "accounts");
export type AccessScope = typeof AccessScope.Type;

/** An authenticated caller, and what it may do. */
export interface Principal {
  readonly id: string;
  readonly name: string;
  readonly scopes: ReadonlyArray<AccessScope>;
  /** The accounts that it can see and use. Left out, it has all of them. */
  readonly accounts?: ReadonlyArray<string>;
}

/** Whoever has the gateway's own token, or runs in its process. */
export const ROOT: Principal = { id: "root", name: "root", scopes: AccessScope.literals };

export const isRoot = ({ id }: Principal): boolean => id === ROOT.id;
