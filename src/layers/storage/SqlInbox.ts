import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import { indexKey } from "../../domain/IndexKey.js";
import { InboxRecord, isWork } from "../../domain/inbox/InboxRecord.js";
import type { StorageDriverService } from "../../services/ports/store/StorageDriver.js";
import type { StoreError } from "../../services/ports/store/StoreError.js";
import { type DatabaseService, type Dialect, LIMIT_PARAMETER, type Rows } from "./Database.js";
import { decodeFirstRow, decodeRows, parseColumn, type RowDecoder, type RowSource, rowDecoder } from "./DecodeRows.js";
import { sqlLaneIndex } from "./SqlLaneIndex.js";
import {
  countJournalRows,
  JOURNAL_ROWS,
  mayHaveJournal,
  noteJournalRows,
  updateJournal,
  withJournal,
} from "./SqlTurnJournal.js";
import { type ChangeOf, type ChangeWriters, laneIsEmpty, lockLanes, statement } from "./Statement.js";

type InColumns = "id" | "accountId" | "conversation" | "status" | "attempts" | "version" | "receivedAt" | "updatedAt";

const stateOf = (record: InboxRecord, journal: InboxRecord["journal"] | number): string =>
  JSON.stringify({
    // The `identity` column never changes, because dedupe uses it. This copy changes when an operator retries the event.
    identity: record.identity,
    key: record.key,
    messageId: record.messageId,
    reason: record.reason,
    message: record.message,
    agent: record.agent,
    observeOnly: record.observeOnly,
    command: record.command,
    handoff: record.handoff,
    journal,
    outage: record.outage,
    trigger: record.trigger,
    amendment: record.amendment,
    merged: record.merged,
    interruptions: record.interruptions,
    lastAttempt: record.lastAttempt,
    nextAttemptAt: record.nextAttemptAt,
    said: record.said,
    live: record.live,
    intentIds: record.intentIds,
    trail: record.trail,
    trace: record.trace,
  } satisfies Record<Exclude<keyof InboxRecord, InColumns>, unknown>);

export const inboxWriters = (
  dialect: Dialect,
): Pick<ChangeWriters, "InsertEvent" | "UpdateEvent" | "ConsumeHistory"> => ({
  InsertEvent: {
    statements: [
      ...lockLanes<ChangeOf<"InsertEvent">>(dialect, "inbox", ({ record }) => record),
      statement(
        dialect,
        ({ record, claimed }: ChangeOf<"InsertEvent">) => ({
          id: record.id,
          account: record.accountId,
          identity: record.identity,
          dedupe_key: indexKey(record.key),
          message_id: record.messageId && indexKey(record.messageId),
          conversation: record.conversation,
          status: record.status,
          attempts: record.attempts,
          claimed_status: claimed?.status,
          claimed_attempts: claimed?.attempts,
          claimed_version: claimed?.version,
          queued: Number(isWork(record)),
          // Marks what passes the queue: 1 for /stop, and 2 for an amendment.
          stop: record.amendment ? 2 : Number(record.command === "stop"),
          version: record.version,
          created_at: record.receivedAt,
          state: stateOf(record, record.journal),
        }),
        ["attempts", "claimed_attempts", "claimed_version", "queued", "stop", "version", "created_at"],
        `, w AS MATERIALIZED (
           SELECT v.*, CASE WHEN v.claimed_status IS NOT NULL AND ${laneIsEmpty("inbox")} THEN 1 ELSE 0 END AS claimed FROM v
         )
         INSERT INTO inbox (id, account, identity, dedupe_key, message_id, conversation, status, attempts, queued, stop,
           version, created_at, updated_at, state)
         SELECT id, account, identity, dedupe_key, message_id, conversation,
           CASE claimed WHEN 1 THEN claimed_status ELSE status END, CASE claimed WHEN 1 THEN claimed_attempts ELSE attempts END,
           queued, stop, CASE claimed WHEN 1 THEN claimed_version ELSE version END, created_at, created_at, state
         FROM w WHERE true ON CONFLICT DO NOTHING RETURNING id, status`,
      ),
    ],
  },
  UpdateEvent: {
    guard: ({ after }) => after.id,
    touches: ({ after }) => after.id,
    statements: [
      statement(
        dialect,
        ({ after, before }: ChangeOf<"UpdateEvent">) => ({
          target: after.id,
          expected: before.version,
          status: after.status,
          attempts: after.attempts,
          queued: Number(isWork(after)),
          version: after.version,
          updated_at: after.updatedAt,
          state: stateOf(after, countJournalRows({ before, after })),
        }),
        ["expected", "attempts", "queued", "version", "updated_at"],
        `UPDATE inbox SET status = v.status, attempts = v.attempts, queued = v.queued, version = v.version,
           updated_at = v.updated_at, state = v.state
         FROM v WHERE inbox.id = v.target AND inbox.version = v.expected RETURNING id`,
      ),
      ...updateJournal(dialect),
    ],
  },
  ConsumeHistory: {
    statements: [
      statement(
        dialect,
        ({ through }: ChangeOf<"ConsumeHistory">) => ({ id: through.id, status: through.status }),
        [],
        `, consumed AS MATERIALIZED (
           SELECT c.seq AS place, v.status FROM v CROSS JOIN inbox t CROSS JOIN inbox c WHERE t.id = v.id
             AND c.status = 'context' AND c.account = t.account AND c.conversation = t.conversation AND c.seq <= t.seq
         )
         UPDATE inbox SET status = consumed.status, version = version + 1 FROM consumed WHERE seq = consumed.place`,
      ),
    ],
  },
});

