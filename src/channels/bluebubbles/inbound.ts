// The server's messages as Waybill's events.
import * as Schema from "effect/Schema";
import {
  AppleMessages,
  asEdit,
  attachmentKind,
  failureOf,
  type InboundEvent,
  ignoredEvent,
  Md,
  type MessageAttachment,
  type MessageQuote,
  maybe,
  nonEmpty,
} from "../../sdk/index.js";
import { notDelivered } from "./api.js";

const Text = maybe(Schema.String);

export const Message = Schema.Struct({
  guid: Schema.NonEmptyString,
  tempGuid: Text,
  text: Text,
  subject: Text,
  balloonBundleId: Text,
  isFromMe: Schema.Boolean,
  dateEdited: maybe(Schema.Number),
  dateRetracted: maybe(Schema.Number),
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

const filesIn = ({ attachments = [] }: Message): ReadonlyArray<MessageAttachment> =>
  attachments.map((file) => ({
    kind: attachmentKind(file.mimeType),
    name: file.transferName,
    mimeType: file.mimeType,
    size: file.totalBytes,
    ref: file.guid,
  }));

export const quoteOf = (message: Message): MessageQuote => ({
  messageId: message.guid,
  text: AppleMessages.textOf(message.text),
  sender: message.isFromMe
    ? { id: "me", isSelf: true }
    : message.handle && { id: message.handle.address.toLowerCase() },
  attachments: nonEmpty(AppleMessages.filesOf(filesIn(message))),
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
    text: Md.lines(message.subject, message.text),
    timestamp: message.dateCreated,
    attachments: filesIn(message),
    app: message.balloonBundleId,
    quote,
    // The guid comes after the number of the part that was reacted to, as in p:0/GUID.
    reaction: about && emoji ? { emoji, to: about.replace(/^.*[/:]/, "") } : undefined,
  };
  return AppleMessages.toEvent(row, config, connectedAt);
};

/** What an updated row amounts to. Most updates only say that a message was delivered or read. */
export const changesIn = (message: Message, config: AppleMessages.Config): ReadonlyArray<InboundEvent> => {
  const { guid, isFromMe, dateEdited, dateRetracted } = message;
  if (isFromMe || !(dateEdited || dateRetracted)) return [];
  // Messages records an unsent message as an edit that leaves nothing.
  const isUnsent = dateRetracted || (AppleMessages.textOf(message.text) === "" && !message.attachments?.length);
  if (isUnsent) return [{ kind: "delete", key: `${guid}:unsent`, messageIds: [guid] }];
  const quote = message.threadOriginatorGuid ? { messageId: message.threadOriginatorGuid, text: "" } : undefined;
  return [asEdit(toEvent(message, quote, config, 0), `${guid}:edited:${dateEdited}`)];
};
