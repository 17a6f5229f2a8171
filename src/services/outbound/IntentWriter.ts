import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import type { IllegalTransition } from "../../domain/IllegalTransition.js";
import { type DurableSendIntent, isFinished, isNoLongerNeeded, isSettled } from "../../domain/intent/Intent.js";
import type { IntentEvent, IntentUpdate } from "../../domain/intent/IntentEvent.js";
import { transition } from "../../domain/intent/IntentMachine.js";
import { type NewIntent, newIntent } from "../../domain/intent/NewIntent.js";
import { draftsOf, numbered, removals } from "../../domain/intent/Plan.js";
import { Blobs } from "../ports/store/Blobs.js";
import type { Change, Changes, ReceiptEntry } from "../ports/store/Change.js";
import { IntentStore } from "../ports/store/IntentStore.js";
import { ReceiptStore } from "../ports/store/ReceiptStore.js";
import type { Conflict, StoreError } from "../ports/store/StoreError.js";
import { Events } from "../runtime/Events.js";
import { chainTimersFor } from "./ChainTimers.js";
import { editChanges, offerChanges } from "./Offers.js";

type Intent = DurableSendIntent;

export type Apply = (
  intent: Intent,
  events: ReadonlyArray<IntentEvent>,
  inSameCommit?: Changes,
) => Effect.Effect<Intent, StoreError | Conflict | IllegalTransition>;

/** Changes to several intents, for the caller to commit together. */
export interface Staged {
  readonly changes: Changes;
  /** As they are once the changes are committed. */
  readonly intents: ReadonlyArray<Intent>;
  /** Run this after the commit. */
  readonly announce: Effect.Effect<void>;
}

/** The one way in which an intent changes: through the state machine, into the store, and then to listeners. */
export interface IntentWriter {
  readonly apply: Apply;
  /** For an intent whose caller chose not to store it. */
  readonly applyUnstored: Apply;
  readonly stage: (updates: ReadonlyArray<IntentUpdate>) => Either.Either<Staged, IllegalTransition>;
}

export const blobIdsOf = (intent: Pick<Intent, "message">): ReadonlyArray<string> =>
  intent.message.attachments?.flatMap((attachment) => attachment.blobId ?? []) ?? [];

export const receiptEntries = (intent: Intent, parts: Intent["parts"]): Array<ReceiptEntry> => {
  const { channel, accountId, id: intentId } = intent;
  const { origin, target } = intent.message;
  const entries: Array<ReceiptEntry> = [];
  for (const { platformMessageId, index } of parts) {
    if (platformMessageId !== undefined)
      entries.push({ platformMessageId, channel, accountId, targetId: target.id, intentId, index, origin });
  }
  return entries;
};

const CLEAN_UP_WITHIN_MS = 24 * 60 * 60 * 1000;

/** An answer that will not arrive must not leave its half-written draft behind. */
const cleanUpAfter = (ended: Intent): Intent | undefined => {
  const units = removals(draftsOf(ended.batch.units.slice(ended.cursor), ended.parts));
  // An intent that begins with a deletion is itself a clean-up, and gets no second one.
  if (units.length === 0 || ended.batch.units[0]?.action?.type === "delete") return undefined;
  const id = `${ended.id}c${ended.version}`;
  const { channel, accountId, identity, conversation, eventId, updatedAt: now } = ended;
  const cleanUp: NewIntent = {
    id,
    channel,
    accountId,
    identity,
    conversation,
    eventId,
    message: { ...ended.message, id, body: { text: "" }, attachments: undefined },
    batch: { units: numbered(units), atomicity: "best_effort_parts", idempotencyKey: id },
    expiresAt: now + CLEAN_UP_WITHIN_MS,
  };
  return newIntent(cleanUp, now, `removes the drafts of ${ended.id}`);
};

const wentWell = ({ status, incomplete, possibleDuplicate }: Intent): boolean =>
  status === "sent" && !incomplete && !possibleDuplicate;

