// Accepts a send that involves other intents: it has fallbacks, an update key, or an intent's id to reply to.

import { createHash } from "node:crypto";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { dueAtOf, takeBack } from "../../domain/intent/ChainPolicy.js";
import { type DurableSendIntent, isFinished, isSettled, isUnsent, REPLACED } from "../../domain/intent/Intent.js";
import type { IntentUpdate } from "../../domain/intent/IntentEvent.js";
import type { ChainStep, Follows } from "../../domain/intent/Links.js";
import { newIntent } from "../../domain/intent/NewIntent.js";
import { InvalidMessage, type NotFound, type SendRequest } from "../../domain/intent/SendRequest.js";
import { conversationKey } from "../../domain/message/Message.js";
import type { Account } from "../account/Account.js";
import { Blobs } from "../ports/store/Blobs.js";
import type { Change, Changes } from "../ports/store/Change.js";
import { IntentStore } from "../ports/store/IntentStore.js";
import type { Storage } from "../ports/store/Storage.js";
import type { Conflict, StoreError } from "../ports/store/StoreError.js";
import { Values } from "../ports/store/Values.js";
import { valueTable } from "../ports/store/ValueTable.js";
import { inCallerNamespace } from "../runtime/Caller.js";
import { Events } from "../runtime/Events.js";
import { makeKeyedMutex } from "../runtime/Mutex.js";
import { chainTimersFor, readLinked, readSteps, sendersOf } from "./ChainTimers.js";
import type { ComposeOptions } from "./Compose.js";
import { findShown } from "./Follow.js";
import { blobIdsOf, makeIntentWriter } from "./IntentWriter.js";
import type { AcceptOptions } from "./Outbox.js";
import type { SendQueue } from "./SendQueue.js";

type Intent = DurableSendIntent;
type Refusal = InvalidMessage | NotFound | StoreError;
type Options = ComposeOptions & Pick<AcceptOptions, "inSameCommit" | "updates">;

export type AcceptLinked = (request: SendRequest, options: Options) => Effect.Effect<Intent, Refusal | Conflict>;

export const isIntentId = (id: string | undefined): id is string => id !== undefined && /^out_[0-9a-z]{24}$/.test(id);

export const isLinked = ({ fallback, updateKey, replyToId }: SendRequest): boolean =>
  updateKey !== undefined || (fallback !== undefined && fallback.length > 0) || isIntentId(replyToId);

/** The latest intent with each update key, by a hash of its conversation and the key. */
const LatestUpdates = valueTable("update keys", Schema.String);
/** Claimed for each intent that is followed by an update, so that two nodes cannot both follow the same one. */
const Successors = valueTable(["update keys", "successors"], Schema.Boolean);
const UPDATE_KEY_KEPT_MS = 30 * 24 * 60 * 60 * 1000;
const SUCCESSOR_KEPT_MS = 60_000;
const MAX_CONFLICTS = 20;

/** A message composed for one destination. */
interface Composed {
  readonly queue: SendQueue;
  readonly intent: Intent;
}

/** What an update key adds to a send. */
interface Succession {
  readonly revises?: string;
  /** When the chain that is replaced would have fallen back. A stream of updates must not put that off for ever. */
  readonly dueAt?: number;
  readonly updates: ReadonlyArray<IntentUpdate>;
  readonly changes: (id: string) => Changes;
}

const NO_SUCCESSION: Succession = { updates: [], changes: () => [] };

/** By address, and not by `conversation`, which changes once an alias has been learnt. */
const isSameChat = (a: Intent, b: Intent): boolean =>
  a.accountId === b.accountId && conversationKey(a.message.target) === conversationKey(b.message.target);

