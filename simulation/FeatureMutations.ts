// The mutations whose rules apply only in episodes with a certain feature.
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Record from "effect/Record";
import { hasMessage, type InboxRecord } from "../src/domain/inbox/InboxRecord.js";
import { Blobs } from "../src/services/ports/store/Blobs.js";
import type { Change } from "../src/services/ports/store/Change.js";
import { type StoredValue, Values } from "../src/services/ports/store/Values.js";
import { commitWith, inboxWith, intentsWith, type Mutation } from "./Mutation.js";
import { ACCOUNT } from "./Traffic.js";

/** Alters the records that a turn lane reads from the front of its queue. */
const waitingAs = (alter: (record: InboxRecord) => InboxRecord): Mutation["layer"] =>
  inboxWith((real) => ({ waiting: (...query) => Effect.map(real.waiting(...query), (records) => records.map(alter)) }));

/** A message keeps the access with which it was admitted. */
const keepsAccess = waitingAs((record) =>
  hasMessage(record)
    ? { ...record, message: { ...record.message, sender: { ...record.message.sender, aliases: ["ann"] } } }
    : record,
);

const reloads = { reloads: true };

export const FEATURE_MUTATIONS: ReadonlyArray<Mutation> = [
  {
    name: "a callback's cursor moves before the callback is queued",
    breaks: "callback lost",
    features: { chains: true },
    layer: commitWith((real) => (changes) => {
      const isCursor = (change: Change): boolean => change._tag === "PutValue" && change.scope.includes("position");
      const [cursor, rest] = [changes.filter(isCursor), changes.filter((change) => !isCursor(change))];
      return cursor.length === 0 ? real.commit(changes) : Effect.zipRight(real.commit(cursor), real.commit(rest));
    }),
  },
  {
    name: "a chain starts all of its steps at once",
    breaks: "needless fallback",
    features: { chains: true },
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
  {
    name: "a rerun forgets its turn's steps",
    breaks: "a step with a result ran again",
    features: { steps: true },
    layer: waitingAs((record) => ({ ...record, journal: undefined })),
  },
  {
    name: "accounts share their dedupe keys",
    breaks: "lost",
    features: { webhooks: true },
    layer: inboxWith((real) => ({
      record: (arrivals, inSameCommit) =>
        real.record(
          arrivals.map(({ record }) => ({ record: { ...record, accountId: ACCOUNT } })),
          inSameCommit,
        ),
    })),
  },
  {
    name: "a start removes the files of sends that wait",
    breaks: "file lost",
    features: { attachments: true },
    layer: Layer.effectDiscard(
      Effect.flatMap(Blobs, ({ list, remove }) =>
        Effect.orDie(
          Effect.flatMap(
            list,
            Effect.forEach(({ id }) => remove(id)),
          ),
        ),
      ),
    ),
  },
  {
    name: "all files are stored under one name",
    breaks: "wrong file",
    features: { attachments: true },
    layer: Layer.effect(
      Blobs,
      Effect.map(Blobs, (real) => ({
        ...real,
        put: (_, content) => real.put("file", content),
        open: () => real.open("file"),
      })),
    ),
  },
  {
    name: "access is judged on arrival alone",
    breaks: "revoked sender served",
    features: reloads,
    layer: keepsAccess,
  },
  {
    name: "a revocation leaves running turns alone",
    breaks: "revoked turn went on",
    features: reloads,
    steps: 0,
    layer: inboxWith(() => ({ conversationsWithWork: () => Effect.never })),
  },
  {
    name: "every reload restarts the accounts",
    breaks: "disturbed by a reload",
    features: reloads,
    steps: 0,
    wrap: (gateway) => ({
      ...gateway,
      reload: (config) => {
        const server = gateway.time.now();
        return gateway.reload({ ...config, accounts: Record.map(config.accounts, (keys) => ({ ...keys, server })) });
      },
    }),
  },
  {
    name: "an edit waits behind the message that it amends",
    breaks: "edit ignored",
    features: reloads,
    layer: inboxWith(() => ({ pendingAmendments: undefined })),
  },
  {
    name: "a deletion does not find its message",
    breaks: "deleted message served",
    features: reloads,
    layer: inboxWith(() => ({ findByMessageId: () => Effect.succeed([]) })),
  },
  {
    name: "a decision leaves its approval open",
    breaks: "decided twice",
    features: reloads,
    layer: Layer.effect(
      Values,
      Effect.map(Values, (real) => {
        const opened = new Map<string, ReadonlyArray<StoredValue<unknown>>>();
        return {
          ...real,
          list: (scope, ...rest) =>
            Effect.map(real.list(scope, ...rest), (rows) => {
              if (!scope.includes("approval")) return rows;
              const known = (opened.get(scope) ?? []) as typeof rows;
              const added = rows.filter(({ key }) => !known.some((row) => row.key === key));
              opened.set(scope, [...known, ...added]);
              return [...known, ...added];
            }),
        };
      }),
    ),
  },
  {
    name: "a press that is delivered again starts another turn",
    breaks: "pressed twice",
    features: reloads,
    layer: inboxWith((real) => ({
      record: (arrivals, inSameCommit) =>
        real.record(
          arrivals.flatMap(({ record }) =>
            record.message?.choice
              ? [{ record }, { record: { ...record, id: `${record.id}2`, key: record.id } }]
              : { record },
          ),
          inSameCommit,
        ),
    })),
  },
  {
    name: "a stored choice loses its label",
    breaks: "choice not made",
    features: reloads,
    layer: inboxWith((real) => ({
      record: (arrivals, inSameCommit) =>
        real.record(
          arrivals.map(({ record }) => {
            const { message } = record;
            return {
              record: message?.choice
                ? { ...record, message: { ...message, choice: { ...message.choice, label: "" } } }
                : record,
            };
          }),
          inSameCommit,
        ),
    })),
  },
  {
    name: "a clock that has stepped is believed",
    breaks: "disturbed by a clock step",
    features: { clockSteps: true },
    steps: 0,
    layer: Layer.effectDiscard(
      Effect.map(Effect.clock, (clock) =>
        Object.assign(clock, { unsafeCurrentTimeNanos: () => BigInt(clock.unsafeCurrentTimeMillis()) * 1_000_000n }),
      ),
    ),
  },
  {
    name: "a send's priority is ignored",
    breaks: "reply behind bulk",
    features: { priorities: true },
    steps: 0,
    wrap: (gateway) => ({ ...gateway, submit: (request) => gateway.submit({ ...request, priority: "high" }) }),
  },
  {
    name: "bulk sends wait until nothing else does",
    breaks: "bulk starved",
    features: { priorities: true },
    steps: 0,
    layer: intentsWith((real) => ({
      insert: (intent, _claimed, inSameCommit) => real.insert(intent, undefined, inSameCommit),
      front: (...query) =>
        Effect.tap(real.front(...query), ({ intents }) => Effect.sleep(intents[0]?.priority === "low" ? 10_000 : 0)),
    })),
  },
];
