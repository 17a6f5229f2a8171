// Finds what a press or a typed answer refers to, and checks that it is still on offer to that person.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { agentTextOf, type InboundMessage } from "../../../domain/inbox/Inbound.js";
import type { Press } from "../../../domain/inbox/Interaction.js";
import { isFinished } from "../../../domain/intent/Intent.js";
import { intentOfToken, type RenderedChoice } from "../../../domain/message/Controls.js";
import { conversationKey } from "../../../domain/message/Message.js";
import {
  LastEdits,
  LatestInWords,
  lastEditKey,
  type Offer,
  Offers,
  offerOf,
  TYPED_WITHIN_MS,
} from "../../outbound/Offers.js";
import type { Change } from "../../ports/store/Change.js";
import type { StoreError } from "../../ports/store/StoreError.js";
import { valueTable } from "../../ports/store/ValueTable.js";
import type { InteractionContext } from "./Context.js";

export interface Chosen {
  readonly offer: Offer;
  readonly choice: RenderedChoice;
}

type Found<A> = Effect.Effect<A | undefined, StoreError>;

/** A press can arrive before its message's receipt is stored, and then only the intent knows the controls. */
const findOffer = ({ account, values, intents }: InteractionContext, intentId: string): Found<Offer> =>
  Effect.flatMap(Offers.partition(account.id).get(values, intentId), (offer) =>
    offer
      ? Effect.succeed(offer)
      : Effect.map(intents.get(intentId), (intent) =>
          intent?.accountId === account.id ? offerOf(intent, intent.parts.at(-1)?.platformMessageId) : undefined,
        ),
  );

/** The intent that last posted or edited a platform's message. */
const latestVersion = ({ account, receipts }: InteractionContext, targetId: string, messageId: string): Found<string> =>
  Effect.map(
    receipts.find({ platformMessageId: messageId, accountId: account.id, targetId }),
    ([newest]) => newest?.intentId,
  );

/** The intent that has edited the offer's message since, if any has. */
const supersededBy = Effect.fnUntraced(function* (
  context: InteractionContext,
  { intentId, chatId }: Offer,
  messageId: string,
): Effect.fn.Return<string | undefined, StoreError> {
  const { account, values, intents } = context;
  const edit = yield* LastEdits.partition(account.id).get(values, lastEditKey(chatId, messageId));
  if (edit === intentId) return undefined;
  if (edit === undefined) {
    // Version 0.1.0 recorded its edits only as receipts.
    const latest = yield* latestVersion(context, chatId, messageId);
    return latest !== undefined && latest > intentId ? latest : undefined;
  }
  // The offer may be that of a newer edit, which has no receipt yet.
  const own = yield* intents.get(intentId);
  return own && !isFinished(own) && own.parts.length === 0 ? undefined : edit;
});

/** An edit withdraws the choices that it does not repeat. */
export const stillOffered = Effect.fnUntraced(function* (
  context: InteractionContext,
  { offer, choice }: Chosen,
): Effect.fn.Return<Chosen | undefined, StoreError> {
  const latest = offer.messageId === undefined ? undefined : yield* supersededBy(context, offer, offer.messageId);
  if (latest === undefined) return { offer, choice };
  const current = yield* findOffer(context, latest);
  const same = current?.choices.find(
    ({ id, label, value }) => id === choice.id && label === choice.label && value === choice.value,
  );
  return current && same && { offer: current, choice: same };
});

/** The addresses by which a message could have been sent to this chat. A direct chat has its person's too. */
const chatIdsOf = ({ account }: InteractionContext, { target, sender }: InboundMessage): ReadonlySet<string> => {
  if (target.kind !== "direct") return new Set([target.id]);
  const people = [sender.id, ...(sender.aliases ?? [])];
  const opened = people.flatMap((id) => {
    const direct = account.adapter.directTarget?.(id);
    return typeof direct === "object" ? direct.id : [];
  });
  return new Set([target.id, ...people, ...opened]);
};