const logEnding = (intent: Intent): Effect.Effect<void> => {
  const line = intent.held ? "A send is held for an operator" : `A send is ${intent.status}`;
  if (wentWell(intent) || isNoLongerNeeded(intent)) return Effect.void;
  return Effect.annotateLogs(Effect.logWarning(line), {
    account: intent.accountId,
    intent: intent.id,
    cause: intent.failure?.message ?? "possible duplicate",
  });
};

/** `mayYetFail` says that the platform can report later that a send was not delivered, so its files are still needed. */
export const makeIntentWriter = Effect.fnUntraced(function* (
  mayYetFail: () => boolean = () => true,
  onChange?: (intent: Intent) => void,
): Effect.fn.Return<IntentWriter, never, IntentStore | ReceiptStore | Blobs | Events> {
  const intents = yield* IntentStore;
  const receipts = yield* ReceiptStore;
  const blobs = yield* Blobs;
  const events = yield* Events;
  const clock = yield* Effect.clock;

  const consequences = (before: Intent, after: Intent): Array<Change> => {
    // A head only repeats its step's receipt and units.
    if (after.chain) return chainTimersFor(before, after);
    const changes = receiptEntries(after, after.parts.slice(before.parts.length)).map(receipts.record);
    if (after.message.controlNonce) changes.push(...offerChanges(after, after.parts.slice(before.parts.length)));
    const part = after.parts[before.parts.length];
    if (part && after.batch.units[part.index]?.action) changes.push(...editChanges(after, part));
    const abandoned = !isFinished(before) && (after.status === "failed" || after.status === "cancelled");
    const cleanUp = abandoned ? cleanUpAfter(after) : undefined;
    if (cleanUp) changes.push({ _tag: "InsertIntent", intent: cleanUp });
    return after.step ? changes.concat(chainTimersFor(before, after)) : changes;
  };

  const announce = (after: Intent, unstored?: boolean): Effect.Effect<Intent> => {
    onChange?.(after);
    events.publish({ type: "intent", intent: after, unstored });
    if (!isSettled(after) || (wentWell(after) && !after.message.attachments)) return Effect.succeed(after);
    // Work that can be retried keeps its files. A file that cannot be removed now is left to retention.
    const spent = after.status === "sent" && !mayYetFail() ? blobIdsOf(after) : [];
    const freed = spent.length === 0 ? Effect.void : Effect.ignore(Effect.forEach(spent, blobs.remove));
    return Effect.as(Effect.zipRight(logEnding(after), freed), after);
  };

  const afterEvents = (before: Intent, steps: ReadonlyArray<IntentEvent>): Either.Either<Intent, IllegalTransition> => {
    let after: Either.Either<Intent, IllegalTransition> = Either.right(before);
    for (const step of steps) {
      if (Either.isRight(after)) after = transition(after.right, step, clock.unsafeCurrentTimeMillis());
    }
    return after;
  };

  const stage: IntentWriter["stage"] = (updates) =>
    Either.map(
      Either.all(
        updates.map(({ intent: before, events }) =>
          Either.map(afterEvents(before, events), (after) => ({ before, after })),
        ),
      ),
      (pairs) => ({
        changes: pairs.flatMap(
          ({ before, after }): Changes => [{ _tag: "UpdateIntent", before, after }, ...consequences(before, after)],
        ),
        intents: pairs.map(({ after }) => after),
        announce: Effect.forEach(pairs, ({ after }) => announce(after), { discard: true }),
      }),
    );

  const applyWith =
    (
      store: (before: Intent, after: Intent, inSameCommit: Changes) => Effect.Effect<void, StoreError | Conflict>,
      unstored?: boolean,
    ): Apply =>
    (before, steps, inSameCommit = []) =>
      Effect.suspend((): ReturnType<Apply> => {
        const next = afterEvents(before, steps);
        if (Either.isLeft(next)) return next.left;
        const after = next.right;
        return Effect.flatMap(store(before, after, inSameCommit), () => announce(after, unstored));
      });

  return {
    stage,
    apply: applyWith((before, after, inSameCommit) =>
      intents.update(before, after, consequences(before, after).concat(inSameCommit)),
    ),
    applyUnstored: applyWith(() => Effect.void, true),
  };
});
