import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import { DurableSendIntent, isPassive, isQueued } from "../../domain/intent/Intent.js";
import { PRIORITIES, priorityOf, RANK } from "../../domain/intent/Priority.js";
import type { LaneFront, SendLaneIndex } from "../../services/ports/store/IntentStore.js";
import type { StorageDriverService } from "../../services/ports/store/StorageDriver.js";
import type { StoreError } from "../../services/ports/store/StoreError.js";
import { type DatabaseService, type Dialect, LIMIT_PARAMETER, type Rows } from "./Database.js";
import { decodeFirstRow, decodeRows, parseColumn, type RowDecoder, type RowSource, rowDecoder } from "./DecodeRows.js";
import {
  allParts,
  EARLIER_PARTS,
  earlierCount,
  insertParts,
  newestParts,
  noteRead,
  updateParts,
} from "./SqlIntentParts.js";
import { distinct, sqlLaneIndex } from "./SqlLaneIndex.js";
import { type ChangeOf, type ChangeWriters, laneIsEmpty, lockLanes, statement } from "./Statement.js";

type Intent = DurableSendIntent;

type StoredElsewhere =
  | "id"
  | "accountId"
  | "conversation"
  | "idempotencyKey"
  | "status"
  | "attempt"
  | "deadline"
  | "version"
  | "createdAt"
  | "updatedAt"
  | "channel"
  | "message"
  | "batch"
  | "metadata";

/** The `state` column: every field that has no column of its own and is not in `intent_contents`. */
const stateOf = (intent: Intent): string =>
  JSON.stringify({
    identity: intent.identity,
    contentHash: intent.contentHash,
    eventId: intent.eventId,
    priority: intent.priority,
    cursor: intent.cursor,
    parts: newestParts(intent.parts),
    nextAttemptAt: intent.nextAttemptAt,
    failure: intent.failure,
    doubt: intent.doubt,
    held: intent.held,
    possibleDuplicate: intent.possibleDuplicate,
    incomplete: intent.incomplete,
    refuted: intent.refuted,
    plainFallback: intent.plainFallback,
    sendAt: intent.sendAt,
    expiresAt: intent.expiresAt,
    trail: intent.trail,
    trace: intent.trace,
    follows: intent.follows,
    chain: intent.chain,
    step: intent.step,
  } satisfies Record<Exclude<keyof Intent, StoredElsewhere>, unknown>);

const contentOf = ({ message, batch, metadata }: Intent): string => JSON.stringify({ message, batch, metadata });

/** When the sweep must next act on the intent: at its scheduled time, or else at its expiry. */
export const timerOf = (intent: Intent): number | undefined =>
  intent.status === "pending" && !intent.held && !isPassive(intent)
    ? Math.ceil(intent.sendAt ?? intent.expiresAt)
    : undefined;

/** An intent that falls due or is retried gets a new `seq`, so that it cannot come between another message's parts. */
const joinsLane = ({ before, after }: ChangeOf<"UpdateIntent">): boolean => isQueued(after) && !isQueued(before);

