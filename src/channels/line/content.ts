// Builds the LINE message object for one part. What LINE cannot show is refused here, and the core falls back to text.
import * as Either from "effect/Either";
import * as Schema from "effect/Schema";
import {
  type DeliveryError,
  type MessageRenderAdapter,
  notSent,
  type OutboundPart,
  toMarkup,
  toPlainText,
} from "../../sdk/index.js";
import { flexOf, quickReplyOf } from "./cards.js";

const MAX_MENTIONS = 20;

/** The `data` of a text with mentions, which go as placeholders. */
const hasMentions = Schema.is(Schema.Struct({ text: Schema.String, substitution: Schema.Object }));

export const format: MessageRenderAdapter["format"] = (document, { body, target }) => {
  const text = toPlainText(document);
  if (body.mentions === undefined || target.kind === "direct") return { text };
  const people: Array<string> = [];
  const template = toMarkup(document, {
    escape: (words) => words.replace(/[{}]/g, "$&$&"),
    mention: (id) => (/^U[0-9a-f]{32}$/.test(id) && people.length < MAX_MENTIONS ? `{m${people.push(id)}}` : undefined),
  });
  const substitution = people.map((userId, index) => [
    `m${index + 1}`,
    { type: "mention", mentionee: { type: "user", userId } },
  ]);
  return people.length === 0
    ? { text }
    : { text, data: { text: template, substitution: Object.fromEntries(substitution) } };
};

export const toLineMessage = (
  part: OutboundPart,
  quoteToken: string | undefined,
): Either.Either<object, DeliveryError> => {
  const { text, data, attachment, buttons } = part;
  if (attachment) {
    const { kind, url, mimeType = "image/png" } = attachment;
    return kind === "image" && url?.startsWith("https://") && /^image\/(png|jpe?g)/i.test(mimeType)
      ? Either.right({ type: "image", originalContentUrl: url, previewImageUrl: url })
      : Either.left(notSent("invalid_payload", "LINE shows only JPEG and PNG images, from HTTPS addresses"));
  }
  if (part.card) return Either.right(flexOf(part));
  const words = hasMentions(data) ? { type: "textV2", ...data } : { type: "text", text };
  return Either.right({ ...words, quoteToken, quickReply: buttons && quickReplyOf(buttons) });
};
