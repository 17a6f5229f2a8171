// The only writer of a claimed turn's inbox record. Each message that the turn sends commits with that record.

import * as Effect from "effect/Effect";
import {
  type Deferral,
  type InboxEvent,
  type TurnEnd,
  type TurnOutput,
  transitionOrThrow,
} from "../../domain/inbox/InboxMachine.js";
import type { InboxRecord, SentMessage } from "../../domain/inbox/InboxRecord.js";
import { replyTo } from "../../domain/inbox/Reply.js";
import type { InvalidMessage, ReplyPayload, SendRequest } from "../../domain/intent/SendRequest.js";
import type { ChannelMessage } from "../../domain/message/Message.js";
import { EMPTY_JOURNAL, type JournalRecord } from "../../domain/turn/Journal.js";
import { relationAfter } from "../../domain/turn/Trigger.js";
import type { Account } from "../account/Account.js";
import { type Drafts, makeDrafts, type Replacement } from "../live/Drafts.js";
import { messageOf } from "../outbound/Compose.js";
import type { SendQueue } from "../outbound/SendQueue.js";
import type { Change, Changes } from "../ports/store/Change.js";
import type { InboxService } from "../ports/store/Inbox.js";
import type { Conflict, StoreError } from "../ports/store/StoreError.js";
import { afterSteps } from "../runtime/ClockWatch.js";
import type { EventsService } from "../runtime/Events.js";
import { type Mutex, makeMutex } from "../runtime/Mutex.js";
import { uninterruptibleMask } from "../runtime/Regions.js";
import { untilStored } from "../runtime/Retry.js";
import type { ClaimedTurn } from "./TurnContext.js";

export interface TurnWriterServices {
  readonly account: Account;
  readonly sendQueue: SendQueue;
  readonly inbox: InboxService;
  readonly events: EventsService;
}

type Payload = ReplyPayload & Pick<SendRequest, "relation">;

/** A message that is sent before the turn's answer. */
export interface InterimMessage {
  readonly payload: Payload;
  /** What a rerun of the turn recognises it by. */
  readonly sent: SentMessage;
  readonly replacesDrafts?: boolean;
  readonly inSameCommit?: Changes;
}

export interface Conclusion extends Omit<TurnEnd, "output"> {
  /** The last message. It replaces the drafts; without one they are removed. */
  readonly payload?: ReplyPayload;
  readonly inSameCommit?: Changes;
}

/** Writes wait for a store that is down. A Conflict means that the record was changed elsewhere, and the turn is lost. */
export interface TurnWriter {
  /** The interim messages of this run and of earlier ones. */
  readonly sent: () => ReadonlyArray<SentMessage>;
  readonly send: (message: InterimMessage) => Effect.Effect<void, Conflict | InvalidMessage>;
  readonly journal: () => JournalRecord;
  /** Returns false, and stores nothing, once the writer is sealed. */
  readonly writeJournal: (
    update: (journal: JournalRecord) => JournalRecord,
    inSameCommit: Changes,
  ) => Effect.Effect<boolean, Conflict>;
  readonly outage: () => InboxRecord["outage"];
  /** The empty reply that previews and typing are addressed like. */
  readonly reply: () => ChannelMessage;
  readonly drafts: () => Drafts;
  /** Runs a preview between interim messages, never during one. */
  readonly exclusive: <E>(work: Effect.Effect<void, E>) => Effect.Effect<void, E>;
  /** Waits for the message or preview in flight. After it, `send` and `exclusive` do nothing. */
  readonly seal: Effect.Effect<void>;
  readonly finish: (conclusion: Conclusion) => Effect.Effect<void, Conflict | InvalidMessage>;
  /** Ends the turn even if its last message cannot be sent. It is for the gateway's own notices. */
  readonly finishAnyway: (conclusion: Conclusion) => Effect.Effect<void, Conflict>;
  readonly retryLater: (reason: string, until: number) => Effect.Effect<void, Conflict>;
  /** Puts the turn back to wait for its agent, with a notice if there is one. */
  readonly defer: (deferral: Deferral & Pick<Conclusion, "payload" | "inSameCommit">) => Effect.Effect<void, Conflict>;
  /** Gives the attempt back at a clean shutdown. It tries once: if that fails, the run counts as interrupted. */
  readonly release: Effect.Effect<void>;
}

type Store = (before: InboxRecord, after: InboxRecord) => Effect.Effect<unknown, StoreError | Conflict>;

