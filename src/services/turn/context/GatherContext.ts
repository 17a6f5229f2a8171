// Completes a turn's messages with what they point at. An ordinary message needs none of this, and waits for nothing.
import * as Effect from "effect/Effect";
import { everyoneIsAllowed } from "../../../domain/access/Access.js";
import { QUOTE_OMITTED, showsForwards, visibleMessage, visibleThread } from "../../../domain/access/Visibility.js";
import { forwardsOf, type InboundMessage, isBareReference } from "../../../domain/inbox/Inbound.js";
import type { MessageActor, MessageQuote } from "../../../domain/message/Message.js";
import type { Account } from "../../account/Account.js";
import type { Turn } from "../../ports/Agent.js";
import type { ValuesService } from "../../ports/store/Values.js";
import type { TurnFiles } from "../media/TurnFiles.js";
import { dmPolicyOf } from "../SenderAccess.js";
import type { Lookups } from "./Lookups.js";
import { isRecording, transcribeMessage } from "./Transcription.js";

const QUOTE_UNAVAILABLE = "The message that this replies to could not be read.";
const THREAD_UNAVAILABLE = "The earlier messages of this thread could not be read.";
const THREAD_WITHHELD = "Some messages of this thread were withheld, because their authors are not allowed here.";
const LOOKUPS_AT_ONCE = 20;

export interface ContextServices {
  readonly account: Account;
  readonly values: ValuesService;
  readonly lookups: Lookups;
}

export interface Gathered {
  /** What the turn answers, oldest first. */
  readonly messages: ReadonlyArray<InboundMessage>;
  /** What the group said since the last turn. */
  readonly history: ReadonlyArray<InboundMessage>;
  readonly thread?: ReadonlyArray<MessageQuote>;
  readonly omitted?: ReadonlyArray<string>;
}

export interface ContextRequest extends Gathered {
  readonly last: InboundMessage;
  readonly files: TurnFiles;
  readonly transcript: Turn["transcript"];
}

const isInThread = ({ id, target }: InboundMessage): boolean =>
  target.threadId === undefined ? target.kind === "thread" : target.threadId !== id;

const isOpenToAll = (account: Account, { target }: InboundMessage): boolean =>
  everyoneIsAllowed(account.settings, dmPolicyOf(account), target);

const needsLookup = (quote: InboundMessage["quote"]): boolean => quote?.isExcerpt === true || isBareReference(quote);

const withQuote = ({ account, lookups }: ContextServices, message: InboundMessage): Effect.Effect<InboundMessage> => {
  const { quote, target, omitted = [] } = message;
  if (quote?.messageId === undefined || !needsLookup(quote)) return Effect.succeed(message);
  const hasExcerpt = quote.text !== "";
  return Effect.map(lookups.quoted(target, quote.messageId), (found) => {
    const without = (why: string): InboundMessage => ({ ...message, quote: undefined, omitted: [...omitted, why] });
    if (found === undefined || (found.text === "" && !found.attachments?.length))
      return hasExcerpt ? message : without(QUOTE_UNAVAILABLE);
    const isAllowed =
      isOpenToAll(account, message) || (!!found.wasForwarded && showsForwards(account.settings, message));
    const visible = visibleMessage(
      account.settings,
      { ...message, quote: { ...quote, isExcerpt: undefined, ...found } },
      isAllowed,
    );
    return isBareReference(visible.quote) ? without(QUOTE_OMITTED) : visible;
  });
};

/** A thread is fetched for its session's first turn, and for each mention. A follow-up has the transcript instead. */
const readThread = Effect.fnUntraced(function* (
  { account, lookups }: ContextServices,
  { last, messages, history, transcript }: ContextRequest,
): Effect.fn.Return<Pick<Gathered, "thread" | "omitted">> {
  if (!account.adapter.receive?.fetchThread || !isInThread(last)) return {};
  const isFirstTurn = (yield* transcript).length === 0;
  if (!isFirstTurn && !messages.some(({ mentioned }) => mentioned)) return {};
  const fetched = yield* lookups.thread(last);
  if (fetched === undefined) return { omitted: [THREAD_UNAVAILABLE] };
  const isAmong = (known: ReadonlyArray<InboundMessage>, { messageId }: MessageQuote): boolean =>
    known.some(({ id }) => id === messageId);
  // The transcript has the talk up to the bot's last answer, and `history` has what Waybill received since.
  const answered = isFirstTurn ? -1 : fetched.findLastIndex(({ sender }) => sender?.isSelf);
  const news = fetched.filter(
    (quote, index) =>
      !isAmong(messages, quote) &&
      (index === 0 || (account.settings.recordHistory && index > answered && !isAmong(history, quote))),
  );
  const thread = visibleThread(account.settings, last, news, isOpenToAll(account, last));
  return { thread, omitted: thread.length < news.length ? [THREAD_WITHHELD] : undefined };
});

const withNames = Effect.fnUntraced(function* (
  { lookups }: ContextServices,
  { target }: InboundMessage,
  gathered: Gathered,
): Effect.fn.Return<Gathered> {
  const { messages, history, thread = [] } = gathered;
  const quotes = messages.flatMap((message) => [...(message.quote ? [message.quote] : []), ...forwardsOf(message)]);
  const actors = [...messages, ...quotes, ...thread, ...history].flatMap(({ sender }) => sender ?? []);
  const unnamed = new Map(actors.filter(({ name }) => name === undefined).map((actor) => [actor.id, actor]));
  const found = yield* Effect.forEach(
    [...unnamed.values()].slice(0, LOOKUPS_AT_ONCE),
    (actor) => lookups.named(actor, target),
    { concurrency: unnamed.size > 1 ? "unbounded" : 1 },
  );
  const names = new Map(found.map(({ id, name }) => [id, name]));
  const named = <A extends { readonly sender?: MessageActor }>(said: A): A =>
    said.sender ? { ...said, sender: { ...said.sender, name: said.sender.name ?? names.get(said.sender.id) } } : said;
  const namedWithin = (message: InboundMessage): InboundMessage => ({
    ...named(message),
    quote: message.quote && named(message.quote),
    forwarded: undefined,
    forwards: forwardsOf(message).map(named),
  });
  return { ...gathered, messages: messages.map(namedWithin), history: history.map(named), thread: thread.map(named) };
});

const hasRecording = (message: InboundMessage): boolean =>
  [message, message.quote, ...forwardsOf(message)].some((said) => said?.attachments?.some(isRecording));

export const gatherContext = Effect.fnUntraced(function* (
  services: ContextServices,
  request: ContextRequest,
): Effect.fn.Return<Gathered> {
  const { account } = services;
  const { last, files } = request;
  const { fetchThread, fetchName } = account.adapter.receive ?? {};
  let gathered: Gathered = request;
  if ((fetchThread && isInThread(last)) || request.messages.some(({ quote }) => needsLookup(quote))) {
    const quoted = Effect.forEach(request.messages, (one) => withQuote(services, one), { concurrency: "unbounded" });
    const [messages, thread] = yield* Effect.zip(quoted, readThread(services, request), { concurrent: true });
    gathered = { history: request.history, messages, ...thread };
  }
  if (fetchName) gathered = yield* withNames(services, last, gathered);
  if (!account.runtimeConfig().transcriber || !gathered.messages.some(hasRecording)) return gathered;
  const messages = yield* Effect.forEach(gathered.messages, (one) => transcribeMessage(services, files, one));
  return { ...gathered, messages };
});
