import * as Effect from "effect/Effect";
import * as Predicate from "effect/Predicate";
import * as Schema from "effect/Schema";
import type { InboxRecord } from "../../../../domain/inbox/InboxRecord.js";
import { Choice, Text } from "../../../../domain/settings/Setting.js";
import { retryEvent } from "../../../../services/admin/Repair.js";
import { Inbox } from "../../../../services/ports/store/Inbox.js";
import type { StoreError } from "../../../../services/ports/store/StoreError.js";
import { EVENT_FILTERS, findEvents } from "../../../storage/queries/Search.js";
import { ApiError, type ApiServices, operation } from "../Operation.js";
import {
  asConflict,
  BULK_PAGE,
  Bulk,
  Cursor,
  changeAll,
  FilterFields,
  PageFields,
  PageOf,
  requireAccount,
  search,
} from "./Shared.js";
import { EventView, eventViewOf } from "./Views.js";

export const listInbox = operation({
  name: "listInbox",
  summary: "A page of inbound events, newest first.",
  method: "GET",
  path: "/v1/inbox",
  input: Schema.Struct({ status: Schema.optional(Choice(...EVENT_FILTERS)), ...FilterFields, ...PageFields }),
  output: PageOf(EventView),
  run: ({ limit, cursor, bodies, ...given }) =>
    search(findEvents, given, { order: "newest", limit, cursor }).pipe(
      Effect.map(({ items, next }) => ({ items: items.map((record) => eventViewOf(record, bodies)), next })),
    ),
});

const retry = (record: InboxRecord): Effect.Effect<InboxRecord, ApiError | StoreError, ApiServices> =>
  Effect.zipRight(requireAccount(record.accountId), asConflict(retryEvent(record)));

export const retryInboxEvent = operation({
  name: "retryInboxEvent",
  summary: "Run the turn of a failed, dead or held event again.",
  method: "POST",
  path: "/v1/inbox/:id/retry",
  input: Schema.Struct({ id: Text }),
  output: EventView,
  run: ({ id }) =>
    Effect.flatMap(Inbox, (inbox) => inbox.get(id)).pipe(
      Effect.filterOrFail(
        Predicate.isNotUndefined,
        () => new ApiError({ error: "not_found", message: `There is no inbound event "${id.slice(0, 100)}"` }),
      ),
      Effect.flatMap(retry),
      Effect.map((record) => eventViewOf(record)),
    ),
});

export const retryInboxEvents = operation({
  name: "retryInboxEvents",
  summary: "Retry the inbound events that match, a page at a time.",
  method: "POST",
  path: "/v1/inbox/retry",
  input: Schema.Struct({ status: Choice("failed", "dead", "held"), ...FilterFields, cursor: Cursor }),
  output: Bulk,
  run: ({ cursor, ...given }) =>
    search(findEvents, given, { ...BULK_PAGE, cursor }).pipe(Effect.flatMap((page) => changeAll(page, retry))),
});
