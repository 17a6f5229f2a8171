// Where a platform does not mark albums, a lone picture's turn starts at once. If more follow before it has done anything
// visible, it starts again with all of them.
import { hasMessage, type InboxRecord } from "../../domain/inbox/InboxRecord.js";
import { continues, mergedWith } from "../../domain/inbox/Merging.js";
import type { Account } from "../account/Account.js";
import type { ClaimedTurn } from "./TurnContext.js";

/** Whether the turn should start again with more items. `waiting` is the front of its queue, with its own record. */
export const albumHasGrown = (
  { settings }: Account,
  { record, merged }: Pick<ClaimedTurn, "record" | "merged">,
  waiting: ReadonlyArray<InboxRecord>,
): boolean => {
  if (record.message.mayBeAlbumItem !== true || merged.length > 0) return false;
  const { said, journal } = waiting.find(({ id }) => id === record.id) ?? record;
  const others = waiting.filter(hasMessage).filter(({ id }) => id !== record.id);
  const [next] = mergedWith(record, others, settings);
  return said === undefined && journal === undefined && next !== undefined && continues(record, next);
};