/** The head, and its steps in the order in which they are tried. `primary` is the destination that the caller named first. */
const chainOf = (
  account: Account,
  primary: Intent,
  ordered: ReadonlyArray<Intent>,
  { fallback = [] }: SendRequest,
  latestDueAt = Infinity,
): { readonly head: Intent; readonly steps: ReadonlyArray<Intent> } => {
  const id = account.nextId("out");
  const { sendAt, createdAt } = primary;
  const places = ordered.map(({ id, accountId, message: { target } }, index): ChainStep => {
    const afterMs = fallback[index - 1]?.afterMs;
    return { id, account: accountId, to: target.id, threadId: target.threadId, afterMs };
  });
  const due = dueAtOf({ steps: places }, 1, sendAt ?? createdAt);
  const dueAt = due && Math.min(due, sendAt === undefined ? latestDueAt : due);
  const lifeOf = (step: Intent): number => step.expiresAt - (step.sendAt ?? step.createdAt);
  const expiresAt = ordered.reduce((time, step) => time + lifeOf(step), sendAt ?? createdAt);
  const steps = ordered.map((intent, index): Intent => {
    const step = { of: id, primary: intent === primary || undefined, lifeMs: lifeOf(intent) };
    const anonymous = { ...intent, idempotencyKey: undefined, contentHash: undefined, metadata: undefined };
    return index === 0
      ? {
          ...anonymous,
          step: { ...step, expiresAt: intent.expiresAt },
          expiresAt: Math.min(intent.expiresAt, dueAt ?? Infinity),
        }
      : { ...anonymous, step: { ...step, standby: true }, sendAt: undefined, expiresAt };
  });
  const chain = { steps: places, started: 1, dueAt, sendAt };
  const head = newIntent(
    { ...primary, id, sendAt: undefined, expiresAt },
    createdAt,
    `step 1 (${places[0]?.id}) starts`,
  );
  return { head: { ...head, follows: primary.follows, chain }, steps };
};

