// Mutation tests: real bugs, added by wrapping the gateway's stores, which the simulation must catch.

import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import type { DurableSendIntent } from "../src/domain/intent/Intent.js";
import type { Change } from "../src/services/ports/store/Change.js";
import { Inbox, type InboxService } from "../src/services/ports/store/Inbox.js";
import { IntentStore, type IntentStoreService } from "../src/services/ports/store/IntentStore.js";
import type { Storage } from "../src/services/ports/store/Storage.js";
import { Values, type ValuesService } from "../src/services/ports/store/Values.js";
import type { Setup } from "./World.js";

export interface Mutation {
  readonly name: string;
  /** The rule that it breaks, and the episodes in which it can. */
  readonly breaks: string;
  readonly showsIn: (setup: Setup) => boolean;
  readonly needsChains?: boolean;
  readonly layer: Layer.Layer<never, never, Storage>;
}

const intentsWith = (change: (real: IntentStoreService) => Partial<IntentStoreService>): Mutation["layer"] =>
  Layer.effect(
    IntentStore,
    Effect.map(IntentStore, (real) => ({ ...real, ...change(real) })),
  );

const inboxWith = (change: (real: InboxService) => Partial<InboxService>): Mutation["layer"] =>
  Layer.effect(
    Inbox,
    Effect.map(Inbox, (real) => ({ ...real, ...change(real) })),
  );

const storedAs = (alter: (intent: DurableSendIntent) => DurableSendIntent): Mutation["layer"] =>
  intentsWith((real) => ({
    insert: (intent, _claimed, inSameCommit) => real.insert(intent, undefined, inSameCommit),
    update: (before, after, inSameCommit) => real.update(before, alter(after), inSameCommit),
  }));

/** Alters the intents that a lane reads from the front of its queue. */
const readAs = (
  alter: (intents: ReadonlyArray<DurableSendIntent>) => ReadonlyArray<DurableSendIntent>,
): Mutation["layer"] =>
  intentsWith((real) => ({
    front: (...query) => Effect.map(real.front(...query), (front) => ({ ...front, intents: alter(front.intents) })),
  }));

const commitWith = (change: (real: ValuesService) => ValuesService["commit"]): Mutation["layer"] =>
  Layer.effect(
    Values,
    Effect.map(Values, (real) => ({ ...real, commit: change(real) })),
  );

const always = (): boolean => true;

export const MUTATIONS: ReadonlyArray<Mutation> = [
  {
    name: "nothing is marked until after the send",
    breaks: "unflagged duplicate",
    showsIn: ({ recovery, settings }) => recovery === "neither" && !settings.anchor && settings.onUnknown === "resend",
    layer: storedAs((intent) =>
      intent.status === "sending"
        ? { ...intent, status: "pending", deadline: undefined, possibleDuplicate: undefined }
        : intent,
    ),
  },
  {
    name: "events are acknowledged before they are stored",
    breaks: "lost",
    showsIn: ({ resumes, settings }) => resumes === "ack" && settings.ack === "after_receive_record",
    layer: inboxWith((real) => ({
      record: (arrivals, inSameCommit) => {
        const unclaimed = arrivals.map(({ record }) => ({ record }));
        const later = Effect.forkDaemon(Effect.ignore(real.record(unclaimed, inSameCommit)));
        return Effect.as(
          later,
          arrivals.map(({ record }) => record),
        );
      },
    })),
  },
  {
    name: "a lookup is believed while the request may still be in flight",
    breaks: "duplicate",
    showsIn: ({ recovery, platformFaultRate }) => recovery === "lookup" && platformFaultRate > 0.2,
    layer: readAs((intents) =>
      intents.map((intent) => ({ ...intent, doubt: intent.doubt && { ...intent.doubt, deadline: 0 } })),
    ),
  },
  {
    name: "a key is trusted after its window",
    breaks: "unflagged duplicate",
    showsIn: ({ recovery, keyWindowMs, settings }) =>
      recovery === "key" && keyWindowMs < 5000 && settings.onUnknown === "resend",
    layer: readAs((intents) =>
      intents.map((intent) => ({
        ...intent,
        doubt: intent.doubt && { ...intent.doubt, since: intent.nextAttemptAt ?? intent.updatedAt },
      })),
    ),
  },
  {
    name: "an answer and the end of its turn are two commits",
    breaks: "said twice",
    showsIn: always,
    layer: Layer.unwrapEffect(
      Effect.map(Values, (values) =>
        intentsWith((real) => ({
          insert: (intent, claimed, inSameCommit) =>
            Effect.zipLeft(real.insert(intent, claimed, []), values.commit(inSameCommit)),
        })),
      ),
    ),
  },
  {
    name: "a lane sends the newest of what it has read first",
    breaks: "out of order",
    showsIn: always,
    layer: readAs((intents) => intents.toReversed()),
  },
  {
    name: "a redelivered event is not recognised",
    breaks: "said twice",
    showsIn: always,
    layer: inboxWith((real) => ({
      record: (arrivals, inSameCommit) =>
        real.record(
          arrivals.map(({ record }) => ({ record: { ...record, key: record.id } })),
          inSameCommit,
        ),
    })),
  },
  {
    name: "a turn's drafts are not stored",
    breaks: "stray draft",
    showsIn: ({ edits, settings, platformFaultRate, commitFailureRate }) =>
      edits && settings.live === "partial" && platformFaultRate + commitFailureRate === 0,
    layer: inboxWith((real) => ({
      update: (before, after, inSameCommit) => real.update(before, { ...after, live: undefined }, inSameCommit),
    })),
  },
  {
    name: "a callback's cursor moves before the callback is queued",
    breaks: "callback lost",
    showsIn: always,
    needsChains: true,
    layer: commitWith((real) => (changes) => {
      const isCursor = (change: Change): boolean => change._tag === "PutValue" && change.scope.includes("position");
      const [cursor, rest] = [changes.filter(isCursor), changes.filter((change) => !isCursor(change))];
      return cursor.length === 0 ? real.commit(changes) : Effect.zipRight(real.commit(cursor), real.commit(rest));
    }),
  },
  {
    name: "a rerun forgets its turn's steps",
    breaks: "a step with a result ran again",
    showsIn: always,
    layer: inboxWith((real) => ({
      waiting: (...query) =>
        Effect.map(real.waiting(...query), (records) => records.map((record) => ({ ...record, journal: undefined }))),
    })),
  },
  {
    name: "a chain starts all of its steps at once",
    breaks: "needless fallback",
    showsIn: always,
    needsChains: true,
    layer: intentsWith((real) => ({
      insert: (intent, claimed, inSameCommit) => {
        const started = (change: Change): Change =>
          change._tag === "InsertIntent" && change.intent.step
            ? { ...change, intent: { ...change.intent, step: { ...change.intent.step, standby: undefined } } }
            : change;
        return real.insert(intent, claimed, inSameCommit.map(started));
      },
    })),
  },
];
