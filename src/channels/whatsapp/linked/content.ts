// What a message says, whichever of WhatsApp's many forms it takes.
import type { proto } from "baileys";
import * as Schema from "effect/Schema";
import { type AttachmentKind, Md, type MessageAttachment, sealLink } from "../../../sdk/index.js";
import type { Device } from "./device.js";

/** Where a file is and how to decrypt it. The sender writes the path, so it must not be able to change the host. */
export const MediaRef = Schema.parseJson(
  Schema.Struct({
    type: Schema.Literal("image", "video", "audio", "document", "sticker"),
    directPath: Schema.String.pipe(Schema.startsWith("/")),
    mediaKey: Schema.Uint8ArrayFromBase64,
  }),
);

export interface Content {
  readonly text: string;
  readonly attachments?: ReadonlyArray<MessageAttachment>;
  readonly context?: proto.IContextInfo | null;
  readonly unreadable?: string;
}

const KINDS = { image: "image", video: "video", audio: "audio", document: "file", sticker: "image" } as const;

type Media = Pick<
  proto.Message.IDocumentMessage,
  "directPath" | "mediaKey" | "mimetype" | "fileName" | "fileLength" | "caption" | "contextInfo"
> &
  Pick<proto.Message.IAudioMessage, "ptt">;

const contactOf = ({ displayName, vcard }: proto.Message.IContactMessage): string =>
  Md.describe(
    "Contact",
    displayName,
    ...[...(vcard ?? "").matchAll(/^(?:\w+\.)?(?:TEL|EMAIL|URL|ORG)\b[^:\n]*:(.+)/gim)].map(([, value]) => value),
  );

const money = (thousandths: unknown, currency: string | null | undefined): string | undefined =>
  currency ? `${Number(thousandths) / 1000} ${currency}` : undefined;

const timeOf = (seconds: unknown): string | undefined =>
  Number(seconds) ? new Date(Number(seconds) * 1000).toJSON() : undefined;

/** The words of every kind of message that is not a file. */
const wordsOf = (message: proto.IMessage): string => {
  const { orderMessage: order, eventMessage: event, groupInviteMessage: invite, listMessage: list } = message;
  const place: proto.Message.ILocationMessage | null | undefined =
    message.locationMessage ?? message.liveLocationMessage;
  const poll =
    message.pollCreationMessage ??
    message.pollCreationMessageV2 ??
    message.pollCreationMessageV3 ??
    message.pollCreationMessageV5;
  const product = message.productMessage?.product;
  const template = message.templateMessage?.hydratedTemplate ?? message.templateMessage?.hydratedFourRowTemplate;
  const card = message.interactiveMessage ?? message.templateMessage?.interactiveMessageTemplate;
  return Md.lines(
    message.conversation || message.extendedTextMessage?.text,
    place && Md.location({ ...place, latitude: place.degreesLatitude, longitude: place.degreesLongitude }),
    place?.comment || message.liveLocationMessage?.caption,
    message.contactMessage && contactOf(message.contactMessage),
    Md.join("\n", (message.contactsArrayMessage?.contacts ?? []).map(contactOf)),
    poll &&
      Md.poll(
        poll.name,
        (poll.options ?? []).map(({ optionName }) => optionName),
      ),
    order &&
      Md.describe(
        "Order",
        order.orderTitle,
        `${order.itemCount} items`,
        money(order.totalAmount1000, order.totalCurrencyCode),
        order.message,
      ),
    product &&
      Md.describe(
        "Product",
        product.title,
        product.description,
        money(product.priceAmount1000, product.currencyCode),
        product.url,
      ),
    event &&
      Md.describe(
        "Event",
        event.name,
        timeOf(event.startTime),
        event.location?.name,
        event.description,
        event.joinLink,
      ),
    invite && Md.describe("Invitation to a group", invite.groupName, invite.caption),
    list && Md.lines(list.title, list.description),
    template && Md.lines(template.hydratedTitleText, template.hydratedContentText, template.hydratedFooterText),
    card && Md.lines(card.header?.title, card.body?.text, card.footer?.text),
    message.buttonsMessage?.contentText,
    message.buttonsResponseMessage?.selectedDisplayText,
    message.templateButtonReplyMessage?.selectedDisplayText,
    message.listResponseMessage?.title,
    message.interactiveResponseMessage?.body?.text,
  );
};

/** Fields that carry keys, settings, votes and the like, which the chat does not show as a message. */
const HIDDEN =
  /^(messageContextInfo|(protocol|album|placeholder|pollUpdate|keepInChat|pinInChat|stickerSyncRmr|limitSharing|secretEncrypted)Message|messageHistory|enc[A-Z])|KeyDistribution|eactionMessage$/;

export const contentOf = (message: proto.IMessage | undefined, { secret }: Device): Content => {
  if (message === undefined) return { text: "" };
  for (const [type, kind] of Object.entries<AttachmentKind>(KINDS)) {
    const media: Media | null | undefined =
      message[`${type as keyof typeof KINDS}Message`] ?? (type === "video" ? message.ptvMessage : undefined);
    if (!media) continue;
    const mediaKey = Buffer.from(media.mediaKey ?? []).toString("base64");
    const attachment: MessageAttachment = {
      kind: media.ptt ? "voice" : kind,
      name: media.fileName || undefined,
      mimeType: media.mimetype || undefined,
      size: Number(media.fileLength) || undefined,
      ref: sealLink(JSON.stringify({ type, directPath: media.directPath, mediaKey }), secret),
    };
    return { text: media.caption ?? "", attachments: [attachment], context: media.contextInfo };
  }
  const text = wordsOf(message);
  const [kind, body] = Object.entries(message).find(([field, value]) => value && !HIDDEN.test(field)) ?? [];
  const unreadable = text === "" && kind !== undefined ? `a WhatsApp message of the kind ${kind}` : undefined;
  return { text, unreadable, context: body?.contextInfo };
};
