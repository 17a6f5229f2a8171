import * as Schema from "effect/Schema";

/** Why a send or an inbound event is not being worked on now. It is worked out when asked, and never stored. */
export const WaitingFor = Schema.Struct({
  reason: Schema.Literal(
    "operator",
    "schedule",
    "fallback",
    "gateway",
    "account_removed",
    "paused",
    "parked",
    "connection",
    "record_ahead",
    "rate_limit",
    "retry",
    "pacing",
    "queue",
    "turn",
  ),
  /** In words that follow "waits for". */
  message: Schema.String,
  /** Epoch milliseconds, where the end of the wait is known. */
  until: Schema.optional(Schema.Number),
  /** The record that it waits for. */
  id: Schema.optional(Schema.String),
}).annotations({ identifier: "WaitingFor" });
export type WaitingFor = typeof WaitingFor.Type;
