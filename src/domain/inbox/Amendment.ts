// What an edit or a deletion does to a stored message, and to the transcript entry of its turn.
import * as Schema from "effect/Schema";
import { carriedLines, clipEntry, type TranscriptEntry } from "../turn/Transcript.js";
import { isOnlyForwarded } from "./Forwards.js";
import { filesOf, forwardsOf, InboundMessage, wordsOf } from "./Inbound.js";

/** A change to an earlier message of the conversation. It passes the queue. An operator's `cancellation` keeps the content. */
export const Amendment = Schema.Union(
  Schema.Struct({ type: Schema.Literal("edit"), message: InboundMessage }),
  Schema.Struct({ type: Schema.Literal("deletion") }),
  Schema.Struct({ type: Schema.Literal("cancellation"), eventId: Schema.String }),
);
export type Amendment = typeof Amendment.Type;

export const DELETED = "deleted by its sender";
export const CANCELLED = "cancelled by an operator";
export const DELETED_TEXT = "[Deleted message]";
/** Enough of a message to find it in its entry, even if the entry was clipped. */
const PREFIX_LENGTH = 1000;

/** Platforms often leave out of an edit the parts that cannot be edited. */
export const withEdit = (original: InboundMessage, edit: InboundMessage): InboundMessage => ({
  ...original,
  text: edit.text,
  textForAgent: edit.textForAgent,
  textForCommands: edit.textForCommands,
  unreadable: edit.unreadable,
  attachments: edit.attachments ?? original.attachments,
  quote: edit.quote ?? original.quote,
  forwards: edit.forwards ?? original.forwards,
});

const replaceWords = (text: string, before: string, after: string): string => {
  const start = text.indexOf(before.slice(0, PREFIX_LENGTH));
  if (before === "" || start === -1) return [after, text].filter(Boolean).join("\n");
  return text.slice(0, start) + after + text.slice(start + before.length);
};

export const entryAfterEdit = (
  entry: TranscriptEntry,
  before: InboundMessage,
  after: InboundMessage,
): TranscriptEntry => ({
  ...entry,
  text: clipEntry(replaceWords(entry.text, wordsOf(before), wordsOf(after))),
});

const textWithout = (text: string, message: InboundMessage): string => {
  const forwards = forwardsOf(message);
  const media = filesOf(message);
  const hadVoice = media.some(({ kind }) => kind === "voice" || kind === "audio");
  // The author's name in a forward's line may have been looked up since, so the line is known by its text.
  const endings = [...forwards.map((one) => `: ${JSON.stringify(clipEntry(one.text))}]`), ...carriedLines({ media })];
  const lines = (isOnlyForwarded(message) ? text : replaceWords(text, wordsOf(message), DELETED_TEXT)).split("\n");
  for (const ending of endings) {
    const index = lines.findIndex((line) => line.startsWith("[") && line.endsWith(ending));
    if (index !== -1) lines.splice(index, 1);
  }
  return lines.filter((line) => !(hadVoice && line.startsWith("[Voice message]"))).join("\n");
};

/** `isShared` says that the entry holds other messages too, which stay. */
export const entryAfterDeletion = (
  entry: TranscriptEntry,
  message: InboundMessage,
  isShared: boolean,
): TranscriptEntry => {
  if (!isShared) return { ...entry, text: DELETED_TEXT, attachments: undefined };
  const attachments = entry.attachments?.filter(({ ref }) => !filesOf(message).some((own) => own.ref === ref));
  return { ...entry, text: textWithout(entry.text, message), attachments };
};
