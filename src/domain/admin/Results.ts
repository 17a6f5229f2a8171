// The results of the Admin service. All are plain JSON.

import * as Schema from "effect/Schema";
import { AccountState, AccountStatus } from "../AccountStatus.js";
import { Pairing } from "../access/Pairing.js";
import { HistoryEntry } from "../History.js";
import { Finding } from "./Finding.js";
import { QuarantinedRow } from "./QuarantinedRow.js";
import { EventView, IntentDetail } from "./Views.js";

const { optional } = Schema;
const Names = Schema.Array(Schema.String);

export interface Page<Item> {
  readonly items: ReadonlyArray<Item>;
  /** The cursor of the next page, where there is one. */
  readonly next?: string;
}

const PageOf = <A>(item: Schema.Schema<A>): Schema.Schema<Page<A>> =>
  Schema.Struct({ items: Schema.Array(item), next: optional(Schema.String) });

export const IntentPage = PageOf(IntentDetail);
export const EventPage = PageOf(EventView);

export const Bulk = Schema.Struct({
  changed: Schema.Number,
  refused: Schema.Array(Schema.Struct({ id: Schema.String, message: Schema.String })),
  /** Ask again with this cursor until there is none. */
  next: optional(Schema.String),
}).annotations({ identifier: "Bulk" });
export type Bulk = typeof Bulk.Type;

const BacklogFields = {
  waiting: Schema.Number,
  held: Schema.Number,
  failed: Schema.Number,
  /** The first of those that are waiting. */
  oldest: optional(Schema.Struct({ id: Schema.String, createdAt: Schema.Number, updatedAt: Schema.Number })),
};

export const Backlog = Schema.Struct({
  sends: Schema.Struct({
    ...BacklogFields,
    scheduled: Schema.Number,
    expired: Schema.Number,
    /** Those of the failed ones whose recipient has blocked the bot. */
    blocked: Schema.Number,
  }),
  events: Schema.Struct({ ...BacklogFields, dead: Schema.Number }),
});
export type Backlog = typeof Backlog.Type;

export const NO_BACKLOG: Backlog = {
  sends: { waiting: 0, scheduled: 0, held: 0, failed: 0, expired: 0, blocked: 0 },
  events: { waiting: 0, held: 0, failed: 0, dead: 0 },
};

export const AccountHealth = Schema.Struct({
  ...AccountStatus.fields,
  /** `stopped` while the gateway is down, and `removed` for one that has left work behind and is not configured.
   * `idle` for one of very many stored accounts that has not been used since the start. */
  state: Schema.Literal(...AccountState.literals, "stopped", "removed", "idle"),
  channel: optional(Schema.String),
  since: optional(Schema.Number),
  guarantee: optional(Schema.String),
  ...Backlog.fields,
}).annotations({ identifier: "AccountHealth" });
export type AccountHealth = typeof AccountHealth.Type;

export const Status = Schema.Struct({
  /** There are no problems. */
  ok: Schema.Boolean,
  running: Schema.Boolean,
  now: Schema.Number,
  problems: Schema.Array(
    Schema.Struct({
      ...Finding.pick("kind", "account", "cause", "remedy").fields,
      /** What is wrong, with its cause and its remedy. */
      message: Schema.String,
    }),
  ),
  /** What may be harmless, and is about no one account. */
  warnings: optional(Schema.Array(Schema.String)),
  accounts: Schema.Array(AccountHealth),
}).annotations({ identifier: "Status" });
export type Status = typeof Status.Type;

/** A record counts in the step in which it was accepted or received, whenever it ended. */
export const Point = Schema.Struct({
  at: Schema.Number,
  received: Schema.Number,
  accepted: Schema.Number,
  /** Of those accepted. */
  failed: Schema.Number,
  /** From acceptance to the last receipt. Scheduled sends are left out. */
  delayMs: optional(Schema.Struct({ p50: Schema.Number, p95: Schema.Number })),
});
export type Point = typeof Point.Type;

export const Series = Schema.Struct({ stepMs: Schema.Number, points: Schema.Array(Point) });
export type Series = typeof Series.Type;

export const Story = Schema.Struct({
  events: Schema.Array(EventView),
  intents: Schema.Array(IntentDetail),
  /** Every step of those records, in order. `of` is the record's id. A tool step or a question can have a `body`. */
  timeline: Schema.Array(Schema.Struct({ of: Schema.String, ...HistoryEntry.fields, body: optional(Schema.String) })),
}).annotations({ identifier: "Story" });
export type Story = typeof Story.Type;

export const Stories = Schema.Struct({
  stories: Schema.Array(Story),
  /** More messages have this id. `account` and `to` narrow the search. */
  more: optional(Schema.Boolean),
});
export type Stories = typeof Stories.Type;

export const Pause = Schema.Struct({ id: Schema.String, paused: Schema.Boolean });
export type Pause = typeof Pause.Type;

export const PairingList = Schema.Struct({ items: Schema.Array(Pairing) });
export type PairingList = typeof PairingList.Type;

export const QuarantineList = Schema.Struct({ items: Schema.Array(QuarantinedRow) });
export type QuarantineList = typeof QuarantineList.Type;

export const Resolved = Schema.Struct({ id: Schema.String });
export type Resolved = typeof Resolved.Type;

export const Pruned = Schema.Struct({
  intents: Schema.Number,
  events: Schema.Number,
  transcripts: Schema.Number,
  values: Schema.Number,
  attachments: Schema.Number,
  /** It stopped at its limit: ask again for the rest. */
  more: Schema.Boolean,
});
export type Pruned = typeof Pruned.Type;

export const BackupMade = Schema.Struct({
  path: Schema.String,
  files: Schema.Number,
  bytes: Schema.Number,
  /** The ids of the keys that its secrets are encrypted under. The backup does not hold them. */
  secretKeyIds: Names,
});
export type BackupMade = typeof BackupMade.Type;

export const Reloaded = Schema.Struct({
  started: Names,
  restarted: Names,
  stopped: Names,
  /** Keys that were changed, and are read only at a start. */
  needsRestart: Names,
});
export type Reloaded = typeof Reloaded.Type;

export const Check = Schema.Struct({
  subject: Schema.String,
  result: Schema.Literal("ok", "warning", "failed"),
  message: Schema.String,
  remedy: optional(Schema.String),
}).annotations({ identifier: "Check" });
export type Check = typeof Check.Type;

export const Diagnosis = Schema.Struct({ ok: Schema.Boolean, checks: Schema.Array(Check) });
export type Diagnosis = typeof Diagnosis.Type;
