import * as Data from "effect/Data";
import * as Schema from "effect/Schema";

export const DeliveryFailureKind = Schema.Literal(
  "transient",
  "rate_limit",
  "auth",
  "permission",
  "not_found",
  "invalid_payload",
  "conflict",
  "cancelled",
  "unknown",
);
export type DeliveryFailureKind = typeof DeliveryFailureKind.Type;

/** `not_sent` needs proof: a refused connection or an explicit refusal. Anything less is `maybe_sent`. */
export const Certainty = Schema.Literal("not_sent", "maybe_sent");
export type Certainty = typeof Certainty.Type;

export const DeliveryFailure = Schema.Struct({
  kind: DeliveryFailureKind,
  certainty: Certainty,
  /** For the operator: the cause and, where known, the remedy. Never a secret or a message body. */
  message: Schema.String,
  /** With `rate_limit`: how long the platform said to wait. */
  retryAfterMs: Schema.optional(Schema.Number),
  /** With `rate_limit`: who must wait. The conversation, unless said otherwise. */
  scope: Schema.optional(Schema.Literal("conversation", "account")),
  /** With `not_found`: what is gone. `message` is the one being edited or deleted. */
  missing: Schema.optional(Schema.Literal("message", "quote", "thread", "conversation")),
  /** With `not_found`: the conversation's new id. */
  movedTo: Schema.optional(Schema.String),
  /** With `permission`: this one person has blocked the bot, opted out or left. No operator can fix that. */
  blocked: Schema.optional(Schema.Boolean),
});
export type DeliveryFailure = typeof DeliveryFailure.Type;

/** The one error that a channel raises, from a login, a source or a send. */
export class DeliveryError extends Data.TaggedError("DeliveryError")<DeliveryFailure> {}

export type FailureDetails = Omit<DeliveryFailure, "kind" | "certainty" | "message">;

/** The platform certainly did not act. */
export const notSent = (kind: DeliveryFailureKind, message: string, details?: FailureDetails): DeliveryError =>
  new DeliveryError({ kind, certainty: "not_sent", message, ...details });

/** The platform may have acted: a time-out, a reset, a 5xx, an unreadable answer. */
export const maybeSent = (message: string, kind: DeliveryFailureKind = "transient"): DeliveryError =>
  new DeliveryError({ kind, certainty: "maybe_sent", message });

/** The error as plain data, to be stored. */
export const failureOf = (error: DeliveryFailure): DeliveryFailure => ({
  kind: error.kind,
  certainty: error.certainty,
  message: error.message,
  retryAfterMs: error.retryAfterMs,
  scope: error.scope,
  missing: error.missing,
  movedTo: error.movedTo,
  blocked: error.blocked,
});
