import { conversationKey } from "../../../src/domain/message/Message.js";

let count = 0;
const nextId = (prefix) => `${prefix}_${String(count++).padStart(6, "0")}`;

export const laneOf = (to) => conversationKey({ kind: "direct", id: to });

export const anIntent = ({ to = "ada", text = "hello", ...fields } = {}) => {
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

export const anEvent = ({ from = "ada", ...fields } = {}) => {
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

export const revised = (record, patch) => ({ ...record, ...patch, version: record.version + 1 });
export const sending = (intent) => revised(intent, { status: "sending", attempt: 1, deadline: 5000 });
export const running = (event) => revised(event, { status: "running", attempts: 1 });
