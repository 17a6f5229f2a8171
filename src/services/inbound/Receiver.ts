// Takes a channel's events, stores them with their cursor in one commit, and says when they may be acknowledged.

import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import type { ReceiveAckPolicy } from "../../domain/inbox/Inbound.js";
import { received, transitionOrThrow } from "../../domain/inbox/InboxMachine.js";
import { hasMessage, type InboxRecord, isWork } from "../../domain/inbox/InboxRecord.js";
import { continues } from "../../domain/inbox/Merging.js";
import type { Account } from "../account/Account.js";
import { indexSavedFiles } from "../account/ChannelCopies.js";
import { platformIdOf } from "../account/Identity.js";
import type { OriginCodec } from "../account/OriginCodec.js";
import type { SendQueue } from "../outbound/SendQueue.js";
import type { Placement } from "../ports/Placement.js";
import type { AckPoints, Receiver, StoredMessage } from "../ports/Receive.js";
import type { Change, Changes } from "../ports/store/Change.js";
import { type Arrival, Inbox } from "../ports/store/Inbox.js";
import type { Storage } from "../ports/store/Storage.js";
import { type Conflict, type StoreError, UnstorableRecord } from "../ports/store/StoreError.js";
import { validateChanges } from "../ports/store/ValidateChange.js";
import { Values } from "../ports/store/Values.js";
import { valueTable } from "../ports/store/ValueTable.js";
import { Events } from "../runtime/Events.js";
import { afterExit } from "../runtime/Finally.js";
import { uninterruptibleMask } from "../runtime/Regions.js";
import type { AccountDirectory } from "../turn/people/Directory.js";
import type { TurnQueue } from "../turn/TurnQueue.js";
import { makeAwaitTurn, type TurnMilestone } from "./AckPoints.js";
import { type ClassifiedEvent, makeAdmission } from "./Admission.js";
import { splitDeletion } from "./EditsAndDeletions.js";
import { mayHaveErasedKeys, unlessErased } from "./ErasedKeys.js";
import { makeEventBuffer } from "./EventBuffer.js";

interface Batch {
  readonly events: ReadonlyArray<ClassifiedEvent>;
  readonly cursor: string | undefined;
}

/** Each account's position in its platform's events, keyed by its identity there. */
const ReceiveCursors = valueTable("cursor", Schema.String);

const MAX_ADMISSIONS = 50;
const STORED_PAGE = 500;

const responsesTo = ({ events }: Batch): AckPoints["responses"] =>
  events.some(({ response }) => response)
    ? new Map(events.flatMap(({ event, response }) => (response ? [[event.key, response] as const] : [])))
    : undefined;

const MILESTONES: Partial<Record<ReceiveAckPolicy, TurnMilestone>> = {
  after_agent_dispatch: "dispatched",
  after_durable_send: "completed",
};

const acksBeforeStorage = (policy: ReceiveAckPolicy): boolean => policy === "immediate" || policy === "manual";

/** Whether a later record of the batch belongs in this one's turn, or amends it. */
const isIncomplete = (record: InboxRecord, batch: ReadonlyArray<InboxRecord>): boolean =>
  hasMessage(record) &&
  batch.some(
    (other) =>
      other.id > record.id &&
      other.conversation === record.conversation &&
      (hasMessage(other) ? continues(record, other) : other.amendment !== undefined),
  );

/** A record that the store cannot hold is replaced by one with its key and the cause, so it blocks no other event. */
const storableForm = (record: InboxRecord): Effect.Effect<InboxRecord> => {
  const reason = validateChanges([{ _tag: "InsertEvent", record }])?.message;
  if (reason === undefined) return Effect.succeed(record);
  const { id, accountId, identity, conversation, key, messageId, receivedAt } = record;
  const dropped = received({ id, accountId, identity, conversation, key, messageId, reason }, "dropped", receivedAt);
  return Effect.as(Effect.logWarning(`An event was skipped: ${reason}`), dropped);
};

