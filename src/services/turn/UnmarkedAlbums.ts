// Where a platform does not mark albums, a lone picture's agent starts early, and the turn does nothing visible until
// it is clear that no more follow. If more do, it starts again with all of them.
import * as Effect from "effect/Effect";
import { hasMessage, type InboxRecord } from "../../domain/inbox/InboxRecord.js";
import { continues, mergedWith, PART_GAP_MS } from "../../domain/inbox/Merging.js";
import type { Account } from "../account/Account.js";
import type { ClaimedTurn } from "./TurnContext.js";
import type { TurnWriter } from "./TurnWriter.js";

type Claimed = Pick<ClaimedTurn, "record" | "merged">;

export const mayBeginAlbum = ({ record, merged }: Claimed): boolean =>
  record.message.mayBeAlbumItem === true && merged.length === 0;

/** Waits until the album's next item would have come. */
export const awaitAlbumGap = (account: Account, { record }: Claimed): Effect.Effect<void> =>
  Effect.suspend(() => {
    const left = record.receivedAt + PART_GAP_MS - account.now();
    // More than the whole gap is left only if the clock was set back.
    return left > 0 && left <= PART_GAP_MS ? Effect.sleep(left) : Effect.void;
  });

/** A writer whose messages, questions and tool steps wait for `gap`, since they could not be taken back. */
export const writingAfter = (gap: Effect.Effect<void>, writer: TurnWriter): TurnWriter => ({
  ...writer,
  send: (message) => Effect.flatMap(gap, () => writer.send(message)),
  writeJournal: (change, inSameCommit) => Effect.flatMap(gap, () => writer.writeJournal(change, inSameCommit)),
});

/** Whether the turn should start again with more items. `waiting` is the front of its queue, with its own record. */
export const albumHasGrown = ({ settings }: Account, turn: Claimed, waiting: ReadonlyArray<InboxRecord>): boolean => {
  if (!mayBeginAlbum(turn)) return false;
  const { record } = turn;
  const { said, journal } = waiting.find(({ id }) => id === record.id) ?? record;
  const others = waiting.filter(hasMessage).filter(({ id }) => id !== record.id);
  const [next] = mergedWith(record, others, settings);
  return said === undefined && journal === undefined && next !== undefined && continues(record, next);
};
