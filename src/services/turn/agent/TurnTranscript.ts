import { filesOf } from "../../../domain/inbox/Inbound.js";
import { EMPTY_JOURNAL, type JournalRecord } from "../../../domain/turn/Journal.js";
import {
  actionsOf,
  assistantEntries,
  markedPrivate,
  type TranscriptEntry,
  userEntry,
} from "../../../domain/turn/Transcript.js";
import type { Turn } from "../../ports/Agent.js";
import type { ClaimedTurn } from "../TurnContext.js";

const MAX_REMEMBERED_FILES = 10;

/** What a turn adds to its session. Files are kept as references, so that a later turn can download them again. */
export const transcriptOfTurn = (
  { record, merged }: ClaimedTurn,
  turn: Turn,
  journal: JournalRecord,
  answer: { readonly texts: ReadonlyArray<string>; readonly id?: string; readonly privateTo?: string },
  now: number,
): ReadonlyArray<TranscriptEntry> => {
  const files = turn.media.length > 0 ? [record, ...merged].flatMap(({ message }) => filesOf(message)) : [];
  const asked = Object.assign(userEntry(turn, record.receivedAt), {
    turnId: turn.id,
    attachments: files.length > 0 ? files.slice(0, MAX_REMEMBERED_FILES) : undefined,
    actions: journal === EMPTY_JOURNAL ? undefined : actionsOf(journal),
  });
  const entries = [
    asked,
    ...assistantEntries(answer.texts, now).map((entry) => (answer.id ? { ...entry, messageId: answer.id } : entry)),
  ];
  const { privateTo } = answer;
  const isOwnChat = turn.conversation.kind === "direct" && privateTo === turn.sender.id;
  // The question is hidden too, or the agent would take it for unanswered and might answer it for everyone.
  return isOwnChat ? entries : markedPrivate(privateTo, entries);
};
