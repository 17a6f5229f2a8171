import * as Schema from "effect/Schema";
import { indexKey } from "../IndexKey.js";
import { Card, MessageButton } from "./Card.js";
import { Form } from "./Form.js";
import { MessageOrigin } from "./Origin.js";
import { MessageTemplate } from "./Template.js";

const OptionalString = Schema.optional(Schema.String);

/** Where a message lives. `id` and `threadId` together name a conversation. */
export const MessageTarget = Schema.Struct({
  kind: Schema.Literal("direct", "group", "channel", "thread"),
  id: Schema.String,
  label: OptionalString,
  spaceId: OptionalString,
  parentId: OptionalString,
  threadId: OptionalString,
  nativeChannelId: OptionalString,
  /** Identifies the current owner of a reusable address, such as a nickname. Each owner has a separate session. */
  holderId: OptionalString,
});
export type MessageTarget = typeof MessageTarget.Type;

/** The unit of ordering: work that shares this key is done one piece at a time. */
export const conversationKey = (target: MessageTarget): string =>
  JSON.stringify(
    target.threadId === undefined ? [indexKey(target.id)] : [indexKey(target.id), indexKey(target.threadId)],
  );

export const MessageActor = Schema.Struct({
  /** Stable and unforgeable on the platform: allowlists and pairings match it. */
  id: Schema.String,
  /** Other ids that the platform has verified, such as a phone number beside a UUID. Allowlists match these too. */
  aliases: Schema.optional(Schema.Array(Schema.String)),
  name: OptionalString,
  username: OptionalString,
  roles: Schema.optional(Schema.Array(Schema.String)),
  isBot: Schema.optional(Schema.Boolean),
  isSelf: Schema.optional(Schema.Boolean),
});
export type MessageActor = typeof MessageActor.Type;

export const AttachmentKind = Schema.Literal("image", "audio", "voice", "video", "file");
export type AttachmentKind = typeof AttachmentKind.Type;

export const attachmentKind = (mimeType: string | undefined): AttachmentKind =>
  (["image", "audio", "video"] as const).find((kind) => mimeType?.toLowerCase().startsWith(`${kind}/`)) ?? "file";

export const MessageAttachment = Schema.Struct({
  kind: AttachmentKind,
  name: OptionalString,
  mimeType: OptionalString,
  size: Schema.optional(Schema.Finite),
  /** Outbound: what a voice note says. */
  transcript: OptionalString,
  /** Outbound: Waybill's own copy of the bytes. */
  blobId: OptionalString,
  /** Outbound: handed to the platform or sent as a link, never fetched. */
  url: OptionalString,
  /** Inbound: whatever the channel's `download` needs. It is stored, so it must hold no secret. */
  ref: OptionalString,
});
export type MessageAttachment = typeof MessageAttachment.Type;

export { MessageButton };

export const MessagePoll = Schema.Struct({
  question: Schema.NonEmptyString,
  options: Schema.Array(Schema.NonEmptyString).pipe(Schema.minItems(1)),
  multiple: Schema.optional(Schema.Boolean),
});
export type MessagePoll = typeof MessagePoll.Type;

export const MessageReaction = Schema.Struct({ messageId: Schema.NonEmptyString, emoji: Schema.NonEmptyString });
export type MessageReaction = typeof MessageReaction.Type;

export const TextFormat = Schema.Literal("markdown", "plain");
export type TextFormat = typeof TextFormat.Type;

export const MessageBody = Schema.Struct({
  text: Schema.String,
  /** Markdown unless said otherwise. */
  format: Schema.optional(TextFormat),
  buttons: Schema.optional(Schema.Array(MessageButton)),
  card: Schema.optional(Card),
  form: Schema.optional(Form),
  template: Schema.optional(MessageTemplate),
  /** The only people that the message may notify. */
  mentions: Schema.optional(Schema.Array(Schema.Struct({ id: Schema.String, name: OptionalString }))),
  poll: Schema.optional(MessagePoll),
  reaction: Schema.optional(MessageReaction),
});
export type MessageBody = typeof MessageBody.Type;

/** A message that another points at: a quoted one, a forwarded one, or an earlier one in its thread. */
export const MessageQuote = Schema.Struct({
  messageId: OptionalString,
  text: Schema.String,
  sender: Schema.optional(MessageActor),
  /** Inbound: the platform gave a shortened copy, or left out its files. The core prefers the message itself. */
  isExcerpt: Schema.optional(Schema.Boolean),
  /** Inbound: its files. */
  attachments: Schema.optional(Schema.Array(MessageAttachment)),
});
export type MessageQuote = typeof MessageQuote.Type;

export const SystemReason = Schema.Literal(
  "approval",
  "task",
  "hook",
  "cron",
  "subagent",
  "message_tool",
  "cli",
  "control_ui",
  "automation",
  "error",
);
export type SystemReason = typeof SystemReason.Type;

export const FollowUpReason = Schema.Literal("hook", "task", "subagent");

export const MessageRelation = Schema.Union(
  Schema.Struct({
    kind: Schema.Literal("reply"),
    inboundMessageId: OptionalString,
    /** Who sent the message that this answers. */
    senderId: OptionalString,
    senderName: OptionalString,
    /** The message to quote visibly. */
    replyToId: OptionalString,
    threadId: OptionalString,
    quote: Schema.optional(MessageQuote),
    /** The inbound message's `replyContext`, handed back to its channel. */
    context: Schema.optional(Schema.Unknown),
  }),
  Schema.Struct({
    kind: Schema.Literal("followup"),
    sessionKey: OptionalString,
    previousMessageId: OptionalString,
    reason: Schema.optional(FollowUpReason),
  }),
  Schema.Struct({ kind: Schema.Literal("broadcast"), reason: OptionalString }),
  Schema.Struct({
    kind: Schema.Literal("system"),
    reason: SystemReason,
    /** The inbound message's `replyContext`, for a question that is asked in answer to a message. */
    context: Schema.optional(Schema.Unknown),
  }),
);
export type MessageRelation = typeof MessageRelation.Type;

export const ChannelMessage = Schema.Struct({
  id: Schema.String,
  channel: Schema.String,
  accountId: Schema.String,
  direction: Schema.Literal("inbound", "outbound"),
  target: MessageTarget,
  sender: Schema.optional(MessageActor),
  body: MessageBody,
  attachments: Schema.optional(Schema.Array(MessageAttachment)),
  relation: Schema.optional(MessageRelation),
  origin: Schema.optional(MessageOrigin),
  /** Deliver without a notification, where the platform can. */
  silent: Schema.optional(Schema.Boolean),
  /** Only this sender may see it. It is set only on a channel that declares `privateReplies`. */
  privateTo: OptionalString,
  /** The conversation that a private reply was meant for, when it goes to a direct chat instead. */
  redirectedFrom: Schema.optional(MessageTarget),
  /** The random part of its controls' tokens, so that they cannot be guessed. */
  controlNonce: OptionalString,
  /** The model that wrote it, for channels that sign answers. */
  model: OptionalString,
  timestamp: Schema.Number,
});
export type ChannelMessage = typeof ChannelMessage.Type;
