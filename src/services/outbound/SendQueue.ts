import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Option from "effect/Option";
import type * as Scope from "effect/Scope";
import { currentUnit, type DurableSendIntent, isQueued } from "../../domain/intent/Intent.js";
import { transition } from "../../domain/intent/IntentMachine.js";
import { priorityOf } from "../../domain/intent/Priority.js";
import type { Account } from "../account/Account.js";
import type { OriginCodec } from "../account/OriginCodec.js";
import { Placement } from "../ports/Placement.js";
import type { Changes } from "../ports/store/Change.js";
import { IntentStore } from "../ports/store/IntentStore.js";
import type { Storage } from "../ports/store/Storage.js";
import { type Conflict, StoreError } from "../ports/store/StoreError.js";
import { Events } from "../runtime/Events.js";
import { type LaneStep, type Lanes, makeLanes } from "../runtime/Lanes.js";
import { uninterruptibleMask } from "../runtime/Regions.js";
import { type Compose, makeCompose } from "./Compose.js";
import type { ConversationRedirects } from "./ConversationRedirects.js";
import { type ApplyEvidence, makeApplyEvidence } from "./DeliveryReports.js";
import { type DeliveryProgress, makeDeliveryWorker, type SendClaim } from "./DeliveryWorker.js";
import { makeIntentWriter } from "./IntentWriter.js";
import { estimatedBytes, makeLaneReader } from "./LaneReader.js";
import { hasChoicesInWords, TYPED_WITHIN_MS } from "./Offers.js";
import { SendMemory } from "./SendMemory.js";

type Intent = DurableSendIntent;

/** One account's outbound queue: it stores intents and runs a lane for each conversation. */
export interface SendQueue {
  readonly account: Account;
  readonly compose: Compose;
  /** Stores an intent, with whatever must commit with it, and wakes its lane. */
  readonly enqueue: (intent: Intent, inSameCommit: Changes) => Effect.Effect<Intent, StoreError | Conflict>;
  /** Puts an intent in its lane without storing it. A crash loses it. */
  readonly enqueueUnstored: (intent: Intent) => Effect.Effect<Intent, StoreError>;
  readonly hasUnstored: () => boolean;
  readonly applyEvidence: ApplyEvidence;
  /** By conversation: called when a send is accepted, since it would appear after that conversation's draft. */
  readonly onAccept: Map<string, () => void>;
  /** For an intent that another commit inserted: tells listeners and wakes its lane. */
  readonly inserted: (intent: Intent) => void;
  /** Until when a typed text could answer something that this account has asked, as far as this node knows. */
  readonly typedAnswers: { until: number };
  /** The keys of the recorded previews whose send contexts are open in this process. */
  readonly livePreviews: Set<string>;
  /** Whether sends are queued in a conversation. It asks the store, which can hold work that no lane has found yet. */
  readonly hasWaiting: (conversation: string) => Effect.Effect<boolean>;
  readonly lanes: Lanes<Intent>;
}

const CAPACITY = 512;
const MAX_UNSTORED = 10_000;
const UNSTORED_SWEEP_MS = 1000;

const isFenced = (error: StoreError | Conflict): boolean => error._tag === "Conflict" && error.change === "Fence";

