// A whole store in plain Maps. It scans where a database would use an index, and never prunes.
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Schema from "effect/Schema";
import {
  type Change,
  type Changes,
  type CommitResult,
  Conflict,
  type DurableSendIntent,
  type InboxRecord,
  isQueued,
  isWork,
  type LaneIndex,
  MemoryBlobs,
  type ReceiptEntry,
  type Storage,
  type StorageDriverService,
  StoreError,
  storageFromDriver,
  type TranscriptEntry,
  type ValueKey,
} from "waybill";

interface Queued {
  readonly accountId: string;
  readonly conversation: string;
}

interface Value extends ValueKey {
  readonly value: unknown;
  readonly expiresAt?: number;
}

const keyOf = (...parts: ReadonlyArray<string | number>): string => JSON.stringify(parts);
const sortedUnique = (names: ReadonlyArray<string>): Array<string> => [...new Set(names)].sort();
const isLive = ({ expiresAt = Infinity }: Value, now: number): boolean => expiresAt > now;

const inConversation = <R extends Queued>(records: Iterable<R>, accountId: string, conversation: string): Array<R> =>
  [...records].filter((record) => record.accountId === accountId && record.conversation === conversation);

const laneIndex = <R extends Queued>(queued: () => ReadonlyArray<R>): LaneIndex<R> => ({
  accountsWithWork: Effect.sync(() => sortedUnique(queued().map(({ accountId }) => accountId))),
  conversationsWithWork: (accountId, after, limit) =>
    Effect.sync(() => {
      const later = queued().filter((record) => record.accountId === accountId && record.conversation > after);
      return sortedUnique(later.map(({ conversation }) => conversation)).slice(0, limit);
    }),
  waiting: (accountId, conversation, limit) =>
    Effect.sync(() => inConversation(queued(), accountId, conversation).slice(0, limit)),
});

