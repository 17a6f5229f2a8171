// One part as a message activity. No activity carries a mention entity, so nobody is ever notified by name.
import * as Effect from "effect/Effect";
import {
  type DeliveryError,
  type MessageAttachment,
  type MessageButton,
  type MessagePoll,
  type MessageRenderAdapter,
  notSent,
  type OutboundPart,
  toCommonMark,
  toPlainText,
} from "../../sdk/index.js";

export const MAX_IMAGE_BYTES = 1_000_000;
/** These go inside a message. Any other file needs its recipient's consent, which can come days later. */
export const IMAGE_TYPES: ReadonlyArray<string> = ["image/png", "image/jpeg", "image/jpg", "image/gif"];

export const render: MessageRenderAdapter = {
  format: (document, { body }) => ({
    text: toCommonMark(document, { tables: false, headings: false, lineBreak: "  \n" }),
    data: body.buttons?.length ? toPlainText(document) : undefined,
  }),
};

export const textActivity = (text: string): object => ({ type: "message", textFormat: "markdown", text });

/**
 * The text goes inside the card, because Teams splits text and a card into two messages. A TextRun is not parsed as
 * markup.
 */
const card = (words: string, inputs: ReadonlyArray<object>, actions: ReadonlyArray<object>): object => ({
  type: "message",
  attachments: [
    {
      contentType: "application/vnd.microsoft.card.adaptive",
      content: {
        type: "AdaptiveCard",
        version: "1.4",
        body: [{ type: "RichTextBlock", inlines: [{ type: "TextRun", text: words }] }, ...inputs],
        actions,
      },
    },
  ],
});

const toAction = (button: MessageButton): object =>
  "url" in button
    ? { type: "Action.OpenUrl", title: button.label, url: button.url }
    : { type: "Action.Submit", title: button.label, data: { choice: button.value } };

const pollCard = ({ question, options, multiple }: MessagePoll): object => {
  const choices = options.map((option) => ({ title: option, value: option }));
  const input = { type: "Input.ChoiceSet", id: "choice", style: "expanded", isMultiSelect: multiple, choices };
  return card(question, [input], [{ type: "Action.Submit", title: "Vote" }]);
};

const picture = Effect.fnUntraced(function* (
  attachment: MessageAttachment,
  content: Blob | undefined,
): Effect.fn.Return<object, DeliveryError> {
  const { kind, name, url, mimeType: contentType = kind === "image" ? "image/png" : "" } = attachment;
  if (!IMAGE_TYPES.includes(contentType.toLowerCase()) || url?.startsWith("https://") === false) {
    return yield* notSent("invalid_payload", "Teams shows only PNG, JPEG and GIF images, from https addresses");
  }
  const bytes = content && Buffer.from(yield* Effect.promise(() => content.arrayBuffer()));
  const contentUrl = bytes ? `data:${contentType};base64,${bytes.toString("base64")}` : url;
  return { type: "message", attachments: [{ contentType, contentUrl, name }] };
});

export const toActivity = (part: OutboundPart): Effect.Effect<object, DeliveryError> => {
  const { text, data, attachment, buttons, poll } = part;
  if (attachment) return picture(attachment, part.content);
  if (poll) return Effect.succeed(pollCard(poll));
  return Effect.succeed(buttons ? card(String(data ?? text), [], buttons.map(toAction)) : textActivity(text));
};