export const makeAcceptLinked = Effect.fnUntraced(function* (
  queueOf: (accountId: string) => Effect.Effect<SendQueue, NotFound | StoreError>,
): Effect.fn.Return<AcceptLinked, never, Storage | Events> {
  const intents = yield* IntentStore;
  const values = yield* Values;
  const blobs = yield* Blobs;
  const events = yield* Events;
  const intentWriter = yield* makeIntentWriter();
  const inOrder = makeKeyedMutex();

  /** A platform's message id means nothing in another chat, so only the first destination quotes it. */
  const composeAll = Effect.fnUntraced(function* (
    { fallback = [], ...request }: SendRequest,
    options: Options,
    composed: Array<Composed>,
  ): Effect.fn.Return<void, Refusal> {
    const queue = yield* queueOf(request.account);
    const replyToId = isIntentId(request.replyToId) ? undefined : request.replyToId;
    composed.push({ queue, intent: yield* queue.compose({ ...request, replyToId }, options) });
    const relation = request.relation?.kind === "reply" ? undefined : request.relation;
    const composeStep = Effect.fnUntraced(function* ({ afterMs, mentions, ...place }: (typeof fallback)[number]) {
      const other = yield* queueOf(place.account);
      // A sender id names nobody, or somebody else, on another platform.
      const isSamePlatform = other.account.channel === queue.account.channel;
      if (request.privateTo !== undefined && other !== queue) {
        return yield* new InvalidMessage({ message: 'a message with "privateTo" cannot fall back to another account' });
      }
      const common = { ...request, relation, threadId: undefined, replyToId: undefined, reaction: undefined };
      const step = { ...common, ...place, mentions: mentions ?? (isSamePlatform ? request.mentions : undefined) };
      composed.push({ queue: other, intent: yield* other.compose(step) });
    });
    for (const [index, destination] of fallback.entries()) {
      yield* Effect.mapError(composeStep(destination), (error) =>
        error._tag === "StoreError" ? error : new InvalidMessage({ message: `fallback[${index}]: ${error.message}` }),
      );
    }
  });

  const checkQuoted = Effect.fnUntraced(function* (id: string, reply: Intent): Effect.fn.Return<void, Refusal> {
    const quoted = yield* readLinked(intents, id);
    const senders = quoted ? yield* sendersOf(intents, quoted) : [];
    const { accountId, message } = reply;
    if (senders.some((it) => it.accountId === accountId && it.message.target.id === message.target.id)) return;
    return yield* new InvalidMessage({ message: `"replyToId": there is no intent "${id}" in this chat` });
  });

  const successionOf = Effect.fnUntraced(function* (
    updateKey: string,
    original: string | undefined,
    { accountId, message, createdAt: now, sendAt = now }: Intent,
  ): Effect.fn.Return<Succession, StoreError> {
    const key = createHash("sha256")
      .update(JSON.stringify([accountId, conversationKey(message.target), message.privateTo, updateKey]))
      .digest("base64url");
    const earlierId = (yield* LatestUpdates.get(values, key)) ?? original;
    const earlier = earlierId === undefined ? undefined : yield* readLinked(intents, earlierId);
    const changes = (id: string): Changes => [
      Successors.claim(earlierId ?? key, true, now, now + SUCCESSOR_KEPT_MS),
      LatestUpdates.put(key, id, sendAt + UPDATE_KEY_KEPT_MS),
    ];
    if (earlier === undefined) return { updates: [], changes };
    const { updates, taken } = takeBack(earlier, yield* readSteps(intents, earlier), REPLACED);
    const dueAt = taken && earlier.chain?.started === 1 ? earlier.chain.dueAt : undefined;
    return { revises: taken ? earlier.follows?.revises : earlier.id, dueAt, updates, changes };
  });

  /** An update goes first to where the earlier message was delivered, or is just being delivered. */
  const whereDelivered = Effect.fnUntraced(function* (
    earlierId: string | undefined,
    isDestination: (intent: Intent) => boolean,
  ): Effect.fn.Return<Intent | undefined, StoreError> {
    const shown = yield* findShown(intents, earlierId, isDestination);
    const earlier = shown || earlierId === undefined ? undefined : yield* readLinked(intents, earlierId);
    const senders = earlier ? yield* sendersOf(intents, earlier) : [];
    const mayShow = (it: Intent): boolean => it.status === "sent" || !(isSettled(it) || isUnsent(it));
    return shown ?? senders.findLast((it) => isDestination(it) && mayShow(it));
  });

  const store = Effect.fnUntraced(function* (
    first: Composed,
    composed: ReadonlyArray<Composed>,
    request: SendRequest,
    { inSameCommit = [], updates: original }: Options,
  ): Effect.fn.Return<Intent, StoreError | Conflict> {
    const { updateKey, replyToId } = request;
    const succession =
      updateKey === undefined
        ? NO_SUCCESSION
        : yield* successionOf(yield* inCallerNamespace(updateKey), original, first.intent);
    const { revises } = succession;
    const quotes = isIntentId(replyToId) ? replyToId : undefined;
    const follows: Follows | undefined = (quotes ?? revises) ? { quotes, revises } : undefined;
    const replaced = yield* Effect.orDie(intentWriter.stage(succession.updates));
    const primary = { ...first.intent, follows };
    if (composed.length === 1) {
      const changes = [...replaced.changes, ...succession.changes(primary.id), ...inSameCommit];
      return yield* Effect.zipLeft(first.queue.enqueue(primary, changes), replaced.announce);
    }

    const shown = yield* whereDelivered(revises, (it) => composed.some(({ intent }) => isSameChat(it, intent)));
    const start = (shown && composed.find(({ intent }) => isSameChat(shown, intent))) ?? first;
    const ordered = [start, ...composed.filter((it) => it !== start)].map((it) =>
      it === first ? primary : { ...it.intent, follows },
    );
    const { head, steps } = chainOf(first.queue.account, primary, ordered, request, succession.dueAt);
    const [running = head, ...standby] = steps;
    yield* start.queue.enqueue(running, [
      ...[head, ...standby].map((intent): Change => ({ _tag: "InsertIntent", intent })),
      ...chainTimersFor(undefined, head),
      ...replaced.changes,
      ...succession.changes(head.id),
      ...inSameCommit,
    ]);
    events.publish({ type: "intent", intent: head });
    return yield* Effect.as(replaced.announce, head);
  });

  const accept = Effect.fnUntraced(function* (
    request: SendRequest,
    options: Options,
    composed: Array<Composed>,
  ): Effect.fn.Return<Intent, Refusal | Conflict> {
    yield* composeAll(request, options, composed);
    const [first] = composed as [Composed];
    const { inSameCommit = [] } = options;
    // The sending hook has suppressed it.
    if (isFinished(first.intent)) return yield* first.queue.enqueue(first.intent, inSameCommit);
    if (isIntentId(request.replyToId)) yield* checkQuoted(request.replyToId, first.intent);
    const kept = composed.map(({ intent }) => !isFinished(intent));
    const fallback = request.fallback?.filter((_, index) => kept[index + 1]);
    const steps = composed.filter((_, index) => kept[index]);
    return yield* Effect.retry(Effect.uninterruptible(store(first, steps, { ...request, fallback }, options)), {
      times: MAX_CONFLICTS,
      while: (error) => error._tag === "Conflict" && error.change !== "InsertIntent",
    });
  });

  return (request, options) =>
    Effect.suspend(() => {
      if (request.durability === "disabled") {
        const message = "A fallback, an updateKey or a reply to an intent needs the store, and durability is disabled";
        return new InvalidMessage({ message });
      }
      const composed: Array<Composed> = [];
      // After a store error the commit may have been applied, so its files stay.
      const accepted = Effect.tapError(accept(request, options, composed), ({ _tag }) => {
        const files = _tag === "StoreError" ? [] : composed.flatMap(({ intent }) => blobIdsOf(intent));
        return Effect.ignore(Effect.forEach(files, blobs.remove));
      });
      const { account, to, updateKey } = request;
      return updateKey === undefined ? accepted : inOrder(JSON.stringify([account, to, updateKey]), accepted);
    });
});
