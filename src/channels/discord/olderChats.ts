// A bot cannot list its direct chats, so Waybill remembers them. After a gap, live events wait while the most recently
// active are read. The older ones are kept here, and are read in the background.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { AdapterError, KeyValues, StoreError } from "../../sdk/index.js";

/** The ids are spread over this many values, so that adding one rewrites little. */
const BUCKETS = 256;
const PROGRESS_KEY = "older-chats";
/** This leaves most of Discord's rate limit to sends. */
export const BACKGROUND_PAUSE = "100 millis";

const Ids = Schema.Array(Schema.String);
/** The buckets from `next` on have yet to be read back to `since`. */
const Progress = Schema.Struct({ since: Schema.Number, next: Schema.Number });

const bucketKey = (bucket: number): string => `${PROGRESS_KEY}:${bucket}`;

export const keepOlderChat = (state: KeyValues, id: string): Effect.Effect<void, StoreError> => {
  // The low bits of a snowflake are often zero, so its time picks the bucket.
  const key = bucketKey(Number((BigInt(id) >> 22n) % BigInt(BUCKETS)));
  return Effect.flatMap(state.get(key, Ids), (ids = []) =>
    ids.includes(id) ? Effect.void : state.set(key, [...ids, id]),
  );
};

/** Records that they must all be read. An unfinished earlier gap is covered too. */
export const noteGap = (state: KeyValues, since: number): Effect.Effect<void, StoreError> =>
  Effect.flatMap(state.get(PROGRESS_KEY, Progress), (earlier) =>
    state.set(PROGRESS_KEY, { since: Math.min(since, earlier?.since ?? since), next: 0 }),
  );

/** The start of the gap for which they have not all been read yet. */
export const unreadSince = (state: KeyValues): Effect.Effect<number | undefined, StoreError> =>
  Effect.map(state.get(PROGRESS_KEY, Progress), (progress) => progress?.since);

export const readOlderChats = Effect.fnUntraced(function* (
  state: KeyValues,
  backfill: (channel: string, since: number) => Effect.Effect<void, AdapterError>,
): Effect.fn.Return<void, AdapterError> {
  const progress = yield* state.get(PROGRESS_KEY, Progress);
  if (progress === undefined) return;
  for (let bucket = progress.next; bucket < BUCKETS; bucket++) {
    const ids = (yield* state.get(bucketKey(bucket), Ids)) ?? [];
    for (const id of ids) yield* Effect.delay(backfill(id, progress.since), BACKGROUND_PAUSE);
    if (ids.length > 0) yield* state.set(PROGRESS_KEY, { ...progress, next: bucket + 1 });
  }
  yield* state.remove(PROGRESS_KEY);
});
