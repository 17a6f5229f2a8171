// URLs that arrive in a platform's events.
import { createCipheriv, createDecipheriv, createHash, randomBytes } from "node:crypto";
import * as Effect from "effect/Effect";
import * as Redacted from "effect/Redacted";
import { type DeliveryError, notSent } from "../domain/message/Failure.js";

/** Whether it is on the configured `apiUrl`'s origin, or by HTTPS on one of these domains or under it. */
export const isPlatformUrl = (url: string, apiUrl: string, domains: ReadonlyArray<string>): boolean => {
  const parsed = URL.parse(url);
  if (parsed === null || parsed.username !== "") return false;
  if (parsed.origin === new URL(apiUrl).origin) return true;
  return parsed.protocol === "https:" && domains.some((domain) => `.${parsed.host}`.endsWith(`.${domain}`));
};

const IV_BYTES = 12;
const TAG_BYTES = 16;

const keyFrom = (secret: Redacted.Redacted<string>): Buffer =>
  createHash("sha256").update("sealed link:").update(Redacted.value(secret)).digest();

/** Encrypts a URL that grants access to a file, so that it can be stored as an attachment's `ref`. */
export const sealLink = (url: string, secret: Redacted.Redacted<string>): string => {
  const iv = randomBytes(IV_BYTES);
  const cipher = createCipheriv("aes-256-gcm", keyFrom(secret), iv);
  return Buffer.concat([iv, cipher.update(url), cipher.final(), cipher.getAuthTag()]).toString("base64url");
};

export const unsealLink = (
  ref: string | undefined,
  secret: Redacted.Redacted<string>,
): Effect.Effect<string, DeliveryError> =>
  Effect.try({
    try: () => {
      const sealed = Buffer.from(ref ?? "", "base64url");
      const decipher = createDecipheriv("aes-256-gcm", keyFrom(secret), sealed.subarray(0, IV_BYTES));
      decipher.setAuthTag(sealed.subarray(-TAG_BYTES));
      return Buffer.concat([decipher.update(sealed.subarray(IV_BYTES, -TAG_BYTES)), decipher.final()]).toString();
    },
    catch: () => notSent("not_found", "The attachment's link cannot be read: the account's secret has changed"),
  });
