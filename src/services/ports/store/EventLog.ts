import * as Context from "effect/Context";
import * as Data from "effect/Data";
import type * as Effect from "effect/Effect";
import type { AccountStatus } from "../../../domain/AccountStatus.js";
import type { AuditEntry } from "../../../domain/admin/AuditEntry.js";
import type { EventView, IntentDetail } from "../../../domain/admin/Views.js";
import type { StoreError } from "./StoreError.js";

/** A record as it stood after a change. It never holds a message's body. */
export type LogEvent =
  | { readonly type: "intent"; readonly data: IntentDetail }
  | { readonly type: "inbox"; readonly data: EventView }
  | { readonly type: "account"; readonly data: AccountStatus }
  | { readonly type: "audit"; readonly data: AuditEntry };

/** `id` is also the cursor from which to read the events after this one. */
export type LoggedEvent = LogEvent & { readonly id: string };

export interface LogPage {
  /** Oldest first. */
  readonly events: ReadonlyArray<LoggedEvent>;
  /** Where the next read starts. It is the same as the cursor that was given when there is nothing newer. */
  readonly cursor: string;
}

/** Events after this cursor were pruned, or the cursor is from another store. */
export class CursorExpired extends Data.TaggedError("CursorExpired")<{ readonly message: string }> {}

export class InvalidCursor extends Data.TaggedError("InvalidCursor")<{ readonly message: string }> {}

export type LogReadError = CursorExpired | InvalidCursor | StoreError;

/** A change to the whole gateway has none. */
export const accountOf = (event: LogEvent): string | undefined =>
  event.type === "account" ? event.data.id : event.data.account;

/** The store logs each change to a send or an inbound event in the commit that makes it. */
export interface EventLogService {
  /** A page of bounded size. No event can appear later at a place that a read has passed. */
  readonly read: (cursor: string) => Effect.Effect<LogPage, LogReadError>;
  /** The cursor before the oldest event that is still kept. */
  readonly oldest: Effect.Effect<string, StoreError>;
  /** The cursor after the newest event. */
  readonly latest: Effect.Effect<string, StoreError>;
  /** For an event that has no commit of its own, such as an account's new state. */
  readonly append: (events: ReadonlyArray<LogEvent>) => Effect.Effect<void, StoreError>;
  /** For a restored store, which lacks its original's later events: their ids are never used, and are `CursorExpired`. */
  readonly skipLostIds: Effect.Effect<void, StoreError>;
  /** Deletes the events that were logged before this time. */
  readonly prune: (before: number) => Effect.Effect<void, StoreError>;
}

export class EventLog extends Context.Tag("waybill/EventLog")<EventLog, EventLogService>() {}
