// Finds what an earlier intent shows in its chat, and plans a later intent that quotes, edits or deletes it.
import * as Effect from "effect/Effect";
import { type DurableSendIntent, receiptOf } from "../../domain/intent/Intent.js";
import type { IntentEvent } from "../../domain/intent/IntentEvent.js";
import { deletion, editing, isTextPart, type Unit } from "../../domain/intent/Plan.js";
import type { ChannelMessage } from "../../domain/message/Message.js";
import { type MessageReceipt, type MessageReceiptPart, receiptFromParts } from "../../domain/message/Receipt.js";
import type { Account } from "../account/Account.js";
import { IntentStore, type IntentStoreService } from "../ports/store/IntentStore.js";
import { ReceiptStore } from "../ports/store/ReceiptStore.js";
import type { StoreError } from "../ports/store/StoreError.js";
import { untilStored } from "../runtime/Retry.js";
import { readLinked, sendersOf } from "./ChainTimers.js";
import { renderBatch } from "./Compose.js";

type Intent = DurableSendIntent;
type Stores = IntentStore | ReceiptStore;

/** How many undelivered updates in a row are passed over in search of the message that they were to change. */
const MAX_UNDELIVERED = 50;

export const shownParts = (intent: Intent): ReadonlyArray<MessageReceiptPart> =>
  receiptOf(intent)?.parts.filter(({ index }) => !intent.refuted?.includes(index)) ?? [];

/** The latest intent that put something in a chat: this one, one of its steps, or the one that it was to update. */
export const findShown = Effect.fnUntraced(function* (
  intents: IntentStoreService,
  start: string | undefined,
  isWanted: (intent: Intent) => boolean,
): Effect.fn.Return<Intent | undefined, StoreError> {
  for (let [id, passed] = [start, 0]; id !== undefined && passed < MAX_UNDELIVERED; passed++) {
    const intent: Intent | undefined = yield* readLinked(intents, id);
    const senders = intent ? yield* sendersOf(intents, intent) : [];
    const shown = senders.find((sender) => isWanted(sender) && shownParts(sender).length > 0);
    if (shown) return shown;
    id = intent?.follows?.revises;
  }
  return undefined;
});

/** An intent's message as it stands on its platform now, after whatever edits it has had. */
export const currentReceipt = Effect.fnUntraced(function* (
  account: Account,
  intent: Intent,
): Effect.fn.Return<MessageReceipt, StoreError, Stores> {
  const intents = yield* IntentStore;
  // Every edit has the first text in common with the original. It may have added later ones, or deleted them.
  const platformMessageId = shownParts(intent).find(isTextPart)?.platformMessageId;
  const where = { accountId: account.id, targetId: intent.message.target.id };
  const entries = platformMessageId ? yield* (yield* ReceiptStore).find({ ...where, platformMessageId }) : [];
  const ids = [...new Set(entries.map(({ intentId }) => intentId))];
  const firstOwn = Effect.fnUntraced(function* (among: ReadonlyArray<string>, status?: Intent["status"]) {
    for (const id of among) {
      const version = id === intent.id ? intent : yield* readLinked(intents, id);
      if (version && account.identity.owns(version.identity) && version.status === (status ?? version.status))
        return version;
    }
    return intent;
  });
  const [latest, original] = [yield* firstOwn(ids, "sent"), yield* firstOwn(ids.toReversed())];
  const files = shownParts(original).filter((part) => !isTextPart(part));
  return receiptFromParts([...shownParts(latest).filter(isTextPart), ...files], latest.updatedAt);
});

const canUpdate = (account: Account, { attachments, body }: ChannelMessage, shown: MessageReceipt): boolean => {
  const texts = shown.parts.filter(isTextPart);
  const isEditable = texts.length > 0 && texts.every((part) => part.platformMessageId !== undefined);
  const isTextOnly = !attachments?.length && !body.poll && !body.reaction;
  return isEditable && isTextOnly && account.connection.capabilities().live?.edit === true;
};

const replyingTo = (message: ChannelMessage, replyToId: string | undefined): ChannelMessage => {
  if (replyToId === undefined) return message;
  const { relation } = message;
  return {
    ...message,
    relation: relation?.kind === "reply" ? { ...relation, replyToId } : { kind: "reply", replyToId },
  };
};

/** Plans an intent that has `follows`. The intents before it in its conversation have ended or are held by now. */
export const makeBind = Effect.fnUntraced(function* (
  account: Account,
): Effect.fn.Return<(intent: Intent) => Effect.Effect<IntentEvent>, never, Stores> {
  const stores = yield* Effect.context<Stores>();
  const intents = yield* IntentStore;

  const bind = Effect.fnUntraced(function* (intent: Intent) {
    const { quotes, revises, only } = intent.follows ?? {};
    const isHere = ({ accountId, identity, message }: Intent): boolean =>
      accountId === account.id && account.identity.owns(identity) && message.target.id === intent.message.target.id;
    const quoted = yield* findShown(intents, quotes, isHere);
    const earlier = yield* findShown(
      intents,
      revises,
      (it) => isHere(it) && it.message.target.threadId === intent.message.target.threadId,
    );
    const shown = earlier && (yield* currentReceipt(account, earlier));
    if (only && !shown) return { type: "cancelled", reason: `the message to ${only} was not sent` } as const;

    const edits = shown && (only === "edit" || canUpdate(account, intent.message, shown));
    const quote = shown && !edits && !only ? shown.primaryPlatformMessageId : undefined;
    const message = replyingTo(intent.message, quote ?? (quoted && shownParts(quoted)[0]?.platformMessageId));
    const plan = (units: ReadonlyArray<Unit>): ReadonlyArray<Unit> => {
      if (shown && only === "delete") return shown.parts.map((part) => deletion(part, true));
      return edits ? editing(units, shown, only ? "message" : "update") : units;
    };
    const units = yield* renderBatch(account, intent.id, message, { plan });
    const reason = earlier ? `${only ?? (edits ? "update" : "answer")} of ${earlier.id}` : "a new message";
    return { type: "bound", reason, message, units } as const;
  });

  return (intent) =>
    Effect.provide(untilStored(bind(intent)), stores).pipe(
      Effect.catchTag("InvalidMessage", ({ message }) =>
        Effect.succeed<IntentEvent>({
          type: "failed",
          failure: { kind: "invalid_payload", certainty: "not_sent", message },
        }),
      ),
    );
});
