// Encrypted files (kind 15). Their sender chooses the server, so a file is fetched only from one that the config lists,
// and by its hash (Blossom), never by the sender's URL.
import { createDecipheriv, createHash } from "node:crypto";
import * as Effect from "effect/Effect";
import type * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import {
  attachmentKind,
  type Decryptor,
  type DeliveryError,
  type Downloaded,
  type HttpService,
  type MessageAttachment,
  notSent,
  parseJson,
  sealLink,
  streamDownload,
  unsealLink,
} from "../../sdk/index.js";

const TAG_BYTES = 16;

const hex = (pattern: RegExp): Schema.Schema<string> => Schema.String.pipe(Schema.pattern(pattern));
const isLocation = Schema.is(
  Schema.Struct({
    server: Schema.String,
    hash: hex(/^[0-9a-f]{64}$/),
    key: hex(/^[0-9a-f]{64}$/i),
    nonce: hex(/^([0-9a-f]{2}){12,32}$/i),
  }),
);

export interface FileAccess {
  readonly servers: ReadonlyArray<string>;
  /** Encrypts a file's key, which is stored in its `ref`. */
  readonly secret: Redacted.Redacted<string>;
}

/** Undefined if it cannot be fetched. `tag` gives the first value of one of the message's tags. */
export const attachmentOf = (
  url: string,
  tag: (name: string) => string | undefined,
  { servers, secret }: FileAccess,
): MessageAttachment | undefined => {
  const server = servers.find((listed) => new URL(listed).origin === URL.parse(url)?.origin);
  const location = { server, hash: tag("x"), key: tag("decryption-key"), nonce: tag("decryption-nonce") };
  if (tag("encryption-algorithm") !== "aes-gcm" || !isLocation(location)) return undefined;
  const mimeType = tag("file-type")?.slice(0, 100);
  return { kind: attachmentKind(mimeType), mimeType, ref: sealLink(JSON.stringify(location), secret) };
};

/** The last bytes of the file are its authentication tag, so that many are always held back. */
const fileDecryptor = (hash: string, key: string, nonce: string): Decryptor => {
  const digest = createHash("sha256");
  const decipher = createDecipheriv("aes-256-gcm", Buffer.from(key, "hex"), Buffer.from(nonce, "hex"), {
    authTagLength: TAG_BYTES,
  });
  let tail = Buffer.alloc(0);
  return {
    update: (chunk) => {
      digest.update(chunk);
      const bytes = Buffer.concat([tail, chunk]);
      tail = bytes.subarray(-TAG_BYTES);
      return decipher.update(bytes.subarray(0, -TAG_BYTES));
    },
    final: () => {
      if (digest.digest("hex") !== hash) throw new Error("The server gave a different file");
      return decipher.setAuthTag(tail).final();
    },
  };
};

export const downloadFile = Effect.fnUntraced(function* (
  http: HttpService,
  { servers, secret }: FileAccess,
  { ref }: MessageAttachment,
): Effect.fn.Return<Downloaded, DeliveryError> {
  const location = parseJson(yield* unsealLink(ref, secret));
  if (!isLocation(location) || !servers.includes(location.server))
    return yield* notSent("permission", "The file's server is no longer in fileServers");
  const { server, hash, key, nonce } = location;
  return yield* streamDownload(http, { url: `${server}/${hash}` }, () => fileDecryptor(hash, key, nonce));
});
