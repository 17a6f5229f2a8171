// What the turn kernel knows of an event. Channels supply facts; the kernel decides.
import * as Schema from "effect/Schema";
import type { MessageActor, MessageQuote, MessageTarget } from "../message/Message.js";
import type { AccountSettings } from "../settings/Settings.js";
import type { TranscriptEntry } from "./Transcript.js";

export type ChannelTurnAdmission =
  | { readonly kind: "dispatch" | "observeOnly"; readonly reason?: string }
  | { readonly kind: "handled"; readonly reason: string }
  | { readonly kind: "drop"; readonly reason: string; readonly recordHistory?: boolean };

export interface NormalizedTurnInput {
  readonly id: string;
  readonly timestamp?: number;
  readonly rawText: string;
  readonly textForAgent?: string;
  readonly textForCommands?: string;
  readonly raw?: unknown;
}

export const ChannelEventClass = Schema.Struct({
  kind: Schema.Literal("message", "command", "interaction", "reaction", "lifecycle", "unknown"),
  canStartAgentTurn: Schema.Boolean,
  /** The platform cannot wait for the turn, so the acknowledgement must come before it. */
  requiresImmediateAck: Schema.optional(Schema.Boolean),
});
export type ChannelEventClass = typeof ChannelEventClass.Type;

export type SenderFacts = MessageActor;
export type ConversationFacts = MessageTarget;

export interface RouteFacts {
  readonly agentId: string;
  readonly routeSessionKey: string;
}

export interface ReplyPlanFacts {
  readonly to: MessageTarget;
  readonly replyToId?: string;
  /** Handed back to the channel as `relation.context`. */
  readonly context?: unknown;
}

/** The results of matching the sender against the account's rules. A part that is left out allows the turn. */
export interface AccessFacts {
  readonly dm?: { readonly decision: "allow" | "pairing" | "deny" };
  readonly group?: {
    readonly policy: AccountSettings["groups"];
    readonly routeAllowed: boolean;
    readonly senderAllowed: boolean;
    readonly requireMention: boolean;
    readonly recordHistory?: boolean;
  };
  /** Given when the text is a command. */
  readonly commands?: { readonly authorized: boolean };
  readonly mentions?: { readonly canDetectMention: boolean; readonly wasMentioned: boolean };
  readonly allowBots?: boolean;
}

export interface MessageFacts {
  readonly rawBody: string;
  readonly bodyForAgent?: string;
  readonly inboundHistory?: ReadonlyArray<TranscriptEntry>;
}

export interface SupplementalContextFacts {
  readonly quote?: MessageQuote & { readonly senderAllowed?: boolean };
  readonly forwarded?: MessageQuote & { readonly senderAllowed?: boolean };
}

export type ContextVisibility = NonNullable<AccountSettings["contextVisibility"]>;

/** Keeps strangers' words from reaching an agent inside someone else's message. */
export const visibleContext = (
  { quote, forwarded }: SupplementalContextFacts,
  visibility: ContextVisibility,
): { readonly quote?: MessageQuote; readonly forwarded?: MessageQuote } => ({
  quote: quote && (quote.senderAllowed || visibility !== "allowlist") ? bareQuote(quote) : undefined,
  forwarded: forwarded && (forwarded.senderAllowed || visibility === "all") ? bareQuote(forwarded) : undefined,
});

/** Without its files, which an agent gets as `media`. */
export const bareQuote = ({ messageId, text, sender }: MessageQuote): MessageQuote => ({ messageId, text, sender });
