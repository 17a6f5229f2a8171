// Builds the LINE message object for one part. What LINE cannot show is refused here, and the core falls back to text.
import * as Either from "effect/Either";
import { type DeliveryError, type MessageButton, notSent, type OutboundPart } from "../../sdk/index.js";

const MAX_BUTTONS = 13;
const MAX_LABEL_LENGTH = 20;
const MAX_DATA_LENGTH = 300;

const fits = (button: MessageButton): boolean =>
  button.label.length <= MAX_LABEL_LENGTH && ("url" in button || button.value.length <= MAX_DATA_LENGTH);

const quickReplyItem = (button: MessageButton): object => ({
  type: "action",
  action:
    "url" in button
      ? { type: "uri", label: button.label, uri: button.url }
      : { type: "postback", label: button.label, data: button.value, displayText: button.label },
});

export const toLineMessage = (
  { text, attachment, buttons }: OutboundPart,
  quoteToken: string | undefined,
): Either.Either<object, DeliveryError> => {
  if (attachment) {
    const { kind, url, mimeType = "image/png" } = attachment;
    return kind === "image" && url?.startsWith("https://") && /^image\/(png|jpe?g)/i.test(mimeType)
      ? Either.right({ type: "image", originalContentUrl: url, previewImageUrl: url })
      : Either.left(notSent("invalid_payload", "LINE shows only JPEG and PNG images, from HTTPS addresses"));
  }
  if (buttons && (buttons.length > MAX_BUTTONS || !buttons.every(fits))) {
    return Either.left(notSent("invalid_payload", "The buttons are too many or too long for LINE"));
  }
  return Either.right({
    type: "text",
    text,
    quoteToken,
    quickReply: buttons && { items: buttons.map(quickReplyItem) },
  });
};
