import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { ChatEntry, ChatLog, ChatStore } from "../ports/ChatStore.js";
import type { KeyValues } from "../ports/KeyValues.js";
import { StoreError } from "../ports/store/StoreError.js";
import { scopeOf, type ValuesService } from "../ports/store/Values.js";
import { valueTable } from "../ports/store/ValueTable.js";

export interface AccountChats extends ChatStore {
  readonly isWatched: () => boolean;
  /** Tells this node's watchers that the chat has changed. */
  readonly wake: (chatId: string) => void;
}

export interface ChatStoreParts {
  readonly accountId: string;
  readonly values: ValuesService;
  readonly now: () => number;
  readonly keyValues: (scope: string) => KeyValues;
  readonly tellOtherNodes: (chatId: string) => void;
}

/** Far longer than the time between a writer's read and its commit. */
const CLAIM_LASTS_MS = 60 * 60_000;

const MAX_RETRIES = 50;

const keyOf = (revision: number): string => String(revision).padStart(16, "0");
const optionalKey = (revision: number | undefined): string | undefined =>
  revision === undefined ? undefined : keyOf(revision);

export const makeChatStore = ({ accountId, values, now, keyValues, tellOtherNodes }: ChatStoreParts): AccountChats => {
  const watchers = new Map<string, Set<() => void>>();
  const wake = (chatId: string): void => watchers.get(chatId)?.forEach((listener) => listener());
  const entrySchemas = new Map<unknown, unknown>();

  const entrySchema = <A>(value: Schema.Schema<A>): Schema.Schema<ChatEntry<A>> => {
    if (!entrySchemas.has(value)) {
      entrySchemas.set(value, Schema.Struct({ id: Schema.String, revision: Schema.Int, position: Schema.Int, value }));
    }
    return entrySchemas.get(value) as Schema.Schema<ChatEntry<A>>;
  };

  const log = <A>(chatId: string, schema: Schema.Schema<A>, ttlMs: number): ChatLog<A> => {
    const path = ["chat", accountId, chatId];
    const entries = valueTable([...path, "entries"], entrySchema(schema));
    const revisions = valueTable([...path, "revisions"], Schema.Int);
    const successors = valueTable([...path, "successors"], Schema.Int);

    const read: ChatLog<A>["read"] = ({ after, before, descending }, limit) =>
      Effect.map(
        entries.list(values, limit, { after: optionalKey(after), before: optionalKey(before), descending }),
        (found) => found.map(({ value }) => value),
      );
    const get: ChatLog<A>["get"] = (id) =>
      Effect.gen(function* () {
        const revision = yield* revisions.get(values, id);
        if (revision === undefined) return undefined;
        const entry = yield* entries.get(values, keyOf(revision));
        // A write between the two reads moves the entry to a new revision.
        return entry ?? ((yield* revisions.get(values, id)) === revision ? undefined : yield* get(id));
      });

    // A writer claims the right to follow the newest revision. So revisions commit in order and a reader never skips one,
    // and whatever the writer read after that revision is still true when it commits.
    const write: ChatLog<A>["write"] = (id, update) =>
      Effect.gen(function* () {
        const newest = (yield* read({ descending: true }, 1))[0]?.revision ?? 0;
        const current = yield* get(id);
        const value = update(current?.value);
        if (value === undefined) return current;
        const at = now();
        // Starting from the time keeps revisions growing even after all of a chat's entries have expired.
        const revision = Math.max(newest + 1, Math.floor(at));
        const entry = { id, revision, position: current?.position ?? revision, value };
        yield* values.commit([
          successors.claim(keyOf(newest), revision, at, at + Math.min(CLAIM_LASTS_MS, ttlMs)),
          entries.put(keyOf(revision), entry, at + ttlMs),
          revisions.put(id, revision, at + ttlMs),
          ...(current ? [entries.remove(keyOf(current.revision))] : []),
        ]);
        wake(chatId);
        tellOtherNodes(chatId);
        return entry;
      }).pipe(
        Effect.retry({ times: MAX_RETRIES, while: ({ _tag }) => _tag === "Conflict" }),
        Effect.catchTag("Conflict", () => new StoreError({ message: "The chat has too many writers at once" })),
      );

    return { get, read, write };
  };

  return {
    log,
    wake,
    isWatched: () => watchers.size > 0,
    values: (chatId) => keyValues(scopeOf("chat", accountId, chatId, "values")),
    watch: (chatId, listener) => {
      const listeners = watchers.get(chatId) ?? new Set();
      watchers.set(chatId, listeners.add(listener));
      return () => {
        if (listeners.delete(listener) && listeners.size === 0) watchers.delete(chatId);
      };
    },
  };
};
