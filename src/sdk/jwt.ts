// JSON Web Tokens, through jose, which is loaded only by the channels that use them.

import type { KeyObject } from "node:crypto";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Schema from "effect/Schema";
import { type DeliveryError, notSent } from "../domain/message/Failure.js";
import { WebhookRefused, type WebhookRequest } from "../services/ports/Receive.js";
import type { Http } from "../services/ports/transport/Http.js";
import { makeMutex } from "../services/runtime/Mutex.js";
import { makeApiClient } from "./api.js";

const KEYS_LAST_MS = 60 * 60_000;
/** Anyone can send an unknown key id, and must not be able to trigger unlimited fetches. */
const REFETCH_AFTER_MS = 30_000;
const SKEW_SECONDS = 300;

const Json = Schema.Record({ key: Schema.String, value: Schema.Unknown });
const KeySet = Schema.Struct({ keys: Schema.Array(Json) });
type Json = typeof Json.Type;

export interface VerifiedJwt {
  readonly claims: Json;
  /** The published key that signed it. */
  readonly key: Json;
}

export interface JwtVerifierOptions {
  /** The platform's name, for error messages. */
  readonly label: string;
  /** Where the platform publishes its JSON Web Key Set. */
  readonly keysUrl: string;
  readonly issuers: ReadonlyArray<string>;
  readonly audience: string;
}

/** Checks a request's RS256 bearer token. A DeliveryError means that the keys could not be had. */
export type JwtVerifier = (request: WebhookRequest) => Effect.Effect<VerifiedJwt, WebhookRefused | DeliveryError>;

let loading: Promise<typeof import("jose")> | undefined;
const loadJose = Effect.promise(() => {
  loading ??= import("jose");
  return loading;
});

export const badBearerToken = (why: string): WebhookRefused =>
  new WebhookRefused({ status: 401, message: `The bearer token ${why}` });

export const makeJwtVerifier = Effect.fnUntraced(function* (
  options: JwtVerifierOptions,
): Effect.fn.Return<JwtVerifier, never, Http> {
  const { label, keysUrl, issuers, audience } = options;
  const jose = yield* loadJose;
  const api = yield* makeApiClient({ label: `${label}'s key server`, baseUrl: keysUrl });
  const oneFetch = makeMutex();
  let keys: ReadonlyArray<Json> = [];
  let fetchedAt = Number.NEGATIVE_INFINITY;
  let askedAt = Number.NEGATIVE_INFINITY;
  let outage: DeliveryError | undefined;

  const refresh = Effect.gen(function* () {
    const now = yield* Clock.currentTimeMillis;
    if (now < askedAt + REFETCH_AFTER_MS) return;
    const answer = yield* Effect.either(api({ method: "GET", path: "", timeoutMs: 10_000 }, KeySet));
    askedAt = now;
    outage = Either.isLeft(answer) ? notSent("transient", answer.left.message) : undefined;
    if (Either.isRight(answer)) [keys, fetchedAt] = [answer.right.keys, now];
  }).pipe(oneFetch);

  return Effect.fnUntraced(function* ({ headers }) {
    const token = /^Bearer (\S+)$/i.exec(headers.authorization ?? "")?.[1] ?? "";
    const { kid } = yield* Effect.try({
      try: () => jose.decodeProtectedHeader(token),
      catch: () => badBearerToken("is missing or malformed"),
    });
    const named = (): Json | undefined => keys.find((key) => key.kid === kid);
    const now = yield* Clock.currentTimeMillis;
    if (named() === undefined || now > fetchedAt + KEYS_LAST_MS) yield* refresh;
    const key = named();
    if (key === undefined) return yield* Effect.fail(outage ?? badBearerToken(`is not signed by ${label}`));
    const { payload } = yield* Effect.tryPromise({
      try: () =>
        jose.jwtVerify(token, key, {
          algorithms: ["RS256"],
          issuer: [...issuers],
          audience,
          requiredClaims: ["exp"],
          clockTolerance: SKEW_SECONDS,
          currentDate: new Date(now),
        }),
      catch: (error) =>
        badBearerToken(
          error instanceof jose.errors.JWTClaimValidationFailed || error instanceof jose.errors.JWTExpired
            ? `fails the check of its "${error.claim}" claim`
            : `is not signed by ${label}`,
        ),
    });
    return { claims: payload, key };
  });
});

/** An RS256 token that is issued now and lasts an hour. */
export const signJwt = Effect.fnUntraced(function* (claims: Json, privateKey: KeyObject): Effect.fn.Return<string> {
  const { SignJWT } = yield* loadJose;
  const iat = Math.floor((yield* Clock.currentTimeMillis) / 1000);
  const unsigned = new SignJWT({ ...claims, iat, exp: iat + 3600 }).setProtectedHeader({ alg: "RS256", typ: "JWT" });
  return yield* Effect.promise(() => unsigned.sign(privateKey));
});
