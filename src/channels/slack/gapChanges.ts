// Edits and deletions made during a gap. History marks an edit, and shows a deletion only by what it no longer lists.
import * as Effect from "effect/Effect";
import {
  type AdapterError,
  asEdit,
  type DeliveryError,
  deletionEvent,
  type InboundEvent,
  type Receiver,
} from "../../sdk/index.js";
import type { WebApi } from "./api.js";
import { patiently, readPage, type Stored } from "./history.js";
import { fromPost, type InboundOptions } from "./inbound.js";

/** Messages from this long before the gap are compared. */
const LOOK_BACK_MS = 24 * 60 * 60_000;
/** Slack allows about 50 reads a minute, which thread lookups and missed messages need too. */
const MAX_READS = 30;
const MAX_PAGES = 3;

interface Listing {
  readonly posts: ReadonlyMap<string, Stored>;
  /** Only a complete listing proves that a message is gone. */
  readonly isComplete: boolean;
}

const tsOf = (ms: number): string => (ms / 1000).toFixed(6);

/** The stored messages of a conversation from the day before a gap on. */
export const storedBefore = (
  receiver: Receiver,
  channel: string,
  since: number,
): ReturnType<Receiver["storedBetween"]> =>
  receiver.storedBetween(`${channel}:${tsOf(since - LOOK_BACK_MS)}`, `${channel}:9`);

/** Makes a function that finds the changes in one conversation. All its calls share one allowance of requests. */
export const makeChangesIn = (
  api: WebApi,
  receiver: Receiver,
  options: InboundOptions,
  since: number,
): ((channel: string) => Effect.Effect<ReadonlyArray<InboundEvent>, AdapterError>) => {
  let reads = 0;

  const list = Effect.fnUntraced(function* (
    channel: string,
    thread: string | undefined,
    ids: ReadonlyArray<string>,
  ): Effect.fn.Return<Listing, DeliveryError> {
    const posts = new Map<string, Stored>();
    const method = thread ? "conversations.replies" : "conversations.history";
    const range = { channel, ts: thread, oldest: ids[0], latest: ids.at(-1), inclusive: true };
    let cursor: string | undefined;
    let isWhole = true;
    for (let pages = 0; pages < MAX_PAGES && reads < MAX_READS; pages++) {
      reads++;
      const page = yield* patiently(readPage(api, method, { ...range, cursor }));
      for (const post of page.posts) posts.set(post.ts, post);
      isWhole &&= page.isWhole;
      cursor = page.next;
      if (cursor === undefined) return { posts, isComplete: isWhole };
    }
    return { posts, isComplete: false };
  });

  const changeTo = (channel: string, id: string, { posts, isComplete }: Listing): ReadonlyArray<InboundEvent> => {
    const post = posts.get(id);
    if (post === undefined) return isComplete ? [deletionEvent([id], channel)] : [];
    if (post.subtype === "tombstone") return [deletionEvent([id], channel)];
    if (post.edited === undefined || Number(post.edited.ts) * 1000 < since) return [];
    return [asEdit(fromPost(channel, post, undefined, options), `${channel}:${id}:edited:${post.edited.ts}`)];
  };

  return Effect.fnUntraced(function* (channel) {
    if (reads >= MAX_READS) return [];
    const stored = yield* storedBefore(receiver, channel, since);
    // The newest thread first, and in each the oldest message first. A thread's first message is in the conversation.
    const byThread = new Map<string | undefined, Array<string>>();
    for (const { id, target } of stored.toReversed()) {
      const thread = target.threadId === id ? undefined : target.threadId;
      byThread.set(thread, [id, ...(byThread.get(thread) ?? [])]);
    }
    const changes: Array<InboundEvent> = [];
    for (const [thread, ids] of byThread) {
      const listing = yield* Effect.catchIf(
        list(channel, thread, ids),
        ({ kind }) => kind !== "auth",
        ({ message, missing }) =>
          Effect.as(
            missing === "thread" ? Effect.void : Effect.logWarning(`Edits in ${channel} could not be read: ${message}`),
            { posts: new Map(), isComplete: missing === "thread" },
          ),
      );
      changes.push(...ids.flatMap((id) => changeTo(channel, id, listing)));
    }
    return changes;
  });
};
