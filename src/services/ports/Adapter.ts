// What the core asks of a channel. An adapter translates and classifies; the core stores, orders and retries sends.
import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type { CommandInfo } from "../../domain/inbox/Commands.js";
import type { RenderedForm } from "../../domain/inbox/Interaction.js";
import type { MarkdownDocument } from "../../domain/markdown/Document.js";
import type { PartPayload } from "../../domain/message/Batch.js";
import type { MessageCapabilities, Recovery } from "../../domain/message/Capabilities.js";
import type { DeliveryError } from "../../domain/message/Failure.js";
import type {
  ChannelMessage,
  MessageAttachment,
  MessageReaction,
  MessageTarget,
} from "../../domain/message/Message.js";
import type { MessageOrigin } from "../../domain/message/Origin.js";
import type { MessageReceipt, PartKind, PartReceipt } from "../../domain/message/Receipt.js";
import type { MessageReceiveAdapter } from "./Receive.js";
import type { StoreError } from "./store/StoreError.js";

/** One part of an outbound message: one request to the platform, plus an upload if it has a file. */
export interface OutboundPart extends PartPayload {
  /** Unique to this part and the same on every attempt: use it as the platform's idempotency key, or to look the part up. */
  readonly key: string;
  readonly index: number;
  /** `preview` is a draft or a placeholder, and should not notify. */
  readonly kind: PartKind;
  /** Send here, not to `message.target`: it follows a chat that has moved. */
  readonly target: MessageTarget;
  readonly message: ChannelMessage;
  /** The attachment's bytes, unless it is a URL. */
  readonly content?: Blob;
  /** What `origin.encode` made of the message's origin. */
  readonly metadata?: unknown;
  /** The receipts of the parts before this one. */
  readonly previous: ReadonlyArray<PartReceipt>;
  /** When the first attempt that may have reached the platform began; now, if there has been none. */
  readonly firstAttemptAt: number;
  /** An earlier attempt may have reached the platform. */
  readonly inDoubt: boolean;
}

export type Reconciliation =
  | { readonly status: "sent"; readonly receipt: PartReceipt }
  | { readonly status: "not_sent" }
  | { readonly status: "unresolved" };

export interface MessageSendAdapter {
  readonly send: (part: OutboundPart) => Effect.Effect<PartReceipt, DeliveryError>;
  /** Replaces a message's whole content. It must be safe to repeat, so "not modified" is a success. */
  readonly edit?: (part: OutboundPart, of: PartReceipt) => Effect.Effect<PartReceipt, DeliveryError>;
  /** May fail with `not_found` and `missing: "message"`, which counts as done. */
  readonly delete?: (target: MessageTarget, of: PartReceipt) => Effect.Effect<void, DeliveryError>;
  /** It must be safe to repeat. */
  readonly react?: (part: OutboundPart, reaction: MessageReaction) => Effect.Effect<void, DeliveryError>;
  readonly reconcileUnknownSend?: (part: OutboundPart) => Effect.Effect<Reconciliation, DeliveryError>;
  /** How to settle this part's unknown outcome, if not as `capabilities.delivery` says. Uploads often take no key. */
  readonly recovery?: (part: OutboundPart) => Recovery;
  /** Both hooks run once the whole receipt is stored, and again after a crash that comes before they finish. */
  readonly afterSendSuccess?: (message: ChannelMessage, receipt: MessageReceipt) => Effect.Effect<void, AdapterError>;
  readonly afterCommit?: (message: ChannelMessage, receipt: MessageReceipt) => Effect.Effect<void, AdapterError>;
  /** Why this file cannot go to this chat, where that depends on more than `capabilities.attachments` can say. */
  readonly refusesAttachment?: (attachment: MessageAttachment, target: MessageTarget) => string | undefined;
  /** With `privateReplies`: false for a message that the platform cannot hide, which then goes to the direct chat. */
  readonly canSendPrivately?: (message: ChannelMessage) => boolean;
  /** Sends go over the source's connection, so they wait until it is ready. */
  readonly needsSource?: boolean;
  /** The longest that a send can be in flight: 30 s by default. Uploads get more, by size. */
  readonly timeoutMs?: number;
}

export type AdapterError = DeliveryError | StoreError;

export interface FormattedText {
  readonly text: string;
  /** JSON to store with the text. */
  readonly data?: unknown;
}

export interface MessageRenderAdapter {
  /** Changes the message before it is rendered, for example to turn tags in its text into attachments. */
  readonly arrange?: (message: ChannelMessage) => ChannelMessage;
  /** Turns a piece of the message into the platform's markup, escaping all text. If omitted, it is plain text. */
  readonly format?: (document: MarkdownDocument, message: ChannelMessage) => FormattedText;
  /** The size to compare with `text.maxLength`. If omitted, it is the length of the text in `text.unit`. */
  readonly measure?: (formatted: FormattedText, target: MessageTarget) => number;
  /**
   * Whether the platform can show this text with its card, buttons and selects in one message. If not, the core
   * offers the card without the text, then the card in words, then the controls in words too.
   */
  readonly fits?: (payload: PartPayload, message: ChannelMessage) => boolean;
  /** With `forms`: false for a form that is past the platform's limits. Its fields are then asked one by one. */
  readonly fitsForm?: (form: RenderedForm) => boolean;
  /** Changes the whole message before it is split, for example to add a signature. */
  readonly decorate?: (document: MarkdownDocument, message: ChannelMessage) => MarkdownDocument;
  /** Makes JSON that must be the same on every attempt, and is stored as `prepared`. The account may be offline. */
  readonly prepare?: (part: OutboundPart) => Effect.Effect<unknown, AdapterError>;
}