export const findPressed = Effect.fnUntraced(function* (
  context: InteractionContext,
  message: InboundMessage,
  { token, messageId }: Press,
): Effect.fn.Return<Chosen | undefined, StoreError> {
  const { target, sender } = message;
  const issuer = intentOfToken(token);
  // A button from before there were tokens holds its value, so its message says whether it was offered.
  const intentId =
    issuer ?? (messageId === undefined ? undefined : yield* latestVersion(context, target.id, messageId));
  const offer = intentId === undefined ? undefined : yield* findOffer(context, intentId);
  const choice = offer?.choices.find((choice) => (issuer ? choice.token : choice.value) === token);
  if (offer === undefined || choice === undefined) return undefined;
  // An address such as @channel is not the id under which the chat's events arrive, and a thread can be addressed by its own id.
  const sameChat =
    chatIdsOf(context, message).has(offer.chatId) ||
    target.threadId === offer.chatId ||
    (messageId !== undefined && messageId === offer.messageId);
  if (!sameChat || (offer.privateTo ?? sender.id) !== sender.id) return undefined;
  return yield* stillOffered(context, { offer: { ...offer, messageId: offer.messageId ?? messageId }, choice });
});

/** By intent and sender: this person has answered, or has gone on to something else. */
const ClosedFor = valueTable("offer closed", Schema.Literal(true));
const closedKey = (offer: Offer, senderId: string): string => `${offer.intentId} ${senderId}`;

export const closeOffer = ({ account }: InteractionContext, offer: Offer, senderId: string): Change =>
  ClosedFor.partition(account.id).put(closedKey(offer, senderId), true, account.now() + TYPED_WITHIN_MS);

/** In a group, a "1" or a "yes" that does not address the bot is an answer only this soon after the question. */
export const UNADDRESSED_WITHIN_MS = 10 * 60_000;
/** Allows for a platform's clock, and for timestamps in whole seconds. */
const CLOCK_SKEW_MS = 5000;
/** No label is longer, so a longer text is no answer. */
const MAX_TYPED_LENGTH = 500;

export const typedText = (message: InboundMessage): string => {
  const text = agentTextOf(message);
  return text.length > MAX_TYPED_LENGTH || message.attachments?.length ? "" : text;
};

export const isAddressed = ({ target, mentioned }: InboundMessage): boolean =>
  target.kind === "direct" || mentioned === true;

/** The choices in words that this message could answer: those that it quotes, or else its conversation's latest. */
export const findOpenInWords = Effect.fnUntraced(function* (
  context: InteractionContext,
  message: InboundMessage,
): Effect.fn.Return<Offer | undefined, StoreError> {
  const { account, values } = context;
  const { target, sender, quote } = message;
  const isFor = (offer: Offer | undefined): offer is Offer =>
    offer?.inWords === true && (offer.privateTo ?? sender.id) === sender.id;
  const quoted = quote?.messageId === undefined ? undefined : yield* latestVersion(context, target.id, quote.messageId);
  const quotedOffer = quoted === undefined ? undefined : yield* findOffer(context, quoted);
  if (isFor(quotedOffer)) return quotedOffer;
  if (quote) return undefined;

  const latest = yield* Effect.forEach(chatIdsOf(context, message), (id) =>
    LatestInWords.partition(account.id).get(values, conversationKey({ ...target, id })),
  );
  // Where replying opens a thread, the answer comes in a thread under the message.
  const root = target.threadId === undefined ? undefined : yield* latestVersion(context, target.id, target.threadId);
  const intentId = latest.filter(Boolean).sort().at(-1) ?? root;
  const offer = intentId === undefined ? undefined : yield* findOffer(context, intentId);
  if (!isFor(offer) || (message.timestamp ?? offer.at) < offer.at - CLOCK_SKEW_MS) return undefined;
  const age = account.clockWatch.elapsedSince(offer.at);
  if ((intentId !== root && age > TYPED_WITHIN_MS) || (!isAddressed(message) && age > UNADDRESSED_WITHIN_MS))
    return undefined;
  return (yield* ClosedFor.partition(account.id).get(values, closedKey(offer, sender.id))) ? undefined : offer;
});
