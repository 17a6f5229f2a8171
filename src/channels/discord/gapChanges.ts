// Edits and deletions made between sessions. History marks an edit, and shows a deletion only by what it no longer lists.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  type AdapterError,
  type DeliveryError,
  isFinal,
  type KeyValues,
  path,
  type Receiver,
  type StoredMessage,
  type StoreError,
} from "../../sdk/index.js";
import { PAGE_SIZE, type Rest, WithId } from "./api.js";
import type { ChannelCache } from "./channelCache.js";
import { BACKGROUND_PAUSE } from "./olderChats.js";
import { idBefore } from "./snowflake.js";

/** Messages from this long before the gap are compared. */
const LOOK_BACK_MS = 24 * 60 * 60_000;

/** Live events wait while this many channels are compared. The others are compared in the background. */
const COMPARED_FIRST = 30;
/** Holds the start of a gap whose comparisons are not finished. */
const UNCOMPARED_KEY = "uncompared-since";

export interface StoredInChannel {
  readonly guild: string | undefined;
  /** Oldest first. */
  readonly ids: ReadonlyArray<string>;
}

/** The ids of the messages that Waybill stored before a gap, by channel, with the most recently active first. */
const storedByChannel = Effect.fnUntraced(function* (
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

/** The channels to compare before live events go on. If there are more, that is stored for `compareRemaining`. */
export const channelsToCompareFirst = Effect.fnUntraced(function* (
  receiver: Receiver,
  channelCache: ChannelCache,
  state: KeyValues,
  since: number,
): Effect.fn.Return<ReadonlyMap<string, StoredInChannel>, AdapterError> {
  const all = yield* storedByChannel(receiver, channelCache, since);
  if (all.size > COMPARED_FIRST) {
    const earlier = yield* state.get(UNCOMPARED_KEY, Schema.Number);
    yield* state.set(UNCOMPARED_KEY, Math.min(since, earlier ?? since));
  }
  return new Map([...all].slice(0, COMPARED_FIRST));
});

/** It repeats the first channels too, since after a restart it cannot tell which those were. */
export const compareRemaining = Effect.fnUntraced(function* (
  receiver: Receiver,
  channelCache: ChannelCache,
  state: KeyValues,
  compare: (channel: string, stored: StoredInChannel) => Effect.Effect<void, AdapterError>,
): Effect.fn.Return<void, AdapterError> {
  const since = yield* state.get(UNCOMPARED_KEY, Schema.Number);
  if (since === undefined) return;
  for (const [channel, stored] of yield* storedByChannel(receiver, channelCache, since))
    yield* Effect.delay(compare(channel, stored), BACKGROUND_PAUSE);
  yield* state.remove(UNCOMPARED_KEY);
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