export const makeTurnWriter = (
  { account, sendQueue, inbox, events }: TurnWriterServices,
  claimed: ClaimedTurn,
): TurnWriter => {
  const { id, trigger, observeOnly } = claimed.record;
  const address = trigger
    ? { account: account.id, to: claimed.last.target, relation: relationAfter(trigger, claimed.sessionKey) }
    : replyTo(account, claimed.last);
  // Most turns send nothing before their answer, and need none.
  let mutex: Mutex | undefined;
  const oneAtATime: Mutex = (work) => {
    mutex ??= makeMutex();
    return mutex(work);
  };
  let record: InboxRecord = claimed.record;
  let drafts: Drafts | undefined;
  let sealed = false;

  const commit = (
    event: InboxEvent,
    store: Store,
    decidedAt = account.now(),
  ): Effect.Effect<void, StoreError | Conflict> =>
    uninterruptibleMask(() => {
      const after = transitionOrThrow(record, afterSteps(account.clockWatch, decidedAt, event), account.now());
      return Effect.map(store(record, after), () => {
        record = after;
        events.publish({ type: "inbox", record });
      });
    });

  const update = (event: InboxEvent, inSameCommit: Changes = []): Effect.Effect<void, StoreError | Conflict> =>
    commit(event, (before, after) => inbox.update(before, after, inSameCommit));

  const reply = (): ChannelMessage => messageOf(account, id, address.to, address);

  const ownDrafts = (): Drafts => {
    const { live: mode } = account.settings;
    drafts ??= makeDrafts(account, reply(), mode === "off" ? "block" : mode, record.live, (live) =>
      untilStored(update({ type: "progressed", output: { live } })),
    );
    return drafts;
  };

  /** Stores the event and, if there is anything to send or remove, an intent, in one commit. */
  const write = (
    eventWith: (output: TurnOutput) => InboxEvent,
    payload: Payload | undefined,
    inSameCommit: Changes,
    { plan, strayDraft, live = record.live }: Partial<Replacement> = {},
  ): Effect.Effect<void, Conflict | InvalidMessage> => {
    if (payload === undefined && plan === undefined) return untilStored(update(eventWith({ live }), inSameCommit));
    const composed = sendQueue.compose(Object.assign({}, address, payload), {
      plan,
      strayDraft,
      degrade: true,
      eventId: id,
    });
    return Effect.flatMap(untilStored(composed), (intent) =>
      untilStored(
        commit(eventWith({ live, intentIds: [...(record.intentIds ?? []), intent.id] }), (before, after) =>
          sendQueue.enqueue(intent, [{ _tag: "UpdateEvent", before, after }, ...inSameCommit]),
        ),
      ),
    );
  };

  const hasDrafts = (): boolean => drafts !== undefined || record.live !== undefined;

  const exclusive: TurnWriter["exclusive"] = (work) => oneAtATime(Effect.suspend(() => (sealed ? Effect.void : work)));

  const send: TurnWriter["send"] = ({ payload, sent, replacesDrafts, inSameCommit = [] }) => {
    const progressed = (output: TurnOutput): InboxEvent => ({
      type: "progressed",
      output: { ...output, said: [...(record.said ?? []), sent] },
    });
    const store = (replacement?: Replacement): Effect.Effect<void, Conflict | InvalidMessage> =>
      write(progressed, payload, inSameCommit, replacement);
    return exclusive(
      Effect.suspend(() => (replacesDrafts && hasDrafts() ? ownDrafts().replace(payload, "interim", store) : store())),
    );
  };

  /** Merged messages end with a turn that succeeds. After a failure they keep their own turns, so that none is lost. */
  const endingMerged = <E>(
    { type, inSameCommit = [] }: Conclusion,
    store: (changes: Changes) => Effect.Effect<void, E>,
  ): Effect.Effect<void, E> => {
    if (type !== "done" || claimed.merged.length === 0) return store(inSameCommit);
    const updates = claimed.merged.map((before) => ({
      before,
      after: transitionOrThrow(before, { type: "merged", into: id }, account.now()),
    }));
    const changes = updates.map((pair): Change => ({ _tag: "UpdateEvent", ...pair }));
    return Effect.map(store([...inSameCommit, ...changes]), () => {
      for (const { after } of updates) events.publish({ type: "inbox", record: after });
    });
  };

  const finish: TurnWriter["finish"] = (conclusion) =>
    endingMerged(conclusion, (changes) => {
      const { type, reason } = conclusion;
      const payload = observeOnly ? undefined : conclusion.payload;
      const store = (replacement?: Replacement): Effect.Effect<void, Conflict | InvalidMessage> =>
        write((output) => ({ type, reason, output }), payload, changes, replacement);
      return hasDrafts() ? ownDrafts().replace(payload, "last", store) : store();
    });

  const journal = (): JournalRecord => record.journal ?? EMPTY_JOURNAL;

  const defer: TurnWriter["defer"] = ({ payload, inSameCommit = [], ...deferral }) => {
    const quietly = untilStored(update({ type: "deferred", ...deferral }, inSameCommit));
    if (payload === undefined || observeOnly) return quietly;
    const store = (replacement?: Replacement): Effect.Effect<void, Conflict | InvalidMessage> =>
      write((output) => ({ type: "deferred", ...deferral, output }), payload, inSameCommit, replacement);
    return Effect.catchTag(
      hasDrafts() ? ownDrafts().replace(payload, "interim", store) : store(),
      "InvalidMessage",
      () => quietly,
    );
  };

  return {
    journal,
    writeJournal: (change, inSameCommit) =>
      oneAtATime(
        Effect.suspend(() =>
          sealed
            ? Effect.succeed(false)
            : Effect.as(untilStored(update({ type: "journaled", journal: change(journal()) }, inSameCommit)), true),
        ),
      ),
    outage: () => record.outage,
    defer,
    sent: () => record.said ?? [],
    send,
    reply,
    drafts: ownDrafts,
    exclusive,
    seal: Effect.suspend(() => {
      sealed = true;
      return mutex?.(Effect.void) ?? Effect.void;
    }),
    finish,
    finishAnyway: (conclusion) =>
      Effect.catchTag(finish(conclusion), "InvalidMessage", () =>
        endingMerged(conclusion, (changes) =>
          untilStored(update({ type: conclusion.type, reason: conclusion.reason }, changes)),
        ),
      ),
    retryLater: (reason, until) => untilStored(update({ type: "crashed", reason, until })),
    release: Effect.suspend(() => {
      sealed = true;
      return record.status === "running" ? Effect.ignore(update({ type: "shut down" })) : Effect.void;
    }),
  };
};
