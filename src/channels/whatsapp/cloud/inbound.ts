// The Cloud API's webhooks as Waybill's events.
import * as Schema from "effect/Schema";
import {
  contentKey,
  decodeEvent,
  failureOf,
  findAtName,
  type InboundEvent,
  type InboundMessage,
  ignoredEvent,
  Md,
  maybe,
  ONLY_FORWARDED,
} from "../../../sdk/index.js";
import { person } from "../people.js";
import { refusal } from "./errors.js";
import { groupTarget } from "./groups.js";
import { InboundContent, readContent, sourceOf } from "./inboundContent.js";

const Text = maybe(Schema.String);
const List = maybe(Schema.Array(Schema.Unknown));

export const Notification = Schema.Struct({
  entry: Schema.Array(Schema.Struct({ changes: maybe(Schema.Array(Schema.Struct({ value: Schema.Unknown }))) })),
});

const Change = Schema.Struct({
  metadata: Schema.Struct({ phone_number_id: Schema.String, display_phone_number: Text }),
  contacts: maybe(
    Schema.Array(Schema.Struct({ wa_id: Text, user_id: Text, profile: maybe(Schema.Struct({ name: Text })) })),
  ),
  messages: List,
  statuses: List,
});
type Change = typeof Change.Type;
const decodeChange = Schema.decodeUnknownOption(Change);

const Message = Schema.Struct({
  id: Schema.NonEmptyString,
  from: Text,
  from_user_id: Text,
  group_id: Text,
  timestamp: Schema.NumberFromString.pipe(Schema.finite()),
  ...InboundContent.fields,
  edit: maybe(Schema.Struct({ original_message_id: Schema.String, message: InboundContent })),
  revoke: maybe(Schema.Struct({ original_message_id: Schema.String })),
  reaction: maybe(Schema.Struct({ message_id: Schema.String, emoji: Text })),
  button: maybe(Schema.Struct({ payload: Schema.String })),
});
type Message = typeof Message.Type;

const Status = Schema.Struct({
  id: Schema.NonEmptyString,
  status: Schema.String,
  biz_opaque_callback_data: Text,
  recipient_participant_id: Text,
  errors: maybe(Schema.Array(Schema.Struct({ code: Schema.Number }))),
});

const said = (content: InboundContent): Omit<InboundMessage, "id" | "target" | "sender"> => {
  const { context, type, unsupported } = content;
  const { text, attachments } = readContent(content);
  const kind = unsupported?.type ?? (type === "unsupported" ? undefined : type);
  const source = sourceOf(content);
  // Forwarded words are someone else's: they are context, and never a command.
  const isForward = context?.forwarded || context?.frequently_forwarded;
  return {
    text: isForward ? ONLY_FORWARDED : text,
    textForAgent: source && !isForward ? Md.lines(source, text) : undefined,
    textForCommands: source && !isForward ? text : undefined,
    forwarded: isForward ? { text } : undefined,
    attachments,
    // Meta sends each item of an album as a message of its own, and does not mark them.
    mayBeAlbumItem: content.image !== undefined || content.video !== undefined || undefined,
    unreadable:
      text || attachments
        ? undefined
        : Md.join(" ", ["a WhatsApp message of an unsupported kind", kind && `(${kind})`]),
    quote: context?.id === undefined ? undefined : { messageId: context.id, text: "" },
  };
};

/** A mention is only `@` and a number in the text. The core recognises a reply to the bot by its id. */
const saidInGroup = (content: InboundContent, ownNumber = ""): ReturnType<typeof said> => {
  const message = said(content);
  const digits = ownNumber.replace(/\D/g, "");
  const { mentioned, rest } = findAtName(message.text, digits);
  return digits !== "" && mentioned ? { ...message, mentioned, textForAgent: rest || undefined } : message;
};

const fromMessage = (message: Message, { contacts = [], metadata }: Change): InboundEvent => {
  const { id: key, from_user_id: userId, reaction, interactive, edit, revoke } = message;
  const from = message.from || userId;
  if (!from) return ignoredEvent(key, "a message with no sender");
  const { group_id: group } = message;
  const read =
    group === undefined ? said : (content: InboundContent) => saidInGroup(content, metadata.display_phone_number);
  const contact = contacts.find(({ wa_id, user_id }) => wa_id === from || user_id === from);
  const common = {
    id: key,
    target: group === undefined ? { kind: "direct" as const, id: from } : groupTarget(group),
    sender: person(from, userId, contact?.profile?.name),
    timestamp: message.timestamp * 1000,
  };
  if (reaction?.emoji)
    return { kind: "reaction", key, message: { ...common, id: reaction.message_id, text: reaction.emoji } };
  const token = (interactive?.button_reply ?? interactive?.list_reply)?.id;
  if (token !== undefined)
    return {
      kind: "interaction",
      key,
      message: { ...common, text: token, press: { token, messageId: message.context?.id } },
    };
  // A template's buttons are set up with Meta, so Waybill has no record to check one against.
  if (message.button) return { kind: "interaction", key, message: { ...common, text: message.button.payload } };

  if (reaction) return ignoredEvent(key, "a reaction that was removed");
  if (message.type === "system" || message.type === "request_welcome")
    return ignoredEvent(key, "a notice from WhatsApp");
  if (revoke)
    return { kind: "delete", key, chatId: common.target.id, senderId: from, messageIds: [revoke.original_message_id] };
  if (edit) return { kind: "edit", key, message: { ...common, ...read(edit.message), id: edit.original_message_id } };
  return { kind: "message", key, message: { ...common, ...read(message) } };
};

const fromStatus = (report: typeof Status.Type): InboundEvent => {
  const { id, status, errors, recipient_participant_id: member } = report;
  // The rest of the group has the message, so a retry would repeat it.
  if (status === "failed" && member !== undefined)
    return ignoredEvent(`${id}:${status}:${member}`, "a group message that one member did not get");
  return {
    kind: "evidence",
    key: `${id}:${status}`,
    partKey: report.biz_opaque_callback_data,
    receipt: { platformMessageId: id },
    failure: status === "failed" ? failureOf(refusal(errors?.[0]?.code ?? Number.NaN)) : undefined,
  };
};

/** One app's webhook carries the events of all its numbers. */
export const toEvents = ({ entry }: typeof Notification.Type, phoneNumberId: string): ReadonlyArray<InboundEvent> =>
  entry
    .flatMap(({ changes = [] }) => changes)
    .flatMap(({ value }) => {
      const decoded = decodeChange(value);
      if (decoded._tag === "None") return [ignoredEvent(contentKey(value), "a kind of event that starts nothing")];
      const change = decoded.value;
      const { metadata, messages = [], statuses = [] } = change;
      if (metadata.phone_number_id !== phoneNumberId)
        return [ignoredEvent(contentKey(value), "for another phone number")];
      const events = [
        ...messages.map((raw) => decodeEvent(Message, contentKey(raw), raw, (message) => fromMessage(message, change))),
        ...statuses.map((raw) => decodeEvent(Status, contentKey(raw), raw, fromStatus)),
      ];
      return events.length > 0 ? events : [ignoredEvent(contentKey(value), "a kind of event that starts nothing")];
    });
