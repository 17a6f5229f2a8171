import { isUtf8 } from "node:buffer";
import { type AttachmentKind, attachmentKind, type MessageAttachment } from "../../../domain/message/Message.js";
import type { InboundFile } from "../../ports/InboundFile.js";
import { readBytes } from "./Spool.js";

const SAMPLE_BYTES = 4100;
/** Office documents, SVG and many other formats begin as one of these. */
const CONTAINERS = new Set(["application/zip", "application/x-cfb", "application/xml"]);

let detector: Promise<typeof import("file-type")> | undefined;

/** It is loaded with the first file. */
export const loadFileTypeDetector = (): Promise<typeof import("file-type")> => (detector ??= import("file-type"));

export interface FileType {
  readonly kind: AttachmentKind;
  readonly mimeType?: string;
}

/** The type that a file's bytes show. The platform's word stands where they show none, or only a container. */
export const detectFileType = async (file: InboundFile, declared: MessageAttachment): Promise<FileType> => {
  const sample = await readBytes(file, SAMPLE_BYTES);
  const found = (await (await loadFileTypeDetector()).fileTypeFromBuffer(sample).catch(() => undefined))?.mime;
  const { kind, mimeType } = declared;
  const isKnown = mimeType !== undefined && mimeType !== "application/octet-stream";
  // Some signatures are two letters, so a table that begins with "BMW" would pass for a bitmap.
  const isText = mimeType?.startsWith("text/") && !sample.includes(0) && isUtf8(sample.subarray(0, 64));
  // The byte order mark of UTF-16 text looks like the start of an MP3 file.
  const isUtf16 = kind === "file" && sample[0] === 0xff && sample[1] === 0xfe;
  if (found === undefined || isText || isUtf16 || (isKnown && CONTAINERS.has(found))) return { kind, mimeType };
  // The start of an MP4 or WebM file does not say whether it has a picture.
  const isSound = (kind === "voice" || kind === "audio") && /^(audio|video)\//.test(found);
  return isSound
    ? { kind, mimeType: found.replace(/^video/, "audio") }
    : { kind: attachmentKind(found), mimeType: found };
};