export const makeMapDriver = (): StorageDriverService => {
  // A Map iterates in insertion order, which serves as the order of each queue.
  const intents = new Map<string, DurableSendIntent>();
  const events = new Map<string, InboxRecord>();
  const intentIdsByKey = new Map<string, string>();
  const eventIdsByKey = new Map<string, string>();
  const receipts = new Map<string, ReceiptEntry>();
  const sessions = new Map<string, ReadonlyArray<ReadonlyArray<TranscriptEntry>>>();
  const values = new Map<string, Value>();
  const epochs = new Map<string, number>();
  const paused = new Set<string>();

  const queuedIntents = (): Array<DurableSendIntent> => [...intents.values()].filter(isQueued);
  const queuedEvents = (): Array<InboxRecord> => [...events.values()].filter(isWork);

  const conflicts = (change: Change): boolean => {
    switch (change._tag) {
      case "InsertIntent": {
        const { id, idempotencyKey } = change.intent;
        return intents.has(id) || (idempotencyKey !== undefined && intentIdsByKey.has(idempotencyKey));
      }
      case "UpdateIntent":
        return intents.get(change.before.id)?.version !== change.before.version;
      case "UpdateEvent":
        return events.get(change.before.id)?.version !== change.before.version;
      case "ClaimValue": {
        const stored = values.get(keyOf(change.scope, change.key));
        return stored !== undefined && isLive(stored, change.now);
      }
      case "Fence":
        return epochs.get(change.accountId) !== change.epoch;
      default:
        return false;
    }
  };

  const claimIfFirst = <R extends Queued>(record: R, claimed: R | undefined, queued: () => Array<R>): R =>
    claimed && inConversation(queued(), record.accountId, record.conversation).length === 0 ? claimed : record;

  /** Returns the record if it inserted one. */
  const apply = (change: Change): DurableSendIntent | InboxRecord | undefined => {
    switch (change._tag) {
      case "InsertIntent": {
        const intent = claimIfFirst(change.intent, change.claimed, queuedIntents);
        intents.set(intent.id, intent);
        if (intent.idempotencyKey !== undefined) intentIdsByKey.set(intent.idempotencyKey, intent.id);
        return intent;
      }
      case "UpdateIntent":
        if (isQueued(change.after) && !isQueued(change.before)) intents.delete(change.after.id);
        return void intents.set(change.after.id, change.after);
      case "RecordReceipt": {
        const { platformMessageId, intentId, index } = change.entry;
        return void receipts.set(keyOf(platformMessageId, intentId, index), change.entry);
      }
      case "InsertEvent": {
        const key = keyOf(change.record.accountId, change.record.identity, change.record.key);
        if (eventIdsByKey.has(key)) return undefined;
        const event = claimIfFirst(change.record, change.claimed, queuedEvents);
        events.set(event.id, event);
        eventIdsByKey.set(key, event.id);
        return event;
      }
      case "UpdateEvent":
        return void events.set(change.after.id, change.after);
      case "ConsumeHistory": {
        const all = inConversation(events.values(), change.through.accountId, change.through.conversation);
        for (const event of all.slice(0, all.findIndex(({ id }) => id === change.through.id) + 1)) {
          if (event.status === "context")
            events.set(event.id, { ...event, status: change.through.status, version: event.version + 1 });
        }
        return undefined;
      }
      case "AppendTranscript": {
        const turns = [...(sessions.get(change.sessionKey) ?? []), change.entries];
        return void sessions.set(change.sessionKey, turns.slice(Math.max(0, turns.length - change.keep)));
      }
      case "ClearTranscript":
        return void sessions.delete(change.sessionKey);
      case "PutValue":
      case "ClaimValue":
        return void values.set(keyOf(change.scope, change.key), change);
      case "RemoveValue":
        return void values.delete(keyOf(change.scope, change.key));
      case "Fence":
        return undefined;
    }
  };

  /** It is atomic because it checks every condition first, and never yields. */
  const commit = (changes: Changes): Effect.Effect<CommitResult, Conflict> =>
    Effect.suspend(() => {
      const conflict = changes.find(conflicts);
      if (conflict) return Effect.fail(new Conflict({ change: conflict._tag }));
      const inserted = changes.flatMap((change) => apply(change) ?? []);
      return Effect.succeed(new Map(inserted.map(({ id, status }) => [id, status])));
    });

  const decode = <A, I>(schema: Schema.Schema<A, I>, { scope, value }: Value): Effect.Effect<A, StoreError> =>
    Effect.mapError(
      Schema.decodeUnknown(schema)(value ?? null),
      () => new StoreError({ message: `A value in ${scope} cannot be read` }),
    );
  const dueAt = ({ sendAt, expiresAt }: DurableSendIntent): number => sendAt ?? expiresAt;

  return {
    commit,
    intents: {
      ...laneIndex(queuedIntents),
      get: (id) => Effect.sync(() => intents.get(id)),
      findByKey: (key) => Effect.sync(() => intents.get(intentIdsByKey.get(key) ?? "")),
      due: (now, limit) =>
        Effect.sync(() =>
          [...intents.values()]
            .filter((intent) => intent.status === "pending" && !intent.held && dueAt(intent) <= now)
            .sort((a, b) => dueAt(a) - dueAt(b))
            .slice(0, limit),
        ),
    },
    receipts: {
      find: (query) =>
        Effect.sync(() =>
          [...receipts.values()]
            .filter((entry) =>
              (["platformMessageId", "channel", "accountId", "targetId"] as const).every(
                (field) => query[field] === undefined || query[field] === entry[field],
              ),
            )
            .sort((a, b) => (a.intentId < b.intentId ? 1 : -1))
            .slice(0, 100),
        ),
    },
    inbox: {
      ...laneIndex(queuedEvents),
      get: (id) => Effect.sync(() => events.get(id)),
      findByKey: (...key) => Effect.sync(() => events.get(eventIdsByKey.get(keyOf(...key)) ?? "")),
      pendingStop: (accountId, conversation) =>
        Effect.sync(() => inConversation(queuedEvents(), accountId, conversation).find((e) => e.command === "stop")),
      history: (accountId, conversation, limit) =>
        Effect.sync(() => {
          const all = inConversation(events.values(), accountId, conversation).filter((e) => e.status === "context");
          return all.slice(Math.max(0, all.length - limit));
        }),
    },
    sessions: { transcript: (sessionKey) => Effect.sync(() => sessions.get(sessionKey)?.flat() ?? []) },
    values: {
      get: ({ scope, key }, schema) =>
        Effect.flatMap(Clock.currentTimeMillis, (now) => {
          const stored = values.get(keyOf(scope, key));
          return stored && isLive(stored, now) ? decode(schema, stored) : Effect.succeed(undefined);
        }),
      list: (scope, schema, limit, { after, before, descending } = {}) =>
        Effect.flatMap(Clock.currentTimeMillis, (now) => {
          const live = [...values.values()]
            .filter((stored) => stored.scope === scope && isLive(stored, now))
            .filter(({ key }) => (after === undefined || key > after) && (before === undefined || key < before))
            .sort((a, b) => (a.key < b.key ? -1 : 1));
          return Effect.forEach((descending ? live.reverse() : live).slice(0, limit), (stored) =>
            Effect.map(decode(schema, stored), (value) => ({ scope, key: stored.key, value })),
          );
        }),
    },
    accounts: {
      takeOver: (accountId) =>
        Effect.sync(() => {
          const epoch = (epochs.get(accountId) ?? 0) + 1;
          epochs.set(accountId, epoch);
          return epoch;
        }),
      setPaused: (accountId, pause) => Effect.sync(() => (pause ? paused.add(accountId) : paused.delete(accountId))),
      paused: Effect.sync(() => [...paused]),
    },
  };
};

export const MapStorage: Layer.Layer<Storage> = Layer.merge(storageFromDriver(Effect.sync(makeMapDriver)), MemoryBlobs);
