// Builds the `Turn` for a claimed inbox record: its messages, what they point at, and their files.
import * as Effect from "effect/Effect";
import { forwardsOf, type InboundMessage, ONLY_FORWARDED, wordsOf } from "../../../domain/inbox/Inbound.js";
import { hasMessage, type MessageRecord } from "../../../domain/inbox/InboxRecord.js";
import { continues } from "../../../domain/inbox/Merging.js";
import type { MessageQuote } from "../../../domain/message/Message.js";
import { nonEmpty } from "../../../domain/NonEmpty.js";
import { type TranscriptEntry, userEntry, visibleTo } from "../../../domain/turn/Transcript.js";
import { bareQuote } from "../../../domain/turn/TurnFacts.js";
import type { Turn, TurnMedia } from "../../ports/Agent.js";
import type { SessionsService } from "../../ports/store/Sessions.js";
import { untilStored } from "../../runtime/Retry.js";
import type { TurnFiles } from "../media/TurnFiles.js";
import { mayStillSpeakInGroup } from "../SenderAccess.js";
import { buildContext, type ClaimedTurn, type GroupHistory } from "../TurnContext.js";
import { type ContextServices, type Gathered, gatherContext } from "./GatherContext.js";

const HISTORY_CUT = "The group said more since the last turn than is shown. The older messages are left out.";

export interface TurnInputs {
  readonly history: GroupHistory;
  readonly files: TurnFiles;
  readonly agent: string;
  readonly approval?: Turn["approval"];
}

/** The pieces of a paste are joined by a line break, because clients trim the space at which they cut. */
const joined = (messages: ReadonlyArray<InboundMessage>): string => {
  const spoken = messages.filter((message) => ![ONLY_FORWARDED, ""].includes(wordsOf(message)));
  if (spoken.length === 0) return messages.map(wordsOf).find(Boolean) ?? "";
  const gapBefore = (index: number): string => (spoken[index - 1]?.mayContinue ? "\n" : "\n\n");
  return spoken.map((message, index) => (index === 0 ? "" : gapBefore(index)) + wordsOf(message)).join("");
};

const historyEntry = (message: InboundMessage, at: number): TranscriptEntry => {
  const { sender, target: conversation, attachments: media } = message;
  return userEntry({ text: wordsOf(message), sender, conversation, media, forwards: forwardsOf(message) }, at);
};

/** In a group, the parts of one action that came without the mention were stored as history. */
const partsAmong = (earlier: ReadonlyArray<MessageRecord>, record: MessageRecord): ReadonlyArray<MessageRecord> => {
  const parts: Array<MessageRecord> = [];
  for (const other of record.trigger ? [] : earlier.toReversed()) {
    const next = parts.find(({ id }) => id < record.id) ?? record;
    if (other.id < record.id ? continues(other, next) : continues(record, other)) parts.unshift(other);
  }
  return parts;
};

type PointedAt = Pick<Turn, "quote" | "forwarded" | "quotes" | "forwards" | "thread" | "omitted" | "media">;

const isTextAlone = (message: InboundMessage): boolean =>
  !message.quote && !message.attachments?.length && !message.omitted?.length && forwardsOf(message).length === 0;

const pointsAtNothing = ({ messages, thread, omitted }: Gathered): boolean =>
  !thread && !omitted && messages.every(isTextAlone);

const pointedAt = ({ messages, thread = [], omitted = [] }: Gathered, files: TurnFiles): PointedAt => {
  // Each item of an album repeats the album's quote.
  const quotes = messages
    .flatMap(({ quote }) => quote ?? [])
    .filter(({ messageId }, index, all) => !messageId || all.findIndex((one) => one.messageId === messageId) === index);
  const forwards = messages.flatMap(forwardsOf);
  const filesOf = (
    said: ReadonlyArray<Pick<MessageQuote, "attachments">>,
    source?: TurnMedia["source"],
  ): ReadonlyArray<TurnMedia> =>
    said.flatMap(({ attachments = [] }) => attachments.map((attachment) => files.mediaOf(attachment, source)));
  const [quoted, forwarded] = [quotes.map(bareQuote), forwards.map(bareQuote)];
  return {
    quote: quoted.at(-1),
    forwarded: forwarded.at(-1),
    quotes: nonEmpty(quoted),
    forwards: nonEmpty(forwarded),
    thread: nonEmpty(thread.map(bareQuote)),
    omitted: nonEmpty([...new Set([...messages.flatMap((message) => message.omitted ?? []), ...omitted])]),
    media: [
      ...filesOf(messages),
      ...filesOf(forwards, "forward"),
      ...filesOf(quotes, "quote"),
      ...filesOf(thread, "thread"),
    ],
  };
};

export const assembleTurn = (
  services: ContextServices & { readonly sessions: SessionsService },
  { record, merged, last, sessionKey }: ClaimedTurn,
  inputs: TurnInputs,
): Effect.Effect<Turn> => {
  const { account, sessions } = services;
  const { files } = inputs;
  // A message that an edit has addressed to the bot is in the history too, as it read before.
  const earlier = inputs.history.records
    .filter(hasMessage)
    .filter(({ message, messageId }) => messageId !== record.messageId && mayStillSpeakInGroup(account, message));
  const parts = partsAmong(earlier, record);
  const own =
    parts.length > 0 ? [record, ...merged, ...parts].sort((a, b) => (a.id < b.id ? -1 : 1)) : [record, ...merged];
  const history = account.settings.recordHistory ? earlier.filter((other) => !parts.includes(other)) : [];
  const transcript = Effect.suspend(() =>
    Effect.map(untilStored(sessions.transcript(sessionKey)), (entries) => visibleTo(last.sender.id, entries)),
  );
  const messageOf = ({ message }: MessageRecord): InboundMessage => message;
  const request = { messages: own.map(messageOf), history: history.map(messageOf), last, files, transcript };

  return Effect.map(record.trigger ? Effect.succeed(request) : gatherContext(services, request), (gathered) => {
    const turn = buildContext({
      channel: account.channel,
      accountId: account.id,
      turnId: record.id,
      attempt: record.attempts,
      messageId: last.id,
      sender: gathered.messages.at(-1)?.sender ?? last.sender,
      conversation: last.target,
      route: { agentId: inputs.agent, routeSessionKey: sessionKey },
      message: {
        rawBody: joined(gathered.messages),
        inboundHistory: gathered.history
          .map((message, index) => historyEntry(message, history[index]?.receivedAt ?? record.receivedAt))
          .filter(({ text }) => text !== ""),
      },
      transcript,
      said: record.said?.map((entry) => entry.text).filter(Boolean),
      approval: inputs.approval,
      trigger: record.trigger,
      choice: last.choice,
      submission: last.submission,
      command: last.command,
      observeOnly: record.observeOnly,
    });
    const isCut = inputs.history.isCut && account.settings.recordHistory;
    const told = isCut ? { ...gathered, omitted: [...(gathered.omitted ?? []), HISTORY_CUT] } : gathered;
    return pointsAtNothing(told) ? turn : Object.assign(turn, pointedAt(told, files));
  });
};
