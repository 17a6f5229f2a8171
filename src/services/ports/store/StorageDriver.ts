import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import type * as Scope from "effect/Scope";
import { AccountStore, type AccountStoreService } from "./AccountStore.js";
import type { Blobs } from "./Blobs.js";
import type { Change, Changes } from "./Change.js";
import { Inbox, type InboxService } from "./Inbox.js";
import { IntentStore, type IntentStoreService, type SendLaneIndex } from "./IntentStore.js";
import { ReceiptStore, type ReceiptStoreService } from "./ReceiptStore.js";
import { Sessions, type SessionsService } from "./Sessions.js";
import type { Storage } from "./Storage.js";
import type { Conflict, StoreError } from "./StoreError.js";
import { validateChanges } from "./ValidateChange.js";
import { Values, type ValuesService } from "./Values.js";

/** The status that each inserted intent and event was stored with, by id. A duplicate event is left out. */
export type CommitResult = ReadonlyMap<string, unknown>;

/** What a database must implement: one atomic write, and the reads. The store services are derived from it. */
export interface StorageDriverService {
  /** Applies all of the changes or none, and succeeds only once they are durable. */
  readonly commit: (changes: Changes) => Effect.Effect<CommitResult, StoreError | Conflict>;
  readonly intents: Omit<IntentStoreService, "insert" | "update" | keyof SendLaneIndex> & Partial<SendLaneIndex>;
  readonly receipts: Omit<ReceiptStoreService, "record">;
  readonly inbox: Omit<InboxService, "record" | "update">;
  readonly sessions: Omit<SessionsService, "append" | "clear">;
  readonly values: Omit<ValuesService, "put" | "remove" | "commit">;
  readonly accounts: AccountStoreService;
}

export class StorageDriver extends Context.Tag("waybill/StorageDriver")<StorageDriver, StorageDriverService>() {}

/** Attachments are written before their intent and not in its commit, so `Blobs` is provided separately. */
export type DriverServices = Exclude<Storage, Blobs> | StorageDriver;

const intentStore = ({ intents, commit }: StorageDriverService): IntentStoreService => ({
  front: (accountId, conversation, limit) =>
    Effect.map(intents.waiting(accountId, conversation, limit), (found) => ({ intents: found })),
  // Each lane learns its real priority from the intents that it reads.
  conversationsAt: (accountId, priority, after, limit) =>
    priority === "low" ? intents.conversationsWithWork(accountId, after, limit) : Effect.succeed([]),
  highestPriority: () => Effect.succeed("low"),
  ...intents,
  insert: (intent, claimed, inSameCommit) =>
    Effect.map(commit([{ _tag: "InsertIntent", intent, claimed }, ...inSameCommit]), (stored) =>
      claimed && stored.get(intent.id) === claimed.status ? claimed : intent,
    ),
  update: (before, after, inSameCommit) => commit([{ _tag: "UpdateIntent", before, after }, ...inSameCommit]),
});

const inboxStore = ({ inbox, commit }: StorageDriverService): InboxService => ({
  ...inbox,
  record: (arrivals, inSameCommit) => {
    const inserts = arrivals.map(({ record, claimed }): Change => ({ _tag: "InsertEvent", record, claimed }));
    return Effect.map(commit([...inserts, ...inSameCommit]), (stored) =>
      arrivals.map(({ record, claimed }) => {
        if (!stored.has(record.id)) return undefined;
        return claimed && stored.get(record.id) === claimed.status ? claimed : record;
      }),
    );
  },
  update: (before, after, inSameCommit) => commit([{ _tag: "UpdateEvent", before, after }, ...inSameCommit]),
});

const valueStore = ({ values, commit }: StorageDriverService): ValuesService => {
  const unconditional = (change: Change): Effect.Effect<void, StoreError> =>
    Effect.catchTag(commit([change]), "Conflict", Effect.die);
  return {
    ...values,
    put: (at, value, expiresAt) => unconditional({ _tag: "PutValue", ...at, value, expiresAt }),
    remove: (at) => unconditional({ _tag: "RemoveValue", ...at }),
    commit,
  };
};

const validating = (driver: StorageDriverService): StorageDriverService => ({
  ...driver,
  commit: (changes) => Effect.suspend(() => validateChanges(changes) ?? driver.commit(changes)),
});

export const storageServices = (unvalidated: StorageDriverService): Context.Context<DriverServices> => {
  const driver = validating(unvalidated);
  return Context.make(StorageDriver, unvalidated).pipe(
    Context.add(IntentStore, intentStore(driver)),
    Context.add(ReceiptStore, { ...driver.receipts, record: (entry) => ({ _tag: "RecordReceipt", entry }) }),
    Context.add(Inbox, inboxStore(driver)),
    Context.add(Sessions, {
      ...driver.sessions,
      append: (sessionKey, entries, keep, now) => ({ _tag: "AppendTranscript", sessionKey, entries, keep, now }),
      clear: (sessionKey) => ({ _tag: "ClearTranscript", sessionKey }),
    }),
    Context.add(Values, valueStore(driver)),
    Context.add(AccountStore, driver.accounts),
  );
};

/** The store services on a driver of your own. `open` may acquire resources, and may wrap another `StorageDriver`. */
export const storageFromDriver = <E, R>(
  open: Effect.Effect<StorageDriverService, E, R>,
): Layer.Layer<DriverServices, E, Exclude<R, Scope.Scope>> => Layer.scopedContext(Effect.map(open, storageServices));
