import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Redacted from "effect/Redacted";
import { isPermitted, type Permission, type Principal, ROOT } from "../../domain/access/Principal.js";
import { secretsMatch } from "../../sdk/webhook.js";
import { asCaller } from "../../services/runtime/Caller.js";
import { ApiError } from "./ApiError.js";

/** Finds who a request's `Authorization` header stands for. */
export type Authenticate = (authorization: string | undefined) => Effect.Effect<Principal, ApiError>;

export class Authenticator extends Context.Tag("waybill/Authenticator")<Authenticator, Authenticate>() {}

export const hasBearer = (authorization: string | undefined, secret: Redacted.Redacted<string>): boolean =>
  authorization !== undefined && secretsMatch(/^bearer\s+(.*)$/i.exec(authorization)?.[1], Redacted.value(secret));

export const makeAuthenticator =
  (rootToken: Redacted.Redacted<string>): Authenticate =>
  (authorization) =>
    hasBearer(authorization, rootToken)
      ? Effect.succeed(ROOT)
      : new ApiError({ error: "unauthorized", message: "This needs Authorization: Bearer <the gateway's token>" });

export const forbidden = (needed: Permission): ApiError =>
  new ApiError({
    error: "forbidden",
    message: `This needs ${needed === "root" ? "the root token" : `a key with the scope "${needed}"`}`,
  });

/** Every authenticated request runs through this: it checks the permission, and hides other callers' accounts. */
export const runAs = <A, E, R>(
  principal: Principal,
  needed: Permission,
  work: Effect.Effect<A, E, R>,
): Effect.Effect<A, E | ApiError, R> => {
  if (principal === ROOT) return work;
  return isPermitted(principal, needed) ? asCaller(principal, work) : forbidden(needed);
};
