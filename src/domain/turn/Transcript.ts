import * as Schema from "effect/Schema";
import { type MessageActor, MessageAttachment, type MessageQuote, type MessageTarget } from "../message/Message.js";
import { truncate } from "../Text.js";
import type { JournalRecord } from "./Journal.js";

/** A step or a question of an earlier turn, shortened, so that later turns know what was done. */
const PastAction = Schema.Struct({
  name: Schema.String,
  input: Schema.optional(Schema.String),
  outcome: Schema.String,
});

export const TranscriptEntry = Schema.Struct({
  role: Schema.Literal("user", "assistant"),
  text: Schema.String,
  /** Who spoke, in a conversation of several people. */
  name: Schema.optional(Schema.String),
  at: Schema.Number,
  /** On an assistant's entry: a member of staff wrote it during a hand-off. */
  staff: Schema.optional(Schema.Boolean),
  /** On an assistant's entry: the id that its agent gave it, if any. */
  messageId: Schema.optional(Schema.String),
  /** On a user's entry: its turn's id, its files, and what the agent did in answer. */
  turnId: Schema.optional(Schema.String),
  attachments: Schema.optional(Schema.Array(MessageAttachment)),
  actions: Schema.optional(Schema.Array(PastAction)),
  /** Its turn was answered privately, and only this person's later turns may read it. */
  privateTo: Schema.optional(Schema.String),
});
export type TranscriptEntry = typeof TranscriptEntry.Type;

/** Together with the number of turns kept, this bounds the size of a session. */
const MAX_ENTRY_LENGTH = 32_000;

const EXCERPT_LENGTH = 500;
const QUOTE_LENGTH = 4096;
/** Shorter, because every mention in a thread repeats it. */
const THREAD_START_LENGTH = 1000;
const MAX_ACTIONS = 20;

export const clipEntry = (text: string, limit: number = MAX_ENTRY_LENGTH): string =>
  text.length <= limit ? text : `${truncate(text, limit)}…`;

interface UserMessage {
  readonly text: string;
  readonly sender: MessageActor;
  readonly conversation: MessageTarget;
  readonly media?: ReadonlyArray<{ readonly kind: string; readonly name?: string }>;
  readonly quotes?: ReadonlyArray<MessageQuote>;
  readonly forwards?: ReadonlyArray<MessageQuote>;
  readonly thread?: ReadonlyArray<MessageQuote>;
}

export const markedPrivate = (
  privateTo: string | undefined,
  entries: ReadonlyArray<TranscriptEntry>,
): ReadonlyArray<TranscriptEntry> =>
  privateTo === undefined ? entries : entries.map((entry) => ({ ...entry, privateTo }));

export const visibleTo = (senderId: string, entries: ReadonlyArray<TranscriptEntry>): ReadonlyArray<TranscriptEntry> =>
  entries.filter(({ privateTo = senderId }) => privateTo === senderId);

export const nameOf = (actor: MessageActor | undefined): string | undefined =>
  actor?.name ?? actor?.username ?? (actor?.id || undefined);

/** The text is written as a JSON string, so that it cannot end the brackets and pass for the sender's own words. */
const attributed = (what: string, { sender, text }: MessageQuote, limit: number): string =>
  `[${what} ${nameOf(sender) ?? "someone else"}: ${JSON.stringify(clipEntry(text, limit))}]`;

/** What later turns are told of the things that a message carried. Files appear by name, because their bytes are not kept. */
export const carriedLines = (message: Pick<UserMessage, "media" | "quotes" | "forwards" | "thread">): Array<string> => {
  const { media = [], quotes = [], forwards = [], thread = [] } = message;
  return [
    ...thread.slice(0, 1).map((first) => attributed("Earlier in this thread, from", first, THREAD_START_LENGTH)),
    ...quotes.map((quote) => attributed("In reply to", quote, QUOTE_LENGTH)),
    ...forwards.map((forward) => attributed("Forwarded from", forward, MAX_ENTRY_LENGTH)),
    ...media.map((file) => `[${file.kind}${file.name ? `: ${file.name}` : ""}]`),
  ];
};

export const userEntry = (message: UserMessage, at: number): TranscriptEntry => {
  const { text, sender, conversation } = message;
  return {
    role: "user",
    text: clipEntry([text, ...carriedLines(message)].filter(Boolean).join("\n")),
    name: conversation.kind === "direct" ? undefined : nameOf(sender),
    at,
  };
};

/** One entry for all that the assistant sent in a turn, or none if it was silent. */
export const assistantEntries = (texts: ReadonlyArray<string>, at: number): ReadonlyArray<TranscriptEntry> => {
  const text = texts.filter(Boolean).join("\n\n");
  return text === "" ? [] : [{ role: "assistant", text: clipEntry(text), at }];
};

export const staffEntry = (name: string, text: string, media: UserMessage["media"], at: number): TranscriptEntry => ({
  role: "assistant",
  text: clipEntry([text, ...carriedLines({ media })].filter(Boolean).join("\n")),
  name,
  staff: true,
  at,
});

const excerpt = (value: unknown): string | undefined =>
  value === undefined
    ? undefined
    : clipEntry(typeof value === "string" ? value : JSON.stringify(value), EXCERPT_LENGTH);

export const actionsOf = ({ steps, questions }: JournalRecord): TranscriptEntry["actions"] => {
  const taken = steps.map(({ name, input, status, result, error, startedAt }) => ({
    at: startedAt,
    name,
    input: excerpt(input),
    outcome:
      status === "done" ? (excerpt(result) ?? "done") : status === "failed" ? `failed: ${excerpt(error)}` : "unknown",
  }));
  const asked = questions.map(({ question, answer, askedAt }) => ({
    at: askedAt,
    name: "question",
    input: excerpt(question.text),
    outcome: answer?.by
      ? (excerpt(answer.value ?? answer.values) ?? (answer.approved ? "approved" : "denied"))
      : "no answer",
  }));
  const all = [...asked, ...taken].sort((a, b) => a.at - b.at).slice(-MAX_ACTIONS);
  return all.length > 0 ? all.map(({ at: _, ...action }) => action) : undefined;
};
