import * as Schema from "effect/Schema";
import { DeliveryFailure } from "../message/Failure.js";
import { MessageActor, MessageAttachment, MessageQuote, MessageTarget } from "../message/Message.js";
import { PartReceipt } from "../message/Receipt.js";

const Flag = Schema.optional(Schema.Boolean);

/** The text of a message that is a forward and nothing else. Its words go in `forwarded`, and its files are theirs. */
export const ONLY_FORWARDED = "[Forwarded message]";

/** A platform's message in Waybill's terms. */
export const InboundMessage = Schema.Struct({
  /** The platform's id for it, the same as a receipt would carry. */
  id: Schema.String,
  /** Where it was said, and so where the answer goes. */
  target: MessageTarget,
  sender: MessageActor,
  text: Schema.String,
  /** The text less the bot's own mention. Agents and commands read this where it is given. */
  textForAgent: Schema.optional(Schema.String),
  /** Epoch milliseconds, by the platform's clock. */
  timestamp: Schema.optional(Schema.Finite),
  /** It names the bot or replies to it. */
  mentioned: Flag,
  attachments: Schema.optional(Schema.Array(MessageAttachment)),
  /** Items that share this become one turn. */
  albumId: Schema.optional(Schema.String),
  quote: Schema.optional(MessageQuote),
  forwarded: Schema.optional(MessageQuote),
  /** Platform metadata, for the adapter's `origin.decode`. */
  metadata: Schema.optional(Schema.Unknown),
  /** JSON that a reply will need, such as a reply token. It comes back as `relation.context`. */
  replyContext: Schema.optional(Schema.Unknown),
  /** Replayed on a first connection: it starts nothing. */
  history: Flag,
  /** It could be a reflection of our own send, so the core checks it against what was sent. */
  possibleEcho: Flag,
});
export type InboundMessage = typeof InboundMessage.Type;

/** `key` is what makes a redelivery recognisable: unique per event, within the account. */
export const InboundEvent = Schema.Union(
  /** An `interaction` is a button press, whose text is the button's value. A `reaction` has the emoji as its text. */
  Schema.Struct({
    kind: Schema.Literal("message", "interaction", "reaction"),
    key: Schema.String,
    message: InboundMessage,
  }),
  /** The platform's word on one of our sends, found by part key or by message id. A `failure` says it was not delivered. */
  Schema.Struct({
    kind: Schema.Literal("evidence"),
    key: Schema.String,
    partKey: Schema.optional(Schema.String),
    receipt: PartReceipt,
    failure: Schema.optional(DeliveryFailure),
  }),
  /** Unreadable, or of a type that starts nothing. It is recorded with its reason and passed. */
  Schema.Struct({ kind: Schema.Literal("ignored"), key: Schema.String, reason: Schema.String }),
);
export type InboundEvent = typeof InboundEvent.Type;
export type MessageEvent = Extract<InboundEvent, { readonly message: unknown }>;
export type EvidenceEvent = Extract<InboundEvent, { readonly kind: "evidence" }>;

export const ReceiveAckPolicy = Schema.Literal(
  "after_receive_record",
  "after_agent_dispatch",
  "after_durable_send",
  "manual",
  "immediate",
);
export type ReceiveAckPolicy = typeof ReceiveAckPolicy.Type;
