import * as Schema from "effect/Schema";
import { DeliveryFailure } from "../message/Failure.js";
import { MessageActor, MessageAttachment, MessageQuote, MessageTarget } from "../message/Message.js";
import { PartReceipt } from "../message/Receipt.js";
import { Choice, CommandCall, Press, Submission } from "./Interaction.js";

const Flag = Schema.optional(Schema.Boolean);

/** The text of a message that is a forward and nothing else. The forwarded text goes in `forwarded`, and the files count as forwarded too. */
export const ONLY_FORWARDED = "[Forwarded message]";

/** A platform's message in Waybill's terms. */
export const InboundMessage = Schema.Struct({
  /** The platform's id for it, the same as a receipt would carry. */
  id: Schema.String,
  /** Where it was said, and so where the answer goes. */
  target: MessageTarget,
  /** Other addresses of that chat, such as a public name. Those of a direct chat follow from its sender. */
  chatAliases: Schema.optional(Schema.Array(Schema.String)),
  sender: MessageActor,
  text: Schema.String,
  /** The text without the mention of the bot. Where it is given, agents read it in place of `text`. */
  textForAgent: Schema.optional(Schema.String),
  /** The text in which to look for a command, if it is neither of the above. */
  textForCommands: Schema.optional(Schema.String),
  /** Epoch milliseconds, by the platform's clock. */
  timestamp: Schema.optional(Schema.Finite),
  /** It names the bot or replies to it. */
  mentioned: Flag,
  /** It names or replies to someone else. Unless it is `mentioned` too, it is then no follow-up to the bot's answer. */
  mentionsOthers: Flag,
  attachments: Schema.optional(Schema.Array(MessageAttachment)),
  /** What it holds that cannot be translated, such as "a shared story". It still starts a turn, and the agent is told. */
  unreadable: Schema.optional(Schema.String),
  /** Items that share this become one turn. */
  albumId: Schema.optional(Schema.String),
  /** A picture or a video on a platform that does not mark albums. If more follow before it is answered, they share its turn. */
  mayBeAlbumItem: Flag,
  /** The sender's client may have cut a longer text here, so the turn waits briefly for the next piece. */
  mayContinue: Flag,
  /** What it replies to. With only a `messageId` and an empty `text`, the core looks the message up. */
  quote: Schema.optional(MessageQuote),
  forwarded: Schema.optional(MessageQuote),
  /** In place of `forwarded`, where one message carries several. */
  forwards: Schema.optional(Schema.Array(MessageQuote)),
  /** Sentences that tell the agent what was left out of it. */
  omitted: Schema.optional(Schema.Array(Schema.String)),
  /** Platform metadata, for the adapter's `origin.decode`. */
  metadata: Schema.optional(Schema.Unknown),
  /** JSON that a reply will need, such as a reply token. It comes back as `relation.context`. */
  replyContext: Schema.optional(Schema.Unknown),
  /** Replayed on a first connection: it starts nothing. */
  history: Flag,
  /** It could be an echo of our own send, so the core checks it against what was sent. */
  possibleEcho: Flag,
  /** For an `interaction`: the control that was used. The core checks it, and replaces `text` with what it means. */
  press: Schema.optional(Press),
  /** Only the core sets these three. */
  choice: Schema.optional(Choice),
  submission: Schema.optional(Submission),
  command: Schema.optional(CommandCall),
});
export type InboundMessage = typeof InboundMessage.Type;

export const agentTextOf = (message: InboundMessage): string => message.textForAgent ?? message.text;

/** What agents read: the message's text, and a line for any part of it that could not be translated. */
export const wordsOf = (message: InboundMessage): string =>
  message.unreadable
    ? `${agentTextOf(message)}\n[Sent ${message.unreadable}, which cannot be shown here]`.trimStart()
    : agentTextOf(message);

export const forwardsOf = ({ forwarded, forwards = [] }: InboundMessage): ReadonlyArray<MessageQuote> =>
  forwarded ? [forwarded, ...forwards] : forwards;

