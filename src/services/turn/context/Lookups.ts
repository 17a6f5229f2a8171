// Looks up what a message only points at: a quoted message, its thread, and people's names.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { isOnlyForwarded } from "../../../domain/inbox/Forwards.js";
import { agentTextOf, forwardsOf, type InboundMessage } from "../../../domain/inbox/Inbound.js";
import { isInChat } from "../../../domain/inbox/InboxRecord.js";
import { MessageQuote, type MessageTarget } from "../../../domain/message/Message.js";
import type { Account } from "../../account/Account.js";
import { platformIdOf } from "../../account/Identity.js";
import type { AdapterError } from "../../ports/Adapter.js";
import { Inbox } from "../../ports/store/Inbox.js";
import { IntentStore } from "../../ports/store/IntentStore.js";
import { ReceiptStore } from "../../ports/store/ReceiptStore.js";
import type { StoreError } from "../../ports/store/StoreError.js";
import { makeNames, type Named } from "./Names.js";

const CONTEXT_DEADLINE_MS = 2000;
const THREAD_MESSAGES = 20;

/** `wasForwarded` says that someone forwarded it into this chat, and that it was admitted then. */
export type Quoted = MessageQuote & { readonly wasForwarded?: boolean };

/** Each gives nothing if it fails or passes its deadline. */
export interface Lookups {
  readonly quoted: (target: MessageTarget, messageId: string) => Effect.Effect<Quoted | undefined>;
  readonly thread: (message: InboundMessage) => Effect.Effect<ReadonlyArray<MessageQuote> | undefined>;
  /** The same person, with their name if it can be had. */
  readonly named: Named;
}

/** A forward stays its author's words when someone quotes it. */
const asQuote = (message: InboundMessage): Quoted => {
  const { id: messageId, sender, attachments } = message;
  const [forward] = isOnlyForwarded(message) ? forwardsOf(message) : [];
  return forward
    ? { ...forward, messageId, wasForwarded: true }
    : { messageId, text: agentTextOf(message), sender, attachments };
};

const validQuote = Schema.validateSync(Schema.UndefinedOr(MessageQuote));
const validThread = Schema.validateSync(Schema.Array(MessageQuote));

export const makeLookups = Effect.fnUntraced(function* (
  account: Account,
): Effect.fn.Return<Lookups, never, Inbox | IntentStore | ReceiptStore> {
  const [inbox, intents, receipts] = [yield* Inbox, yield* IntentStore, yield* ReceiptStore];
  const { fetchMessage, fetchThread } = account.adapter.receive ?? {};

  const attempt = <A>(
    what: string,
    ms: number,
    call: () => Effect.Effect<A, AdapterError>,
  ): Effect.Effect<A | undefined> =>
    Effect.catchAll(account.callWithin(ms, call), ({ message }) =>
      Effect.as(Effect.logWarning(`${what} could not be looked up: ${message}`), undefined),
    );

  const stored = Effect.fnUntraced(function* (
    target: MessageTarget,
    messageId: string,
  ): Effect.fn.Return<Quoted | undefined, StoreError> {
    const [sent] = yield* receipts.find({ platformMessageId: messageId, accountId: account.id, targetId: target.id });
    const own = sent && (yield* intents.get(sent.intentId))?.message;
    if (own) {
      const files = own.attachments?.map(({ kind, name }) => `[${kind}${name ? `: ${name}` : ""}]`) ?? [];
      const sender = { id: platformIdOf(account.identity.binding()), isBot: true, isSelf: true };
      return { messageId, text: [own.body.text, ...files].filter(Boolean).join("\n"), sender };
    }
    const received = inbox.findByMessageId ? yield* inbox.findByMessageId(account.id, messageId) : [];
    const found = received.findLast(
      (record) => record.message && account.identity.owns(record.identity) && isInChat(record, target.id),
    );
    return found?.message && asQuote(found.message);
  });

  return {
    quoted: (target, messageId) =>
      attempt("A quoted message", CONTEXT_DEADLINE_MS, () =>
        Effect.flatMap(stored(target, messageId), (found) =>
          found || !fetchMessage ? Effect.succeed(found) : Effect.map(fetchMessage(target, messageId), validQuote),
        ),
      ),
    thread: (message) =>
      attempt("A thread", CONTEXT_DEADLINE_MS, () =>
        Effect.map(fetchThread?.(message, THREAD_MESSAGES) ?? Effect.succeed([]), (found) =>
          validThread(found).filter((_, index) => index === 0 || index >= found.length - THREAD_MESSAGES),
        ),
      ),
    named: makeNames(account),
  };
});
