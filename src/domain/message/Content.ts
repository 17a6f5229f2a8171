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

/** What a message holds. The API, edits, the CLI, the MCP tool, agents, broadcasts and follow-ups all take these fields. */
export const Content = Schema.Struct({
  text: OptionalString.annotations({ description: "What the message says" }),
  format: Schema.optional(TextFormat).annotations({ description: "Markdown unless said otherwise" }),
  attachments: Schema.optional(Schema.Array(AttachmentInput)),
  buttons: Schema.optional(Schema.Array(MessageButton)).annotations({ description: "A list of buttons" }),
  poll: Schema.optional(MessagePoll).annotations({ description: "A poll" }),
  silent: Schema.optional(Schema.Boolean).annotations({
    description: "Deliver without a notification, where the platform can",
  }),
});
export type Content = typeof Content.Type;
