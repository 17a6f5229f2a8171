// Callbacks as they are stored, and as an operator sees them. Times are epoch milliseconds.
import * as Schema from "effect/Schema";
import { Choice, Id, Int, Text } from "../settings/Setting.js";

const { optional } = Schema;

export const CallbackDelivery = Schema.Struct({
  /** Its `webhook-id`, which is the same on every attempt. */
  id: Schema.String,
  type: Schema.String,
  /** The id of the intent or account that it is about. */
  subject: Schema.String,
  queuedAt: Schema.Number,
  attempts: Schema.Number,
  nextAttemptAt: optional(Schema.Number),
  /** Why the last attempt failed. */
  error: optional(Schema.String),
}).annotations({ identifier: "CallbackDelivery" });
export type CallbackDelivery = typeof CallbackDelivery.Type;

export const ReceiverHealth = Schema.Struct({
  lastSuccessAt: optional(Schema.Number),
  /** No attempt has succeeded since then. */
  failingSince: optional(Schema.Number),
  error: optional(Schema.String),
});
export type ReceiverHealth = typeof ReceiverHealth.Type;

const CallbackReceiver = Schema.Struct({
  /** Its name in the config. */
  id: Schema.String,
  /** Its URL without the path, which may hold a secret. */
  origin: Schema.String,
  /** Both are counted up to 1,000. */
  pending: Schema.Number,
  failed: Schema.Number,
  ...ReceiverHealth.fields,
}).annotations({ identifier: "CallbackReceiver" });
export type CallbackReceiver = typeof CallbackReceiver.Type;

export const CallbackReceivers = Schema.Struct({ items: Schema.Array(CallbackReceiver) });
export type CallbackReceivers = typeof CallbackReceivers.Type;

export const CallbackDeliveries = Schema.Struct({ items: Schema.Array(CallbackDelivery) });
export type CallbackDeliveries = typeof CallbackDeliveries.Type;

export const CallbacksChanged = Schema.Struct({ changed: Schema.Number });
export type CallbacksChanged = typeof CallbacksChanged.Type;

export const ListCallbackDeliveries = Schema.Struct({
  id: Text,
  status: optional(Choice("pending", "failed")).annotations({ description: "Both unless given" }),
  limit: optional(Int(1, 500)).annotations({ description: "50 unless given" }),
});

export const ReplayCallbacks = Schema.Struct({
  id: Text,
  since: optional(Id).annotations({
    description: "Also post again what was delivered since then: a duration ago (2h), a date, or epoch milliseconds",
  }),
});
