// Records as an operator sees them. Message text appears only in `body`.
import * as Schema from "effect/Schema";
import { type InboxRecord, InboxStatus } from "../inbox/InboxRecord.js";
import type { DurableSendIntent } from "../intent/Intent.js";
import { IntentView, viewOf } from "../intent/IntentView.js";
import { type MessageAttachment, MessageBody } from "../message/Message.js";
import { WaitingFor } from "../WaitingFor.js";

const { optional } = Schema;
const OptionalString = optional(Schema.String);

const Attachment = Schema.Struct({
  kind: Schema.String,
  name: OptionalString,
  mimeType: OptionalString,
  size: optional(Schema.Number),
  url: OptionalString,
});

const Body = Schema.Struct({ ...MessageBody.fields, attachments: optional(Schema.Array(Attachment)) }).annotations({
  identifier: "Body",
});

const described = (attachments: ReadonlyArray<MessageAttachment> | undefined): typeof Body.Type.attachments =>
  attachments?.map(({ kind, name, mimeType, size, url }) => ({ kind, name, mimeType, size, url }));

export const IntentDetail = Schema.Struct({
  ...IntentView.fields,
  channel: Schema.String,
  relation: OptionalString,
  reason: OptionalString,
  /** The inbound event that it answers. */
  eventId: OptionalString,
  /** How many platform requests it takes. */
  parts: Schema.Number,
  expiresAt: Schema.Number,
  /** For a cancelled send: when it was due. A retry before then schedules it again. */
  wasScheduledFor: optional(Schema.Number),
  /** It tells a person that their message could not be answered. */
  failureNotice: optional(Schema.Boolean),
  traceId: OptionalString,
  spanId: OptionalString,
  body: optional(Body),
}).annotations({ identifier: "IntentDetail" });
export type IntentDetail = typeof IntentDetail.Type;

export const detailOf = (intent: DurableSendIntent, bodies = false): IntentDetail => {
  const { relation, body, attachments, origin } = intent.message;
  const view = viewOf(intent);
  return Object.assign(view, {
    // A platform's own answer may repeat the text.
    receipt: view.receipt?.parts.some(({ raw }) => raw !== undefined)
      ? { ...view.receipt, parts: view.receipt.parts.map((part) => ({ ...part, raw: undefined })) }
      : view.receipt,
    channel: intent.channel,
    relation: relation?.kind,
    reason: relation && "reason" in relation ? relation.reason : undefined,
    eventId: intent.eventId,
    parts: intent.batch.units.length,
    expiresAt: intent.expiresAt,
    wasScheduledFor: intent.status === "cancelled" ? (intent.sendAt ?? intent.chain?.sendAt) : undefined,
    failureNotice: origin?.source === "openclaw" || undefined,
    traceId: intent.trace?.traceId,
    spanId: intent.trace?.spanId,
    body: bodies ? { ...body, attachments: described(attachments) } : undefined,
  });
};

export const UnsentAnswer = Schema.Struct({
  id: Schema.String,
  status: Schema.Literal("failed", "held", "expired", "cancelled", "waiting"),
  cause: OptionalString,
});
export type UnsentAnswer = typeof UnsentAnswer.Type;

export const EventView = Schema.Struct({
  id: Schema.String,
  status: InboxStatus,
  reason: OptionalString,
  account: Schema.String,
  /** The address at which it was said. */
  to: OptionalString,
  threadId: OptionalString,
  sender: OptionalString,
  /** This and `unsentAnswer` are given in lists and traces, and not in the event stream. */
  senderName: OptionalString,
  /** One of its turn's messages that has not arrived. */
  unsentAnswer: optional(UnsentAnswer),
  platformMessageId: OptionalString,
  agent: OptionalString,
  attempts: Schema.Number,
  nextAttemptAt: optional(Schema.Number),
  waitingFor: optional(WaitingFor),
  /** How many of its turn's drafts may be left in the chat, because they could not be found. */
  strayDrafts: optional(Schema.Number),
  intentIds: Schema.Array(Schema.String),
  receivedAt: Schema.Number,
  updatedAt: Schema.Number,
  traceId: OptionalString,
  body: optional(Body),
}).annotations({ identifier: "InboundEvent" });
export type EventView = typeof EventView.Type;

export const eventViewOf = (record: InboxRecord, bodies = false): EventView => {
  const { message } = record;
  const [to, threadId]: ReadonlyArray<string> = JSON.parse(record.conversation || "[]");
  return {
    id: record.id,
    status: record.status,
    reason: record.reason,
    account: record.accountId,
    to,
    threadId,
    sender: message?.sender.id,
    platformMessageId: record.messageId,
    agent: record.agent,
    attempts: record.attempts,
    nextAttemptAt: record.nextAttemptAt,
    strayDrafts: record.live?.strays?.length,
    intentIds: record.intentIds ?? [],
    receivedAt: record.receivedAt,
    updatedAt: record.updatedAt,
    traceId: record.trace?.traceId,
    body: bodies && message ? { text: message.text, attachments: described(message.attachments) } : undefined,
  };
};
