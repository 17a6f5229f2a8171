// A turn's one writer. Each message that it sends commits with the record that says so.

import * as Effect from "effect/Effect";
import { type InboxRecord, reviseRecord } from "../../domain/inbox/InboxRecord.js";
import type { InvalidMessage, ReplyPayload, SendRequest } from "../../domain/intent/SendRequest.js";
import { merged } from "../../domain/Merge.js";
import type { ChannelMessage } from "../../domain/message/Message.js";
import type { Account } from "../account/Account.js";
import { type Drafts, type HandOver, makeDrafts } from "../live/Drafts.js";
import { messageOf } from "../outbound/Compose.js";
import type { SendQueue } from "../outbound/SendQueue.js";
import type { Changes } from "../ports/store/Change.js";
import type { InboxService } from "../ports/store/Inbox.js";
import type { Conflict, StoreError } from "../ports/store/StoreError.js";
import type { EventsService } from "../runtime/Events.js";
import { untilStored } from "../runtime/Retry.js";
import type { ReplyRequest } from "./Reply.js";

export interface TurnWriterServices {
  readonly account: Account;
  readonly sendQueue: SendQueue;
  readonly inbox: InboxService;
  readonly events: EventsService;
}

export interface Entry {
  readonly patch: Partial<InboxRecord>;
  /** What the record's trail calls this. */
  readonly step?: string;
  readonly payload?: ReplyPayload & Pick<SendRequest, "relation">;
  /** Whether the payload takes the drafts' place. If it does and there is none, they are removed. */
  readonly replacesDrafts?: boolean;
  readonly inSameCommit?: Changes;
}

export interface TurnWriter {
  readonly record: () => InboxRecord;
  /** The message that previews and typing are about. */
  readonly reply: () => ChannelMessage;
  readonly drafts: () => Drafts;
  /** Keeps trying while the store is down. A Conflict means that the turn is now someone else's. */
  readonly write: (entry: Entry) => Effect.Effect<void, Conflict | InvalidMessage>;
  /** One try at a change to the record alone. */
  readonly amend: (patch: Partial<InboxRecord>, step?: string) => Effect.Effect<void, Conflict | StoreError>;
}

/** `address` is where the turn's messages go. */
export const makeTurnWriter = (
  { account, sendQueue, inbox, events }: TurnWriterServices,
  start: InboxRecord,
  address: ReplyRequest,
): TurnWriter => {
  let record = start;
  let drafts: Drafts | undefined;

  const commit = (
    patch: Partial<InboxRecord>,
    step: string | undefined,
    store: (before: InboxRecord, after: InboxRecord) => Effect.Effect<unknown, StoreError | Conflict>,
  ): Effect.Effect<void, StoreError | Conflict> =>
    Effect.suspend(() => {
      const after = reviseRecord(record, patch, account.now(), step);
      return Effect.map(store(record, after), () => {
        record = after;
        events.publish({ type: "inbox", record });
      });
    }).pipe(Effect.uninterruptible);

  const amend: TurnWriter["amend"] = (patch, step) =>
    commit(patch, step, (before, after) => inbox.update(before, after, []));
  const reply = (): ChannelMessage => messageOf(account, start.id, address.to, address);

  const draftsNow = (): Drafts => {
    const { live } = account.settings;
    drafts ??= makeDrafts(account, reply(), live === "off" ? "block" : live, record.live, (state) =>
      untilStored(amend({ live: state })),
    );
    return drafts;
  };

  const store = (
    { patch, step, payload, inSameCommit = [] }: Entry,
    { plan, live = record.live }: HandOver,
  ): Effect.Effect<void, Conflict | InvalidMessage> => {
    if (payload === undefined && plan === undefined) {
      return untilStored(
        commit(merged(patch, { live }), step, (before, after) => inbox.update(before, after, inSameCommit)),
      );
    }
    const composed = sendQueue.compose(merged(address, payload ?? {}), { plan, degrade: true, eventId: record.id });
    return Effect.flatMap(untilStored(composed), (intent) =>
      untilStored(
        commit(merged(patch, { live, intentIds: [...(record.intentIds ?? []), intent.id] }), step, (before, after) =>
          sendQueue.enqueue(intent, [{ _tag: "UpdateEvent", before, after }, ...inSameCommit]),
        ),
      ),
    );
  };

  const write: TurnWriter["write"] = (entry) =>
    Effect.suspend(() => {
      if (!entry.replacesDrafts || !(drafts || record.live)) return store(entry, {});
      const owned = draftsNow();
      return Effect.map(
        Effect.flatMap(owned.handOver(entry.payload), (handed) => store(entry, handed)),
        owned.release,
      );
    });

  return { record: () => record, reply, drafts: draftsNow, write, amend };
};
