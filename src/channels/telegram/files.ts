// The files that a message, or a block of one, can hold.
import * as Schema from "effect/Schema";
import { type AttachmentKind, attachmentKind, lenient, type MessageAttachment } from "../../sdk/index.js";

const Text = Schema.optional(Schema.String);

const Media = Schema.Struct({
  file_id: Schema.String,
  file_name: Text,
  mime_type: Text,
  file_size: Schema.optional(Schema.Number),
});
type Media = typeof Media.Type;

const Sizes = lenient(Schema.Array(Media));

export const mediaFields = {
  photo: Sizes,
  live_photo: lenient(Schema.Struct({ ...Media.fields, photo: Sizes })),
  voice: lenient(Media),
  voice_note: lenient(Media),
  audio: lenient(Media),
  video: lenient(Media),
  video_note: lenient(Media),
  animation: lenient(Media),
  document: lenient(Media),
};

export const Location = Schema.Struct({ latitude: Schema.Number, longitude: Schema.Number });

const attachment = (kind: AttachmentKind, media: Media, mimeType = media.mime_type): MessageAttachment => ({
  kind,
  name: media.file_name,
  mimeType,
  size: media.file_size,
  ref: media.file_id,
});

export const attachmentOf = (holder: Schema.Struct.Type<typeof mediaFields>): MessageAttachment | undefined => {
  const { audio, document } = holder;
  const largestPhoto = (holder.photo ?? holder.live_photo?.photo)?.at(-1);
  const voice = holder.voice ?? holder.voice_note;
  const video = holder.video ?? holder.video_note ?? holder.animation ?? holder.live_photo;
  if (largestPhoto) return attachment("image", largestPhoto, "image/jpeg");
  if (voice) return attachment("voice", voice);
  if (audio) return attachment("audio", audio);
  if (video) return attachment("video", video);
  return document && attachment(attachmentKind(document.mime_type), document);
};
