// Checks for a webhook. Each fails with WebhookRefused, so a handler lists them and then accepts.
import { createHmac, createPublicKey, timingSafeEqual, verify } from "node:crypto";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Redacted from "effect/Redacted";
import type * as Schema from "effect/Schema";
import { WebhookRefused, type WebhookRequest } from "../services/ports/Receive.js";
import { decodeQuietly, parseJson } from "./decode.js";

type Check = Effect.Effect<void, WebhookRefused>;
type Signed = ReadonlyArray<string | Uint8Array>;

const FIVE_MINUTES = 5 * 60_000;

const check = (passed: boolean, message: string): Check =>
  passed ? Effect.void : Effect.fail(new WebhookRefused({ status: 401, message }));

/** A constant-time comparison, even when the lengths differ. An empty secret matches nothing. */
export const secretsMatch = (given: string | null | undefined, expected: string): boolean => {
  const [offered, wanted] = [Buffer.from(given ?? ""), Buffer.from(expected)];
  const sameLength = offered.length === wanted.length;
  return timingSafeEqual(sameLength ? offered : wanted, wanted) && sameLength && expected !== "";
};

export const verifySecret = (given: string | null | undefined, secret: Redacted.Redacted<string>): Check =>
  check(secretsMatch(given, Redacted.value(secret)), "The webhook secret is missing or wrong");

/** HMAC-SHA256 of the pieces, one after another. */
export const hmacSha256 = (secret: Redacted.Redacted<string>, signed: Signed, encoding: "hex" | "base64"): string =>
  signed.reduce((hmac, piece) => hmac.update(piece), createHmac("sha256", Redacted.value(secret))).digest(encoding);

export const verifyHmac = (options: {
  readonly signature: string | undefined;
  readonly secret: Redacted.Redacted<string>;
  readonly signed: Signed;
  readonly encoding: "hex" | "base64";
  /** What the platform puts before the digest, such as `sha256=`. */
  readonly prefix?: string;
}): Check => {
  const { signature, secret, signed, encoding, prefix = "" } = options;
  return check(
    secretsMatch(signature, prefix + hmacSha256(secret, signed, encoding)),
    "The signature is missing or wrong",
  );
};

/** `signature` is hex, and `publicKey` the raw 32 bytes. */
export const verifyEd25519 = (options: {
  readonly signature: string | undefined;
  readonly publicKey: Uint8Array;
  readonly signed: Signed;
}): Check => {
  const x = Buffer.from(options.publicKey).toString("base64url");
  const key = createPublicKey({ format: "jwk", key: { kty: "OKP", crv: "Ed25519", x } });
  const signed = Buffer.concat(options.signed.map((piece) => Buffer.from(piece)));
  return check(
    verify(null, signed, key, Buffer.from(options.signature ?? "", "hex")),
    "The signature is missing or wrong",
  );
};

/** Refuses a replay. `sentAt` is in epoch milliseconds, and must be covered by the signature. NaN is refused. */
export const verifyFresh = (sentAt: number, toleranceMs: number = FIVE_MINUTES): Check =>
  Effect.flatMap(Clock.currentTimeMillis, (now) =>
    check(Math.abs(now - sentAt) <= toleranceMs, "The timestamp is missing or too far from this machine's clock"),
  );

/** Decodes a form's fields if the request says it is a form, and JSON otherwise. */
export const decodeWebhookBody = <A, I>(
  { headers, body }: WebhookRequest,
  schema: Schema.Schema<A, I>,
): Effect.Effect<A, WebhookRefused> => {
  const isForm = headers["content-type"]?.toLowerCase().startsWith("application/x-www-form-urlencoded");
  const value = isForm ? Object.fromEntries(new URLSearchParams(body.toString())) : parseJson(body);
  return Either.mapLeft(
    value === undefined ? Either.left("it is not JSON") : decodeQuietly(schema, value),
    (why) => new WebhookRefused({ status: 400, message: `The body could not be read: ${why}` }),
  );
};
