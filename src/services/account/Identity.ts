import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { StoreError } from "../ports/store/StoreError.js";
import { Values } from "../ports/store/Values.js";
import { valueTable } from "../ports/store/ValueTable.js";
import { type AccountSpec, fingerprint } from "./RuntimeConfig.js";

/** Who an account is on its platform, as `channel:id`. Work is bound to that, not to the account's name. */
export interface Identity {
  /** Known once these credentials have logged in, in this run or an earlier one. */
  readonly current: () => string | undefined;
  /** The value to store with new work. Before the first login it is a placeholder for whoever logs in next. */
  readonly binding: () => string;
  /** Whether work stored with this binding belongs to the current identity. */
  readonly owns: (binding: string) => boolean;
  /** Records a successful login. */
  readonly adopt: (platformId: string) => Effect.Effect<void, StoreError>;
  /** Reads the identity again, since another node may have logged in with the same credentials. */
  readonly refresh: Effect.Effect<void, StoreError>;
}

/** `logins` has an entry for each change of credentials or identity, and `config` is the latest one's fingerprint. */
const Stored = Schema.Struct({ config: Schema.String, logins: Schema.Array(Schema.String) });

const UNBOUND = "unbound:";

export const platformIdOf = (identity: string): string => identity.slice(identity.indexOf(":") + 1);

const Identities = valueTable("identity", Stored);

/** Who the account was when it last logged in, for callers that do not have its config. */
export const lastLogin = (accountId: string): Effect.Effect<string | undefined, StoreError, Values> =>
  Effect.flatMap(Values, (values) => Effect.map(Identities.get(values, accountId), (found) => found?.logins.at(-1)));

/** For an account that has been erased. Without this record, its name is unknown. */
export const forgetIdentity = (accountId: string): Effect.Effect<void, StoreError, Values> =>
  Effect.flatMap(Values, (values) => Identities.delete(values, accountId));

export const loadIdentity = Effect.fnUntraced(function* (
  spec: AccountSpec,
): Effect.fn.Return<Identity, StoreError, Values> {
  const values = yield* Values;
  const config = fingerprint([spec.channel.id, spec.config]);
  let stored = yield* Identities.get(values, spec.id);
  const current = (): string | undefined => (stored?.config === config ? stored.logins.at(-1) : undefined);
  return {
    current,
    binding: () => current() ?? `${UNBOUND}${stored?.logins.length ?? 0}`,
    owns: (binding) => {
      if (!binding.startsWith(UNBOUND)) return binding === current();
      return (stored?.logins[Number(binding.slice(UNBOUND.length))] ?? current()) === current();
    },
    refresh: Effect.map(Identities.get(values, spec.id), (found) => {
      if (found?.config === config && found.logins.length >= (stored?.logins.length ?? 0)) stored = found;
    }),
    adopt: Effect.fnUntraced(function* (platformId) {
      const identity = `${spec.channel.id}:${platformId}`;
      if (identity === current()) return;
      // Another node may have logged in since this one started.
      stored = yield* Identities.get(values, spec.id);
      if (identity === current()) return;
      const value = { config, logins: [...(stored?.logins ?? []), identity] };
      yield* Identities.set(values, spec.id, value);
      stored = value;
    }),
  };
});
