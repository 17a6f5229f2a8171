// Which attachments a model can read, and their text.
import { isUtf8 } from "node:buffer";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { truncate } from "../../domain/Text.js";
import type { TurnMedia } from "../../services/ports/Agent.js";
import { FileBudgets } from "../../services/turn/media/FileBudgets.js";
import { readBytes } from "../../services/turn/media/Spool.js";
import { type InlineMedia, inlineMedia, type MediaFacts, mimeTypeOf } from "./media.js";

/** For one file: about 25,000 tokens. */
export const MAX_DOCUMENT_LENGTH = 100_000;
const PDF = "application/pdf";
/** A scan goes as it is, and a server that cannot read it may drop it without a word. */
const NO_TEXT_IN_PDF = "[This PDF holds no text. If you cannot see its pages, say so.]";
const UNKNOWN = "application/octet-stream";
const VIEWABLE = /^image\/(?:jpeg|png|gif|webp)$/;
const TEXTUAL =
  /^text\/|[/+](?:x-)?(?:json|ndjson|xml|yaml|toml|javascript|typescript|sh|shellscript|sql|csv|rfc822|httpd-php)\b/;

/** It has `text` if it was read, `content` if it goes as it is, and otherwise `omitted`. */
export type ReadableMedia = InlineMedia & { readonly text?: string };

export const isPdf = (file: MediaFacts): boolean => mimeTypeOf(file) === PDF;

/** Nothing for bytes that are not text. */
const decoded = async (bytes: Buffer, mimeType: string, isWhole: boolean): Promise<string | undefined> => {
  // Node 20's own decoder reads Windows-1252 as Latin-1, which garbles the euro sign, curly quotes and dashes.
  const { getBOMEncoding, TextDecoder } = await import("@exodus/bytes/encoding.js");
  const marked = getBOMEncoding(bytes);
  // A file that was read only in part may end inside a character.
  const isUnicode = isUtf8(bytes) || (!isWhole && [1, 2, 3].some((cut) => isUtf8(bytes.subarray(0, -cut))));
  if (!marked && (bytes.includes(0) || (mimeType === UNKNOWN && !isUnicode))) return undefined;
  const declared = /charset="?([\w-]+)/i.exec(mimeType)?.[1] ?? "windows-1252";
  try {
    return new TextDecoder(marked ?? (isUnicode ? "utf-8" : declared)).decode(bytes);
  } catch {
    return undefined;
  }
};

const withText = Effect.fnUntraced(function* (file: InlineMedia): Effect.fn.Return<ReadableMedia, never, Scope.Scope> {
  const { content, ...facts } = file;
  const type = mimeTypeOf(file);
  if (content === undefined || VIEWABLE.test(type)) return file;
  if (type === PDF) {
    const { pdfText } = yield* Effect.promise(() => import("./pdfText.js"));
    const { text, problem } = yield* pdfText(content.file, MAX_DOCUMENT_LENGTH);
    if (text === "") return problem ? { ...facts, omitted: problem } : { ...file, text: NO_TEXT_IN_PDF };
    return { ...facts, text: problem ? `${text}\n[The remaining pages are left out: ${problem}.]` : text };
  }
  const limit = Math.min(content.file.size, 4 * MAX_DOCUMENT_LENGTH + 8);
  yield* (yield* FileBudgets).downloads.reserve(limit);
  const bytes = yield* Effect.promise(() => readBytes(content.file, limit));
  const text = yield* Effect.promise(() => decoded(bytes, type, limit === content.file.size));
  return text === undefined ? { ...facts, omitted: "unsupported" } : { ...facts, text };
}, Effect.scoped);

/** Text files and PDFs become text. Images, and PDFs that hold no text, stay as they are if the model can see. */
export const readableMedia = (
  media: ReadonlyArray<TurnMedia>,
  images: boolean,
): Effect.Effect<ReadonlyArray<ReadableMedia>> => {
  if (media.length === 0) return Effect.succeed([]);
  const wanted = (file: MediaFacts): boolean => {
    const type = mimeTypeOf(file);
    return VIEWABLE.test(type)
      ? images
      : TEXTUAL.test(type) || type === PDF || (type === UNKNOWN && file.kind === "file");
  };
  return Effect.flatMap(inlineMedia(media, wanted), (files) =>
    Effect.forEach(files, (file) => Effect.map(withText(file), (read) => (images ? read : withoutBytes(read)))),
  );
};

export const withoutBytes = ({ content, ...file }: ReadableMedia): ReadableMedia =>
  content ? { ...file, omitted: "unsupported" } : file;

/** The reader is told where a text was cut. */
export const shortened = (text: string, maxLength: number): string =>
  text.length <= maxLength
    ? text
    : `${truncate(text, maxLength)}…\n[Only the first ${maxLength} characters are shown.]`;
