// Cached facts about the channels that messages come from.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  type DeliveryError,
  type KeyValues,
  type MessageTarget,
  makeMutex,
  memoizeByKey,
  path,
  type StoreError,
} from "../../sdk/index.js";
import type { Rest } from "./api.js";
import { isInaccessible } from "./errors.js";
import { keepOlderChat } from "./olderChats.js";
import { Channel } from "./payloads.js";

export interface ChannelCache {
  readonly targetOf: (channelId: string, guildId: string | undefined) => Effect.Effect<MessageTarget, DeliveryError>;
  /** A voice channel's chat, for one, cannot have threads. */
  readonly takesThreads: (target: MessageTarget) => Effect.Effect<boolean, DeliveryError>;
  /** Discord does not list a bot's direct channels, so those last heard from are stored. */
  readonly directChannels: Effect.Effect<ReadonlyArray<string>, StoreError>;
  readonly noteDirect: (channelId: string) => Effect.Effect<void, StoreError>;
}

const THREADS = [10, 11, 12];
const TEXT_CHANNELS = [0, 5];
const DIRECT_KEY = "direct-channels";
export const MAX_DIRECT = 500;

export const makeChannelCache = (rest: Rest, state: KeyValues): ChannelCache => {
  // A message does not say whether its channel is a thread, or which channel is the parent.
  const channelOf = memoizeByKey((id) =>
    Effect.catchIf(rest.call({ method: "GET", path: path`/channels/${id}` }, Channel), isInaccessible, () =>
      Effect.succeed(undefined),
    ),
  );
  const oneAtATime = makeMutex();
  const directChannels = Effect.map(state.get(DIRECT_KEY, Schema.Array(Schema.String)), (ids) => ids ?? []);
  return {
    targetOf: (id, guildId) =>
      guildId === undefined
        ? Effect.succeed({ kind: "direct", id })
        : Effect.map(channelOf(id), (channel): MessageTarget => {
            const common = { label: channel?.name ?? undefined, spaceId: guildId, parentId: guildId };
            return channel?.parent_id && THREADS.includes(channel.type)
              ? { ...common, kind: "thread", id: channel.parent_id, threadId: id }
              : { ...common, kind: "channel", id };
          }),
    takesThreads: ({ kind, id }) =>
      kind === "channel"
        ? Effect.map(channelOf(id), (channel) => TEXT_CHANNELS.includes(channel?.type ?? -1))
        : Effect.succeed(false),
    directChannels,
    noteDirect: (id) =>
      Effect.flatMap(directChannels, (ids) => {
        // An id in the newer half of the list will not be evicted soon, so most messages need no write.
        if (ids.slice(0, MAX_DIRECT / 2).includes(id)) return Effect.void;
        const recent = [id, ...ids.filter((other) => other !== id)];
        const evicted = Effect.forEach(recent.splice(MAX_DIRECT), (older) => keepOlderChat(state, older));
        return Effect.zipRight(evicted, state.set(DIRECT_KEY, recent));
      }).pipe(oneAtATime),
  };
};
