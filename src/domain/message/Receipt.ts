import * as Schema from "effect/Schema";

const OptionalString = Schema.optional(Schema.String);

export const PartKind = Schema.Literal("text", "media", "voice", "card", "preview", "unknown");
export type PartKind = typeof PartKind.Type;

/** The platform's response to one part. Some platforms give no id. It is stored, so `raw` must be JSON. */
export const PartReceipt = Schema.Struct({
  platformMessageId: OptionalString,
  threadId: OptionalString,
  replyToId: OptionalString,
  editToken: OptionalString,
  deleteToken: OptionalString,
  url: OptionalString,
  raw: Schema.optional(Schema.Unknown),
});
export type PartReceipt = typeof PartReceipt.Type;

export const MessageReceiptPart = Schema.Struct({ ...PartReceipt.fields, kind: PartKind, index: Schema.Number });
export type MessageReceiptPart = typeof MessageReceiptPart.Type;

export const MessageReceipt = Schema.Struct({
  primaryPlatformMessageId: OptionalString,
  platformMessageIds: Schema.Array(Schema.String),
  parts: Schema.Array(MessageReceiptPart),
  threadId: OptionalString,
  replyToId: OptionalString,
  editToken: OptionalString,
  deleteToken: OptionalString,
  url: OptionalString,
  sentAt: Schema.Number,
  /** A part was sent again without proof that its earlier attempt had failed. */
  possibleDuplicate: Schema.optional(Schema.Boolean),
});
export type MessageReceipt = typeof MessageReceipt.Type;

export const receiptFromParts = (
  parts: ReadonlyArray<MessageReceiptPart>,
  sentAt: number,
  possibleDuplicate?: boolean,
): MessageReceipt => {
  const platformMessageIds = parts.map((part) => part.platformMessageId).filter((id) => id !== undefined);
  const first = parts[0];
  return {
    primaryPlatformMessageId: platformMessageIds[0],
    platformMessageIds,
    parts,
    threadId: first?.threadId,
    replyToId: first?.replyToId,
    editToken: first?.editToken,
    deleteToken: first?.deleteToken,
    url: first?.url,
    sentAt,
    possibleDuplicate,
  };
};
