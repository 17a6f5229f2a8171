// The server's messages as Waybill's events.
import * as Schema from "effect/Schema";
import {
  AppleMessages,
  attachmentKind,
  failureOf,
  type InboundEvent,
  ignoredEvent,
  type MessageQuote,
  maybe,
} from "../../sdk/index.js";
import { notDelivered } from "./api.js";

const Text = maybe(Schema.String);

export const Message = Schema.Struct({
  guid: Schema.NonEmptyString,
  tempGuid: Text,
  text: Text,
  isFromMe: Schema.Boolean,
  dateCreated: Schema.Int,
  error: maybe(Schema.Int),
  handle: maybe(Schema.Struct({ address: Schema.String, service: Text })),
  chats: maybe(Schema.Array(Schema.Struct({ guid: Schema.String, displayName: Text }))),
  attachments: maybe(
    Schema.Array(
      Schema.Struct({ guid: Schema.String, transferName: Text, mimeType: Text, totalBytes: maybe(Schema.Int) }),
    ),
  ),
  threadOriginatorGuid: Text,
  associatedMessageGuid: Text,
  associatedMessageType: maybe(Schema.Union(Schema.String, Schema.Number)),
});
export type Message = typeof Message.Type;

export const quoteOf = ({ guid, text, isFromMe, handle }: Message): MessageQuote => ({
  messageId: guid,
  text: AppleMessages.textOf(text),
  sender: isFromMe ? { id: "me", isSelf: true } : handle && { id: handle.address.toLowerCase() },
});

/** Delivery evidence for one of our sends. Only a webhook has `tempGuid`, and only while that send is running. */
export const evidenceIn = ({ guid, tempGuid, isFromMe, error = 0 }: Message): ReadonlyArray<InboundEvent> => {
  if (!isFromMe || (tempGuid === undefined && error === 0)) return [];
  const failure = error === 0 ? undefined : failureOf(notDelivered(error));
  return [
    { kind: "evidence", key: `${guid}:${error}`, partKey: tempGuid, receipt: { platformMessageId: guid }, failure },
  ];
};

export const toEvent = (
  message: Message,
  quote: MessageQuote | undefined,
  config: AppleMessages.Config,
  connectedAt: number,
): InboundEvent => {
  const { guid, handle, chats, associatedMessageGuid: about } = message;
  const emoji = AppleMessages.TAPBACKS.get(String(message.associatedMessageType));
  if (about && emoji === undefined) return ignoredEvent(guid, "a sticker, or a reaction that was removed");
  const row = {
    guid,
    chatGuid: chats?.[0]?.guid ?? "",
    chatName: chats?.[0]?.displayName,
    fromMe: message.isFromMe,
    sender: handle?.address ?? "",
    service: handle?.service,
    text: message.text,
    timestamp: message.dateCreated,
    attachments: (message.attachments ?? []).map((file) => ({
      kind: attachmentKind(file.mimeType),
      name: file.transferName,
      mimeType: file.mimeType,
      size: file.totalBytes,
      ref: file.guid,
    })),
    quote,
    // The guid comes after the number of the part that was reacted to, as in p:0/GUID.
    reaction: about && emoji ? { emoji, to: about.replace(/^.*[/:]/, "") } : undefined,
  };
  return AppleMessages.toEvent(row, config, connectedAt);
};