export const EVENT_ROWS: RowSource = {
  kind: "event",
  table: "inbox",
  key: ["id"],
  idOf: (row) => String(row.id),
  dequeue: "queued = 0",
};

const decodeColumns: RowDecoder<InboxRecord> = rowDecoder(InboxRecord, (row) =>
  withJournal(row, {
    id: row.id,
    accountId: row.account,
    conversation: row.conversation,
    status: row.status,
    attempts: row.attempts,
    version: row.version,
    receivedAt: row.created_at,
    updatedAt: row.updated_at,
    ...parseColumn(row.state),
  }),
);

export const decodeEvent: RowDecoder<InboxRecord> = (row) => {
  const decoded = decodeColumns(row);
  if (Either.isRight(decoded)) noteJournalRows(row, decoded.right);
  return decoded;
};

/** Few events have a journal. If one has, the rows are read again with theirs, so that both are of the same moment. */
const eventRows = (
  database: DatabaseService,
  rest: string,
  params: ReadonlyArray<unknown>,
): Effect.Effect<Rows, StoreError> =>
  Effect.flatMap(database.execute(`SELECT * FROM inbox WHERE ${rest}`, params), (rows) =>
    rows.some(mayHaveJournal)
      ? database.execute(`SELECT i.*, ${JOURNAL_ROWS} FROM inbox i WHERE ${rest}`, params)
      : Effect.succeed(rows),
  );

/** Reads whole records, and skips any that cannot be decoded. `rest` is what follows WHERE. */
export const selectRecords = (
  database: DatabaseService,
  rest: string,
  params: ReadonlyArray<unknown>,
): Effect.Effect<ReadonlyArray<InboxRecord>, StoreError> =>
  decodeRows(database, EVENT_ROWS, decodeEvent, eventRows(database, rest, params));

const IN_LANE = "account = ? AND conversation = ?";

export const sqlInbox = (database: DatabaseService): StorageDriverService["inbox"] => {
  const first = (rest: string, ...params: Array<string>): Effect.Effect<InboxRecord | undefined, StoreError> =>
    decodeFirstRow(database, EVENT_ROWS, decodeEvent, eventRows(database, rest, params));
  return {
    ...sqlLaneIndex(database, "inbox"),
    get: (id) => first("id = ?", id),
    findByKey: (account, identity, key) =>
      first("account = ? AND identity = ? AND dedupe_key = ?", account, identity, indexKey(key)),
    findByKeyRange: (account, identity, { from, to, limit }) =>
      Effect.map(
        selectRecords(
          database,
          `account = ? AND identity = ? AND dedupe_key BETWEEN ? AND ? AND message_id IS NOT NULL ORDER BY dedupe_key DESC ${LIMIT_PARAMETER}`,
          [account, identity, from, to, limit],
        ),
        (records) => records.toReversed(),
      ),
    // Concatenating keeps the planner off the index on `account`, which would walk all of the account's events.
    findByMessageId: (account, messageId) =>
      Effect.map(
        selectRecords(database, "message_id = ? AND account || '' = ? ORDER BY seq DESC LIMIT 100", [
          indexKey(messageId),
          account,
        ]),
        (records) => records.toReversed(),
      ),
    pendingStop: (account, conversation) =>
      Effect.map(
        selectRecords(database, `queued = 1 AND stop = 1 AND ${IN_LANE} ORDER BY seq LIMIT 1`, [account, conversation]),
        ([stop]) => stop,
      ),
    pendingAmendments: (account, conversation) =>
      selectRecords(database, `queued = 1 AND stop = 2 AND ${IN_LANE} ORDER BY seq LIMIT 100`, [account, conversation]),
    waiting: (account, conversation, limit) =>
      selectRecords(database, `queued = 1 AND ${IN_LANE} ORDER BY seq ${LIMIT_PARAMETER}`, [
        account,
        conversation,
        limit,
      ]),
    history: (account, conversation, limit) =>
      Effect.map(
        selectRecords(database, `status = 'context' AND ${IN_LANE} ORDER BY seq DESC ${LIMIT_PARAMETER}`, [
          account,
          conversation,
          limit,
        ]),
        (records) => records.toReversed(),
      ),
  };
};
