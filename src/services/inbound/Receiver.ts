// When a platform may be told that its events are safe: the five ack policies.
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { InboundEvent } from "../../domain/inbox/Inbound.js";
import { type InboxRecord, isWork } from "../../domain/inbox/InboxRecord.js";
import type { Account } from "../account/Account.js";
import { platformIdOf } from "../account/Identity.js";
import type { OriginCodec } from "../account/OriginCodec.js";
import type { SendQueue } from "../outbound/SendQueue.js";
import type { AckPoints, Receiver } from "../ports/Receive.js";
import { Inbox } from "../ports/store/Inbox.js";
import type { Storage } from "../ports/store/Storage.js";
import { StoreError } from "../ports/store/StoreError.js";
import { Values } from "../ports/store/Values.js";
import { Events } from "../runtime/Events.js";
import type { Lanes } from "../runtime/Lanes.js";
import { untilStored } from "../runtime/Retry.js";
import { makeRecordEvents, ReceiveCursors } from "./RecordEvents.js";

interface Buffered {
  readonly events: ReadonlyArray<InboundEvent>;
  readonly cursor: string | undefined;
  readonly recorded: Deferred.Deferred<void>;
}

const MAX_BUFFERED_EVENTS = 10_000;

/** Gives the receiver for the account's present identity. */
export const makeReceivers = Effect.fnUntraced(function* (
  account: Account,
  sendQueue: SendQueue,
  turns: Lanes<InboxRecord>,
): Effect.fn.Return<() => Receiver, never, Storage | Events | OriginCodec | Scope.Scope> {
  const inbox = yield* Inbox;
  const values = yield* Values;
  const bus = yield* Events;
  const scope = yield* Effect.scope;
  const record = yield* makeRecordEvents(account, sendQueue, turns);
  const policy = account.settings.ack ?? account.adapter.receive?.ackPolicy ?? "after_receive_record";
  const buffer: Array<Buffered> = [];
  let bufferedEvents = 0;

  const flush = Effect.gen(function* () {
    for (let next = buffer[0]; next; next = buffer[0]) {
      yield* untilStored(record(next.events, next.cursor));
      Deferred.unsafeDone(next.recorded, Effect.void);
      bufferedEvents -= next.events.length;
      buffer.shift();
    }
  });

  // One last try, since these were acknowledged and will not come again.
  yield* Effect.addFinalizer(() =>
    Effect.ignore(Effect.forEach(buffer, ({ events, cursor }) => record(events, cursor))),
  );

  /** Keeps events in order until the store takes them, and gives the wait for that. */
  const recordLater = (
    events: ReadonlyArray<InboundEvent>,
    cursor: string | undefined,
  ): Effect.Effect<Effect.Effect<void>, StoreError> =>
    Effect.gen(function* () {
      if (Math.max(bufferedEvents + events.length, buffer.length) > MAX_BUFFERED_EVENTS) {
        return yield* new StoreError({ message: `${MAX_BUFFERED_EVENTS} events are waiting for the store already` });
      }
      const recorded = yield* Deferred.make<void>();
      bufferedEvents += events.length;
      if (buffer.push({ events, cursor, recorded }) === 1) yield* Effect.forkIn(Effect.interruptible(flush), scope);
      return Deferred.await(recorded);
    }).pipe(Effect.uninterruptible);

  const until = Effect.fnUntraced(function* (
    events: ReadonlyArray<InboundEvent>,
    reached: (record: InboxRecord) => boolean,
  ): Effect.fn.Return<void, StoreError> {
    const pick = (found: InboxRecord | undefined): true | undefined =>
      found === undefined || reached(found) ? true : undefined;
    for (const { key } of events) {
      const stored = yield* inbox.findByKey(account.id, account.identity.binding(), key);
      if (stored === undefined || reached(stored)) continue;
      yield* bus.waitFor(
        stored.id,
        (event) => (event.type === "inbox" ? pick(event.record) : undefined),
        Effect.map(inbox.get(stored.id), pick),
      );
    }
  });

  const ackPoints = (events: ReadonlyArray<InboundEvent>, recorded: Effect.Effect<void>): AckPoints => ({
    recorded,
    dispatched: Effect.flatMap(recorded, () => until(events, (stored) => stored.attempts > 0 || !isWork(stored))),
    completed: Effect.flatMap(recorded, () => until(events, (stored) => !isWork(stored))),
  });

  const accept: Receiver["accept"] = (events, cursor) =>
    Effect.suspend(() => {
      // A shared cursor moves once its events are recorded, so that no turn holds up the account.
      const when = cursor === undefined ? policy : "after_receive_record";
      const neverRedelivered = account.connection.capabilities().receive?.lossWindow !== undefined;
      const later = (): Effect.Effect<AckPoints, StoreError> =>
        Effect.map(recordLater(events, cursor), (recorded) => ackPoints(events, recorded));
      if (when === "immediate" || when === "manual" || (neverRedelivered && buffer.length > 0)) return later();
      return Effect.matchEffect(record(events, cursor), {
        onFailure: (error) => (neverRedelivered ? later() : error),
        onSuccess: () => {
          const points = ackPoints(events, Effect.void);
          if (when === "after_receive_record") return Effect.succeed(points);
          return Effect.as(when === "after_agent_dispatch" ? points.dispatched : points.completed, points);
        },
      });
    });

  const cursor = Effect.suspend(() => ReceiveCursors.partition(account.id).get(values, account.identity.binding()));
  return () => ({ accept, cursor, identity: platformIdOf(account.identity.binding()) });
});
