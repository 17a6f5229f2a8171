// imsg passes files by path, in both directions.
import { mkdtemp, realpath, rm, stat, writeFile } from "node:fs/promises";
import { homedir, tmpdir } from "node:os";
import { dirname, join, sep } from "node:path";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import {
  AppleMessages,
  copyDownload,
  type DeliveryError,
  type Downloaded,
  MAX_ATTACHMENT_BYTES,
  type MessageAttachment,
  notSent,
} from "../../sdk/index.js";

const onDisk = <A>(failure: string, work: () => Promise<A>): Effect.Effect<A, DeliveryError> =>
  Effect.tryPromise({
    try: work,
    catch: (error) => notSent("transient", `${failure} (${(error as NodeJS.ErrnoException).code})`),
  });

/** A private copy that lasts as long as the scope. imsg makes its own before it answers. */
export const stage = Effect.fnUntraced(function* (
  attachment: MessageAttachment,
  content: Blob,
): Effect.fn.Return<string, DeliveryError, Scope.Scope> {
  const failure = "The attachment could not be written to a temporary file";
  const folder = yield* Effect.acquireRelease(
    onDisk(failure, () => mkdtemp(join(tmpdir(), "waybill-"))),
    (made) => Effect.ignore(onDisk(failure, () => rm(made, { recursive: true }))),
  );
  const file = join(folder, AppleMessages.fileName(attachment));
  yield* onDisk(failure, () => writeFile(file, content.stream()));
  return file;
});

/** Reads only from the folder of the Messages database. */
export const readAttachment = Effect.fnUntraced(function* (
  chatDb: string | undefined,
  { ref = "" }: MessageAttachment,
): Effect.fn.Return<Downloaded, DeliveryError> {
  const failure = "The attachment is not on this machine, or cannot be read";
  const folder = chatDb ? dirname(chatDb) : join(homedir(), "Library", "Messages");
  const [root, file, { size }] = yield* onDisk(failure, () =>
    Promise.all([realpath(folder), realpath(ref), stat(ref)]),
  );
  if (!file.startsWith(root + sep)) return yield* notSent("permission", "The attachment is outside Messages' folder");
  if (size > MAX_ATTACHMENT_BYTES) return yield* notSent("invalid_payload", "The attachment is over 100 MB");
  return yield* copyDownload(file);
});
