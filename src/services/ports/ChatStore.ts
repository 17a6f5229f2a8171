// Storage for a channel that has no platform behind it, so that the gateway itself must keep each chat.
import type * as Effect from "effect/Effect";
import type * as Schema from "effect/Schema";
import type { KeyValues } from "./KeyValues.js";
import type { StoreError } from "./store/StoreError.js";
import type { KeyRange } from "./store/Values.js";

export interface ChatEntry<A> {
  readonly id: string;
  /** Grows with every write to the chat, so a reader resumes after the last revision that it saw. */
  readonly revision: number;
  /** The revision at which the entry was first written. It gives the order in which entries are shown. */
  readonly position: number;
  readonly value: A;
}

/** One chat's entries, each at its latest revision. Any node may read and write it. */
export interface ChatLog<A> {
  readonly get: (id: string) => Effect.Effect<ChatEntry<A> | undefined, StoreError>;
  /** In the order of their revisions, or the reverse. */
  readonly read: (range: KeyRange<number>, limit: number) => Effect.Effect<ReadonlyArray<ChatEntry<A>>, StoreError>;
  /**
   * Stores what `update` makes of the entry's current value, and returns the entry as it then is. If `update` returns
   * nothing, nothing is written. It is called again if another writer came first.
   */
  readonly write: (
    id: string,
    update: (current: A | undefined) => A | undefined,
  ) => Effect.Effect<ChatEntry<A> | undefined, StoreError>;
}

/** `chatId` is the id of the person whose chat it is, so that `waybill erase` finds it. */
export interface ChatStore {
  /** Values are stored as JSON without being encoded, and expire `ttlMs` after their last write. */
  readonly log: <A>(chatId: string, schema: Schema.Schema<A>, ttlMs: number) => ChatLog<A>;
  /** Other values of the chat, such as the parts of its files. */
  readonly values: (chatId: string) => KeyValues;
  /**
   * Calls `listener` after a write to the chat's log, and returns a function that stops it. A notification from another
   * node can be lost, so a reader must also poll now and then.
   */
  readonly watch: (chatId: string, listener: () => void) => () => void;
}
