import * as Effect from "effect/Effect";
import * as FiberRef from "effect/FiberRef";
import * as Schema from "effect/Schema";
import type { AccountHostService, KeyValues } from "../ports/AccountHost.js";
import type { Change } from "../ports/store/Change.js";
import { StoreError } from "../ports/store/StoreError.js";
import { scopeOf, type ValuesService } from "../ports/store/Values.js";
import { type AccountChats, makeChatStore } from "./ChatStore.js";
import type { ConnectionState } from "./ConnectionState.js";
import type { Identity } from "./Identity.js";

export interface HostParts {
  readonly accountId: string;
  readonly identity: Identity;
  readonly values: ValuesService;
  readonly directory: string | undefined;
  readonly now: () => number;
  readonly tellOtherNodes: (chatId: string) => void;
  /** Undefined while the adapter is being built. */
  readonly connection: () => ConnectionState | undefined;
}

const CLEARED_AT_ONCE = 500;

const needsOwnership = FiberRef.unsafeMake(true);

/** For adapter calls that any node may make, such as handling a webhook. What they store is not fenced. */
export const onAnyNode = <A, E, R>(call: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.locally(call, needsOwnership, false);

const keyValues = ({ values, now, connection }: HostParts, scope: () => string): KeyValues => {
  // A node that was frozen must not overwrite its successor's sessions and keys when it wakes. One that has never run
  // the account, such as a `login` command, has no stale state to write.
  const write = (change: () => Change): Effect.Effect<void, StoreError> =>
    FiberRef.getWith(needsOwnership, (fenced) => {
      const state = connection();
      const fence = fenced && state?.hasOwned() ? state.fence() : [];
      return Effect.catchTag(values.commit([change(), ...fence]), "Conflict", () =>
        Effect.zipRight(
          state?.fence() === fence ? state.deposed : Effect.void,
          new StoreError({ message: "Another node has taken this account" }),
        ),
      );
    });
  const remove: KeyValues["remove"] = (key) => write(() => ({ _tag: "RemoveValue", scope: scope(), key }));
  return {
    get: (key, schema) => Effect.suspend(() => values.get({ scope: scope(), key }, schema)),
    set: (key, value, ttlMs) =>
      write(() => ({
        _tag: "PutValue",
        scope: scope(),
        key,
        value,
        expiresAt: ttlMs === undefined ? undefined : now() + ttlMs,
      })),
    remove,
    clear: Effect.suspend(() => values.list(scope(), Schema.Unknown, CLEARED_AT_ONCE)).pipe(
      Effect.flatMap(Effect.forEach(({ key }) => remove(key), { concurrency: "unbounded" })),
      Effect.repeat({ until: (removed) => removed.length < CLEARED_AT_ONCE }),
      Effect.asVoid,
    ),
  };
};

export const makeHost = (parts: HostParts): AccountHostService & { readonly chats: AccountChats } => {
  const { accountId, directory, identity } = parts;
  return {
    accountId,
    directory,
    chats: makeChatStore({ ...parts, keyValues: (scope) => keyValues(parts, () => scope) }),
    state: keyValues(parts, () => scopeOf("adapter", accountId, identity.binding())),
    loginState: keyValues(parts, () => scopeOf("login", accountId)),
  };
};
