// Builds the message body for one part, without the reply fields.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  type ApiClient,
  beforeSend,
  type DeliveryError,
  type MessageAttachment,
  type OutboundPart,
  type RenderedButton,
} from "../../sdk/index.js";
import { chatPath } from "./target.js";

/** The most that QQ takes as base64 in one JSON request. */
export const MAX_UPLOAD_BYTES = 5_000_000;
const MAX_TYPED_LENGTH = 100;

const [TEXT, MARKDOWN, MEDIA] = [0, 2, 7];
const [IMAGE, VIDEO, VOICE, FILE] = [1, 2, 3, 4];
const [OPENS_LINK, TYPES_COMMAND] = [0, 2];
const EVERYONE = 2;

const Uploaded = Schema.Struct({ file_info: Schema.String });

const fileType = ({ kind, mimeType }: MessageAttachment): number => {
  const may = (types: RegExp): boolean => mimeType === undefined || types.test(mimeType);
  if (kind === "image" && may(/^image\/(png|jpe?g|gif)/i)) return IMAGE;
  if (kind === "video" && may(/^video\/mp4/i)) return VIDEO;
  return kind === "voice" && may(/^audio\/(silk|(x-)?wav|mpeg|mp3)/i) ? VOICE : FILE;
};

const media = (
  api: ApiClient,
  { target, content }: OutboundPart,
  attachment: MessageAttachment,
): Effect.Effect<object, DeliveryError> =>
  Effect.gen(function* () {
    const bytes = content && Buffer.from(yield* Effect.promise(() => content.arrayBuffer()));
    const json = {
      file_type: fileType(attachment),
      file_name: attachment.name,
      file_data: bytes?.toString("base64"),
      url: attachment.url,
      srv_send_msg: false,
    };
    const uploaded = yield* api({ method: "POST", path: `${chatPath(target)}/files`, body: { json } }, Uploaded);
    return { msg_type: MEDIA, content: " ", media: uploaded };
  }).pipe(Effect.mapError(beforeSend));

/** A press sends a message, which opens a new reply window. The core knows a label too, so that stands for a long value. */
const toButton = (button: RenderedButton): object => ({
  render_data: { label: button.label, visited_label: button.label, style: 1 },
  action: {
    ...("url" in button
      ? { type: OPENS_LINK, data: button.url }
      : {
          type: TYPES_COMMAND,
          data: button.value.length > MAX_TYPED_LENGTH ? button.label : button.value,
          enter: true,
        }),
    permission: { type: EVERYONE },
    unsupport_tips: "Update QQ to use this button",
  },
});

export const toBody = (api: ApiClient, part: OutboundPart): Effect.Effect<object, DeliveryError> => {
  const { text, data: plainText, plain, attachment, buttons } = part;
  if (attachment) return media(api, part, attachment);
  if (plainText === undefined || (plain && !buttons))
    return Effect.succeed({ msg_type: TEXT, content: plainText ?? text });
  const keyboard = buttons && { content: { rows: buttons.map((button) => ({ buttons: [toButton(button)] })) } };
  return Effect.succeed({ msg_type: MARKDOWN, markdown: { content: text }, keyboard });
};
