import * as Schema from "effect/Schema";
import { CardContent } from "./Card.js";
import { RenderedButton, RenderedSelect } from "./Controls.js";
import { MessageAttachment, MessagePoll, MessageReaction } from "./Message.js";
import { PartKind, PartReceipt } from "./Receipt.js";
import { MessageTemplate } from "./Template.js";

/** One part's content, in the channel's own markup. */
export const PartPayload = Schema.Struct({
  text: Schema.String,
  /** What the channel's `render.format` made beside the text: entities, HTML, a card. */
  data: Schema.optional(Schema.Unknown),
  /** What the channel's `render.prepare` made: a signed event, a sequence number. */
  prepared: Schema.optional(Schema.Unknown),
  /** The text carries no styling: the sender said so, or the platform refused the styled form. */
  plain: Schema.optional(Schema.Boolean),
  attachment: Schema.optional(MessageAttachment),
  /** Shown after `text`, which may then be empty. Only a channel that declares `cards` gets one. */
  card: Schema.optional(CardContent),
  /** The message's buttons, those of its card, and the one that opens its form. */
  buttons: Schema.optional(Schema.Array(RenderedButton)),
  /** Shown before the buttons. Only a channel that declares `selects` gets any. */
  selects: Schema.optional(Schema.Array(RenderedSelect)),
  /** The message's choices are a numbered list that ends in this part, so a typed number or label answers it. */
  choicesInWords: Schema.optional(Schema.Boolean),
  /** The ids of the people that this part mentions. It must notify nobody else. */
  mentions: Schema.optional(Schema.Array(Schema.String)),
  /** Only a channel that declares `templates` gets one, in a part of its own. */
  template: Schema.optional(MessageTemplate),
  poll: Schema.optional(MessagePoll),
  /** The message that this part quotes. Only the first part of a reply has one. */
  replyToId: Schema.optional(Schema.String),
});
export type PartPayload = typeof PartPayload.Type;

/** What a unit does, when it does not post a new message. */
const UnitAction = Schema.Union(
  Schema.Struct({
    type: Schema.Literal("edit"),
    /** Left out, it is the placeholder that the unit before posted. */
    of: Schema.optional(PartReceipt),
    /** `message` is an edit that a caller asked for. An `update`, and the two that finalise a draft, can fall back to a new send. */
    role: Schema.Literal("message", "update", "draft", "stream"),
  }),
  /** A draft that already shows its final text. */
  Schema.Struct({ type: Schema.Literal("keep"), of: PartReceipt }),
  Schema.Struct({ type: Schema.Literal("delete"), of: PartReceipt, stream: Schema.optional(Schema.Boolean) }),
  Schema.Struct({ type: Schema.Literal("react"), ...MessageReaction.fields }),
);

export const RenderedMessageUnit = Schema.Struct({
  index: Schema.Number,
  kind: PartKind,
  payload: PartPayload,
  /** A unit that is not required is skipped when it cannot be delivered. */
  required: Schema.Boolean,
  action: Schema.optional(UnitAction),
  /** The unit's text without markup, where that differs, for the plain-text fallback. */
  plainText: Schema.optional(Schema.String),
  /** It tells the recipient that the file at this index was refused. */
  about: Schema.optional(Schema.Number),
});
export type RenderedMessageUnit = typeof RenderedMessageUnit.Type;

export const Atomicity = Schema.Literal("all_or_retry_remaining", "best_effort_parts");
export type Atomicity = typeof Atomicity.Type;

export const RenderedMessageBatch = Schema.Struct({
  units: Schema.Array(RenderedMessageUnit),
  atomicity: Atomicity,
  idempotencyKey: Schema.String,
});
export type RenderedMessageBatch = typeof RenderedMessageBatch.Type;

/** The idempotency key of one part. It is the same on every attempt. */
export const partKey = (batchKey: string, index: number): string => `${batchKey}-${index}`;

export const parsePartKey = (key: string): { readonly batchKey: string; readonly index: number } | undefined => {
  const [, batchKey, index] = /^(.+)-(\d+)$/.exec(key) ?? [];
  return batchKey === undefined ? undefined : { batchKey, index: Number(index) };
};
