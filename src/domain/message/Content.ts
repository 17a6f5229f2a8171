import * as Schema from "effect/Schema";
import { boundedList, boundedText, Card } from "./Card.js";
import { Form } from "./Form.js";
import { AttachmentKind, MessageButton, MessagePoll, TextFormat } from "./Message.js";
import { MessageTemplate } from "./Template.js";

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

const SenderId = boundedText(256).pipe(
  Schema.pattern(/^[^\p{Cc}<>]*$/u, { message: () => "is not a sender id", jsonSchema: {} }),
);

/** A sender id, with a name for the platforms that do not show one by themselves. */
const Mention = Schema.Union(SenderId, Schema.Struct({ id: SenderId, name: Schema.optional(boundedText(256)) }));

/** What a message holds. The API, edits, the CLI, the MCP tool, agents, broadcasts and follow-ups all take these fields. */
export const Content = Schema.Struct({
  text: OptionalString.annotations({ description: "What the message says" }),
  format: Schema.optional(TextFormat).annotations({ description: "Markdown unless said otherwise" }),
  attachments: Schema.optional(Schema.Array(AttachmentInput)),
  buttons: Schema.optional(Schema.Array(MessageButton)).annotations({ description: "A list of buttons" }),
  card: Schema.optional(Card).annotations({
    description: "A card: title, text, fields, image, table, color, buttons and selects",
  }),
  form: Schema.optional(Form).annotations({ description: "A form, with a button that opens it" }),
  mentions: Schema.optional(boundedList(Mention, 0, 50)).annotations({ description: "A list of sender ids to notify" }),
  privateTo: Schema.optional(SenderId).annotations({ description: "The sender id of the only person who may see it" }),
  template: Schema.optional(MessageTemplate).annotations({
    description: "A WhatsApp template, sent there in place of the text, card and buttons",
  }),
  poll: Schema.optional(MessagePoll).annotations({ description: "A poll" }),
  silent: Schema.optional(Schema.Boolean).annotations({
    description: "Deliver without a notification, where the platform can",
  }),
});
export type Content = typeof Content.Type;