export const intentWriters = (dialect: Dialect): Pick<ChangeWriters, "InsertIntent" | "UpdateIntent"> => ({
  InsertIntent: {
    guard: ({ intent }) => intent.id,
    // In one commit, the second use of a key would be refused before the first could be read.
    touches: ({ intent }) => intent.idempotencyKey,
    statements: [
      ...lockLanes<ChangeOf<"InsertIntent">>(dialect, "intents", ({ intent }) => intent),
      statement(
        dialect,
        ({ intent, claimed }: ChangeOf<"InsertIntent">) => ({
          id: intent.id,
          account: intent.accountId,
          conversation: intent.conversation,
          idempotency_key: intent.idempotencyKey,
          status: intent.status,
          attempt: intent.attempt,
          claimed_status: claimed?.status,
          claimed_attempt: claimed?.attempt,
          claimed_version: claimed?.version,
          deadline: claimed?.deadline,
          queued: Number(isQueued(intent)),
          held: Number(intent.held === true),
          timer_at: timerOf(intent),
          version: intent.version,
          created_at: intent.createdAt,
          state: stateOf(intent),
          priority: RANK[priorityOf(intent)],
          earlier_parts: earlierCount(intent.parts),
        }),
        [
          "attempt",
          "claimed_attempt",
          "claimed_version",
          "deadline",
          "queued",
          "held",
          "timer_at",
          "version",
          "created_at",
          "priority",
          "earlier_parts",
        ],
        `, w AS MATERIALIZED (
           SELECT v.*, CASE WHEN v.claimed_status IS NOT NULL AND ${laneIsEmpty("intents")} THEN 1 ELSE 0 END AS claimed FROM v
         )
         INSERT INTO intents (id, account, conversation, idempotency_key, status, attempt, deadline, queued, held,
           timer_at, version, created_at, updated_at, state, priority, earlier_parts)
         SELECT id, account, conversation, idempotency_key, CASE claimed WHEN 1 THEN claimed_status ELSE status END,
           CASE claimed WHEN 1 THEN claimed_attempt ELSE attempt END, CASE claimed WHEN 1 THEN deadline END, queued, held,
           CASE claimed WHEN 0 THEN timer_at END, CASE claimed WHEN 1 THEN claimed_version ELSE version END,
           created_at, created_at, state, priority, earlier_parts
         FROM w WHERE true ON CONFLICT DO NOTHING RETURNING id, status`,
      ),
      statement(
        dialect,
        ({ intent }: ChangeOf<"InsertIntent">) => ({ id: intent.id, content: contentOf(intent) }),
        [],
        "INSERT INTO intent_contents (id, content) SELECT id, content FROM v WHERE true ON CONFLICT DO NOTHING",
      ),
      insertParts(dialect),
    ],
  },
  UpdateIntent: {
    guard: ({ after }) => after.id,
    touches: ({ after }) => after.id,
    statements: [
      ...lockLanes<ChangeOf<"UpdateIntent">>(dialect, "intents", ({ after }) => after, joinsLane),
      statement(
        dialect,
        ({ after }: ChangeOf<"UpdateIntent">) => ({ target: after.id }),
        [],
        `, w AS MATERIALIZED (SELECT target, ${dialect.nextSerial("intents")} AS place FROM v)
         UPDATE intents SET seq = w.place FROM w WHERE intents.id = w.target`,
        joinsLane,
      ),
      statement(
        dialect,
        ({ after, before }: ChangeOf<"UpdateIntent">) => ({
          target: after.id,
          expected: before.version,
          status: after.status,
          attempt: after.attempt,
          deadline: after.deadline,
          queued: Number(isQueued(after)),
          held: Number(after.held === true),
          timer_at: timerOf(after),
          version: after.version,
          updated_at: after.updatedAt,
          state: stateOf(after),
          earlier_parts: earlierCount(after.parts),
        }),
        ["expected", "attempt", "deadline", "queued", "held", "timer_at", "version", "updated_at", "earlier_parts"],
        `UPDATE intents SET status = v.status, attempt = v.attempt, deadline = v.deadline, queued = v.queued,
           held = v.held, timer_at = v.timer_at, version = v.version, updated_at = v.updated_at, state = v.state,
           earlier_parts = v.earlier_parts
         FROM v WHERE intents.id = v.target AND intents.version = v.expected RETURNING id`,
      ),
      statement(
        dialect,
        ({ after }: ChangeOf<"UpdateIntent">) => ({ id: after.id, content: contentOf(after) }),
        [],
        "UPDATE intent_contents SET content = v.content FROM v WHERE intent_contents.id = v.id",
        ({ before, after }) => before.batch !== after.batch || before.message !== after.message,
      ),
      ...updateParts(dialect),
    ],
  },
});

export const INTENT_ROWS: RowSource = {
  kind: "intent",
  table: "intents",
  key: ["id"],
  idOf: (row) => String(row.id),
  dequeue: "queued = 0, timer_at = NULL",
};

const decodeColumns: RowDecoder<Intent> = rowDecoder(DurableSendIntent, (row) => {
  const content = parseColumn(row.content ?? "{}") as Partial<Intent>;
  const state = parseColumn(row.state) as Partial<Intent>;
  return {
    id: row.id,
    accountId: row.account,
    conversation: row.conversation,
    idempotencyKey: row.idempotency_key ?? undefined,
    status: row.status,
    attempt: row.attempt,
    deadline: row.deadline ?? undefined,
    version: row.version,
    createdAt: row.created_at,
    updatedAt: row.updated_at,
    channel: content.message?.channel,
    ...content,
    ...state,
    parts: allParts(row, state.parts),
  };
});

export const decodeIntent: RowDecoder<Intent> = (row) => {
  const decoded = decodeColumns(row);
  if (Either.isRight(decoded)) noteRead(row, decoded.right);
  return decoded;
};

/** A LEFT JOIN, so that an intent whose content is missing is quarantined and not just hidden. */
const intentRows = (
  database: DatabaseService,
  rest: string,
  params: ReadonlyArray<unknown>,
): Effect.Effect<Rows, StoreError> =>
  database.execute(
    `SELECT i.*, c.content, ${EARLIER_PARTS} FROM intents i LEFT JOIN intent_contents c ON c.id = i.id WHERE ${rest}`,
    params,
  );

