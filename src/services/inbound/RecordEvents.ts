import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Schema from "effect/Schema";
import { InboundEvent } from "../../domain/inbox/Inbound.js";
import { type InboxRecord, isWork, reviseRecord } from "../../domain/inbox/InboxRecord.js";
import type { Account } from "../account/Account.js";
import type { OriginCodec } from "../account/OriginCodec.js";
import type { SendQueue } from "../outbound/SendQueue.js";
import type { Change } from "../ports/store/Change.js";
import { type Arrival, Inbox } from "../ports/store/Inbox.js";
import type { ReceiptStore } from "../ports/store/ReceiptStore.js";
import type { StoreError } from "../ports/store/StoreError.js";
import type { Values } from "../ports/store/Values.js";
import { type ValueTable, valueTable } from "../ports/store/ValueTable.js";
import { Events } from "../runtime/Events.js";
import type { Lanes } from "../runtime/Lanes.js";
import { makeAdmit } from "./Admission.js";

/** Judges events, and stores them with their cursor in one commit. */
export type RecordEvents = (
  events: ReadonlyArray<InboundEvent>,
  cursor: string | undefined,
) => Effect.Effect<void, StoreError>;

/** Where each account has got to in its platform's events, by the identity that it had. */
export const ReceiveCursors: ValueTable<string> = valueTable("cursor", Schema.String);

const isEvent = Schema.is(InboundEvent);

export const makeRecordEvents = Effect.fnUntraced(function* (
  account: Account,
  sendQueue: SendQueue,
  turns: Lanes<InboxRecord>,
): Effect.fn.Return<RecordEvents, never, Inbox | Events | Values | OriginCodec | ReceiptStore> {
  const inbox = yield* Inbox;
  const events = yield* Events;
  const admit = yield* makeAdmit(account, sendQueue);

  /** An event that cannot be judged is recorded and passed, so that it holds up nothing behind it. */
  const admitOrPass = (event: InboundEvent, inSameCommit: Array<Change>): Effect.Effect<InboxRecord, StoreError> => {
    const pass = (reason: string): Effect.Effect<InboxRecord, StoreError> =>
      Effect.zipRight(
        Effect.logWarning(`An event was passed over: ${reason}`),
        admit({ kind: "ignored", key: String(event?.key ?? account.nextId("unkeyed")), reason }, inSameCommit),
      );
    if (!isEvent(event)) return pass("the channel gave a malformed event");
    return Effect.catchAllDefect(admit(event, inSameCommit), (defect) => pass(`it could not be judged: ${defect}`));
  };

  const arrive = (record: InboxRecord): Arrival => {
    // An album waits for its other items, so it is never claimed on arrival.
    const reserved = isWork(record) && turns.enter(record.conversation, () => record.message?.albumId === undefined);
    return {
      record,
      claimed: reserved ? reviseRecord(record, { status: "running", attempts: 1 }, record.receivedAt) : undefined,
    };
  };

  const store = (
    records: ReadonlyArray<InboxRecord>,
    inSameCommit: ReadonlyArray<Change>,
  ): Effect.Effect<void, StoreError> =>
    Effect.suspend(() => {
      const arrivals = records.map(arrive);
      return Effect.flatMap(Effect.exit(inbox.record(arrivals, inSameCommit)), (exit) => {
        for (const [index, { record, claimed }] of arrivals.entries()) {
          const stored = Exit.isSuccess(exit) ? exit.value[index] : undefined;
          if (stored) events.publish({ type: "inbox", record: stored });
          if (isWork(record))
            turns.leave(record.conversation, claimed !== undefined, stored === claimed ? claimed : undefined);
        }
        return Effect.catchTag(exit, "Conflict", Effect.die);
      });
    }).pipe(Effect.uninterruptible);

  const record: RecordEvents = Effect.fnUntraced(function* (incoming, cursor) {
    if (incoming.length === 0 && cursor === undefined) return;
    const inSameCommit: Array<Change> =
      cursor === undefined ? [] : [ReceiveCursors.partition(account.id).put(account.identity.binding(), cursor)];
    const records: Array<InboxRecord> = [];
    for (const event of incoming) records.push(yield* admitOrPass(event, inSameCommit));
    yield* store(records, inSameCommit);
    if (records.length > 0) account.connection.noteReceive();
  });

  return (incoming, cursor) =>
    account.tracing.span("receive", { account: account.id, events: incoming.length }, record(incoming, cursor));
});
