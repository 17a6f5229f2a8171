import * as Effect from "effect/Effect";
import * as FiberRef from "effect/FiberRef";
import * as Schema from "effect/Schema";
import type { AccountHostService, KeyValues } from "../ports/AccountHost.js";
import { readSecret, type SecretsService } from "../ports/Secrets.js";
import type { Change, Changes, ValueKey } from "../ports/store/Change.js";
import { StoreError } from "../ports/store/StoreError.js";
import { scopeOf, type ValuesService } from "../ports/store/Values.js";
import { indexValue } from "./ChannelCopies.js";
import { type AccountChats, makeChatStore } from "./ChatStore.js";
import type { ConnectionState } from "./ConnectionState.js";
import type { Identity } from "./Identity.js";

export interface HostParts {
  readonly accountId: string;
  readonly identity: Identity;
  readonly values: ValuesService;
  readonly secrets: SecretsService;
  readonly directory: string | undefined;
  readonly now: () => number;
  readonly tellOtherNodes: (chatId: string) => void;
  readonly isPaused: () => boolean;
  /** Undefined while the adapter is being built. */
  readonly connection: () => ConnectionState | undefined;
}

const CLEARED_AT_ONCE = 500;

const needsOwnership = FiberRef.unsafeMake(true);

/**
 * For adapter calls that any node may make, such as handling a webhook. What they store is not fenced.
 * It holds for the rest of the fiber, so use it inside `account.call` or `callWithin`.
 */
export const onAnyNode = <A, E, R>(call: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.zipRight(FiberRef.set(needsOwnership, false), call);

const removeAll = (
  values: ValuesService,
  scope: string,
  remove: (at: ValueKey) => Effect.Effect<void, StoreError>,
): Effect.Effect<void, StoreError> =>
  values
    .list(scope, Schema.Unknown, CLEARED_AT_ONCE)
    .pipe(
      Effect.flatMap(Effect.forEach(({ key }) => remove({ scope, key }), { concurrency: "unbounded" })),
      Effect.repeat({ until: (removed) => removed.length < CLEARED_AT_ONCE }),
      Effect.asVoid,
    );

const keyValues = ({ values, now, connection }: HostParts, scope: () => string): KeyValues => {
  // A node that was frozen must not overwrite its successor's sessions and keys when it wakes. One that has never run
  // the account, such as a `login` command, has no stale state to write.
  const write = (changes: () => Changes): Effect.Effect<void, StoreError> =>
    FiberRef.getWith(needsOwnership, (fenced) => {
      const state = connection();
      const fence = fenced && state?.hasOwned() ? state.fence() : [];
      return Effect.catchTag(values.commit([...changes(), ...fence]), "Conflict", () =>
        Effect.zipRight(
          state?.fence() === fence ? state.deposed : Effect.void,
          new StoreError({ message: "Another node has taken this account" }),
        ),
      );
    });
  const remove: KeyValues["remove"] = (key) => write(() => [{ _tag: "RemoveValue", scope: scope(), key }]);
  return {
    get: (key, schema) => Effect.suspend(() => values.get({ scope: scope(), key }, schema)),
    set: (key, value, ttlMs, copyOf) =>
      write(() => {
        const expiresAt = ttlMs === undefined ? undefined : now() + ttlMs;
        const put: Change = { _tag: "PutValue", scope: scope(), key, value, expiresAt };
        return copyOf ? [put, indexValue(copyOf, { scope: scope(), key }, now(), expiresAt)] : [put];
      }),
    remove,
    clear: Effect.suspend(() => removeAll(values, scope(), ({ key }) => remove(key))),
  };
};

const encryptedKeyValues = (parts: HostParts, scope: () => string): KeyValues => {
  const { secrets, values } = parts;
  const plain = keyValues(parts, scope);
  return {
    ...plain,
    get: (key, schema) =>
      Effect.flatMap(secrets.check, () => readSecret(secrets, values, { scope: scope(), key }, schema)),
    set: (key, value, ttlMs, copyOf) =>
      Effect.suspend(() => {
        const at = { scope: scope(), key };
        return Effect.flatMap(secrets.encrypt(at, value), (sealed) =>
          keyValues(parts, () => at.scope).set(key, sealed, ttlMs, copyOf),
        );
      }),
  };
};

/** Deletes the `loginState` of an account that no longer runs. */
export const clearLogin = (values: ValuesService, accountId: string): Effect.Effect<void, StoreError> =>
  removeAll(values, scopeOf("login", accountId), values.remove);

export const makeHost = (parts: HostParts): AccountHostService & { readonly chats: AccountChats } => {
  const { accountId, directory, identity, isPaused } = parts;
  return {
    accountId,
    directory,
    isPaused,
    chats: makeChatStore({ ...parts, keyValues: (scope) => keyValues(parts, () => scope) }),
    state: keyValues(parts, () => scopeOf("adapter", accountId, identity.binding())),
    secretState: encryptedKeyValues(parts, () => scopeOf("login", accountId, identity.binding())),
    loginState: encryptedKeyValues(parts, () => scopeOf("login", accountId)),
  };
};