export const makeSendQueue = Effect.fnUntraced(function* (
  account: Account,
  redirects: ConversationRedirects,
): Effect.fn.Return<SendQueue, never, Storage | Events | Placement | OriginCodec | Scope.Scope> {
  const intents = yield* IntentStore;
  const events = yield* Events;
  const placement = yield* Placement;
  const typedAnswers = { until: 0 };
  const intentWriter = yield* makeIntentWriter(
    () => account.connection.capabilities().delivery?.evidence === true,
    (intent) => {
      if (hasChoicesInWords(intent)) typedAnswers.until = account.now() + TYPED_WITHIN_MS;
    },
  );
  const worker = yield* makeDeliveryWorker(account, redirects, () => lanes);
  const onAccept = new Map<string, () => void>();
  const unstored = new Map<string, Array<Intent>>();
  const memory = yield* SendMemory;
  const unstoredHolder = `unstored ${account.id}`;
  /** For each unstored intent, the function that frees its memory. */
  const unstoredMemory = new Map<string, () => void>();
  let sweeping = false;

  const forgetUnstored = ({ id }: Intent): void => {
    unstoredMemory.get(id)?.();
    unstoredMemory.delete(id);
  };

  /** Sends the lane's unstored intents that came before `next`. */
  const drainUnstored = Effect.fnUntraced(function* (
    key: string,
    next: Intent | undefined,
  ): Effect.fn.Return<LaneStep | undefined, Conflict> {
    const queue = unstored.get(key) ?? [];
    // A commit that reported failure may have landed. The stored copy is then the one to send.
    const twin = queue.findIndex(({ id }) => id === next?.id);
    if (twin !== -1) queue.splice(twin, 1).forEach(forgetUnstored);
    for (let head = queue[0]; head && (next === undefined || head.id < next.id); head = queue[0]) {
      const { intent, wait } = yield* worker.deliver(head, false, intentWriter.applyUnstored);
      queue[0] = intent;
      if (wait !== undefined) return wait;
      queue.shift();
      forgetUnstored(intent);
    }
    if (queue.length === 0 && unstored.get(key) === queue) unstored.delete(key);
    return undefined;
  });

  const waitAfter = ({ intent, wait }: DeliveryProgress): LaneStep | undefined => {
    // A failed or cancelled send may have queued the deletion of its drafts.
    if (wait === undefined && intent.status !== "sent") lanes.wake(intent.conversation, priorityOf(intent));
    return wait;
  };

  const reader = yield* makeLaneReader(account.id, () => lanes, {
    firstUnstored: (key) => unstored.get(key)?.[0],
    deliver: Effect.fnUntraced(function* (intent) {
      const key = intent.conversation;
      const wait = unstored.has(key) ? yield* drainUnstored(key, intent) : undefined;
      return wait ?? waitAfter(yield* worker.deliver(intent, false, intentWriter.apply));
    }),
    // Anything stored since the last read is older than an unstored intent that came after it.
    atEnd: (key) =>
      lanes.isDirty(key) ? Effect.succeed("more") : Effect.map(drainUnstored(key, undefined), (wait) => wait ?? "idle"),
  });

  const drainStore = (key: string): Effect.Effect<LaneStep, StoreError | Conflict> =>
    account.connection.online() || unstored.has(key) ? reader.drain(key) : Effect.succeed("idle");

  const afterConflict = ({ change }: Conflict): Effect.Effect<LaneStep> =>
    change === "Fence" ? Effect.as(account.connection.deposed, "idle") : Effect.succeed("more");

  const lanes: Lanes<Intent> = makeLanes({
    name: "send lane",
    accountId: account.id,
    capacity: CAPACITY,
    elsewhere: (key, priority) => placement.signal(account.id, "send", key, priority),
    blockedFor: () => account.rateLimiter.blockedUntil() - account.now(),
    onRaise: reader.onRaise,
    drain: (key, claimed) =>
      claimed
        ? Effect.matchEffect(reader.holding(claimed, worker.deliver(claimed, true, intentWriter.apply)), {
            onSuccess: (progress) => Effect.succeed(waitAfter(progress) ?? "idle"),
            onFailure: afterConflict,
          })
        : Effect.catchTag(drainStore(key), "Conflict", afterConflict),
  });

  const accepted = (intent: Intent, unstored?: boolean): void => {
    onAccept.get(intent.conversation)?.();
    events.publish({ type: "intent", intent, unstored });
  };

  const enqueue: SendQueue["enqueue"] = (intent, inSameCommit) =>
    uninterruptibleMask(() => {
      let claim: SendClaim | undefined;
      const priority = priorityOf(intent);
      const reserved = lanes.enter(
        intent.conversation,
        () => {
          const ready = isQueued(intent) && account.identity.owns(intent.identity) && reader.hasRoomFor(intent);
          claim = ready ? worker.tryClaim(intent, currentUnit(intent)) : undefined;
          return claim !== undefined;
        },
        priority,
      );
      const claimed = claim && Either.getOrUndefined(transition(intent, claim.event, intent.createdAt));
      const store = (offer: Intent | undefined, changes: Changes): Effect.Effect<Intent, StoreError | Conflict> =>
        Effect.matchCauseEffect(intents.insert(intent, offer, changes), {
          onSuccess: (stored) => {
            // The lane is left first, so that nothing which `accepted` calls can keep it reserved.
            lanes.leave(intent.conversation, reserved, stored === claimed ? claimed : undefined, priority);
            accepted(stored);
            return Effect.succeed(stored);
          },
          onFailure: (cause) => {
            if (offer && Option.exists(Cause.failureOption(cause), isFenced)) return store(undefined, inSameCommit);
            lanes.leave(intent.conversation, reserved, undefined, priority);
            return Effect.failCause(cause);
          },
        });
      return store(claimed, claim ? inSameCommit.concat(claim.inSameCommit) : inSameCommit);
    });

  /** The sweep cannot see unstored sends, so while there are any, this does its job for them. */
  const sweepUnstored = (): void => {
    sweeping = unstored.size > 0;
    if (sweeping) account.deadlines.after(UNSTORED_SWEEP_MS, sweepUnstored);
    for (const key of unstored.keys()) if (lanes.isOpen() && !lanes.has(key)) lanes.wake(key);
  };

  yield* Effect.addFinalizer(() =>
    Effect.forEach([...unstored.values()].flat(), (intent) => {
      forgetUnstored(intent);
      const reason = "its account stopped, and it was not stored";
      return Effect.ignore(intentWriter.applyUnstored(intent, [{ type: "cancelled", reason }]));
    }),
  );

  const enqueueUnstored: SendQueue["enqueueUnstored"] = (intent) =>
    Effect.suspend(() => {
      if (!isQueued(intent)) return Effect.succeed(intent);
      if (!lanes.isOpen())
        return new StoreError({ message: `Account ${account.id} is not running here, so its sends must be stored` });
      if (unstoredMemory.size >= MAX_UNSTORED || !memory.hasRoom(unstoredHolder, estimatedBytes(intent)))
        return new StoreError({
          message: `${unstoredMemory.size} unstored sends are waiting, and there is no room for more`,
        });
      const queue = unstored.get(intent.conversation) ?? [];
      unstored.set(intent.conversation, queue);
      queue.push(intent);
      unstoredMemory.set(intent.id, memory.take(unstoredHolder, estimatedBytes(intent)));
      lanes.wake(intent.conversation, priorityOf(intent));
      if (!sweeping) sweepUnstored();
      accepted(intent, true);
      return Effect.succeed(intent);
    });

  return {
    account,
    lanes,
    onAccept,
    typedAnswers,
    inserted: (intent) => {
      accepted(intent);
      lanes.wake(intent.conversation, priorityOf(intent));
    },
    livePreviews: new Set(),
    hasWaiting: (key) =>
      Effect.match(intents.front(account.id, key, 1, 0), {
        onSuccess: (front) => front.intents.length > 0 || front.nextBytes !== undefined,
        onFailure: () => true,
      }),
    enqueue,
    enqueueUnstored,
    hasUnstored: () => unstored.size > 0,
    compose: yield* makeCompose(account, redirects.follow),
    applyEvidence: yield* makeApplyEvidence(account, intentWriter, lanes),
  };
});
