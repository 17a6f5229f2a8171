// Finds records by id or by filter. Records of accounts that the caller cannot see are never returned.

import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Schema from "effect/Schema";
import { InvalidRequest } from "../../domain/admin/Errors.js";
import type { EventStatusFilter, IntentStatusFilter, Search } from "../../domain/admin/Requests.js";
import type { Page } from "../../domain/admin/Results.js";
import type { InboxRecord } from "../../domain/inbox/InboxRecord.js";
import { storedCallerKey } from "../../domain/intent/IdempotencyKey.js";
import type { DurableSendIntent } from "../../domain/intent/Intent.js";
import { NotFound } from "../../domain/intent/SendRequest.js";
import { Duration } from "../../domain/settings/Setting.js";
import { chatsOfAlias } from "../outbound/ChatAliases.js";
import { Inbox } from "../ports/store/Inbox.js";
import { IntentStore } from "../ports/store/IntentStore.js";
import type { PageRequest, QueriesService, RecordFilter } from "../ports/store/Queries.js";
import type { StoreError } from "../ports/store/StoreError.js";
import { Values } from "../ports/store/Values.js";
import { inCallerNamespace } from "../runtime/Caller.js";
import { requireKnownAccount } from "./AccountLookup.js";
import { type AdminEffect, type AdminReturn, accountFilter, canSeeAccount, requireQueries } from "./AdminContext.js";

const ifVisible = <A extends { readonly accountId: string }>(record: A | undefined): Effect.Effect<A | undefined> =>
  Effect.map(canSeeAccount, (canSee) => (record && canSee(record.accountId) ? record : undefined));

export const findIntent = (id: string): Effect.Effect<DurableSendIntent | undefined, StoreError, IntentStore> =>
  Effect.flatMap(IntentStore, (intents) => Effect.flatMap(intents.get(id), ifVisible));

export const findEvent = (id: string): Effect.Effect<InboxRecord | undefined, StoreError, Inbox> =>
  Effect.flatMap(Inbox, (inbox) => Effect.flatMap(inbox.get(id), ifVisible));

export const getIntent = Effect.fnUntraced(function* (id: string): AdminReturn<DurableSendIntent> {
  return (yield* findIntent(id)) ?? (yield* new NotFound({ message: `There is no intent "${id.slice(0, 100)}"` }));
});

export const getEvent = Effect.fnUntraced(function* (id: string): AdminReturn<InboxRecord> {
  const message = `There is no inbound event "${id.slice(0, 100)}"`;
  return (yield* findEvent(id)) ?? (yield* new NotFound({ message }));
});

const ISO_8601 = /^(\d{4}-\d\d-\d\d)([T ]\d\d:\d\d.*)?$/;

const parseTime = (given: string, now: number): number => {
  if (/^\d{12,14}$/.test(given)) return Number(given);
  const [, day] = ISO_8601.exec(given) ?? [];
  // Date.parse would read 30 February as 2 March.
  if (day !== undefined) return new Date(day).toJSON()?.startsWith(day) ? Date.parse(given) : Number.NaN;
  return now - Either.getOrElse(Schema.decodeEither(Duration)(given), () => Number.NaN);
};

/** The time that a request's field names, if it is given. */
export const timeOf = (
  field: string,
  given: string | undefined,
  now: number,
): Either.Either<number | undefined, InvalidRequest> => {
  const time = given ? parseTime(given, now) : undefined;
  const message = `"${field}" expected a duration ago, such as 2h, a date such as 2026-01-31, or epoch milliseconds`;
  return Number.isNaN(time) ? Either.left(new InvalidRequest({ message })) : Either.right(time);
};

type Given<Status> = Search & { readonly status?: Status; readonly ids?: ReadonlyArray<string> };
type Paging = Omit<PageRequest, "cursor">;

const search = Effect.fnUntraced(function* <Status, Item>(
  finder: (
    queries: QueriesService,
  ) => (filter: RecordFilter<Status>, page: PageRequest) => Effect.Effect<Page<Item>, StoreError>,
  { account, status, to, ids, cursor, ...times }: Given<NoInfer<Status>>,
  paging: Paging,
): AdminReturn<Page<Item>> {
  const now = yield* Clock.currentTimeMillis;
  const [since, until] = [yield* timeOf("since", times.since, now), yield* timeOf("until", times.until, now)];
  const accounts = yield* accountFilter(account);
  const alsoTo = to === undefined ? undefined : yield* chatsOfAlias(yield* Values, to, accounts);
  const filter = { accounts, status, to, alsoTo, ids, since, until };
  const page = yield* finder(yield* requireQueries)(filter, { ...paging, cursor });
  if (account !== undefined && page.items.length === 0 && cursor === undefined) yield* requireKnownAccount(account);
  return page;
});

const ENDED: ReadonlyArray<IntentStatusFilter | undefined> = ["failed", "cancelled", "expired"];

/**
 * A chain is listed as its head. A step is listed too if it adds something: it was started at a fallback destination,
 * or it is the one that waits in a queue.
 */
const isListed = ({ step }: DurableSendIntent, status: IntentStatusFilter | undefined): boolean => {
  if (step === undefined) return true;
  if (step.standby || ENDED.includes(status)) return false;
  return !step.primary || (status !== undefined && status !== "sent");
};

export const searchIntents = Effect.fnUntraced(function* (
  given: Given<IntentStatusFilter>,
  { order, limit }: Paging,
): AdminReturn<Page<DurableSendIntent>> {
  const items: Array<DurableSendIntent> = [];
  for (let { cursor } = given; ; ) {
    const paging = { order, limit: limit - items.length };
    const page: Page<DurableSendIntent> = yield* search((queries) => queries.findIntents, { ...given, cursor }, paging);
    const listed = page.items.filter((intent) => isListed(intent, given.status));
    items.push(...listed);
    if (page.next === undefined || listed.length === page.items.length) return { items, next: page.next };
    cursor = page.next;
  }
});

/** The send that the caller made with this idempotency key, as a page of one or none. */
export const searchByKey = Effect.fnUntraced(function* (
  key: string,
  { account, ...others }: Given<IntentStatusFilter>,
): AdminReturn<Page<DurableSendIntent>> {
  const other = Object.entries(others).find(([, value]) => value !== undefined)?.[0];
  if (other)
    return yield* new InvalidRequest({ message: `"idempotencyKey" names one send, so "${other}" cannot go with it` });
  const found = yield* ifVisible(yield* (yield* IntentStore).findByKey(storedCallerKey(yield* inCallerNamespace(key))));
  return { items: found && found.accountId === (account ?? found.accountId) ? [found] : [] };
});

export const searchEvents = (given: Given<EventStatusFilter>, paging: Paging): AdminEffect<Page<InboxRecord>> =>
  search((queries) => queries.findEvents, given, paging);
