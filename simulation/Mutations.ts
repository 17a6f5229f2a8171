// Mutation tests: real bugs, added by wrapping the gateway's stores, which the simulation must catch.

import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { Values } from "../src/services/ports/store/Values.js";
import { API_MUTATIONS } from "./ApiMutations.js";
import { FEATURE_MUTATIONS } from "./FeatureMutations.js";
import { inboxWith, intentsWith, type Mutation, readAs, storedAs } from "./Mutation.js";
import { SCENARIO_MUTATIONS } from "./ScenarioMutations.js";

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
    layer: readAs((intents) => intents.toReversed()),
  },
  {
    name: "a redelivered event is not recognised",
    breaks: "said twice",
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
  ...FEATURE_MUTATIONS,
  ...SCENARIO_MUTATIONS,
  ...API_MUTATIONS,
];
