// The chains that need a look, in the order of when. An entry commits with the change that calls for it.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { type ChainSteps, chainToAdvance } from "../../domain/intent/ChainPolicy.js";
import type { DurableSendIntent } from "../../domain/intent/Intent.js";
import type { Change } from "../ports/store/Change.js";
import type { IntentStoreService } from "../ports/store/IntentStore.js";
import { type StoreError, skipUnreadable } from "../ports/store/StoreError.js";
import { timeKey, valueTable } from "../ports/store/ValueTable.js";

type Intent = DurableSendIntent;

/** `setAt` is when its wait began, unless that is at a `sendAt`, which follows the clock. */
const ChainTimer = Schema.Struct({ head: Schema.String, at: Schema.Number, setAt: Schema.optional(Schema.Number) });
export type ChainTimer = typeof ChainTimer.Type;

export const ChainTimers = valueTable("chain timers", ChainTimer);

const timer = (head: string, at: number, { id, version, updatedAt, chain }: Intent): Change =>
  ChainTimers.put(timeKey(at, `${id}.${version}`), {
    head,
    at,
    setAt: chain?.sendAt === undefined ? updatedAt : undefined,
  });

/** `before` is left out for a new head. */
export const chainTimersFor = (before: Intent | undefined, after: Intent): Array<Change> => {
  if (after.chain === undefined && after.step === undefined) return [];
  const head = before && chainToAdvance(before, after);
  if (head !== undefined) return [timer(head, 0, after)];
  const dueAt = after.chain?.dueAt;
  return dueAt === undefined || dueAt === before?.chain?.dueAt ? [] : [timer(after.id, dueAt, after)];
};

/** An unreadable row has been quarantined, and must not stop the intents that refer to it. */
export const readLinked = (intents: IntentStoreService, id: string): Effect.Effect<Intent | undefined, StoreError> =>
  skipUnreadable(intents.get(id));

/** Empty for an intent that is not a head. */
export const readSteps = (intents: IntentStoreService, { chain }: Intent): Effect.Effect<ChainSteps, StoreError> =>
  Effect.forEach(chain?.steps ?? [], ({ id }) => readLinked(intents, id));

/** The intents that do the sending: a head's steps, or else the intent itself. */
export const sendersOf = (
  intents: IntentStoreService,
  intent: Intent,
): Effect.Effect<ReadonlyArray<Intent>, StoreError> =>
  intent.chain
    ? Effect.map(readSteps(intents, intent), (steps) => steps.filter((step) => step !== undefined))
    : Effect.succeed([intent]);
