import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  type ApiClient,
  beforeSend,
  type DeliveryError,
  type KeyValues,
  type MessageAttachment,
  type MessageLiveAdapter,
  type MessageSendAdapter,
  notSent,
  type OutboundPart,
  type PartReceipt,
} from "../../../sdk/index.js";
import type { CloudConfig } from "../config.js";
import { cloudTypeOf, formOf, isVoiceNote } from "../media.js";
import { digitsOf } from "../people.js";
import { asInteractive } from "./cards.js";
import { asTemplate, asText, type Content, inAccountTemplate } from "./content.js";
import { groupIdOf } from "./groups.js";
import { windowIsOpen } from "./window.js";

const Uploaded = Schema.Struct({ id: Schema.String });
const Accepted = Schema.Struct({ messages: Schema.NonEmptyArray(Schema.Struct({ id: Schema.String })) });

const PRODUCT = { messaging_product: "whatsapp" };

const recipientOf = (address: string): object => {
  const group = groupIdOf(address);
  if (group !== undefined) return { recipient_type: "group", to: group };
  // Without its plus, a number is taken to be in the sender's own country.
  return { recipient_type: "individual", ...(digitsOf(address) ? { to: `+${address}` } : { recipient: address }) };
};

export const makeSend = (
  { phoneNumberId, template }: CloudConfig,
  api: ApiClient,
  state: KeyValues,
): { readonly send: MessageSendAdapter; readonly live: MessageLiveAdapter } => {
  const messages = { method: "POST", path: `/${phoneNumberId}/messages` } as const;

  const upload = (attachment: MessageAttachment, content: Blob): Effect.Effect<object, DeliveryError> => {
    const type = cloudTypeOf(attachment);
    const multipart = new FormData();
    for (const [name, value] of Object.entries({ ...PRODUCT, type })) multipart.set(name, value);
    multipart.set("file", new Blob([content], { type }), attachment.name ?? attachment.kind);
    const request = { method: "POST", path: `/${phoneNumberId}/media`, body: { multipart } } as const;
    return Effect.mapError(api(request, Uploaded), beforeSend);
  };

  const asMedia = (part: OutboundPart, attachment: MessageAttachment): Effect.Effect<Content, DeliveryError> => {
    const type = formOf(attachment);
    // The core then sends the text and the file separately.
    if (type === "audio" && part.text !== "") return notSent("invalid_payload", "Audio cannot have a caption");
    const details = {
      caption: part.text || undefined,
      filename: type === "document" ? attachment.name : undefined,
      voice: (type === "audio" && isVoiceNote(attachment)) || undefined,
    };
    const source = part.content ? upload(attachment, part.content) : Effect.succeed({ link: attachment.url });
    return Effect.map(source, (file) => ({ type, [type]: { ...file, ...details } }));
  };

  const contentOf = (part: OutboundPart): Effect.Effect<Content, DeliveryError> => {
    const { text, attachment, buttons, target } = part;
    if (attachment) return asMedia(part, attachment);
    if (part.template) return Effect.succeed(asTemplate(part.template));
    if (buttons || part.selects) {
      const content = asInteractive(part);
      return content
        ? Effect.succeed(content)
        : notSent("invalid_payload", "These buttons do not fit WhatsApp's limits");
    }
    if (template === undefined) return Effect.succeed(asText(text));
    return Effect.mapBoth(windowIsOpen(state, target.id), {
      onFailure: ({ message }) => notSent("transient", message),
      onSuccess: (open) => (open ? undefined : inAccountTemplate(text, template)) ?? asText(text),
    });
  };

  const post = (part: OutboundPart, content: Content): Effect.Effect<PartReceipt, DeliveryError> => {
    const { target, replyToId } = part;
    const json = {
      ...PRODUCT,
      ...recipientOf(target.id),
      context: replyToId === undefined ? undefined : { message_id: replyToId },
      // Status webhooks echo this value, which resolves a send whose response was lost.
      biz_opaque_callback_data: part.key,
      ...content,
    };
    return Effect.map(api({ ...messages, body: { json } }, Accepted), ({ messages: [{ id }] }) => ({
      platformMessageId: id,
      replyToId,
    }));
  };

  return {
    send: {
      send: (part) => Effect.flatMap(contentOf(part), (content) => post(part, content)),
      react: (part, { messageId, emoji }) =>
        post(part, { type: "reaction", reaction: { message_id: messageId, emoji } }),
    },
    live: {
      // Typing is shown only as part of marking a message read, which groups do not allow.
      typing: ({ relation, target }) => {
        if (target.kind === "group" || relation?.kind !== "reply" || relation.inboundMessageId === undefined)
          return Effect.void;
        const read = { status: "read", message_id: relation.inboundMessageId, typing_indicator: { type: "text" } };
        return api({ ...messages, body: { json: { ...PRODUCT, ...read } } }, Schema.Unknown);
      },
    },
  };
};
