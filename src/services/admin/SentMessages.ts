// Edits and deletes messages. A change to a sent message is an intent of its own, in the lane of the message that it changes.

import * as Effect from "effect/Effect";
import { InvalidState } from "../../domain/admin/Errors.js";
import type { DeleteMessage } from "../../domain/admin/Requests.js";
import { type DurableSendIntent, isFinished } from "../../domain/intent/Intent.js";
import { type IntentView, viewOf } from "../../domain/intent/IntentView.js";
import { InvalidMessage, NotFound } from "../../domain/intent/SendRequest.js";
import type { Content } from "../../domain/message/Content.js";
import { Accounts } from "../account/Accounts.js";
import { sendersOf } from "../outbound/ChainTimers.js";
import { currentReceipt, shownParts } from "../outbound/Follow.js";
import { Outbox } from "../outbound/Outbox.js";
import { withSendContext } from "../outbound/SendContext.js";
import { IntentStore } from "../ports/store/IntentStore.js";
import { type ReceiptQuery, ReceiptStore } from "../ports/store/ReceiptStore.js";
import type { StoreError } from "../ports/store/StoreError.js";
import type { AdminReturn } from "./AdminContext.js";
import { changeWaiting } from "./ChangeWaiting.js";
import { findIntent } from "./Search.js";

type Intent = DurableSendIntent;
type Verb = "edit" | "delete";
type Stores = IntentStore | ReceiptStore;

const MAX_CONFLICTS = 10;

const isShown = (intent: Intent): boolean => shownParts(intent).length > 0;

/** The intents that posted or edited a platform's message, newest first. */
export const intentsOfMessage = Effect.fnUntraced(function* (
  query: ReceiptQuery,
): Effect.fn.Return<ReadonlyArray<Intent>, StoreError, Stores> {
  const entries = yield* (yield* ReceiptStore).find(query);
  const found = yield* Effect.forEach(new Set(entries.map(({ intentId }) => intentId)), findIntent);
  return found.filter((intent) => intent !== undefined);
});

const intentNamed = Effect.fnUntraced(function* (
  id: string,
  where: Pick<ReceiptQuery, "accountId" | "targetId">,
): Effect.fn.Return<Intent, NotFound | InvalidMessage | StoreError, Stores> {
  const own = yield* findIntent(id);
  const found = own ? [own] : yield* intentsOfMessage({ ...where, platformMessageId: id });
  const places = new Set(found.map(({ accountId, message }) => `${message.target.id} on ${accountId}`));
  if (places.size > 1) {
    const message = `That id is a message in several chats: ${[...places].slice(0, 5).join(", ")}. Give the account and address, or the intent's id.`;
    return yield* new InvalidMessage({ message });
  }
  return found[0] ?? (yield* new NotFound({ message: `No intent or sent message has the id "${id.slice(0, 100)}"` }));
});

const changeSent = Effect.fnUntraced(function* (verb: Verb, given: Intent, content?: Content): AdminReturn<Intent> {
  const senders = yield* sendersOf(yield* IntentStore, given);
  const intent = senders.find(({ id }) => id === given.chain?.deliveredBy) ?? senders.find(isShown) ?? given;
  if (!isShown(intent)) {
    return yield* new InvalidMessage({ message: `Intent ${given.id} has no message to change: it is ${given.status}` });
  }
  const { accountId, message } = intent;
  const { account } = yield* (yield* Accounts).get(accountId);
  if (!account.identity.owns(intent.identity)) {
    return yield* new InvalidMessage({ message: `Account ${accountId} was someone else when it sent that message` });
  }
  const receipt = yield* currentReceipt(account, intent);
  const request = {
    ...content,
    account: accountId,
    to: message.target,
    origin: message.origin,
    privateTo: message.privateTo ?? content?.privateTo,
  };
  return yield* withSendContext(request, (context) => context[verb](receipt), { wait: false });
});

export const changeMessage = Effect.fnUntraced(function* (
  verb: Verb,
  { id, account, to, wait = false }: typeof DeleteMessage.Type,
  content?: Content,
): AdminReturn<IntentView> {
  // The send can move on between the read and the write. It is then read again.
  const changed = yield* intentNamed(id, { accountId: account, targetId: to }).pipe(
    Effect.flatMap((intent) => (isFinished(intent) ? changeSent : changeWaiting)(verb, intent, content)),
    Effect.retry({ times: MAX_CONFLICTS, while: ({ _tag }) => _tag === "Conflict" }),
    Effect.catchTag("Conflict", () => new InvalidState({ message: `${id} was changed by the gateway meanwhile` })),
  );
  const isScheduled = viewOf(changed).sendAt !== undefined;
  return viewOf(wait && !isScheduled ? yield* (yield* Outbox).settled(changed.id) : changed);
});