export interface Receivers {
  /** The receiver for the account's present identity. */
  readonly receiverNow: () => Receiver;
  /** Whether acknowledged events are still waiting for the store. */
  readonly hasUnstored: () => boolean;
}

export const makeReceivers = Effect.fnUntraced(function* (
  account: Account,
  sendQueue: SendQueue,
  turns: TurnQueue,
): Effect.fn.Return<Receivers, never, Storage | Events | Placement | OriginCodec | AccountDirectory | Scope.Scope> {
  const { connection, identity } = account;
  const [inbox, values, bus] = [yield* Inbox, yield* Values, yield* Events];
  const admission = yield* makeAdmission(account, sendQueue);
  const awaitTurn = yield* makeAwaitTurn(account);
  const cursors = ReceiveCursors.partition(account.id);

  /** A message for an idle conversation is stored already claimed, which saves its turn a commit. */
  const arrivalOf = (record: InboxRecord, mayClaim: () => boolean): Arrival => {
    const reserved = isWork(record) && turns.enter(record.conversation, () => mayClaim() && turns.startsAtOnce(record));
    const claim = { type: "claimed", onArrival: true } as const;
    return { record, claimed: reserved ? transitionOrThrow(record, claim, record.receivedAt) : undefined };
  };

  const insert = (
    records: ReadonlyArray<InboxRecord>,
    inSameCommit: Changes,
    mayClaim: boolean,
  ): Effect.Effect<void, StoreError | Conflict> =>
    uninterruptibleMask(() => {
      const arrivals = records.map((record) => arrivalOf(record, () => mayClaim && !isIncomplete(record, records)));
      const fenced = arrivals.some(({ claimed }) => claimed);
      const changes = fenced ? inSameCommit.concat(connection.fence()) : inSameCommit;
      return Effect.catchIf(
        afterExit(inbox.record(arrivals, changes), (exit) => {
          for (const [index, { record, claimed }] of arrivals.entries()) {
            const stored = Exit.isSuccess(exit) ? exit.value[index] : undefined;
            if (stored) bus.publish({ type: "inbox", record: stored });
            if (isWork(record))
              turns.leave(record.conversation, claimed !== undefined, stored === claimed ? claimed : undefined);
          }
        }),
        (error) => fenced && error._tag === "Conflict" && error.change === "Fence",
        // A node that has lost the account still stores the events, and leaves their turns to the new owner.
        () => Effect.zipRight(connection.deposed, insert(records, inSameCommit, false)),
      );
    });

  const admitAndInsert = Effect.fnUntraced(function* ({
    events,
    cursor,
  }: Batch): Effect.fn.Return<void, StoreError | Conflict> {
    if (events.length === 0 && cursor === undefined) return;
    const inSameCommit: Array<Change> = cursor === undefined ? [] : [cursors.put(identity.binding(), cursor)];
    const records: Array<InboxRecord> = [];
    for (const given of events) {
      const classified = mayHaveErasedKeys(values, account.id)
        ? yield* unlessErased({ values, inbox }, account, given)
        : given;
      const record = yield* admission.admit(classified, inSameCommit, records);
      records.push(record);
      const { event } = classified;
      if ("savedFiles" in event && event.savedFiles) inSameCommit.push(...indexSavedFiles(record, event.savedFiles));
    }
    yield* Effect.catchIf(
      insert(records, inSameCommit, true),
      (error) => error instanceof UnstorableRecord,
      () => Effect.flatMap(Effect.forEach(records, storableForm), (kept) => insert(kept, inSameCommit, true)),
    );
    for (const change of inSameCommit) if (change._tag === "InsertIntent") sendQueue.inserted(change.intent);
    if (records.length > 0) connection.noteReceive();
  });

  /** A claim conflicts when another batch has just taken the same step, such as the other half of a double click. */
  const admitAgainOnConflict = (batch: Batch, attempt = 1): Effect.Effect<void, StoreError> =>
    Effect.catchTag(admitAndInsert(batch), "Conflict", (conflict) =>
      conflict.change === "ClaimValue" && attempt < MAX_ADMISSIONS
        ? admitAgainOnConflict(batch, attempt + 1)
        : Effect.die(conflict),
    );

  const record = (batch: Batch): Effect.Effect<void, StoreError> =>
    account.tracing.span("receive", { account: account.id, events: batch.events.length }, admitAgainOnConflict(batch));

  const buffer = yield* makeEventBuffer(account.id, record);

  const awaitTurns = (
    { events }: Batch,
    milestoneOf: (event: ClassifiedEvent) => TurnMilestone | undefined,
  ): Effect.Effect<void, StoreError> =>
    Effect.forEach(
      events,
      (classified) => {
        const milestone = milestoneOf(classified);
        return milestone ? awaitTurn(classified.event.key, milestone) : Effect.void;
      },
      { discard: true },
    );

  const ackPoints = (batch: Batch, recorded: Effect.Effect<void>): AckPoints => ({
    recorded,
    responses: responsesTo(batch),
    dispatched: Effect.flatMap(recorded, () => awaitTurns(batch, () => "dispatched")),
    completed: Effect.flatMap(recorded, () => awaitTurns(batch, () => "completed")),
  });

  const recordLater = (batch: Batch): Effect.Effect<AckPoints, StoreError> =>
    Effect.map(buffer.add(batch), (recorded) => ackPoints(batch, recorded));

  const accept: Receiver["accept"] = Effect.fnUntraced(function* (incoming, cursor) {
    const events: Array<ClassifiedEvent> = [];
    for (const given of incoming) {
      const classified = yield* admission.classify(given);
      if (classified.event.kind !== "delete") events.push(classified);
      else for (const event of splitDeletion(classified.event)) events.push({ ...classified, event });
    }
    const batch = { events, cursor };
    // A shared cursor moves as soon as its events are stored, so that no turn holds up the whole account.
    const hasCursor = cursor !== undefined;
    const ackFirst = !hasCursor && events.length > 0 && events.every(({ ack }) => acksBeforeStorage(ack));
    const neverRedelivered = connection.capabilities().receive?.lossWindow !== undefined;
    if (ackFirst || (neverRedelivered && !buffer.isEmpty())) return yield* recordLater(batch);
    // Earlier events that are still in the buffer must be stored first.
    if (!buffer.isEmpty()) yield* buffer.flushed;

    const failure = yield* Effect.match(record(batch), { onFailure: (error) => error, onSuccess: () => undefined });
    if (failure) return yield* neverRedelivered ? recordLater(batch) : failure;
    const waits = events.some(({ ack }) => ack in MILESTONES);
    if (waits && !hasCursor && !events.some(({ eventClass }) => eventClass?.requiresImmediateAck)) {
      yield* awaitTurns(batch, ({ ack }) => MILESTONES[ack]);
    }
    return ackPoints(batch, Effect.void);
  });

  const storedBetween: Receiver["storedBetween"] = Effect.fnUntraced(function* (from, last) {
    const found = new Map<string, StoredMessage>();
    for (let to: string | undefined = last; to !== undefined && inbox.findByKeyRange; ) {
      const range = { from, to, limit: STORED_PAGE };
      const page: ReadonlyArray<InboxRecord> = yield* inbox.findByKeyRange(account.id, identity.binding(), range);
      for (const { key, message } of page.toReversed()) {
        // A press has the id of the message that holds its button.
        if (!message || message.press || message.choice) continue;
        const { id, target, sender, attachments, replyContext } = message;
        found.set(key, { id, target, sender, attachments, replyContext });
      }
      // A page has the last events of its range, so the next one ends where this one begins.
      const first: string | undefined = page[0]?.key;
      to = first === to ? undefined : first;
    }
    return [...found.values()].reverse();
  });

  const cursor = Effect.suspend(() => cursors.get(values, identity.binding()));
  return {
    receiverNow: () => ({ accept, cursor, storedBetween, identity: platformIdOf(identity.binding()) }),
    hasUnstored: () => !buffer.isEmpty(),
  };
});
