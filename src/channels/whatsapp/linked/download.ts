// Baileys' own download checks no MAC, and a connection that breaks half-way through it throws where nobody can catch it.
import { createDecipheriv, createHmac, timingSafeEqual } from "node:crypto";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import {
  type Decryptor,
  type DeliveryError,
  type Downloaded,
  decodeQuietly,
  type HttpService,
  notSent,
  streamDownload,
} from "../../../sdk/index.js";
import { MediaRef } from "./content.js";
import type { Baileys } from "./library.js";

const MAC_BYTES = 10;

/** A file is AES-CBC ciphertext, followed by the start of an HMAC of the IV and that ciphertext. */
const mediaDecryptor = (cipherKey: Uint8Array, iv: Uint8Array, macKey: Uint8Array): Decryptor => {
  const decipher = createDecipheriv("aes-256-cbc", cipherKey, iv);
  const hmac = createHmac("sha256", macKey).update(iv);
  let tail = Buffer.alloc(0);
  return {
    update: (chunk) => {
      const data = Buffer.concat([tail, chunk]);
      const ciphertext = data.subarray(0, Math.max(0, data.length - MAC_BYTES));
      tail = data.subarray(ciphertext.length);
      hmac.update(ciphertext);
      return decipher.update(ciphertext);
    },
    final: () => {
      if (!timingSafeEqual(hmac.digest().subarray(0, MAC_BYTES), tail)) throw new Error("The MAC differs");
      return decipher.final();
    },
  };
};

/** The message's own URL is not used, since the sender could put any host there. */
export const downloadMedia = Effect.fnUntraced(function* (
  baileys: Baileys,
  http: HttpService,
  ref: string,
): Effect.fn.Return<Downloaded, DeliveryError> {
  const malformed = (): DeliveryError => notSent("invalid_payload", "The file's address is malformed");
  const { type, directPath, mediaKey } = yield* Either.mapLeft(decodeQuietly(MediaRef, ref), malformed);
  const { cipherKey, iv, macKey } = yield* Effect.tryPromise({
    try: () => baileys.getMediaKeys(mediaKey, type),
    catch: malformed,
  });
  if (macKey === undefined) return yield* malformed();
  const request = { url: baileys.getUrlFromDirectPath(directPath), headers: { origin: baileys.DEFAULT_ORIGIN } };
  return yield* streamDownload(http, request, () => mediaDecryptor(cipherKey, iv, macKey));
});
