import type { SqlClient } from "@effect/sql/SqlClient";
import type { Fragment } from "@effect/sql/Statement";
import * as Effect from "effect/Effect";
import type { EventStatusFilter, IntentStatusFilter } from "../../../domain/admin/Requests.js";
import type { Page } from "../../../domain/admin/Results.js";
import { indexKey } from "../../../domain/IndexKey.js";
import type { InboxRecord } from "../../../domain/inbox/InboxRecord.js";
import type { DurableSendIntent } from "../../../domain/intent/Intent.js";
import { conversationKey } from "../../../domain/message/Message.js";
import type { PageRequest, RecordFilter, SearchQueries } from "../../../services/ports/store/Queries.js";
import type { StoreError } from "../../../services/ports/store/StoreError.js";
import { selectRecords } from "../SqlInbox.js";
import { selectIntents } from "../SqlIntents.js";
import { chatIs, chatValueOf } from "./Chats.js";
import { IdRow, inAccounts, pageOfIds, rowsOf, type Selection, type SqlConnection, type Table } from "./Paging.js";
import { SEND_CONDITIONS } from "./SendConditions.js";

type Plan = Pick<Selection, "where" | "indexed" | "within">;
type Found<Item> = Effect.Effect<ReadonlyArray<Item>, StoreError>;

/** Whole records are read by cached statements. Rounding a list's length up to a power of two keeps those few. */
const padded = (ids: ReadonlyArray<string>): ReadonlyArray<string> =>
  Array.from({ length: 2 ** Math.ceil(Math.log2(ids.length || 1)) }, (_, index) => ids[index] ?? "");

/** The status is written as a literal, because the planner does not choose a partial index for a parameter. */
export const hasStatus = (sql: SqlClient, status: string): Fragment =>
  sql.literal(`status = '${status.replaceAll("'", "''")}'`);

export const isScheduled = (sql: SqlClient): Fragment => sql`timer_at >= 0 AND queued = 0`;

const planForIntents = (sql: SqlClient, status: IntentStatusFilter | undefined): Plan => {
  const [queued, held, timed] = [sql`queued = 1`, sql`held = 1`, sql`timer_at >= 0`];
  if (status === undefined) return { where: [] };
  if (status === "waiting") return { where: [queued], within: [queued] };
  if (status === "scheduled") return { where: [isScheduled(sql)], within: [timed] };
  if (status === "held") return { where: [held], indexed: true };
  if (status === "expired") return { where: [sql.literal(SEND_CONDITIONS.expired)], indexed: true };
  const where = [hasStatus(sql, status)];
  if (status === "sent") return { where };
  if (status === "failed" || status === "cancelled") return { where, indexed: true };
  return { where, within: [queued, held, timed] };
};

const planForEvents = (sql: SqlClient, status: EventStatusFilter | undefined): Plan => {
  const queued = sql`queued = 1`;
  if (status === undefined) return { where: [] };
  if (status === "waiting") return { where: [queued], within: [queued] };
  const where = [hasStatus(sql, status)];
  if (status === "done" || status === "dropped") return { where };
  if (status === "context") return { where, within: where };
  return status === "pending" || status === "running" ? { where, within: [queued] } : { where, indexed: true };
};

const conversationAt = (to: string): string => conversationKey({ kind: "direct", id: to });

/** Every thread at an address. */
export const atAddress = (sql: SqlClient, to: string): Fragment => {
  const start = conversationAt(to).slice(0, -1);
  return sql`substr(conversation, 1, ${[...start].length}) = ${start}`;
};

/** Uses the index of chats. Addresses that hold a quotation mark can share an entry, so `atAddress` is needed too. */
export const inChatIndex = ({ sql, database }: SqlConnection, table: Table, to: string): Fragment =>
  sql`${sql.literal(chatIs(database.dialect, table))} ${chatValueOf(conversationAt(to))}`;

const conditionsOf = (
  sql: SqlClient,
  { accounts, to, alsoTo = [], ids }: RecordFilter<unknown>,
): ReadonlyArray<Fragment> => [
  inAccounts(sql, accounts),
  ...(to === undefined ? [] : [sql.or([to, ...alsoTo].map((address) => atAddress(sql, address)))]),
  ...(ids === undefined ? [] : [sql`id IN ${sql.in(padded(ids))}`]),
];

export const searchQueries = (connection: SqlConnection): Omit<SearchQueries, "findConversations"> => {
  const { sql, database } = connection;

  const pageOf = Effect.fnUntraced(function* <Item>(
    plan: Plan & Pick<Selection, "table">,
    filter: RecordFilter<unknown>,
    request: PageRequest,
    load: (ids: ReadonlyArray<string>) => Found<Item>,
  ): Effect.fn.Return<Page<Item>, StoreError> {
    const where = [...plan.where, ...conditionsOf(sql, filter)];
    const { to, alsoTo = [], since, until } = filter;
    const addresses = to === undefined ? undefined : [to, ...alsoTo];
    const within = plan.within ?? addresses?.map((address) => inChatIndex(connection, plan.table, address));
    const selection = { ...plan, where, within, indexed: plan.indexed || filter.ids !== undefined, since, until };
    const found = yield* pageOfIds(connection, selection, { ...request, limit: request.limit + 1 });
    const ids = found.slice(0, request.limit);
    const items = yield* load(ids);
    const next = found.length > ids.length ? ids.at(-1) : undefined;
    return { items: request.order === "newest" ? items.toReversed() : items, next };
  });

  const intentsById = (ids: ReadonlyArray<string>): Found<DurableSendIntent> =>
    selectIntents(database, ...sql`i.id IN ${sql.in(padded(ids))} ORDER BY i.id`.compile());
  const eventsById = (ids: ReadonlyArray<string>): Found<InboxRecord> =>
    selectRecords(database, ...sql`id IN ${sql.in(padded(ids))} ORDER BY id`.compile());

  return {
    findIntents: (filter, request) =>
      pageOf({ table: "intents", ...planForIntents(sql, filter.status) }, filter, request, intentsById),
    findEvents: (filter, request) =>
      pageOf({ table: "inbox", ...planForEvents(sql, filter.status) }, filter, request, eventsById),
    findEventsByMessageId: (messageId, filter, limit) => {
      const where = sql.and([sql`message_id = ${indexKey(messageId)}`, ...conditionsOf(sql, filter)]);
      const newest = rowsOf(IdRow, sql`SELECT id FROM inbox WHERE ${where} ORDER BY seq DESC LIMIT ${limit}`);
      return Effect.flatMap(newest, (rows) => eventsById(rows.map(({ id }) => id)));
    },
  };
};
