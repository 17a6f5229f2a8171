import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { AccountHostService, KeyValues } from "../ports/AccountHost.js";
import type { Change, Changes } from "../ports/store/Change.js";
import { StoreError } from "../ports/store/StoreError.js";
import { scopeOf, type ValuesService } from "../ports/store/Values.js";
import type { Identity } from "./Identity.js";

export interface HostParts {
  readonly accountId: string;
  readonly identity: Identity;
  readonly values: ValuesService;
  readonly directory: string | undefined;
  readonly now: () => number;
  /** A node that was frozen must not overwrite its successor's sessions and keys when it wakes. */
  readonly fence: () => Changes;
}

const CLEARED_AT_ONCE = 500;

const keyValues = ({ values, now, fence }: HostParts, scope: () => string): KeyValues => {
  const write = (change: () => Change): Effect.Effect<void, StoreError> =>
    Effect.catchTag(
      Effect.suspend(() => values.commit([change(), ...fence()])),
      "Conflict",
      () => new StoreError({ message: "Another node has taken this account" }),
    );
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

export const makeHost = (parts: HostParts): AccountHostService => {
  const { accountId, directory, identity } = parts;
  return {
    accountId,
    directory,
    state: keyValues(parts, () => scopeOf("adapter", accountId, identity.binding())),
    loginState: keyValues(parts, () => scopeOf("login", accountId)),
  };
};
