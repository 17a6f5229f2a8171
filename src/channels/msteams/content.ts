// One part as a message activity. Only those in `part.mentions` get a mention entity, so nobody else is notified.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  type ChannelMessage,
  type DeliveryError,
  type MessageAttachment,
  type MessageRenderAdapter,
  notSent,
  type OutboundPart,
  type PartPayload,
  toCommonMark,
} from "../../sdk/index.js";
import {
  cardAttachment,
  controlsWithinLimits,
  type Element,
  elementsOf,
  formAttachment,
  isWithinSize,
  literal,
  pollAttachment,
} from "./cards.js";

export const MAX_IMAGE_BYTES = 1_000_000;
/** These go inside a message. Other files are in files.ts. */
export const IMAGE_TYPES: ReadonlyArray<string> = ["image/png", "image/jpeg", "image/jpg", "image/gif"];

/** A part's `data`: its text as a card's elements, if it may have to go inside a card. */
const isInCard = Schema.is(
  Schema.Struct({
    elements: Schema.Array(Schema.Record({ key: Schema.String, value: Schema.Unknown })),
    hasTable: Schema.Boolean,
  }),
);

const nameOf = ({ body }: ChannelMessage, id: string): string =>
  (body.mentions?.find((person) => person.id === id)?.name ?? id).replace(/[<>&*_~`[\]\\\n]/g, " ");

const tagOf = (message: ChannelMessage, id: string): string => `<at>${nameOf(message, id)}</at>`;

const entitiesOf = ({ mentions }: PartPayload, message: ChannelMessage): ReadonlyArray<object> | undefined =>
  mentions?.map((id) => ({ type: "mention", text: tagOf(message, id), mentioned: { id, name: nameOf(message, id) } }));

export const isCard = ({ card, buttons, selects, data, plain }: PartPayload): boolean =>
  Boolean(card ?? buttons ?? selects) || (isInCard(data) && data.hasTable && !plain);

/** The text goes inside the card, because Teams splits text and a card into two messages. */
const asCard = (part: PartPayload, message: ChannelMessage): object => {
  const { data, text, mentions } = part;
  // A part stored by an older version has its plain text as `data`.
  const words: ReadonlyArray<Element> = isInCard(data)
    ? data.elements
    : text === ""
      ? []
      : [literal(String(data ?? text))];
  // Only a TextBlock can hold a mention.
  const people = mentions
    ? [{ type: "TextBlock", wrap: true, text: mentions.map((id) => tagOf(message, id)).join(" ") }]
    : [];
  return cardAttachment(part, [...people, ...words], entitiesOf(part, message));
};

export const render: MessageRenderAdapter = {
  format: (document, message) => {
    const mention = (id: string): string => tagOf(message, id);
    const text = toCommonMark(document, { tables: false, headings: false, lineBreak: "  \n", mention });
    const hasTable = document.some(({ type }) => type === "table");
    if (!hasTable && message.controlNonce === undefined && !message.body.card) return { text };
    const elements = elementsOf(document);
    return { text, data: { elements, hasTable: hasTable && isWithinSize(elements) } };
  },
  // A mention reads better in a text of its own than above a card.
  fits: (payload, message) =>
    controlsWithinLimits(payload) && !(payload.card && payload.mentions) && isWithinSize(asCard(payload, message)),
  fitsForm: (form) => isWithinSize(formAttachment(form)),
};

export const textActivity = (text: string): object => ({ type: "message", textFormat: "markdown", text });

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
  const { text, attachment, poll, message } = part;
  if (attachment) return picture(attachment, part.content);
  const card = poll ? pollAttachment(poll) : isCard(part) ? asCard(part, message) : undefined;
  return Effect.succeed(
    card ? { type: "message", attachments: [card] } : { ...textActivity(text), entities: entitiesOf(part, message) },
  );
};
