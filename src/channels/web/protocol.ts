// What a chat client and the gateway exchange. The browser code imports these types, and docs/channels/web.md describes them.
import * as Schema from "effect/Schema";
import type { ChatEntry, InteractionResponse, MarkdownDocument } from "../../sdk/index.js";

const { optional, String: Text, Struct } = Schema;

/** nginx's default limit on a request body. */
export const FILE_PART_BYTES = 2 ** 20;
export const MAX_FILES = 10;

const Document = Schema.declare((value): value is MarkdownDocument => Array.isArray(value));

/** It has no dots, so it can never equal an id that the gateway makes. */
export const ClientId = Text.pipe(
  Schema.pattern(/^[\w-]{1,64}$/, { message: () => "expected up to 64 letters, digits, _ or -" }),
);

export const ChatFile = Struct({
  /** Set for a file that the gateway stores. */
  id: optional(Text),
  url: optional(Text),
  name: Text,
  type: optional(Text),
  size: optional(Schema.Int),
});
export type ChatFile = typeof ChatFile.Type;

export const ChatCard = Struct({
  title: optional(Text),
  text: optional(Text),
  document: optional(Document),
  fields: optional(Schema.Array(Struct({ label: Text, value: Text, inline: optional(Schema.Boolean) }))),
  image: optional(Struct({ url: Text, alt: optional(Text) })),
  table: optional(Struct({ header: Schema.Array(Text), rows: Schema.Array(Schema.Array(Text)) })),
  color: optional(Text),
});
export type ChatCard = typeof ChatCard.Type;

const ChatChoice = Struct({ label: Text, token: Text, style: optional(Text) });
const ChatSelect = Struct({ label: Text, options: Schema.Array(ChatChoice) });
export type ChatSelect = typeof ChatSelect.Type;

export const ChatMessage = Struct({
  from: Schema.Literal("visitor", "bot"),
  at: Schema.Number,
  /** Plain text. */
  text: Text,
  /** The same text as a parsed Markdown tree, unless it is one plain paragraph. */
  document: optional(Document),
  /** The answer is still being written. */
  draft: optional(Schema.Boolean),
  silent: optional(Schema.Boolean),
  deleted: optional(Schema.Boolean),
  replyToId: optional(Text),
  files: optional(Schema.Array(ChatFile)),
  card: optional(ChatCard),
  buttons: optional(Schema.Array(Schema.Union(ChatChoice, Struct({ label: Text, url: Text })))),
  selects: optional(Schema.Array(ChatSelect)),
  /** The label of what the visitor last chose or submitted. */
  chosen: optional(Text),
  reactions: optional(Schema.Array(Text)),
});
export type ChatMessage = typeof ChatMessage.Type;

const Typing = Struct({ typingUntil: Schema.Number });

/** What a chat's log holds. */
export const ChatItem = Schema.Union(ChatMessage, Typing);
export type ChatItem = typeof ChatItem.Type;

export const isTyping = (item: ChatItem): item is typeof Typing.Type => "typingUntil" in item;

export const messageOf = (item: ChatItem | undefined): ChatMessage | undefined =>
  item === undefined || isTyping(item) || item.deleted ? undefined : item;

export type WireMessage = ChatMessage & Omit<ChatEntry<unknown>, "value">;

export const toWire = ({ value, ...entry }: ChatEntry<ChatMessage>): WireMessage => ({ ...entry, ...value });

export interface ChatLimits {
  readonly maxMessageLength: number;
  readonly maxFileBytes: number;
  readonly maxFiles: number;
  readonly filePartBytes: number;
}

export interface ChatHistory {
  readonly messages: ReadonlyArray<WireMessage>;
  /** Follow the event stream from this revision. */
  readonly after: number;
  /** Give it as `before` to get earlier messages. Left out, there are none. */
  readonly earlier?: number;
  readonly limits: ChatLimits;
}

export interface ChatEvents {
  readonly message: WireMessage;
  /** Show typing for this long. */
  readonly typing: { readonly ms: number };
  readonly status: { readonly paused: boolean };
}

const Name = Text.pipe(Schema.maxLength(255));

export const ChatPost = Struct({
  /** The idempotency key, and the message's id. */
  id: ClientId,
  text: optional(Text),
  files: optional(
    Schema.Array(Struct({ id: ClientId, name: Name, type: optional(Name), size: Schema.NonNegativeInt })).pipe(
      Schema.maxItems(MAX_FILES, { message: () => `has more than ${MAX_FILES} files` }),
    ),
  ),
  press: optional(
    Struct({ token: Name, messageId: Name, values: optional(Schema.Record({ key: Text, value: Text })) }),
  ),
});
export type ChatPost = typeof ChatPost.Type;

export type ChatPostResult = InteractionResponse & { readonly id: string };
