import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import type { AgentError } from "../../domain/turn/AgentEvent.js";
import type { OpenedMedia, TurnMedia } from "../../services/ports/Agent.js";
import { fileOfBytes } from "../../services/turn/media/Spool.js";
import { Base64File } from "./jsonBody.js";

/** For all the files of one turn together. */
const MAX_MEDIA_BYTES = 20 * 1024 * 1024;

export type MediaFacts = Omit<TurnMedia, "content" | "open">;

/** A file that `post` sends in base64, or the reason that it is left out. */
export type InlineMedia = MediaFacts & { readonly content?: Base64File; readonly omitted?: string };

const openMedia = ({ open, content, kind, mimeType }: TurnMedia): Effect.Effect<OpenedMedia, AgentError> =>
  open ?? Effect.map(content, (bytes) => ({ ...fileOfBytes(bytes), kind, mimeType }));

/** Only its bytes can say whether such a file is wanted. */
const hasDoubtfulType = (file: TurnMedia): boolean => mimeTypeOf(file) === "application/octet-stream";

/** A file that cannot be had does not cost the turn its answer: the agent is told of it instead. */
export const inlineMedia = (
  media: ReadonlyArray<TurnMedia>,
  wanted: (file: MediaFacts) => boolean,
): Effect.Effect<ReadonlyArray<InlineMedia>> =>
  Effect.suspend(() => {
    let room = MAX_MEDIA_BYTES;
    return Effect.forEach(
      media,
      Effect.fnUntraced(function* (file): Effect.fn.Return<InlineMedia> {
        const { kind, name, mimeType, size, source } = file;
        const declared = { kind, name, mimeType, size, source };
        const isWantedPicture = kind === "image" && wanted({ kind });
        if (!wanted(file) && !isWantedPicture && !hasDoubtfulType(file)) return { ...declared, omitted: "unsupported" };
        if ((size ?? 0) > room) return { ...declared, omitted: "too large" };
        const result = yield* Effect.either(openMedia(file));
        if (Either.isLeft(result)) {
          yield* Effect.logWarning(`An attachment could not be downloaded for the agent: ${result.left.message}`);
          return { ...declared, omitted: "download failed" };
        }
        const opened = result.right;
        const facts = { ...declared, kind: opened.kind, mimeType: opened.mimeType, size: opened.size };
        if (!wanted(facts)) return { ...facts, omitted: "unsupported" };
        if (opened.size > room) return { ...facts, omitted: "too large" };
        room -= opened.size;
        return { ...facts, content: new Base64File(opened) };
      }),
    );
  });

/** Platforms that give no type for a photo send JPEG. */
export const mimeTypeOf = ({ kind, mimeType }: MediaFacts): string =>
  mimeType ?? (kind === "image" ? "image/jpeg" : "application/octet-stream");
