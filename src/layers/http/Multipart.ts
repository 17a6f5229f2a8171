import { createWriteStream, openAsBlob } from "node:fs";
import { mkdir, mkdtemp, rm } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { Busboy, type BusboyHeaders } from "@fastify/busboy";
import * as Effect from "effect/Effect";
import * as Predicate from "effect/Predicate";
import type * as Scope from "effect/Scope";
import { MAX_ATTACHMENT_BYTES, MAX_JSON_BODY_BYTES } from "../../domain/Limits.js";
import type { AttachmentInput } from "../../domain/message/Content.js";
import { ApiError, invalid } from "./ApiError.js";
import { parseFields, UploadFolder } from "./Body.js";
import type { IncomingRequest } from "./Exchange.js";

const MAX_FILES = 20;
const LIMITS = { fields: 1, fieldSize: MAX_JSON_BODY_BYTES, files: MAX_FILES, fileSize: MAX_ATTACHMENT_BYTES + 1 };

/** Browsers, curl and fetch write a quote in a file's name as %22. */
const unescaped = (name: string | undefined): string | undefined => name?.replaceAll("%22", '"');

const saveParts = (request: IncomingRequest, folder: string): Promise<readonly [string, Array<AttachmentInput>]> =>
  new Promise((resolve, reject) => {
    const tooLarge = (message: string) => (): void => reject(new ApiError({ error: "too_large", message }));
    const files: Array<Promise<AttachmentInput>> = [];
    let json = "";
    const parser = new Busboy({ headers: request.headers as BusboyHeaders, limits: LIMITS })
      .on("field", (_name, value, _nameCut, valueCut) => {
        if (valueCut) tooLarge("The message field is larger than 2 MiB")();
        json = value;
      })
      .on("file", (_field, stream, name, _encoding, mimeType) => {
        const path = join(folder, String(files.length));
        stream.on("limit", tooLarge("An attachment is larger than 100 MB"));
        const file = pipeline(stream, createWriteStream(path)).then(() => openAsBlob(path));
        files.push(file.then((content) => ({ name: unescaped(name), mimeType, content })));
        files.at(-1)?.catch(reject);
      })
      .on("filesLimit", tooLarge(`There are more than ${MAX_FILES} files`))
      .on("fieldsLimit", () => reject(invalid('A multipart request has one field, "message", that holds JSON')))
      .on("error", reject)
      .on("finish", () => Promise.all(files).then((all) => resolve([json, all]), reject));
    request.body.on("error", reject).pipe(parser);
  });

const cannotStore = (cause: unknown): ApiError =>
  new ApiError({ error: "unavailable", message: `The upload cannot be kept: ${cause}` });

const uploadError = (cause: unknown): ApiError => {
  if (cause instanceof ApiError) return cause;
  return Predicate.hasProperty(cause, "syscall")
    ? cannotStore(cause)
    : invalid(`The multipart body cannot be read: ${cause}`);
};

/** One field holds the JSON, and each file becomes an attachment. Files wait on disk until the scope closes. */
export const readMultipart = Effect.fnUntraced(function* (
  request: IncomingRequest,
): Effect.fn.Return<Record<string, unknown>, ApiError, Scope.Scope> {
  const uploads = yield* UploadFolder;
  const folder = yield* Effect.acquireRelease(
    Effect.tryPromise({
      try: () => mkdir(uploads, { recursive: true, mode: 0o700 }).then(() => mkdtemp(join(uploads, "request-"))),
      catch: cannotStore,
    }),
    (made) => Effect.promise(() => rm(made, { recursive: true, force: true })),
  );
  const [json, files] = yield* Effect.tryPromise({
    try: () => saveParts(request, folder),
    catch: uploadError,
  });
  const fields = yield* parseFields(Buffer.from(json));
  return { ...fields, attachments: [fields.attachments ?? [], files].flat() };
});
