// Edits and deletes a send that has not ended. What is still unsent changes in place. For what is under way, the change
// is queued behind it.

import * as Effect from "effect/Effect";
import { takeBack } from "../../domain/intent/ChainPolicy.js";
import { type DurableSendIntent, isSettled, isUnsent } from "../../domain/intent/Intent.js";
import type { IntentUpdate } from "../../domain/intent/IntentEvent.js";
import { deletion, type Unit } from "../../domain/intent/Plan.js";
import { priorityOf } from "../../domain/intent/Priority.js";
import { InvalidMessage } from "../../domain/intent/SendRequest.js";
import type { Content } from "../../domain/message/Content.js";
import { Accounts } from "../account/Accounts.js";
import { sendersOf } from "../outbound/ChainTimers.js";
import { renderBatch } from "../outbound/Compose.js";
import { makeIntentWriter } from "../outbound/IntentWriter.js";
import { Outbox } from "../outbound/Outbox.js";
import type { Change } from "../ports/store/Change.js";
import { IntentStore } from "../ports/store/IntentStore.js";
import type { Conflict } from "../ports/store/StoreError.js";
import { Values } from "../ports/store/Values.js";
import { callerName } from "../runtime/Caller.js";
import { Events } from "../runtime/Events.js";
import type { AdminError } from "./Admin.js";
import type { AdminReturn, AdminServices } from "./AdminContext.js";

type Intent = DurableSendIntent;
type Verb = "edit" | "delete";

/** A final that takes over its drafts must keep its plan, or the drafts would stay behind. */
const canRevise = (intent: Intent): boolean =>
  isUnsent(intent) &&
  (intent.follows !== undefined || !intent.batch.units.some(({ action }) => action && "of" in action && action.of));

const composeFor = Effect.fnUntraced(function* (
  { accountId, identity, message }: Intent,
  content: Content | undefined,
): AdminReturn<Intent> {
  const queue = yield* (yield* Outbox).queueOf(accountId);
  const request = {
    ...content,
    account: accountId,
    to: message.target,
    origin: message.origin,
    privateTo: message.privateTo,
  };
  // What there is to delete is known only once the send has ended.
  const plan = content ? undefined : (): ReadonlyArray<Unit> => [deletion({}, true)];
  return yield* queue.compose(request, { identity, plan });
});

const revision = Effect.fnUntraced(function* (intent: Intent, content: Content): AdminReturn<IntentUpdate> {
  const { account } = yield* (yield* Accounts).get(intent.accountId);
  const edited = yield* composeFor(intent, content);
  if (isSettled(edited)) return yield* new InvalidMessage({ message: "The sending hook suppressed the edit" });
  const { poll, reaction } = intent.message.body;
  const { body, controlNonce } = edited.message;
  const message = { ...intent.message, controlNonce, body: { ...body, poll, reaction } };
  const units = yield* renderBatch(account, intent.id, message, {});
  return { intent, events: [{ type: "revised", reason: `edited by ${yield* callerName}`, message, units }] };
});

const queuedChange = Effect.fnUntraced(function* (verb: Verb, intent: Intent, content?: Content): AdminReturn<Intent> {
  const { account } = yield* (yield* Accounts).get(intent.accountId);
  if (!account.connection.capabilities().live?.[verb]) {
    const message = `Intent ${intent.id} is being sent, and ${account.channel} cannot ${verb} messages`;
    return yield* new InvalidMessage({ message });
  }
  return { ...(yield* composeFor(intent, content)), follows: { revises: intent.id, only: verb } };
});

/** Returns the intent that carries the change: the send itself, or the edit or deletion that follows it. */
export const changeWaiting = Effect.fnUntraced(function* (
  verb: Verb,
  intent: Intent,
  content?: Content,
): Effect.fn.Return<Intent, AdminError | Conflict, AdminServices> {
  const senders = yield* sendersOf(yield* IntentStore, intent);
  const inPlace = senders.filter(content ? canRevise : isUnsent);
  const underWay = senders.filter((it) => !inPlace.includes(it) && (!isSettled(it) || it.status === "sent"));
  if (inPlace.length + underWay.length === 0) {
    const message = `Intent ${intent.id} may or may not have been sent. Resolve it first`;
    return yield* new InvalidMessage({ message });
  }
  const updates = content
    ? yield* Effect.forEach(intent.chain && isUnsent(intent) ? [intent, ...inPlace] : inPlace, (it) =>
        revision(it, content),
      )
    : takeBack(intent, senders, `deleted by ${yield* callerName}`).updates;
  const queued = yield* Effect.forEach(underWay, (it) => queuedChange(verb, it, content));
  const staged = yield* Effect.orDie((yield* makeIntentWriter()).stage(updates));
  const inserts = queued.map((change): Change => ({ _tag: "InsertIntent", intent: change }));
  yield* (yield* Values).commit([...staged.changes, ...inserts]);
  yield* staged.announce;
  for (const change of queued) (yield* Events).publish({ type: "intent", intent: change });
  for (const it of senders) (yield* Accounts).find(it.accountId)?.wake("send", it.conversation, priorityOf(it));
  return queued[0] ?? staged.intents[0] ?? intent;
}, Effect.uninterruptible);
