// signal-cli's envelopes as Waybill's events.
import * as Schema from "effect/Schema";
import {
  attachmentKind,
  contentKey,
  decodeEvent,
  excerptOf,
  type InboundEvent,
  ignoredEvent,
  lenient,
  Md,
  type MessageActor,
  type MessageAttachment,
  type MessageQuote,
  maybe,
  nonEmpty,
  type RpcNotification,
  setBounded,
} from "../../sdk/index.js";
import { savedFilesIn } from "./savedFiles.js";
import { groupTarget, messageId } from "./target.js";

const Text = maybe(Schema.String);
const Mention = Schema.Struct({ number: Text, uuid: Text, start: Schema.Int, length: Schema.Int });
type Mention = typeof Mention.Type;

const Mentions = maybe(Schema.Array(Mention));
const File = Schema.Struct({ id: Text, contentType: Text, filename: Text, size: maybe(Schema.Int), caption: Text });
const Values = maybe(Schema.Array(Schema.Struct({ value: Text })));
const Contact = Schema.Struct({
  name: maybe(Schema.Struct({ nickname: Text, given: Text, family: Text })),
  phone: Values,
  email: Values,
  organization: Text,
});

const DataMessage = Schema.Struct({
  message: Text,
  groupInfo: maybe(Schema.Struct({ groupId: Schema.String, groupName: Text })),
  mentions: Mentions,
  textStyles: lenient(Schema.Array(Schema.Struct({ style: Schema.String, start: Schema.Int, length: Schema.Int }))),
  attachments: maybe(Schema.Array(File)),
  quote: maybe(
    Schema.Struct({
      id: Schema.Int,
      authorNumber: Text,
      authorUuid: Text,
      text: Text,
      mentions: Mentions,
      attachments: lenient(Schema.Array(Schema.Struct({ contentType: Text, filename: Text, thumbnail: maybe(File) }))),
    }),
  ),
  sticker: maybe(Schema.Unknown),
  contacts: lenient(Schema.Array(Contact)),
  pollCreate: lenient(Schema.Struct({ question: Text, options: Schema.Array(Schema.String) })),
  payment: lenient(Schema.Struct({ note: Text })),
  storyContext: maybe(Schema.Unknown),
  remoteDelete: maybe(Schema.Struct({ timestamp: Schema.Int })),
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
  editMessage: maybe(Schema.Struct({ targetSentTimestamp: Schema.Int, dataMessage: DataMessage })),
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

const label = ({ number, uuid }: Mention): string => `@${number ?? uuid}`;

/** A mention is a placeholder in the text. */
const mentionSpans = (mentions: ReadonlyArray<Mention> = [], write = label): ReadonlyArray<Md.Span> =>
  mentions.map((mention) => ({ start: mention.start, length: mention.length, write: () => write(mention) }));

const STYLES = new Map([
  ["BOLD", Md.bold],
  ["ITALIC", Md.italic],
  ["STRIKETHROUGH", Md.strike],
  ["MONOSPACE", (code: string) => (code.includes("\n") ? `\n${Md.codeBlock(code)}\n` : Md.code(code))],
]);

const contactOf = ({ name, organization, phone = [], email = [] }: typeof Contact.Type): string =>
  Md.describe(
    "Contact",
    Md.join(" ", [name?.given, name?.family]) || name?.nickname,
    organization,
    ...[...phone, ...email].map(({ value }) => value),
  );

const describe = ({
  sticker,
  contacts = [],
  pollCreate: poll,
  payment,
  storyContext,
  attachments = [],
}: typeof DataMessage.Type): string =>
  Md.lines(
    storyContext !== undefined && Md.describe("In reply to a story, which cannot be read"),
    sticker !== undefined && Md.describe("Sticker"),
    Md.join("\n", contacts.map(contactOf)),
    poll && Md.poll(poll.question, poll.options),
    payment && Md.describe("Payment", payment.note),
    ...attachments.map(({ caption }) => caption),
  );

/** signal-cli does not mark voice notes. They are the audio files that have no name. */
const attachmentOf = ({ id, contentType, filename, size }: typeof File.Type): MessageAttachment => ({
  kind: attachmentKind(contentType) === "audio" && !filename ? "voice" : attachmentKind(contentType),
  name: filename,
  mimeType: contentType,
  size,
  ref: id,
});

/** A quote has only a thumbnail of a file. */
const quoteOf = (quote: NonNullable<(typeof DataMessage.Type)["quote"]>, self: string): MessageQuote => {
  const sender = actor(quote.authorUuid, quote.authorNumber, self);
  const text = Md.withSpans(quote.text ?? "", mentionSpans(quote.mentions));
  const files = quote.attachments ?? [];
  return {
    messageId: idOf(quote.id, sender),
    text: Md.lines(text, ...files.map(({ filename, contentType }) => Md.describe("File", filename ?? contentType))),
    sender,
    isExcerpt: files.length > 0 || undefined,
    attachments: nonEmpty(files.flatMap(({ thumbnail }) => (thumbnail ? attachmentOf(thumbnail) : []))),
  };
};

/** A second edit names the first, and not the message. This maps the ids of recent edits to their message's. */
export type Revisions = Map<string, string>;
const MAX_REVISIONS = 1000;

const originalOf = (revisions: Revisions, named: string, edit?: string): string => {
  const original = revisions.get(named) ?? named;
  if (edit !== undefined) setBounded(revisions, edit, original, MAX_REVISIONS);
  return original;
};

const fromEnvelope = (envelope: Envelope, self: string, revisions: Revisions): InboundEvent => {
  const { timestamp, editMessage: edit, dataMessage: data = edit?.dataMessage } = envelope;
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

  // A message's id has its author in it, so nobody can change another's.
  if (data.remoteDelete) {
    const messageIds = [originalOf(revisions, idOf(data.remoteDelete.timestamp, sender))];
    return { kind: "delete", key, chatId: common.target.id, messageIds };
  }

  const { message: said = "", textStyles = [] } = data;
  const named = mentions.some(({ number }) => number === self);
  const styles = textStyles.flatMap(({ style, ...range }) => {
    const write = STYLES.get(style);
    return write ? { ...range, write } : [];
  });
  const described = describe(data);
  const text = Md.lines(described, Md.withSpans(said, mentionSpans(mentions)));
  const unaddressed = mentionSpans(mentions, (at) => (at.number === self ? "" : label(at)));
  const quoted = quote && quoteOf(quote, self);
  const id = idOf(timestamp, sender);
  return {
    kind: edit ? "edit" : "message",
    key,
    message: {
      ...common,
      id: edit ? originalOf(revisions, idOf(edit.targetSentTimestamp, sender), id) : id,
      text,
      textForAgent:
        named || styles.length > 0
          ? Md.lines(described, Md.withSpans(said, [...styles, ...unaddressed]).trim()) || undefined
          : undefined,
      mentioned: named || quoted?.sender?.isSelf === true,
      attachments: data.attachments?.map(attachmentOf),
      quote: quoted,
      replyContext: excerptOf(text),
    },
  };
};

const isTyping = Schema.is(Schema.Struct({ typingMessage: Schema.Object }));

/** A daemon may serve other accounts, whose messages are skipped. */
export const toEvents = (
  { method, params }: RpcNotification,
  self: string,
  revisions: Revisions,
  attachmentFolder?: string,
): ReadonlyArray<InboundEvent> => {
  const delivery = isWrapped(params) ? params.result : params;
  if (method !== "receive" || !isDelivery(delivery)) return [];
  const { account = self, envelope } = delivery;
  if (account !== self || isTyping(envelope)) return [];
  const event = decodeEvent(Envelope, contentKey(delivery), envelope, (read) => fromEnvelope(read, self, revisions));
  const savedFiles = attachmentFolder === undefined ? [] : savedFilesIn(attachmentFolder, envelope);
  return [
    savedFiles.length === 0 || event.kind === "delete" || event.kind === "evidence" ? event : { ...event, savedFiles },
  ];
};