/** A platform's own way to stream an answer. Every call gets the whole text so far, never a delta. */
export interface NativeStream {
  readonly supports: (message: ChannelMessage) => boolean;
  readonly start: (part: OutboundPart) => Effect.Effect<PartReceipt, DeliveryError>;
  /**
   * `shown` is the text of the call before. What this returns is the next call's `stream`. A `cancelled` failure means
   * that the reader pressed Stop, and ends the turn.
   */
  readonly update: (
    part: OutboundPart,
    stream: PartReceipt,
    shown: string,
  ) => Effect.Effect<PartReceipt, DeliveryError>;
  /** Turns the stream into the final message. It must be safe to repeat. If omitted, the final is sent fresh. */
  readonly finish?: (part: OutboundPart, stream: PartReceipt) => Effect.Effect<PartReceipt, DeliveryError>;
  /** Ends the stream and removes what it shows. If omitted, it is taken to vanish by itself. */
  readonly cancel?: (target: MessageTarget, stream: PartReceipt) => Effect.Effect<void, DeliveryError>;
}

export interface MessageLiveAdapter {
  /** `message` is the reply being written. */
  readonly typing?: (message: ChannelMessage) => Effect.Effect<void, DeliveryError>;
  /** Only where typing would otherwise outlast the turn by more than a few seconds. */
  readonly stopTyping?: (message: ChannelMessage) => Effect.Effect<void, DeliveryError>;
  readonly stream?: NativeStream;
}

export interface MessageOriginAdapter {
  /** Gives `OutboundPart.metadata`. */
  readonly encode: (origin: MessageOrigin) => unknown;
  /** Reads `InboundMessage.metadata`. The core validates the result. */
  readonly decode: (metadata: unknown) => unknown;
}

/** One of a platform's rate limits: `burst` calls at once, then one every `intervalMs`. */
export interface Budget {
  /** Calls whose budgets share a key share the allowance. */
  readonly key: string;
  readonly intervalMs: number;
  readonly burst: number;
  /** Only previews spend it, as where edits have a limit of their own. */
  readonly previewsOnly?: boolean;
}

export interface Login {
  /** Who the account is on the platform. Cursors, dedupe keys, sessions, pairings and intents are bound to it. */
  readonly identity: string;
  /** What these credentials really allow, where that is less than the channel declares. */
  readonly capabilities?: MessageCapabilities;
  /** Missing scopes and the like, each with its remedy. */
  readonly warnings?: ReadonlyArray<string>;
}

export interface ForgetFilter {
  /** What they wrote, the answers to that, and their direct chat. */
  readonly senderId?: string;
  /** Epoch milliseconds. */
  readonly before?: number;
}

export interface ChannelMessageAdapter {
  readonly send: MessageSendAdapter;
  /** Checks the credentials. It is also the health probe, so it must be cheap and safe to repeat. */
  readonly login?: Effect.Effect<Login, AdapterError>;
  /** Drops or renews a short-lived token. It is run once after an `auth` failure, before the account is `parked`. */
  readonly refreshCredentials?: Effect.Effect<void, AdapterError>;
  /** Reads a caller's `to`; a returned string says why it is not a valid address. If omitted, any `to` is a direct chat. */
  readonly resolveTarget?: (to: string, threadId: string | undefined) => MessageTarget | string;
  /** The direct chat with a sender, for private replies; a returned string says why there is none. */
  readonly directTarget?: (senderId: string) => MessageTarget | string;
  /** Whether this address is another name for a chat whose messages arrive under its own id, as a person's id can be. */
  readonly isAlias?: (address: string) => boolean;
  /** The form in which inbound events give an id that the config may spell otherwise, such as in another case. */
  readonly normalizeId?: (id: string) => string;
  /** Shows these commands in the platform's menu. It runs after each login, and must be safe to repeat. */
  readonly registerCommands?: (commands: ReadonlyArray<CommandInfo>) => Effect.Effect<void, AdapterError>;
  /**
   * For an adapter that keeps messages in files of its own: deletes those that match every filter given. Retention
   * gives `before`, and an erasure gives `senderId` or nothing.
   */
  readonly forget?: (which: ForgetFilter) => Effect.Effect<void, AdapterError>;
  /** The limits that a call to this target spends, narrowest first. */
  readonly budgets?: (target: MessageTarget) => ReadonlyArray<Budget>;
  readonly receive?: MessageReceiveAdapter;
  readonly render?: MessageRenderAdapter;
  readonly live?: MessageLiveAdapter;
  readonly origin?: MessageOriginAdapter;
  /** What this account can do, where its config makes that differ from the channel's declaration. */
  readonly capabilities?: MessageCapabilities;
}

export class Adapter extends Context.Tag("waybill/Adapter")<Adapter, ChannelMessageAdapter>() {}
