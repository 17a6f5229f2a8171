// Released. Never change this file.
import type { Dialect } from "../Database.js";

/** SQLite evaluates an IN list by building a temporary table on every write, so this uses OR. */
const statusIn = (...statuses: ReadonlyArray<string>): string =>
  `CHECK (${statuses.map((status) => `status = '${status}'`).join(" OR ")})`;

export const format1 = ({ serialKey, keyedTable }: Dialect): ReadonlyArray<string> => [
  `CREATE TABLE accounts (name TEXT PRIMARY KEY, epoch BIGINT NOT NULL, paused BIGINT NOT NULL)`,
  `CREATE INDEX accounts_paused ON accounts (name) WHERE paused = 1`,

  // "state" is JSON with every field of the intent that has no column and is not in "intent_contents".
  `CREATE TABLE intents (
      seq ${serialKey},
      id TEXT NOT NULL UNIQUE,
      account TEXT NOT NULL,
      conversation TEXT NOT NULL,
      idempotency_key TEXT,
      status TEXT NOT NULL ${statusIn("sending", "sent", "pending", "committing", "unknown_after_send", "failed", "cancelled")},
      attempt BIGINT NOT NULL,
      deadline BIGINT,
      queued BIGINT NOT NULL,
      held BIGINT NOT NULL,
      timer_at BIGINT,
      version BIGINT NOT NULL,
      created_at BIGINT NOT NULL,
      updated_at BIGINT NOT NULL,
      state TEXT NOT NULL,
      CHECK ((status = 'sending') = (deadline IS NOT NULL))
    )`,
  `CREATE UNIQUE INDEX intents_key ON intents (idempotency_key) WHERE idempotency_key IS NOT NULL`,
  `CREATE INDEX intents_lane ON intents (account, conversation, seq) WHERE queued = 1`,
  `CREATE INDEX intents_timer ON intents (timer_at) WHERE timer_at IS NOT NULL`,
  // For operators' searches. These are partial indexes, so a successful send never writes to them.
  `CREATE INDEX intents_held ON intents (id, account) WHERE held = 1`,
  `CREATE INDEX intents_unsent ON intents (status, id, account) WHERE status = 'failed' OR status = 'cancelled'`,
  // A separate table, so that a long message is not rewritten each time one of its parts is delivered.
  `CREATE TABLE intent_contents (id TEXT PRIMARY KEY, content TEXT NOT NULL)`,
  `CREATE TABLE receipts (
      platform_id TEXT NOT NULL,
      intent_id TEXT NOT NULL,
      part BIGINT NOT NULL,
      channel TEXT NOT NULL,
      account TEXT NOT NULL,
      target TEXT NOT NULL,
      origin TEXT,
      PRIMARY KEY (platform_id, intent_id, part)
    ) ${keyedTable}`,

  `CREATE TABLE inbox (
      seq ${serialKey},
      id TEXT NOT NULL UNIQUE,
      account TEXT NOT NULL,
      identity TEXT NOT NULL,
      dedupe_key TEXT NOT NULL,
      message_id TEXT,
      conversation TEXT NOT NULL,
      status TEXT NOT NULL ${statusIn("running", "done", "pending", "context", "dropped", "held", "failed", "dead")},
      attempts BIGINT NOT NULL,
      queued BIGINT NOT NULL,
      stop BIGINT NOT NULL,
      version BIGINT NOT NULL,
      created_at BIGINT NOT NULL,
      updated_at BIGINT NOT NULL,
      state TEXT NOT NULL,
      UNIQUE (account, identity, dedupe_key)
    )`,
  `CREATE INDEX inbox_message ON inbox (message_id) WHERE message_id IS NOT NULL`,
  `CREATE INDEX inbox_lane ON inbox (account, conversation, seq) WHERE queued = 1`,
  `CREATE INDEX inbox_stop ON inbox (account, conversation, seq) WHERE queued = 1 AND stop = 1`,
  `CREATE INDEX inbox_context ON inbox (account, conversation, seq) WHERE status = 'context'`,
  `CREATE INDEX inbox_unanswered ON inbox (status, id, account)
      WHERE status = 'held' OR status = 'failed' OR status = 'dead'`,

  `CREATE TABLE transcripts (
      seq ${serialKey},
      session TEXT NOT NULL,
      turn BIGINT NOT NULL,
      created_at BIGINT NOT NULL,
      entries TEXT NOT NULL
    )`,
  `CREATE INDEX transcripts_session ON transcripts (session, turn)`,

  `CREATE TABLE stored_values (
      scope TEXT NOT NULL,
      name TEXT NOT NULL,
      content TEXT NOT NULL,
      expires_at BIGINT,
      PRIMARY KEY (scope, name)
    ) ${keyedTable}`,
  `CREATE INDEX stored_values_expiry ON stored_values (expires_at) WHERE expires_at IS NOT NULL`,
];
