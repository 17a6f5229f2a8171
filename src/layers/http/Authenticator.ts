import * as Effect from "effect/Effect";
import * as Redacted from "effect/Redacted";
import { isPermitted, type Permission, type Principal, ROOT } from "../../domain/access/Principal.js";
import { secretsMatch } from "../../sdk/webhook.js";
import type { StoreError } from "../../services/ports/store/StoreError.js";
import type { Values } from "../../services/ports/store/Values.js";
import { asCaller } from "../../services/runtime/Caller.js";
import { ApiError } from "./ApiError.js";
import type { AuthenticateKey } from "./KeyAuthenticator.js";

/** Finds who a request's `Authorization` header stands for. */
export type Authenticate = (
  authorization: string | undefined,
) => Effect.Effect<Principal, ApiError | StoreError, Values>;

const bearerIn = (authorization: string | undefined): string | undefined =>
  /^bearer\s+(.*)$/i.exec(authorization ?? "")?.[1];

export const hasBearer = (authorization: string | undefined, secret: Redacted.Redacted<string>): boolean =>
  authorization !== undefined && secretsMatch(bearerIn(authorization), Redacted.value(secret));

const unauthorized = (message: string): ApiError => new ApiError({ error: "unauthorized", message });

export const makeAuthenticator = (rootToken: Redacted.Redacted<string>): Authenticate => {
  let keys: Promise<AuthenticateKey> | undefined;
  const loadKeys = Effect.promise(() => {
    keys ??= import("./KeyAuthenticator.js").then(({ makeKeyAuthenticator }) => makeKeyAuthenticator());
    return keys;
  });
  return (authorization) => {
    if (hasBearer(authorization, rootToken)) return Effect.succeed(ROOT);
    const token = bearerIn(authorization);
    if (!token?.startsWith("wb_"))
      return unauthorized("This needs Authorization: Bearer <the gateway's token, or an API key>");
    return loadKeys.pipe(
      Effect.flatMap((authenticateKey) => authenticateKey(token)),
      Effect.flatMap((principal) =>
        principal ? Effect.succeed(principal) : unauthorized("This API key is wrong, or has been revoked"),
      ),
    );
  };
};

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