/** Its own files, then those of what it forwards and quotes. */
export const filesOf = (message: InboundMessage): ReadonlyArray<MessageAttachment> =>
  [message, ...forwardsOf(message), message.quote].flatMap((said) => said?.attachments ?? []);

/** A quote that says which message it is, and nothing of what that message holds. */
export const isBareReference = (quote: MessageQuote | undefined): quote is MessageQuote & { messageId: string } =>
  quote?.messageId !== undefined && quote.text === "" && !quote.attachments?.length;

export const commandTextOf = (message: InboundMessage): string => message.textForCommands ?? agentTextOf(message);

/** A file that the platform's client saved on this machine. Waybill deletes it with its event, or with any of `people`. */
export const SavedFile = Schema.Struct({ path: Schema.String, people: Schema.Array(Schema.String) });
export type SavedFile = typeof SavedFile.Type;
const savedFiles = Schema.optional(Schema.Array(SavedFile));

/** `key` is the dedupe key: unique within the account, and the same when the event is redelivered. */
export const InboundEvent = Schema.Union(
  /**
   * An `interaction` has a `press`, or else the value of a button as its text. A `command` is the platform's own slash
   * command, written out as `/name arguments`. A `reaction` has the emoji as its text. A `lifecycle` event, such as a
   * member joining, has a description as its text.
   */
  Schema.Struct({
    kind: Schema.Literal("message", "command", "interaction", "reaction", "lifecycle"),
    key: Schema.String,
    message: InboundMessage,
    savedFiles,
  }),
  /** The whole message as it now reads, under its original `id`. Each edit needs a key of its own. */
  Schema.Struct({ kind: Schema.Literal("edit"), key: Schema.String, message: InboundMessage, savedFiles }),
  Schema.Struct({
    kind: Schema.Literal("delete"),
    key: Schema.String,
    messageIds: Schema.Array(Schema.String),
    /** The messages' `target.id`. It may be left out only where message ids are unique across chats. */
    chatId: Schema.optional(Schema.String),
    /** Where the platform does not check who may delete: only this sender's messages are withdrawn. */
    senderId: Schema.optional(Schema.String),
  }),
  /** A delivery report on one of our sends, found by part key or by message id. With `failure`, it was not delivered. */
  Schema.Struct({
    kind: Schema.Literal("evidence"),
    key: Schema.String,
    partKey: Schema.optional(Schema.String),
    receipt: PartReceipt,
    failure: Schema.optional(DeliveryFailure),
  }),
  /** Unreadable, or of a type that starts nothing. It is recorded with its reason and skipped. */
  Schema.Struct({ kind: Schema.Literal("ignored"), key: Schema.String, reason: Schema.String, savedFiles }),
);
export type InboundEvent = typeof InboundEvent.Type;
export type MessageEvent = Extract<InboundEvent, { readonly message: unknown }>;
export type DeleteEvent = Extract<InboundEvent, { readonly kind: "delete" }>;
export type EvidenceEvent = Extract<InboundEvent, { readonly kind: "evidence" }>;

/** What a receive adapter's `preflight` decides. Access control still applies to an event that goes on. */
export const PreflightResult = Schema.Struct({
  /** Left out, the event goes on. */
  admission: Schema.optional(
    Schema.Union(
      Schema.Struct({ kind: Schema.Literal("drop"), reason: Schema.String }),
      Schema.Struct({ kind: Schema.Literal("handled"), reason: Schema.String }),
      Schema.Struct({ kind: Schema.Literal("observeOnly") }),
    ),
  ),
  /** Replaces the event's message, for instance once it is decrypted or its missing parts are fetched. */
  message: Schema.optional(InboundMessage),
});
export type PreflightResult = typeof PreflightResult.Type;

export const ReceiveAckPolicy = Schema.Literal(
  "after_receive_record",
  "after_agent_dispatch",
  "after_durable_send",
  "manual",
  "immediate",
);
export type ReceiveAckPolicy = typeof ReceiveAckPolicy.Type;
