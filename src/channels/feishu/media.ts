import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  type ApiClient,
  beforeSend,
  type ChannelMessage,
  type DeliveryError,
  type MessageAttachment,
} from "../../sdk/index.js";
import { documentOf } from "./target.js";

export const MAX_UPLOAD_BYTES = 30_000_000;
const MAX_IMAGE_BYTES = 10_000_000;

export interface Content {
  readonly msg_type: string;
  /** JSON. */
  readonly content: string;
}

const Uploaded = Schema.Struct({
  data: Schema.Union(Schema.Struct({ image_key: Schema.String }), Schema.Struct({ file_key: Schema.String })),
});

/** Feishu plays only Opus. */
const isVoiceNote = ({ kind, mimeType = "", blobId, size = 0 }: MessageAttachment): boolean =>
  kind === "voice" && blobId !== undefined && size <= MAX_UPLOAD_BYTES && /^audio\/(ogg|opus)/i.test(mimeType);

export const upload = (
  call: ApiClient,
  attachment: MessageAttachment,
  bytes: Blob,
): Effect.Effect<Content, DeliveryError> => {
  const { kind, name = kind, mimeType = "" } = attachment;
  const isImage =
    kind === "image" && bytes.size <= MAX_IMAGE_BYTES && /^image\/(png|jpe?g|gif|webp|bmp)/i.test(mimeType);
  const isVoice = isVoiceNote(attachment);
  const multipart = new FormData();
  if (isImage) multipart.set("image_type", "message");
  else {
    multipart.set("file_type", isVoice ? "opus" : "stream");
    multipart.set("file_name", name);
  }
  multipart.set(isImage ? "image" : "file", bytes, name);
  return Effect.mapBoth(
    call({ method: "POST", path: isImage ? "/im/v1/images" : "/im/v1/files", body: { multipart } }, Uploaded),
    {
      onFailure: beforeSend,
      onSuccess: ({ data }) => ({
        msg_type: isImage ? "image" : isVoice ? "audio" : "file",
        content: JSON.stringify(data),
      }),
    },
  );
};

/** The message is one voice note that says all of its text, so the text is not sent as well. */
export const isSpoken = ({ attachments = [], body, target }: ChannelMessage): boolean =>
  attachments.length === 1 &&
  attachments.every((note) => isVoiceNote(note) && note.transcript?.trim() === body.text.trim()) &&
  body.text.trim() !== "" &&
  !body.buttons?.length &&
  !(body.card ?? body.form ?? body.mentions) &&
  !body.poll &&
  !documentOf(target.id);
