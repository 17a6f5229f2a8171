// Reads what was said in one conversation during a gap.
import * as Effect from "effect/Effect";
import type { DeliveryError } from "../../sdk/index.js";
import type { WebApi } from "./api.js";
import { readPage, type Stored, tsOf, withRetries } from "./history.js";

/**
 * Oldest first. History holds only the first message of each thread, with the time of its latest reply. So the
 * `activeThreads` that began before the pages which were read are asked for one by one.
 */
export const missedIn = Effect.fnUntraced(function* (
  api: WebApi,
  channel: string,
  since: number,
  activeThreads: ReadonlyArray<string>,
): Effect.fn.Return<ReadonlyArray<Stored>, DeliveryError> {
  const isNew = (ts: string | undefined): boolean => Number(ts) * 1000 > since;
  const oldest = tsOf(since);
  const missed = new Map<string, Stored>();
  const unseen = new Set(activeThreads);
  const keep = (posts: ReadonlyArray<Stored>): void => {
    for (const post of posts) if (isNew(post.ts)) missed.set(post.ts, post);
  };
  const readThread = Effect.fnUntraced(
    function* (ts: string): Effect.fn.Return<void, DeliveryError> {
      let cursor: string | undefined;
      do {
        const page = yield* withRetries(readPage(api, "conversations.replies", { channel, ts, oldest, cursor }));
        keep(page.posts);
        cursor = page.next;
      } while (cursor);
    },
    Effect.catchIf(
      ({ missing }: DeliveryError) => missing === "thread",
      () => Effect.void,
    ),
  );

  let cursor: string | undefined;
  do {
    const { posts, next } = yield* withRetries(readPage(api, "conversations.history", { channel, cursor }));
    keep(posts);
    for (const { ts, latest_reply } of posts) {
      unseen.delete(ts);
      if (isNew(latest_reply)) yield* readThread(ts);
    }
    if (next === undefined) unseen.clear();
    cursor = isNew(posts.at(-1)?.ts) ? next : undefined;
  } while (cursor);
  yield* Effect.forEach(unseen, readThread, { discard: true });
  return [...missed.values()].sort((a, b) => a.ts.localeCompare(b.ts));
});
