// signal-cli's envelopes as Waybill's events.
import * as Schema from "effect/Schema";
import {
  attachmentKind,
  contentKey,
  decodeEvent,
  excerptOf,
  type InboundEvent,
  ignoredEvent,
  type MessageActor,
  maybe,
  type RpcNotification,
} from "../../sdk/index.js";
import { groupTarget, messageId } from "./target.js";

const Text = maybe(Schema.String);
const Mention = Schema.Struct({ number: Text, uuid: Text, start: Schema.Int, length: Schema.Int });
type Mention = typeof Mention.Type;

const DataMessage = Schema.Struct({
  message: Text,
  groupInfo: maybe(Schema.Struct({ groupId: Schema.String, groupName: Text })),
  mentions: maybe(Schema.Array(Mention)),
  attachments: maybe(
    Schema.Array(Schema.Struct({ id: Text, contentType: Text, filename: Text, size: maybe(Schema.Int) })),
  ),
  quote: maybe(Schema.Struct({ id: Schema.Int, authorNumber: Text, authorUuid: Text, text: Text })),
  sticker: maybe(Schema.Unknown),
  reaction: maybe(
    Schema.Struct({
      emoji: Schema.String,
      targetAuthorNumber: Text,
      targetAuthorUuid: Text,
      targetSentTimestamp: Schema.Int,
      isRemove: maybe(Schema.Boolean),
    }),
  ),
});

const Envelope = Schema.Struct({
  sourceUuid: Text,
  sourceNumber: Text,
  sourceName: Text,
  timestamp: Schema.Int,
  dataMessage: maybe(DataMessage),
});
type Envelope = typeof Envelope.Type;

const Delivery = Schema.Struct({ account: Schema.optional(Schema.String), envelope: Schema.Unknown });
const isDelivery = Schema.is(Delivery);
const isWrapped = Schema.is(Schema.Struct({ result: Delivery }));

const actor = (uuid: string | undefined, number: string | undefined, self: string): MessageActor | undefined => {
  const id = uuid ?? number;
  return id === undefined ? undefined : { id, aliases: number ? [number] : undefined, isSelf: number === self };
};

const idOf = (timestamp: number, author: MessageActor | undefined): string =>
  messageId(timestamp, author?.isSelf ? undefined : author?.id);

/** A mention is a placeholder in the text. They are filled from the end, so that the offsets before stay true. */
const filled = (text: string, mentions: ReadonlyArray<Mention>, label: (mention: Mention) => string): string =>
  mentions
    .toSorted((a, b) => b.start - a.start)
    .reduce((rest, at) => rest.slice(0, at.start) + label(at) + rest.slice(at.start + at.length), text);

const fromEnvelope = (envelope: Envelope, self: string): InboundEvent => {
  const { timestamp, dataMessage: data } = envelope;
  const sender = actor(envelope.sourceUuid, envelope.sourceNumber, self);
  const key = messageId(timestamp, sender?.id);
  // An envelope that could not be decrypted is resent with the same timestamp, so this dedupe key must differ.
  if (sender === undefined || data === undefined) return ignoredEvent(`${key}:other`, "an envelope with no message");

  const { groupInfo: group, mentions = [], quote, reaction } = data;
  const common = {
    target: group
      ? { ...groupTarget(group.groupId), label: group.groupName }
      : { kind: "direct" as const, id: sender.id },
    sender: { ...sender, name: envelope.sourceName },
    timestamp,
  };
  if (reaction?.isRemove) return ignoredEvent(key, "a reaction that was removed");
  if (reaction) {
    const id = idOf(reaction.targetSentTimestamp, actor(reaction.targetAuthorUuid, reaction.targetAuthorNumber, self));
    return { kind: "reaction", key, message: { ...common, id, text: reaction.emoji } };
  }

  const said = data.message ?? (data.sticker ? "[Sticker]" : "");
  const label = ({ number, uuid }: Mention): string => `@${number ?? uuid}`;
  const named = mentions.some(({ number }) => number === self);
  const quoted = quote && actor(quote.authorUuid, quote.authorNumber, self);
  const text = filled(said, mentions, label);
  return {
    kind: "message",
    key,
    message: {
      ...common,
      id: idOf(timestamp, sender),
      text,
      textForAgent: named ? filled(said, mentions, (at) => (at.number === self ? "" : label(at))).trim() : undefined,
      mentioned: named || quoted?.isSelf === true,
      attachments: data.attachments?.map(({ id, contentType, filename, size }) => ({
        kind: attachmentKind(contentType),
        name: filename,
        mimeType: contentType,
        size,
        ref: id,
      })),
      quote: quote && { messageId: idOf(quote.id, quoted), text: quote.text ?? "", sender: quoted },
      replyContext: excerptOf(text),
    },
  };
};

const isTyping = Schema.is(Schema.Struct({ typingMessage: Schema.Object }));

/** A daemon may serve other accounts, whose messages are skipped. */
export const toEvents = ({ method, params }: RpcNotification, self: string): ReadonlyArray<InboundEvent> => {
  const delivery = isWrapped(params) ? params.result : params;
  if (method !== "receive" || !isDelivery(delivery)) return [];
  const { account = self, envelope } = delivery;
  if (account !== self || isTyping(envelope)) return [];
  return [decodeEvent(Envelope, contentKey(delivery), envelope, (decoded) => fromEnvelope(decoded, self))];
};
