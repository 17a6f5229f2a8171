import type { AttachmentKind, MessageAttachment } from "../../sdk/index.js";

export type MediaForm = "image" | "video" | "audio" | "document";

const AUDIO = { form: "audio", types: /^audio\/(aac|amr|mpeg|mp4|ogg)/i, maxBytes: 16_000_000 } as const;

const FORMS: Partial<Record<AttachmentKind, { form: MediaForm; types: RegExp; maxBytes: number }>> = {
  image: { form: "image", types: /^image\/(jpeg|png)/i, maxBytes: 5_000_000 },
  video: { form: "video", types: /^video\/(mp4|3gpp)/i, maxBytes: 16_000_000 },
  audio: AUDIO,
  voice: AUDIO,
};

/** What WhatsApp cannot show or play goes as a document. */
export const formOf = ({ kind, mimeType, size = 0, url }: MessageAttachment): MediaForm => {
  const native = FORMS[kind];
  const playable = mimeType === undefined ? url !== undefined : native?.types.test(mimeType);
  return native && playable && size <= native.maxBytes ? native.form : "document";
};

/** Only Opus in Ogg plays as a voice message. */
export const isVoiceNote = ({ kind, mimeType }: MessageAttachment): boolean =>
  kind === "voice" && /^audio\/ogg/i.test(mimeType ?? "");

/** Meta takes these as `text/plain`. The file keeps its name, by which the phone opens it. */
const TEXT_TYPES = [
  ...["csv", "tab-separated-values", "markdown", "html", "xml", "yaml", "calendar", "vcard"].map((it) => `text/${it}`),
  ...["json", "xml", "yaml"].map((it) => `application/${it}`),
];

/** The Cloud API refuses an upload of any other type. */
export const CLOUD_TYPES: ReadonlyArray<string> = [
  ...["aac", "amr", "mpeg", "mp4", "ogg"].map((it) => `audio/${it}`),
  ...["image/jpeg", "image/png", "image/webp", "video/mp4", "video/3gpp", "text/plain", "application/pdf"],
  ...["msword", "vnd.ms-excel", "vnd.ms-powerpoint"].map((it) => `application/${it}`),
  ...["wordprocessingml.document", "spreadsheetml.sheet", "presentationml.presentation"].map(
    (it) => `application/vnd.openxmlformats-officedocument.${it}`,
  ),
  ...TEXT_TYPES,
];

export const cloudTypeOf = ({ mimeType = "application/octet-stream" }: MessageAttachment): string =>
  TEXT_TYPES.includes(mimeType) ? "text/plain" : mimeType;
