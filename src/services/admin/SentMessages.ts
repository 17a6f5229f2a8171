// Edits and deletes sent messages. Each change is an intent of its own, in the lane of the message that it changes.
import * as Effect from "effect/Effect";
import type { DeleteMessage } from "../../domain/admin/Requests.js";
import { type DurableSendIntent, isFinished, receiptOf } from "../../domain/intent/Intent.js";
import { type IntentView, viewOf } from "../../domain/intent/IntentView.js";
import { InvalidMessage, NotFound } from "../../domain/intent/SendRequest.js";
import type { Content } from "../../domain/message/Content.js";
import { type MessageReceipt, type MessageReceiptPart, receiptFromParts } from "../../domain/message/Receipt.js";
import { Accounts } from "../account/Accounts.js";
import { withSendContext } from "../outbound/SendContext.js";
import type { IntentStore } from "../ports/store/IntentStore.js";
import { type ReceiptQuery, ReceiptStore } from "../ports/store/ReceiptStore.js";
import type { StoreError } from "../ports/store/StoreError.js";
import type { AdminReturn } from "./AdminContext.js";
import { findIntent } from "./Search.js";

type Intent = DurableSendIntent;
type Stores = IntentStore | ReceiptStore;

/** The intents that posted or edited a platform's message, newest first. */
export const intentsOfMessage = Effect.fnUntraced(function* (
  query: ReceiptQuery,
): Effect.fn.Return<ReadonlyArray<Intent>, StoreError, Stores> {
  const entries = yield* (yield* ReceiptStore).find(query);
  const found = yield* Effect.forEach(new Set(entries.map(({ intentId }) => intentId)), findIntent);
  return found.filter((intent) => intent !== undefined);
});

const isText = ({ kind }: MessageReceiptPart): boolean => kind === "text" || kind === "card";
const partsOf = (intent: Intent): ReadonlyArray<MessageReceiptPart> => receiptOf(intent)?.parts ?? [];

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

/** The message as it stands on its platform now, after whatever edits it has had. */
const findSent = Effect.fnUntraced(function* (
  id: string,
  where: Pick<ReceiptQuery, "accountId" | "targetId">,
): Effect.fn.Return<
  { readonly intent: Intent; readonly receipt: MessageReceipt },
  NotFound | InvalidMessage | StoreError,
  Stores | Accounts
> {
  const intent = yield* intentNamed(id, where);
  const { accountId, message } = intent;
  if (!isFinished(intent) || partsOf(intent).length === 0) {
    return yield* new InvalidMessage({
      message: `Intent ${intent.id} has no message to change: it is ${intent.status}`,
    });
  }
  const { account } = yield* (yield* Accounts).get(accountId);
  if (!account.identity.owns(intent.identity)) {
    return yield* new InvalidMessage({ message: `Account ${accountId} was someone else when it sent that message` });
  }
  // Every edit has the first text in common with the original. It may have added later ones, or deleted them.
  const platformMessageId = partsOf(intent).find(isText)?.platformMessageId;
  const related =
    platformMessageId === undefined
      ? []
      : yield* intentsOfMessage({ platformMessageId, accountId, targetId: message.target.id });
  const versions = related.filter(({ identity }) => account.identity.owns(identity));
  const latest = versions.find(({ status }) => status === "sent") ?? intent;
  const files = partsOf(versions.at(-1) ?? intent).filter((part) => !isText(part));
  return { intent, receipt: receiptFromParts([...partsOf(latest).filter(isText), ...files], latest.updatedAt) };
});

export const changeMessage = Effect.fnUntraced(function* (
  verb: "edit" | "delete",
  { id, account, to, wait = false }: typeof DeleteMessage.Type,
  content?: Content,
): AdminReturn<IntentView> {
  const { intent, receipt } = yield* findSent(id, { accountId: account, targetId: to });
  const { target, origin } = intent.message;
  const request = { ...content, account: intent.accountId, to: target, origin };
  return viewOf(yield* withSendContext(request, (context) => context[verb](receipt), { wait }));
});
