// Valid records for store tests, all on the account "main".
import type { InboxRecord } from "../../domain/inbox/InboxRecord.js";
import type { DurableSendIntent } from "../../domain/intent/Intent.js";
import { conversationKey } from "../../domain/message/Message.js";

let count = 0;
const nextId = (prefix: string): string => `${prefix}_${String(count++).padStart(6, "0")}`;

export const laneOf = (to: string): string => conversationKey({ kind: "direct", id: to });

type IntentFields = Partial<DurableSendIntent> & { readonly to?: string; readonly text?: string };

export const anIntent = ({ to = "ada", text = "hello", ...fields }: IntentFields = {}): DurableSendIntent => {
  const id = nextId("out");
  return {
    id,
    channel: "qa",
    accountId: "main",
    identity: "qa:bot",
    conversation: laneOf(to),
    message: {
      id,
      channel: "qa",
      accountId: "main",
      direction: "outbound",
      target: { kind: "direct", id: to },
      body: { text },
      timestamp: 1000,
    },
    batch: {
      units: [{ index: 0, kind: "text", payload: { text }, required: true }],
      atomicity: "all_or_retry_remaining",
      idempotencyKey: id,
    },
    status: "pending",
    attempt: 0,
    cursor: 0,
    parts: [],
    version: 0,
    createdAt: 1000,
    updatedAt: 1000,
    expiresAt: 9000,
    trail: [],
    ...fields,
  };
};

type EventFields = Partial<InboxRecord> & { readonly from?: string };

export const anEvent = ({ from = "ada", ...fields }: EventFields = {}): InboxRecord => {
  const id = nextId("in");
  return {
    id,
    accountId: "main",
    identity: "qa:bot",
    conversation: laneOf(from),
    key: id,
    status: "pending",
    attempts: 0,
    receivedAt: 1000,
    updatedAt: 1000,
    version: 0,
    trail: [],
    ...fields,
  };
};

/** The next version of a record. */
export const revised = <R extends { readonly version: number }>(record: R, patch: Partial<R>): R => ({
  ...record,
  ...patch,
  version: record.version + 1,
});

export const sending = (intent: DurableSendIntent): DurableSendIntent =>
  revised(intent, { status: "sending", attempt: 1, deadline: 5000 });

export const running = (event: InboxRecord): InboxRecord => revised(event, { status: "running", attempts: 1 });
