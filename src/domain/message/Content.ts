import * as Schema from "effect/Schema";
import { AttachmentKind, MessageButton, MessagePoll, TextFormat } from "./Message.js";

const OptionalString = Schema.optional(Schema.String);

/** A file to send: its bytes, or a URL that goes to the platform or out as a link. Waybill never fetches it. */
export const AttachmentInput = Schema.Struct({
  /** Left out, it follows from `mimeType`. */
  kind: Schema.optional(AttachmentKind),
  name: OptionalString,
  mimeType: OptionalString,
  content: Schema.optional(
    Schema.Union(Schema.Uint8ArrayFromSelf, Schema.instanceOf(Blob)).annotations({
      message: () => ({ message: "expected bytes or a Blob", override: true }),
    }),
  ),
  url: OptionalString,
  /** What a voice note says. It is not sent: a channel may leave out a text that is the same. */
  transcript: OptionalString,
});
export type AttachmentInput = typeof AttachmentInput.Type;

/** What a message holds. The API, agents, broadcasts and follow-ups all take these fields. */
export const Content = Schema.Struct({
  text: OptionalString,
  /** Markdown unless said otherwise. */
  format: Schema.optional(TextFormat),
  attachments: Schema.optional(Schema.Array(AttachmentInput)),
  buttons: Schema.optional(Schema.Array(MessageButton)),
  poll: Schema.optional(MessagePoll),
  /** Deliver without a notification, where the platform can. */
  silent: Schema.optional(Schema.Boolean),
});
export type Content = typeof Content.Type;
