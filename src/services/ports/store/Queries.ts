import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type { ConversationList } from "../../../domain/admin/Conversations.js";
import type { EventStatusFilter, IntentStatusFilter } from "../../../domain/admin/Requests.js";
import type { Backlog, Page, Point } from "../../../domain/admin/Results.js";
import type { InboxRecord } from "../../../domain/inbox/InboxRecord.js";
import type { DurableSendIntent, IntentStatus } from "../../../domain/intent/Intent.js";
import type { StoreError } from "./StoreError.js";

type Read<A> = Effect.Effect<A, StoreError>;
type Ids = ReadonlyArray<string>;

/** `undefined` is every account, and an empty list is none. */
export type AccountFilter = ReadonlyArray<string> | undefined;

export interface RecordFilter<Status = never> {
  readonly accounts: AccountFilter;
  readonly status?: Status;
  /** An address, with every thread at it. */
  readonly to?: string;
  /** The chats of which `to` is an alias. Their records match too. */
  readonly alsoTo?: ReadonlyArray<string>;
  /** No record but these may match. */
  readonly ids?: Ids;
  /** Bounds on when the record was made, in epoch milliseconds. `until` is exclusive. */
  readonly since?: number;
  readonly until?: number;
}

export interface PageRequest {
  readonly order: "newest" | "oldest";
  /** The last id of the page before. */
  readonly cursor?: string;
  readonly limit: number;
}

/** `failed` leaves out the sends whose recipient has blocked the bot. */
export type UnsentKind = "held" | "failed" | "expired";

export interface UnsentSends {
  readonly account: string;
  readonly kind: UnsentKind;
  readonly count: number;
  /** The one that changed last. */
  readonly latestId?: string;
}

/** `intents` are sent, cancelled or blocked by their recipient. `events` are done, dropped or kept as context. */
export type FinishedKind = "intents" | "events" | "eventsWithContent";

export interface SearchQueries {
  readonly findIntents: (filter: RecordFilter<IntentStatusFilter>, page: PageRequest) => Read<Page<DurableSendIntent>>;
  readonly findEvents: (filter: RecordFilter<EventStatusFilter>, page: PageRequest) => Read<Page<InboxRecord>>;
  /** The newest `limit` matches, oldest first. Some platforms number messages chat by chat. */
  readonly findEventsByMessageId: (id: string, filter: RecordFilter, limit: number) => Read<ReadonlyArray<InboxRecord>>;
  /** Whole addresses that match come first, and then the latest. An empty search matches every conversation. */
  readonly findConversations: (search: string, accounts: AccountFilter, limit: number) => Read<ConversationList>;
}

export interface HealthQueries {
  /** By account. An account with nothing to count is left out. */
  readonly backlogs: (accounts: AccountFilter) => Read<ReadonlyMap<string, Backlog>>;
  /** When each account last had an event. An account that has long been quiet may be left out. */
  readonly lastReceives: (accounts: AccountFilter) => Read<ReadonlyMap<string, number>>;
  /** `latestId` is never a send whose idempotency key starts with `exceptKeyPrefix`. */
  readonly unsentSends: (accounts: AccountFilter, exceptKeyPrefix: string) => Read<ReadonlyArray<UnsentSends>>;
  /** By account, of the sends that wait to be tried again: the ids of those that were tried longest ago and last. */
  readonly retryingSends: (accounts: AccountFilter) => Read<ReadonlyMap<string, Ids>>;
  /** True if the disk has no room for new records, though a small write may still succeed. */
  readonly isFull: Read<boolean>;
  readonly point: (accounts: AccountFilter, at: number, stepMs: number) => Read<Point>;
}

/** Retention covers the whole store. Each call must leave room for sends to go on meanwhile. */
export interface RetentionQueries {
  /** Every pass of deletions runs inside this, so that the store can make room first, and wipe its logs afterwards. */
  readonly whileDeleting: <A, E, R>(work: Effect.Effect<A, E, R>) => Effect.Effect<A, E | StoreError, R>;
  /** Ids after `cursor`, oldest first, of finished records that last changed before the time. */
  readonly finishedBefore: (kind: FinishedKind, time: number, cursor: string | undefined, limit: number) => Read<Ids>;
  /** Deletes those that still have one of the statuses, and returns them. */
  readonly deleteIntents: (
    ids: Ids,
    statuses: ReadonlyArray<IntentStatus>,
  ) => Read<ReadonlyArray<Pick<DurableSendIntent, "id" | "status">>>;
  /** Deletes those that are still finished, and returns how many. */
  readonly deleteEvents: (ids: Ids) => Read<number>;
  /** True also for an intent that cannot be decoded. */
  readonly hasIntent: (id: string) => Read<boolean>;
  readonly deleteTranscripts: (before: number) => Read<number>;
  readonly deleteExpiredValues: (now: number) => Read<number>;
  /** Deletes the receipts of intents that were made before the time and no longer exist. */
  readonly deleteOrphanReceipts: (before: number) => Read<void>;
}

export type QueriesService = SearchQueries & HealthQueries & RetentionQueries;

/** What `Admin` needs of a store beyond reading and writing single records. Sends and turns never use it. */
export class Queries extends Context.Tag("waybill/Queries")<Queries, QueriesService>() {}
