// Edits and deletions made between sessions. History marks an edit, and shows a deletion only by what it no longer lists.
import * as Effect from "effect/Effect";
import {
  type DeliveryError,
  isFinal,
  path,
  type Receiver,
  type StoredMessage,
  type StoreError,
} from "../../sdk/index.js";
import { PAGE_SIZE, type Rest, WithId } from "./api.js";
import type { ChannelCache } from "./channelCache.js";
import { idBefore } from "./snowflake.js";

/** Messages from this long before the gap are compared. */
const LOOK_BACK_MS = 24 * 60 * 60_000;

export interface StoredInChannel {
  readonly guild: string | undefined;
  /** Oldest first. */
  readonly ids: ReadonlyArray<string>;
}

/** The ids of the messages that Waybill stored before a gap, by channel, with the most recently active first. */
export const storedByChannel = Effect.fnUntraced(function* (
  receiver: Receiver,
  channelCache: ChannelCache,
  since: number,
): Effect.fn.Return<ReadonlyMap<string, StoredInChannel>, DeliveryError | StoreError> {
  // A thread has the id of its first message, which is in the parent channel or, in a forum, in the thread.
  const channelOf = ({ id, target }: StoredMessage): Effect.Effect<string, DeliveryError> =>
    target.threadId === id
      ? Effect.map(channelCache.takesThreads({ kind: "channel", id: target.id }), (inParent) =>
          inParent ? target.id : id,
        )
      : Effect.succeed(target.threadId ?? target.id);
  const stored = yield* receiver.storedBetween(idBefore(since - LOOK_BACK_MS), "9");
  const channels = new Map<string, StoredInChannel & { readonly ids: Array<string> }>();
  // Only an interaction has a reply context, and it is no message in the channel.
  for (const message of stored.filter(({ replyContext }) => replyContext === undefined).reverse()) {
    const channel = yield* channelOf(message);
    const entry = channels.get(channel) ?? { guild: message.target.spaceId, ids: [] };
    entry.ids.push(message.id);
    channels.set(channel, entry);
  }
  for (const { ids } of channels.values()) ids.reverse();
  return channels;
});

export interface Compared {
  /** The messages that are still there, as they now read. */
  readonly present: ReadonlyArray<WithId>;
  readonly deleted: ReadonlyArray<string>;
}

const UNKNOWN: Compared = { present: [], deleted: [] };

const isDeleted = (rest: Rest, channel: string, id: string): Effect.Effect<boolean, DeliveryError> =>
  rest.call({ method: "GET", path: path`/channels/${channel}/messages/${id}` }, WithId).pipe(
    Effect.as(false),
    Effect.catchIf(isFinal, ({ missing }) => Effect.succeed(missing === "message")),
  );

/** Says nothing of the messages in a channel that cannot be read. */
export const compareWithHistory = Effect.fnUntraced(
  function* (rest: Rest, channel: string, ids: ReadonlyArray<string>): Effect.fn.Return<Compared, DeliveryError> {
    const [first = "0"] = ids;
    const [listed, wanted] = [new Map<string, WithId>(), new Set(ids)];
    let sawAny = false;
    // Each page starts at the next stored message, so what lies between them is skipped.
    for (let next = ids.at(0); next !== undefined; ) {
      const page: ReadonlyArray<WithId> = yield* rest.messagesAfter(channel, String(BigInt(next) - 1n));
      for (const raw of page) if (wanted.has(raw.id)) listed.set(raw.id, raw);
      sawAny ||= page.length > 0;
      const readTo = BigInt(page.at(-1)?.id ?? next);
      next = page.length < PAGE_SIZE ? undefined : ids.find((id) => BigInt(id) > readTo);
    }
    // History is also empty when the bot may not read it.
    if (!sawAny && !(yield* isDeleted(rest, channel, first))) return UNKNOWN;
    return { present: ids.flatMap((id) => listed.get(id) ?? []), deleted: ids.filter((id) => !listed.has(id)) };
  },
  Effect.catchIf(
    (error) => isFinal(error) && error.kind !== "auth",
    () => Effect.succeed(UNKNOWN),
  ),
);
