// Not released yet, so new tables and columns are appended here. Columns are TEXT or BIGINT, and every table has a
// primary key: `copy-store` relies on both.
import type { Dialect } from "../Database.js";
import { createChatIndex } from "../queries/Chats.js";
import { SEND_CONDITIONS } from "../queries/SendConditions.js";

export const format2 = ({ keyedTable, serialKey, name }: Dialect): ReadonlyArray<string> => [
  // Lists the rows of other tables that could not be decoded. The rows themselves stay where they are.
  // "row_key" is a JSON array with the row's primary key.
  `CREATE TABLE quarantine (
    id TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    row_key TEXT NOT NULL,
    account TEXT,
    reason TEXT NOT NULL,
    found_at BIGINT NOT NULL
  ) ${keyedTable}`,
  `CREATE TABLE event_log (seq ${serialKey}, created_at BIGINT NOT NULL, size BIGINT NOT NULL, events TEXT)`,
  // For status. A send that succeeds at its first attempt is never written to these.
  `CREATE INDEX intents_held_latest ON intents (account, updated_at) WHERE held = 1`,
  ...Object.entries(SEND_CONDITIONS).map(
    ([name, condition]) => `CREATE INDEX intents_${name} ON intents (account, updated_at) WHERE ${condition}`,
  ),
  // "priority" is 0 for low, 1 for normal and 2 for high.
  `ALTER TABLE intents ADD COLUMN priority BIGINT NOT NULL DEFAULT 1`,
  `CREATE INDEX intents_priority ON intents (account, priority, conversation) WHERE queued = 1`,
  // The first "earlier_parts" receipts of a long message are here, in groups, and the rest are in its "state".
  `ALTER TABLE intents ADD COLUMN earlier_parts BIGINT NOT NULL DEFAULT 0`,
  `CREATE TABLE intent_parts (
    id TEXT NOT NULL REFERENCES intents (id) ON DELETE CASCADE,
    start BIGINT NOT NULL,
    parts TEXT NOT NULL,
    PRIMARY KEY (id, start)
  ) ${keyedTable}`,
  // Matrix's keys join the other secrets, which the gateway encrypts when it starts.
  `UPDATE stored_values SET scope = '["login"' || substr(scope, 11)
    WHERE scope LIKE '["adapter",%,"matrix:%' AND name LIKE 'keys/%'`,
  // For a search by address.
  ...["intents", "inbox"].map((table) => createChatIndex({ name }, table)),
  `CREATE INDEX inbox_amendments ON inbox (account, conversation, seq) WHERE queued = 1 AND stop = 2`,
  // A turn's steps, questions and checkpoints: a row for what each write added.
  `CREATE TABLE inbox_journals (
    id TEXT NOT NULL REFERENCES inbox (id) ON DELETE CASCADE,
    place BIGINT NOT NULL,
    additions TEXT NOT NULL,
    PRIMARY KEY (id, place)
  )`,
];
