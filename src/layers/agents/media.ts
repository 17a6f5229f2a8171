import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import type { TurnMedia } from "../../services/ports/Agent.js";

/** For all the files of one turn together. */
const MAX_MEDIA_BYTES = 20 * 1024 * 1024;

/** A file in base64, or the reason that it is left out. */
export type InlineMedia = Omit<TurnMedia, "content"> & { readonly content?: string; readonly omitted?: string };

/** A file that cannot be had does not cost the turn its answer: the agent is told of it instead. */
export const inlineMedia = (
  media: ReadonlyArray<TurnMedia>,
  wanted: (file: TurnMedia) => boolean,
): Effect.Effect<ReadonlyArray<InlineMedia>> =>
  Effect.suspend(() => {
    let room = MAX_MEDIA_BYTES;
    return Effect.forEach(media, (file) =>
      Effect.gen(function* () {
        const facts = { kind: file.kind, name: file.name, mimeType: file.mimeType, size: file.size };
        if (!wanted(file)) return { ...facts, omitted: "unsupported" };
        if ((file.size ?? 0) > room) return { ...facts, omitted: "too large" };
        const bytes = yield* Effect.either(file.content);
        if (Either.isLeft(bytes)) {
          yield* Effect.logWarning(`An attachment could not be downloaded for the agent: ${bytes.left.message}`);
          return { ...facts, omitted: "download failed" };
        }
        if (bytes.right.length > room) return { ...facts, omitted: "too large" };
        room -= bytes.right.length;
        return { ...facts, size: bytes.right.length, content: Buffer.from(bytes.right).toString("base64") };
      }),
    );
  });

/** Platforms that give no type for a photo send JPEG. */
export const mimeTypeOf = ({ kind, mimeType }: Omit<TurnMedia, "content">): string =>
  mimeType ?? (kind === "image" ? "image/jpeg" : "application/octet-stream");
