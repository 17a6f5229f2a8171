import { createHash } from "node:crypto";
import * as Effect from "effect/Effect";
import { InvalidMessage } from "../../domain/intent/SendRequest.js";
import type { AttachmentInput } from "../../domain/message/Content.js";
import { attachmentKind, type MessageAttachment } from "../../domain/message/Message.js";

export const sizeOf = (content: Uint8Array | Blob): number => (content instanceof Blob ? content.size : content.length);

export const asBlob = (content: Uint8Array | Blob): Blob =>
  content instanceof Blob ? content : new Blob([content as Uint8Array<ArrayBuffer>]);

/** A name is only ever shown, so it keeps no folder and nothing that could end a header. */
const safeName = (name: string | undefined): string | undefined =>
  name
    ?.slice(Math.max(name.lastIndexOf("/"), name.lastIndexOf("\\")) + 1)
    .replace(/\p{Cc}/gu, "")
    .slice(-255) || undefined;

export const describeAttachment = (input: AttachmentInput, blobId: string): MessageAttachment => {
  const given = input.mimeType ?? (input.content instanceof Blob ? input.content.type : "");
  const mimeType = /^[\w.+-]+\/[\w.+-]+/.exec(given)?.[0].toLowerCase();
  const described = {
    kind: input.kind ?? attachmentKind(mimeType),
    name: safeName(input.name),
    mimeType,
    transcript: input.transcript,
  };
  return input.content === undefined
    ? { ...described, url: input.url }
    : { ...described, size: sizeOf(input.content), blobId };
};

/** Tells one attachment from another. A Blob is read a piece at a time, so other work goes on meanwhile. */
export const attachmentHash = ({ content, ...rest }: AttachmentInput): Effect.Effect<string, InvalidMessage> => {
  const hash = createHash("sha256").update(
    JSON.stringify([rest.kind, rest.name, rest.mimeType, rest.url, rest.transcript]),
  );
  if (!(content instanceof Blob)) return Effect.sync(() => hash.update(content ?? "").digest("base64url"));
  return Effect.tryPromise({
    try: async () => {
      for await (const piece of content.stream()) hash.update(piece);
      return hash.digest("base64url");
    },
    catch: (cause) => new InvalidMessage({ message: `An attachment cannot be read: ${cause}` }),
  });
};
