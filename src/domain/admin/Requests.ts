// The inputs of the Admin service. Each decodes from text, so it serves a query string and a command line too.
import * as Schema from "effect/Schema";
import { InboxStatus } from "../inbox/InboxRecord.js";
import { IntentStatus } from "../intent/Intent.js";
import { Content } from "../message/Content.js";
import { Choice, Duration, Flag, Id, Int, Text } from "../settings/Setting.js";

const { optional } = Schema;

export const INTENT_FILTERS = ["waiting", "scheduled", "held", "expired", ...IntentStatus.literals] as const;
export const EVENT_FILTERS = ["waiting", ...InboxStatus.literals] as const;
export type IntentStatusFilter = (typeof INTENT_FILTERS)[number];
export type EventStatusFilter = (typeof EVENT_FILTERS)[number];

const Moment = optional(Id).annotations({
  description: "A duration ago (2h), a date or time in ISO 8601, or epoch milliseconds",
});
const Cursor = optional(
  Schema.String.pipe(Schema.pattern(/^(in|out)_[\w.]+$/, { message: () => 'expected the "next" of the page before' })),
);
const Bodies = optional(Flag).annotations({ description: "Include what the messages say" });
const Resolution = Choice("sent", "resend");

export const Search = Schema.Struct({
  account: optional(Text),
  to: optional(Id),
  since: Moment,
  until: Moment,
  cursor: Cursor,
});
export type Search = typeof Search.Type;

const BulkFields = {
  ...Search.fields,
  ids: optional(Schema.Array(Text).pipe(Schema.minItems(1), Schema.maxItems(200))).annotations({
    description: "Change only these records, and of them only those that still match the other fields",
  }),
};

const ListFields = {
  ...Search.fields,
  limit: optional(Int(1, 500)).annotations({ description: "50 unless given" }),
  bodies: Bodies,
};

export const NoInput = Schema.Struct({});
export const ById = Schema.Struct({ id: Text });

export const ListIntents = Schema.Struct({
  status: optional(Choice(...INTENT_FILTERS)),
  idempotencyKey: optional(Schema.String).annotations({ description: "Finds the send that was made with this key" }),
  ...ListFields,
});
export const ShowIntent = Schema.Struct({ id: Text, bodies: Bodies });
export const ResolveIntent = Schema.Struct({ id: Text, as: Resolution, platformMessageId: optional(Id) });
export const RetryIntents = Schema.Struct({
  status: Choice("failed", "expired", "cancelled", "held"),
  ...BulkFields,
});
export const CancelIntents = Schema.Struct({
  status: Choice("waiting", "scheduled", "held", "pending", "unknown_after_send"),
  ...BulkFields,
});
export const ResolveIntents = Schema.Struct({ status: Choice("held"), as: Resolution, ...BulkFields });

export const ListInbox = Schema.Struct({ status: optional(Choice(...EVENT_FILTERS)), ...ListFields });
export const CancelInboxEvents = Schema.Struct({
  status: Choice("waiting", "pending", "running", "held", "failed", "dead"),
  ...BulkFields,
});
export const RetryInboxEvents = Schema.Struct({ status: Choice("failed", "dead", "held"), ...BulkFields });

export const DeleteMessage = Schema.Struct({
  id: Id.annotations({ description: "The intent's id, or one of the platform's message ids in its receipt" }),
  account: optional(Text),
  to: optional(Id),
  wait: optional(Flag),
});
export const EditMessage = Schema.Struct({
  ...DeleteMessage.fields,
  ...Content.omit("attachments", "poll", "silent", "privateTo").fields,
  text: Schema.String,
});

export const Trace = Schema.Struct({ id: Id, account: optional(Text), to: optional(Id), bodies: Bodies });
export const GetSeries = Schema.Struct({
  window: optional(Duration).annotations({ description: "1h unless given" }),
  points: optional(Int(1, 200)).annotations({ description: "60 unless given" }),
});

export const ListPairings = Schema.Struct({
  account: optional(Text),
  status: optional(Choice("requested", "approved")),
});
export const ApprovePairing = Schema.Struct({ code: Text });
export const RevokePairing = Schema.Struct({ who: Id, account: optional(Text) });

export const Prune = Schema.Struct({ olderThan: optional(Duration), failed: optional(Flag), held: optional(Flag) });
