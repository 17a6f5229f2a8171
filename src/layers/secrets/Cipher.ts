// AES-256-GCM. A value's place in the store is authenticated with it, so one account's secret cannot be moved to another.
import { createCipheriv, createDecipheriv, hkdfSync, randomBytes } from "node:crypto";
import * as Either from "effect/Either";
import * as Redacted from "effect/Redacted";
import { indexKey } from "../../domain/IndexKey.js";
import type { ValueKey } from "../../services/ports/store/Change.js";

export interface SecretKey {
  /** Names the key in the store and in messages, and reveals nothing of it. */
  readonly id: string;
  readonly bytes: Redacted.Redacted<Buffer>;
}

const ALGORITHM = "aes-256-gcm";
const [IV_BYTES, TAG_BYTES] = [12, 16];

export const newKeyText = (): string => randomBytes(32).toString("base64url");

export const keyFromText = (text: string): SecretKey => {
  const derive = (purpose: string, bytes: number): Buffer => Buffer.from(hkdfSync("sha256", text, "", purpose, bytes));
  return { id: derive("waybill key id", 4).toString("hex"), bytes: Redacted.make(derive("waybill secrets", 32)) };
};

const placeOf = ({ scope, key }: ValueKey): Buffer => Buffer.from(JSON.stringify([scope, indexKey(key)]));

export const seal = (key: SecretKey, at: ValueKey, value: unknown): string => {
  const iv = randomBytes(IV_BYTES);
  const cipher = createCipheriv(ALGORITHM, Redacted.value(key.bytes), iv).setAAD(placeOf(at));
  const parts = [iv, cipher.update(JSON.stringify(value ?? null)), cipher.final(), cipher.getAuthTag()];
  return `sealed:${key.id}:${Buffer.concat(parts).toString("base64")}`;
};

export const keyIdOf = (sealed: string): string => sealed.split(":", 2)[1] ?? "";

/** Fails if the value was changed, or was sealed for another place. */
export const unseal = (key: SecretKey, at: ValueKey, sealed: string): Either.Either<unknown, unknown> =>
  Either.try(() => {
    const bytes = Buffer.from(sealed.slice(sealed.lastIndexOf(":") + 1), "base64");
    const iv = bytes.subarray(0, IV_BYTES);
    const decipher = createDecipheriv(ALGORITHM, Redacted.value(key.bytes), iv, { authTagLength: TAG_BYTES });
    decipher.setAAD(placeOf(at)).setAuthTag(bytes.subarray(-TAG_BYTES));
    const plain = Buffer.concat([decipher.update(bytes.subarray(IV_BYTES, -TAG_BYTES)), decipher.final()]);
    return JSON.parse(plain.toString());
  });
