// Edits and deletions made during a gap. History marks an edit, and shows a deletion only by what it no longer lists.
import * as Effect from "effect/Effect";
import {
  asEdit,
  type DeliveryError,
  deletionEvent,
  type InboundEvent,
  type Receiver,
  type StoredMessage,
} from "../../sdk/index.js";
import type { WebApi } from "./api.js";
import { readPage, type Stored, tsOf, withRetries } from "./history.js";
import { fromPost, type InboundOptions } from "./inbound.js";

/** Messages from this long before the gap are compared. */
const LOOK_BACK_MS = 24 * 60 * 60_000;

interface Listing {
  readonly posts: ReadonlyMap<string, Stored>;
  /** Only a complete listing proves that a message is gone. */
  readonly isComplete: boolean;
}

/** The stored messages of a conversation from the day before a gap on. */
export const storedBefore = (
  receiver: Receiver,
  channel: string,
  since: number,
): ReturnType<Receiver["storedBetween"]> =>
  receiver.storedBetween(`${channel}:${tsOf(since - LOOK_BACK_MS)}`, `${channel}:9`);

/** Reads the stretch of a conversation or a thread in which these messages lie. */
const list = Effect.fnUntraced(function* (
  api: WebApi,
  channel: string,
  thread: string | undefined,
  ids: ReadonlyArray<string>,
): Effect.fn.Return<Listing, DeliveryError> {
  const [posts, wanted] = [new Map<string, Stored>(), new Set(ids)];
  const method = thread ? "conversations.replies" : "conversations.history";
  const range = { channel, ts: thread, oldest: ids[0], latest: ids.at(-1), inclusive: true };
  let cursor: string | undefined;
  let isComplete = true;
  do {
    const page = yield* withRetries(readPage(api, method, { ...range, cursor }));
    for (const post of page.posts) if (wanted.has(post.ts)) posts.set(post.ts, post);
    isComplete &&= page.isWhole;
    cursor = page.next;
  } while (cursor);
  return { posts, isComplete };
});

/** Reads history, and gives the edits and deletions in one thread, or outside all threads. */
export type Comparison = Effect.Effect<ReadonlyArray<InboundEvent>, DeliveryError>;

/** The comparisons that cover a conversation's `stored` messages, with the most recently active thread first. */
export const comparisonsOf = (
  api: WebApi,
  options: InboundOptions,
  channel: string,
  stored: ReadonlyArray<StoredMessage>,
  since: number,
): ReadonlyArray<Comparison> => {
  const changeTo = (id: string, { posts, isComplete }: Listing): ReadonlyArray<InboundEvent> => {
    const post = posts.get(id);
    if (post === undefined) return isComplete ? [deletionEvent([id], channel)] : [];
    if (post.subtype === "tombstone") return [deletionEvent([id], channel)];
    if (post.edited === undefined || Number(post.edited.ts) * 1000 < since) return [];
    return [asEdit(fromPost(channel, post, undefined, options), `${channel}:${id}:edited:${post.edited.ts}`)];
  };
  // A thread's first message is in the conversation.
  const byThread = new Map<string | undefined, Array<string>>();
  for (const { id, target } of stored.toReversed()) {
    const thread = target.threadId === id ? undefined : target.threadId;
    const ids = byThread.get(thread) ?? [];
    ids.push(id);
    byThread.set(thread, ids);
  }
  return Array.from(byThread, ([thread, ids]) =>
    list(api, channel, thread, ids.reverse()).pipe(
      Effect.catchIf(
        ({ kind }) => kind !== "auth",
        ({ message, missing }) =>
          Effect.as(
            missing === "thread" ? Effect.void : Effect.logWarning(`Edits in ${channel} could not be read: ${message}`),
            { posts: new Map(), isComplete: missing === "thread" },
          ),
      ),
      Effect.map((listing) => ids.flatMap((id) => changeTo(id, listing))),
    ),
  );
};
