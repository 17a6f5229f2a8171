import * as Schema from "effect/Schema";

const Flag = Schema.optional(Schema.Boolean);
const Amount = Schema.optional(Schema.Number);

export const LengthUnit = Schema.Literal("utf16", "codepoints", "bytes");
export type LengthUnit = typeof LengthUnit.Type;

export const textLength = (text: string, unit: LengthUnit = "utf16"): number => {
  if (unit === "utf16") return text.length;
  if (unit === "bytes") return Buffer.byteLength(text);
  return text.length - (text.match(/[\u{10000}-\u{10FFFF}]/gu)?.length ?? 0);
};

/** How a send with an unknown outcome can be resolved. */
export const Recovery = Schema.Struct({
  /** The platform deduplicates a part's idempotency key for this long after the first attempt. */
  keyWindowMs: Amount,
  /** `exact` can prove that a part is absent; `presence` can only find it. Both need `reconcileUnknownSend`. */
  lookup: Schema.optional(Schema.Literal("exact", "presence")),
  /** The source reports deliveries as `evidence` events, so it is worth waiting for one. */
  evidence: Flag,
});
export type Recovery = typeof Recovery.Type;

export const MessageCapabilities = Schema.Struct({
  text: Schema.Struct({
    maxLength: Amount,
    /** UTF-16 unless said otherwise. */
    unit: Schema.optional(LengthUnit),
    /** A part cannot hold a line break, so each line becomes a part. */
    singleLine: Flag,
    /** Text up to this length is sent as the first attachment's caption. */
    captionLength: Amount,
  }),
  attachments: Schema.optional(
    Schema.Struct({
      upload: Schema.Boolean,
      remoteUrl: Schema.Boolean,
      voice: Flag,
      maxBytes: Amount,
      /** The only types that can be uploaded, in lower case. Left out, any can. */
      mimeTypes: Schema.optional(Schema.Array(Schema.String)),
    }),
  ),
  threads: Schema.optional(Schema.Struct({ reply: Schema.Boolean, topic: Flag, nativeThread: Flag })),
  /** What the channel shows natively. The core says the rest in words. */
  interactive: Schema.optional(
    Schema.Struct({
      buttons: Flag,
      /** A press is not reported as one: it sends the button's value or label as the person's own message. */
      buttonsType: Flag,
      selects: Flag,
      cards: Flag,
      /** It opens the form that the core gives in response to a press. */
      forms: Flag,
      /** The platform has slash commands or a command menu. */
      commands: Flag,
      /** `render.format` turns a mention into one that notifies. */
      mentions: Flag,
      /** It shows a message with `privateTo` to that person alone. */
      privateReplies: Flag,
      /** `render.format` shows a Markdown table as a table. */
      tables: Flag,
      templates: Flag,
      polls: Flag,
      reactions: Flag,
    }),
  ),
  live: Schema.optional(
    Schema.Struct({
      edit: Schema.Boolean,
      delete: Schema.Boolean,
      nativeStream: Flag,
      /** Tool progress is folded into the draft of a streaming answer. */
      progress: Flag,
      /** Drafts are visibly marked, so one gets a last edit even if it already shows the whole answer. */
      marksDrafts: Flag,
      /** Edits and typing have rate limits of their own, so a preview that is told to wait delays no send. */
      ownRateLimits: Flag,
      /** How long one typing call shows. Leave out where there is no typing. */
      typingMs: Amount,
      /** The least time between preview updates. One second unless said otherwise. */
      intervalMs: Amount,
      /** A draft older than this is replaced by a new message, because an edit would not notify anyone. */
      staleAfterMs: Amount,
      /** How often one message may be edited. The last edit is kept for the final. */
      maxEdits: Amount,
    }),
  ),
  delivery: Schema.optional(Schema.Struct({ ...Recovery.fields, silent: Flag })),
  receive: Schema.optional(
    Schema.Struct({
      /**
       * Set where the platform never redelivers: one sentence on what can be lost. While the store is down, events are
       * then buffered in memory.
       */
      lossWindow: Schema.optional(Schema.String),
      /** Own sends can come back under a new id, as if from someone else. See `InboundMessage.possibleEcho`. */
      reflectsSends: Flag,
    }),
  ),
  /** `native` where the adapter carries origins in platform metadata; otherwise the receipt registry is used. */
  origin: Schema.optional(Schema.Literal("native", "registry")),
  /** The account is a person's own, so strangers get silence rather than a pairing prompt. */
  personal: Flag,
});
export type MessageCapabilities = typeof MessageCapabilities.Type;

export type Guarantee = "exactly once (key)" | "exactly once (lookup)" | "exactly once (key, lookup)" | "at least once";

export const guaranteeOf = ({ delivery }: MessageCapabilities): Guarantee => {
  const lookup = delivery?.lookup === "exact";
  if (delivery?.keyWindowMs) return lookup ? "exactly once (key, lookup)" : "exactly once (key)";
  return lookup ? "exactly once (lookup)" : "at least once";
};
