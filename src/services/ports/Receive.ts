import * as Data from "effect/Data";
import type * as Effect from "effect/Effect";
import type * as Option from "effect/Option";
import type * as Scope from "effect/Scope";
import type * as Stream from "effect/Stream";
import type {
  InboundEvent,
  InboundMessage,
  MessageEvent,
  PreflightResult,
  ReceiveAckPolicy,
} from "../../domain/inbox/Inbound.js";
import type { InteractionResponse } from "../../domain/inbox/Interaction.js";
import type { DeliveryError } from "../../domain/message/Failure.js";
import type { MessageActor, MessageAttachment, MessageQuote, MessageTarget } from "../../domain/message/Message.js";
import type { ChannelEventClass } from "../../domain/turn/TurnFacts.js";
import type { Downloaded } from "./InboundFile.js";
import type { StoreError } from "./store/StoreError.js";

export type { ChannelEventClass };

/** The moments at which accepted events can be acknowledged, for the `manual` policy to choose among. */
export interface AckPoints {
  readonly recorded: Effect.Effect<void, StoreError>;
  /** Their turns have started. */
  readonly dispatched: Effect.Effect<void, StoreError>;
  /** Their turns have ended, and any answers are stored. */
  readonly completed: Effect.Effect<void, StoreError>;
  /** By event key: what to show at once in response to a `press`, if anything. */
  readonly responses?: ReadonlyMap<string, InteractionResponse>;
}

export type StoredMessage = Pick<InboundMessage, "id" | "target" | "sender" | "attachments" | "replyContext">;

export interface Receiver {
  /**
   * Hands events to the core, in order, and succeeds when it is time to acknowledge them. If it fails, do not acknowledge.
   * A `cursor` is stored in the same commit as the events.
   */
  readonly accept: (events: ReadonlyArray<InboundEvent>, cursor?: string) => Effect.Effect<AckPoints, StoreError>;
  /** The last stored cursor. There is none on a first connection. */
  readonly cursor: Effect.Effect<string | undefined, StoreError>;
  /**
   * The stored messages whose dedupe keys lie in this range, sorted by key. Where keys rise
   * with time, a source compares these with the platform's history to find what was edited or deleted in a gap.
   */
  readonly storedBetween: (from: string, to: string) => Effect.Effect<ReadonlyArray<StoredMessage>, StoreError>;
  /** The account's identity on the platform, from its login. */
  readonly identity: string;
}

export interface SourceContext extends Receiver {
  /** Run this once the connection can receive events. */
  readonly ready: Effect.Effect<void>;
  /** Any sign of life, for the stall watchdog. `accept` and `ready` count as one. */
  readonly alive: Effect.Effect<void>;
}

export interface WebhookRequest {
  readonly method: string;
  readonly query: URLSearchParams;
  /** Names are in lower case. */
  readonly headers: Readonly<Record<string, string | undefined>>;
  /** The exact bytes, as signatures need. At most 2 MiB. */
  readonly body: Buffer;
  /** The peer of the connection, which may be a proxy. An embedded gateway may not know it. */
  readonly remoteAddress?: string;
  /** It carried the gateway's own credentials, as a request from the chat page or the console does. */
  readonly fromOperator?: boolean;
}

export interface WebhookResponse {
  /** 200 by default. */
  readonly status?: number;
  readonly headers?: Readonly<Record<string, string>>;
  /** A string goes out as plain text, bytes as they are, and anything else as JSON. */
  readonly body?: unknown;
  /** In place of `body`. It is pulled only as fast as the client reads, and interrupted when the client leaves. */
  readonly stream?: Stream.Stream<Uint8Array, unknown>;
  /**
   * The bytes of `stream` as a repeatable effect, which fails with `None` at the end. A server that can reads this
   * instead, because a running Stream holds about 20 kB, which adds up over thousands of open connections.
   */
  readonly pull?: Effect.Effect<Effect.Effect<Uint8Array, Option.Option<unknown>>, never, Scope.Scope>;
}

/** A forged, stale or malformed request. Nothing of it is stored. */
export class WebhookRefused extends Data.TaggedError("WebhookRefused")<{
  readonly status: 400 | 401 | 403 | 404 | 405;
  readonly message: string;
}> {}

/** A DeliveryError means "not now": the platform should be told to try again. */
export type WebhookHandler = (
  request: WebhookRequest,
) => Effect.Effect<WebhookResponse, WebhookRefused | DeliveryError>;

export interface MessageReceiveAdapter {
  /**
   * Runs one connection: a poll loop, a socket or a child process. It runs after a login, and when it ends or
   * fails the core starts it again with backoff, or after `retryAfterMs`. An `auth` failure sets the account to `parked`.
   */
  readonly source?: (context: SourceContext) => Effect.Effect<void, DeliveryError | StoreError, Scope.Scope>;
  /** The source is restarted after this long without a sign of life. */
  readonly stallAfterMs?: number;
  /** Serves `/hooks/:account`. Verify first, then accept. */
  readonly webhook?: (
    request: WebhookRequest,
    receiver: Receiver,
  ) => Effect.Effect<WebhookResponse, WebhookRefused | DeliveryError | StoreError>;
  /** Fetches an inbound attachment, best with `streamDownload`. It runs in the turn, and only if the agent asks. */
  readonly download?: (attachment: MessageAttachment) => Effect.Effect<Downloaded, DeliveryError>;
  /**
   * The first message of `message`'s thread, then up to `limit` of the latest before `message`, oldest first. Like the
   * next two lookups, it runs at the start of an admitted turn under a short deadline, and a failure costs only its result.
   */
  readonly fetchThread?: (
    message: InboundMessage,
    limit: number,
  ) => Effect.Effect<ReadonlyArray<MessageQuote>, DeliveryError | StoreError>;
  /** A quoted message that came as an id alone, and that Waybill has neither received nor sent. */
  readonly fetchMessage?: (
    target: MessageTarget,
    messageId: string,
  ) => Effect.Effect<MessageQuote | undefined, DeliveryError | StoreError>;
  /** The display name of someone whom an event gave by id alone. The core caches it. */
  readonly fetchName?: (
    actor: MessageActor,
    target: MessageTarget,
  ) => Effect.Effect<string | undefined, DeliveryError | StoreError>;
  /** Says what kind of event this is, and whether it may start a turn. Return nothing for the default. */
  readonly classify?: (event: MessageEvent) => ChannelEventClass | undefined;
  /**
   * Runs after dedupe and the echo check, and before access control, on an event that may start a turn. It can end the
   * event or replace its message. It has five seconds, and runs again if the event could not be stored.
   */
  readonly preflight?: (
    event: MessageEvent,
    eventClass: ChannelEventClass,
  ) => Effect.Effect<PreflightResult | undefined, DeliveryError | StoreError>;
  /** One policy, or one for each event. The default is `after_receive_record`, and an account's `ack` overrides both. */
  readonly ackPolicy?:
    | ReceiveAckPolicy
    | ((event: MessageEvent, eventClass: ChannelEventClass) => ReceiveAckPolicy | undefined);
}
