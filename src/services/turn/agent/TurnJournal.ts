// A running turn's access to its journal, shared by its steps, questions and checkpoints.
import * as Effect from "effect/Effect";
import { AgentError } from "../../../domain/turn/AgentEvent.js";
import { type JournalRecord, MAX_JOURNAL_LENGTH } from "../../../domain/turn/Journal.js";
import type { Changes } from "../../ports/store/Change.js";
import type { Conflict } from "../../ports/store/StoreError.js";
import { shortHash } from "../../runtime/ShortHash.js";
import type { TurnWriter } from "../TurnWriter.js";

export interface TurnJournal {
  readonly read: () => JournalRecord;
  /** Interrupts the caller if the turn is over, so that nothing happens that was not stored first. */
  readonly write: (update: (journal: JournalRecord) => JournalRecord, inSameCommit?: Changes) => Effect.Effect<void>;
  /** Fails if this much more would not fit. */
  readonly requireRoom: (length: number) => Effect.Effect<void, AgentError>;
  /** The same for the same content in every run. Equal content is told apart by its order. */
  readonly nextKey: (content: unknown) => string;
  /** For an agent that is run again from its start within one turn. */
  readonly rewind: () => void;
}

const lengths = new WeakMap<object, number>();

/** An entry never changes, so it is measured once. */
const lengthOf = (entry: unknown): number => {
  if (typeof entry !== "object" || entry === null) return String(entry).length;
  const length = lengths.get(entry) ?? JSON.stringify(entry).length;
  lengths.set(entry, length);
  return length;
};

const totalLength = ({ steps, questions, checkpoints }: JournalRecord): number =>
  [...steps, ...questions, ...Object.entries(checkpoints).flat()].reduce<number>((sum, one) => sum + lengthOf(one), 0);

export const makeTurnJournal = (
  writer: TurnWriter,
  onLost: (conflict: Conflict) => Effect.Effect<never>,
): TurnJournal => {
  const counts = new Map<string, number>();
  return {
    read: writer.journal,
    write: (update, inSameCommit = []) =>
      Effect.matchEffect(writer.writeJournal(update, inSameCommit), {
        onFailure: onLost,
        onSuccess: (stored) => (stored ? Effect.void : Effect.interrupt),
      }),
    requireRoom: (length) =>
      totalLength(writer.journal()) + length <= MAX_JOURNAL_LENGTH
        ? Effect.void
        : new AgentError({ message: `The turn's steps hold more than ${MAX_JOURNAL_LENGTH} characters` }),
    nextKey: (content) => {
      const hash = shortHash(content, 24);
      const count = (counts.get(hash) ?? 0) + 1;
      counts.set(hash, count);
      return `${hash}.${count}`;
    },
    rewind: () => counts.clear(),
  };
};
