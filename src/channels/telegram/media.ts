import * as Effect from "effect/Effect";
import type { AttachmentKind, DeliveryError, MessageAttachment } from "../../sdk/index.js";
import type { Params } from "./api.js";

export const MAX_UPLOAD_BYTES = 50 * 1024 * 1024;
const MAX_PHOTO_BYTES = 10_000_000;

export interface MediaForm {
  readonly method: string;
  readonly field: string;
}

const DOCUMENT: MediaForm = { method: "sendDocument", field: "document" };

/** The types that Telegram shows or plays in the chat. All else goes as a document. */
const FORMS: Partial<Record<AttachmentKind, MediaForm & { readonly types: RegExp }>> = {
  image: { method: "sendPhoto", field: "photo", types: /^image\/(jpe?g|png|webp)/i },
  voice: { method: "sendVoice", field: "voice", types: /^audio\/(ogg|opus|mpeg|mp3|mp4|(x-)?m4a)/i },
  audio: { method: "sendAudio", field: "audio", types: /^audio\/(mpeg|mp3|mp4|(x-)?m4a)/i },
  video: { method: "sendVideo", field: "video", types: /^video\/mp4/i },
};

/** Errors that reject a file as a photo or the like, while it could still be sent as a document. */
const WRONG_FORM = /PHOTO_INVALID_DIMENSIONS|PHOTO_SAVE_FILE_INVALID|IMAGE_PROCESS_FAILED|VOICE_MESSAGES_FORBIDDEN/;

export const inBestForm = <A>(
  { kind, mimeType }: MessageAttachment,
  content: Blob | undefined,
  post: (form: MediaForm) => Effect.Effect<A, DeliveryError>,
): Effect.Effect<A, DeliveryError> => {
  const form = FORMS[kind];
  const tooLarge = kind === "image" && (content?.size ?? 0) > MAX_PHOTO_BYTES;
  if (form === undefined || tooLarge || (mimeType !== undefined && !form.types.test(mimeType))) return post(DOCUMENT);
  return Effect.catchIf(
    post(form),
    (error) => error.certainty === "not_sent" && WRONG_FORM.test(error.message),
    () => post(DOCUMENT),
  );
};

export const uploadForm = (params: Params, field: string, content: Blob, attachment: MessageAttachment): FormData => {
  const form = new FormData();
  for (const [name, value] of Object.entries(params)) {
    if (value !== undefined) form.set(name, typeof value === "string" ? value : JSON.stringify(value));
  }
  form.set(field, new Blob([content], { type: attachment.mimeType }), attachment.name ?? field);
  return form;
};