/** Reads whole intents, and skips any that cannot be decoded. `rest` is what follows WHERE, over the table `intents i`. */
export const selectIntents = (
  database: DatabaseService,
  rest: string,
  params: ReadonlyArray<unknown>,
): Effect.Effect<ReadonlyArray<Intent>, StoreError> =>
  decodeRows(database, INTENT_ROWS, decodeIntent, intentRows(database, rest, params));

const IN_LANE = "i.queued = 1 AND i.account = ? AND i.conversation = ?";

/** Neither database reads a value to give its `octet_length`. */
const FRONT = `SELECT i.*, ${EARLIER_PARTS}, octet_length(c.content) AS bytes,
    CASE WHEN octet_length(c.content) <= ? THEN c.content END AS content
  FROM intents i LEFT JOIN intent_contents c ON c.id = i.id WHERE ${IN_LANE} ORDER BY i.seq ${LIMIT_PARAMETER}`;

const CONVERSATIONS_AT = distinct("intents", "conversation", "AND account = ? AND priority = ?");

/** Only one index has all of these columns, but SQLite would as soon scan the lane by the other. */
const highestPriorityIn = ({ name }: Dialect): string => {
  const table = name === "sqlite" ? "intents i INDEXED BY intents_priority" : "intents i";
  const any = (rank: number): string => `EXISTS (SELECT 1 FROM ${table} WHERE ${IN_LANE} AND i.priority = ${rank})`;
  return `SELECT CASE WHEN ${any(RANK.high)} THEN ${RANK.high} WHEN ${any(RANK.normal)} THEN ${RANK.normal} END AS highest`;
};

const sqlSendLaneIndex = (database: DatabaseService): SendLaneIndex => {
  const highestPriority = highestPriorityIn(database.dialect);
  return {
    front: (account, conversation, limit, maxBytes) =>
      Effect.suspend(() => {
        let nextBytes: number | undefined;
        const small = Effect.map(database.execute(FRONT, [maxBytes, account, conversation, limit]), (rows) => {
          const large = rows.findIndex(({ bytes }) => Number(bytes) > maxBytes);
          nextBytes = large === -1 ? undefined : Number(rows[large]?.bytes);
          return large === -1 ? rows : rows.slice(0, large);
        });
        return Effect.map(
          decodeRows(database, INTENT_ROWS, decodeIntent, small),
          (intents): LaneFront => ({ intents, nextBytes }),
        );
      }),
    conversationsAt: (account, priority, after, limit) =>
      Effect.map(
        database.execute(CONVERSATIONS_AT, [account, RANK[priority], after, account, RANK[priority], limit]),
        (rows) => rows.map((row) => String(row.name)),
      ),
    highestPriority: (account, conversation) =>
      Effect.map(
        database.execute(highestPriority, [account, conversation, account, conversation]),
        ([row]) => PRIORITIES.find((priority) => RANK[priority] === row?.highest) ?? "low",
      ),
  };
};

/** A scheduled intent is not queued, so this tells the two kinds of timer apart. */
const DUE = `i.timer_at <= ? AND (i.queued = 0 OR i.timer_at <= ?) ORDER BY i.timer_at, i.seq ${LIMIT_PARAMETER}`;
const DUE_SIZES = `SELECT octet_length(c.content) AS bytes
  FROM intents i LEFT JOIN intent_contents c ON c.id = i.id WHERE ${DUE}`;
const MAX_DUE_BYTES = 4 * 2 ** 20;

const dueIntents =
  (database: DatabaseService): StorageDriverService["intents"]["due"] =>
  (now, limit, expiredBy = now) =>
    Effect.flatMap(database.execute(DUE_SIZES, [now, expiredBy, limit]), (rows) => {
      let count = 0;
      for (let total = 0; count < rows.length && total < MAX_DUE_BYTES; count++) total += Number(rows[count]?.bytes);
      return count === 0 ? Effect.succeed([]) : selectIntents(database, DUE, [now, expiredBy, count]);
    });

export const sqlIntentStore = (database: DatabaseService): StorageDriverService["intents"] => {
  const first = (rest: string, value: string): Effect.Effect<Intent | undefined, StoreError> =>
    decodeFirstRow(database, INTENT_ROWS, decodeIntent, intentRows(database, rest, [value]));
  return {
    ...sqlLaneIndex(database, "intents"),
    ...sqlSendLaneIndex(database),
    get: (id) => first("i.id = ?", id),
    findByKey: (key) => first("i.idempotency_key = ?", key),
    waiting: (account, conversation, limit) =>
      selectIntents(database, `${IN_LANE} ORDER BY i.seq ${LIMIT_PARAMETER}`, [account, conversation, limit]),
    due: dueIntents(database),
  };
};
