import { createDecipheriv, createHash } from "node:crypto";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  type Decryptor,
  type DeliveryError,
  type Downloaded,
  type MessageAttachment,
  notSent,
  parseJson,
} from "../../sdk/index.js";
import type { MatrixApi } from "./api.js";
import { galleryItemsOf, VOICE_FIELD } from "./content.js";
import type { Content } from "./events.js";
import { fetchEvent } from "./inbound.js";
import type { Cipher, Session } from "./session.js";

const isEventRef = Schema.is(Schema.Tuple(Schema.String, Schema.String, Schema.optionalElement(Schema.Int)));
const EncryptedFile = Schema.Struct({
  url: Schema.String,
  key: Schema.Struct({ alg: Schema.Literal("A256CTR"), k: Schema.String }),
  iv: Schema.String,
  hashes: Schema.Struct({ sha256: Schema.String }),
});
const hasFile = Schema.is(Schema.Struct({ file: EncryptedFile }));

/** The crypto package takes only whole files, and its memory never shrinks again. */
export const fileDecryptor = ({ key, iv, hashes }: typeof EncryptedFile.Type): Decryptor => {
  const decipher = createDecipheriv("aes-256-ctr", Buffer.from(key.k, "base64url"), Buffer.from(iv, "base64"));
  const hash = createHash("sha256");
  return {
    update: (chunk) => {
      hash.update(chunk);
      return decipher.update(chunk);
    },
    final: () => {
      if (!hash.digest().equals(Buffer.from(hashes.sha256, "base64"))) throw new Error("The hash differs");
      return decipher.final();
    },
  };
};

/** Uploads a file, and gives the fields that make a message of it. */
export const uploadFile = Effect.fnUntraced(function* (
  api: MatrixApi,
  cipher: Cipher | undefined,
  { kind, name = kind, mimeType }: MessageAttachment,
  bytes: Blob,
  caption: string,
): Effect.fn.Return<Content, DeliveryError> {
  const sealed = cipher && (yield* cipher.encryptFile(bytes));
  const url = yield* sealed ? api.upload(sealed.data, undefined) : api.upload(bytes, name);
  return {
    msgtype: kind === "voice" ? "m.audio" : `m.${kind}`,
    body: caption || name,
    filename: name,
    info: { mimetype: mimeType, size: bytes.size },
    ...(sealed ? { file: { ...sealed.keys, url } } : { url }),
    ...(kind === "voice" && { [VOICE_FIELD]: {} }),
  };
});

export const downloadFile = Effect.fnUntraced(function* (
  api: MatrixApi,
  nextSession: Effect.Effect<Session, DeliveryError>,
  { ref = "" }: MessageAttachment,
): Effect.fn.Return<Downloaded, DeliveryError> {
  const at = parseJson(ref);
  if (!isEventRef(at)) return yield* api.download(ref);
  const session = yield* nextSession;
  if (typeof session.cipher === "string")
    return yield* notSent("permission", `The file is encrypted: ${session.cipher}`);
  const [room, eventId, item] = at;
  const event = yield* fetchEvent(session, room, eventId);
  const holder = event && (item === undefined ? event.content : galleryItemsOf(event)[item]);
  if (!hasFile(holder)) return yield* notSent("not_found", "The message that held the file is gone");
  return yield* api.download(holder.file.url, () => fileDecryptor(holder.file));
});
