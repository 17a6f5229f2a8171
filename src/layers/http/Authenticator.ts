import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Redacted from "effect/Redacted";
import { type AccessScope, isRoot, type Principal, ROOT } from "../../domain/access/Principal.js";
import { secretsMatch } from "../../sdk/webhook.js";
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

/** An operation that names no scope is for the root token alone. */
export const requireScope = (principal: Principal, scope: AccessScope | undefined): Effect.Effect<void, ApiError> =>
  isRoot(principal) || (scope !== undefined && principal.scopes.includes(scope))
    ? Effect.void
    : new ApiError({ error: "forbidden", message: `This needs ${scope ? `the scope "${scope}"` : "the root token"}` });
