// Finds intents and inbound events by what an operator knows of them.

import * as Effect from "effect/Effect";
import { indexKey } from "../../../domain/IndexKey.js";
import { type InboxRecord, InboxStatus } from "../../../domain/inbox/InboxRecord.js";
import { type DurableSendIntent, IntentStatus } from "../../../domain/intent/Intent.js";
import type { StoreError } from "../../../services/ports/store/StoreError.js";
import { Database } from "../Database.js";
import { selectRecords } from "../SqlInbox.js";
import { selectIntents } from "../SqlIntents.js";
import { listOf, type PageRequest, pageOfIds, type Selection, type Table, type Term } from "./Paging.js";

export const INTENT_FILTERS = ["waiting", "scheduled", "held", ...IntentStatus.literals] as const;
export const EVENT_FILTERS = ["waiting", ...InboxStatus.literals] as const;

export interface Filter<Status = never> {
  readonly status?: Status;
  readonly account?: string;
  readonly to?: string;
  readonly since?: number;
  readonly until?: number;
}
export type IntentFilter = Filter<(typeof INTENT_FILTERS)[number]>;
type EventFilter = Filter<(typeof EVENT_FILTERS)[number]>;

export interface Page<Item> {
  readonly items: ReadonlyArray<Item>;
  /** The cursor of the next page, where there is one. */
  readonly next?: string;
}

type Found<A> = Effect.Effect<A, StoreError, Database>;
type Way = Pick<Selection, "terms" | "indexed" | "within">;

export const SCHEDULED = "timer_at >= 0 AND queued = 0";
const WAITING: Way = { terms: [["queued = 1"]], within: ["queued = 1"] };

// A status is written into the statement, since a partial index is not chosen for a parameter.
const wayToIntents = (status: IntentFilter["status"]): Way => {
  if (status === undefined) return { terms: [] };
  if (status === "waiting") return WAITING;
  if (status === "scheduled") return { terms: [[SCHEDULED]], within: ["timer_at >= 0"] };
  if (status === "held") return { terms: [["held = 1"]], indexed: true };
  const terms: ReadonlyArray<Term> = [[`status = '${status}'`]];
  if (status === "sent") return { terms };
  if (status === "failed" || status === "cancelled") return { terms, indexed: true };
  return { terms, within: ["queued = 1", "held = 1", "timer_at >= 0"] };
};

const wayToEvents = (status: EventFilter["status"]): Way => {
  if (status === undefined) return { terms: [] };
  if (status === "waiting") return WAITING;
  const terms: ReadonlyArray<Term> = [[`status = '${status}'`]];
  if (status === "done" || status === "dropped") return { terms };
  if (status === "context") return { terms, within: ["status = 'context'"] };
  return status === "pending" || status === "running" ? { terms, within: ["queued = 1"] } : { terms, indexed: true };
};

/** An address, with every thread at it. */
const atAddress = (to: string): Term => {
  const start = JSON.stringify([to]).slice(0, -1);
  return ["substr(conversation, 1, ?) = ?", [...start].length, start];
};

const selectionOf = (table: Table, way: Way, { account, to, since, until }: Filter<unknown>): Selection => {
  const terms = [...way.terms];
  if (account !== undefined) terms.push(["account = ?", account]);
  if (to !== undefined) terms.push(atAddress(to));
  return { ...way, table, terms, since, until };
};

export const intentsById = (ids: ReadonlyArray<string>): Found<ReadonlyArray<DurableSendIntent>> => {
  const [list, params] = listOf(ids);
  return Effect.flatMap(Database, (database) => selectIntents(database, `i.id IN ${list} ORDER BY i.id`, params));
};

export const eventsById = (ids: ReadonlyArray<string>): Found<ReadonlyArray<InboxRecord>> => {
  const [list, params] = listOf(ids);
  return Effect.flatMap(Database, (database) => selectRecords(database, `id IN ${list} ORDER BY id`, params));
};

const pageOf = <Item>(
  selection: Selection,
  request: PageRequest,
  load: (ids: ReadonlyArray<string>) => Found<ReadonlyArray<Item>>,
): Found<Page<Item>> =>
  Effect.gen(function* () {
    const found = yield* pageOfIds(selection, { ...request, limit: request.limit + 1 });
    const ids = found.slice(0, request.limit);
    const items = yield* load(ids);
    const next = found.length > ids.length ? ids.at(-1) : undefined;
    return { items: request.order === "newest" ? items.toReversed() : items, next };
  });

export const findIntents = (filter: IntentFilter, request: PageRequest): Found<Page<DurableSendIntent>> =>
  pageOf(selectionOf("intents", wayToIntents(filter.status), filter), request, intentsById);

export const findEvents = (filter: EventFilter, request: PageRequest): Found<Page<InboxRecord>> =>
  pageOf(selectionOf("inbox", wayToEvents(filter.status), filter), request, eventsById);

/** The newest `limit` of them, oldest first. Some platforms number messages chat by chat. */
export const findEventsByMessageId = (
  messageId: string,
  filter: Filter,
  limit: number,
): Found<ReadonlyArray<InboxRecord>> => {
  const { terms } = selectionOf("inbox", { terms: [["message_id = ?", indexKey(messageId)]] }, filter);
  const rest = `${terms.map(([sql]) => sql).join(" AND ")} ORDER BY seq DESC LIMIT ?`;
  const params = [...terms.flatMap(([, ...values]) => values), limit];
  return Effect.map(
    Effect.flatMap(Database, (database) => selectRecords(database, rest, params)),
    (records) => records.toReversed(),
  );
};
