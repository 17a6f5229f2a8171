// Which messages make one turn: the pieces of a paste, an album, a comment with its forwards, or what `queue` collects.
import type { AccountSettings } from "../settings/Settings.js";
import { isOnlyForwarded } from "./Forwards.js";
import { forwardsOf, type InboundMessage } from "./Inbound.js";
import type { MessageRecord } from "./InboxRecord.js";

/** Telegram forwards up to 100 messages at once, and one comment. */
export const MAX_MERGED = 101;
/** Clients send the parts of one action within this long of each other. */
const PART_GAP_MS = 1500;
/** Many platforms give times in whole seconds. */
const TIMESTAMP_STEP_MS = 1000;

export interface Received {
  readonly message: InboundMessage;
  readonly receivedAt: number;
}

const announcesMore = (message: InboundMessage): boolean =>
  message.albumId !== undefined || message.mayContinue === true || isOnlyForwarded(message);

/** Commands, prompts, button presses and forms always get a turn of their own. */
export const standsAlone = ({ command, trigger, message }: MessageRecord): boolean =>
  (command ?? trigger ?? message.command ?? message.choice ?? message.submission) !== undefined;

const gapAfter = (message: InboundMessage, followsOthers: boolean): number =>
  announcesMore(message) || (followsOthers && message.mayBeAlbumItem) ? PART_GAP_MS : 0;

/**
 * How long after this message its turn waits for another. It is 0 for an ordinary message. `followsOthers` says that
 * it is not the first message of its turn.
 */
export const quietPeriod = (record: MessageRecord, { debounce = 0 }: AccountSettings, followsOthers = false): number =>
  standsAlone(record) ? 0 : Math.max(debounce, gapAfter(record.message, followsOthers));

/** The platform's times come first, because after an outage messages that were hours apart arrive together. */
const isWithin = (ms: number, earlier: Received, later: Received): boolean => {
  const [from, to] = [earlier.message.timestamp, later.message.timestamp];
  return from === undefined || to === undefined
    ? later.receivedAt - earlier.receivedAt <= ms
    : to - from <= ms + TIMESTAMP_STEP_MS;
};

/** Whether `later` is the next part of what its sender did in `earlier`. */
export const continues = (earlier: Received, later: Received): boolean => {
  const [first, second] = [earlier.message, later.message];
  if (first.sender.id !== second.sender.id) return false;
  if (first.albumId !== undefined && first.albumId === second.albumId) return true;
  const linked =
    first.mayContinue === true ||
    first.mayBeAlbumItem === true ||
    isOnlyForwarded(first) ||
    forwardsOf(second).length > 0;
  return linked && isWithin(PART_GAP_MS, earlier, later);
};

export const isDebounced = (earlier: Received, later: Received, { debounce = 0 }: AccountSettings): boolean =>
  debounce > 0 && isWithin(debounce, earlier, later);

/** The waiting records that `head`'s turn answers too, oldest first. */
export const mergedWith = (
  head: MessageRecord,
  waiting: ReadonlyArray<MessageRecord>,
  settings: AccountSettings,
): ReadonlyArray<MessageRecord> => {
  if (standsAlone(head)) return [];
  const merged: Array<MessageRecord> = [];
  let unbroken = true;
  for (const other of waiting) {
    const last = merged.at(-1) ?? head;
    // A private message in a shared chat has a holder, and must not join a turn whose answer everyone sees.
    const isOwn =
      other.message.sender.id === head.message.sender.id &&
      other.message.target.holderId === head.message.target.holderId;
    const compatible = isOwn && !standsAlone(other) && other.identity === head.identity;
    const debounced = isDebounced(last, other, settings);
    // Other people's messages can fall between the parts of one action, but they end what `queue` collects.
    const joins = continues(last, other) || debounced || (settings.queue !== "queue" && unbroken);
    if (compatible && other.agent === head.agent && joins) merged.push(other);
    else if (isOwn && last.message.albumId === undefined) break;
    else unbroken = false;
  }
  return merged;
};
