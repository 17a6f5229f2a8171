// How accounts that were added at run time are stored: a record, an encrypted config, and one marker for all of them.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { type AccountKeys, StoredAccount } from "../../services/account/StoredAccounts.js";
import { readSecret, type SecretsService } from "../../services/ports/Secrets.js";
import type { Changes, ValueKey } from "../../services/ports/store/Change.js";
import type { StoreError } from "../../services/ports/store/StoreError.js";
import { scopeOf, type ValuesService } from "../../services/ports/store/Values.js";
import { valueTable } from "../../services/ports/store/ValueTable.js";

const Records = valueTable("account", StoredAccount);
/** Changes with every account, so that a node learns in one read whether it is up to date. */
const Revisions = valueTable("accountsRevision", Schema.String);
/** By account: it is removed, and its login may not be yet. */
const Removals = valueTable("accountRemoval", Schema.Literal(true));
const Keys = Schema.Record({ key: Schema.String, value: Schema.Unknown });

const configAt = (id: string): ValueKey => ({ scope: scopeOf("accountConfig"), key: id });

export interface AccountRows {
  readonly revision: Effect.Effect<string | undefined, StoreError>;
  readonly list: Effect.Effect<ReadonlyMap<string, StoredAccount>, StoreError>;
  readonly record: (id: string) => Effect.Effect<StoredAccount | undefined, StoreError>;
  /** Undefined if it was discarded with its key. */
  readonly config: (id: string) => Effect.Effect<AccountKeys | undefined, StoreError>;
  /** Encrypts now, and gives the way to store. */
  readonly prepare: (
    id: string,
    keys: AccountKeys,
  ) => Effect.Effect<(record: StoredAccount) => Effect.Effect<void, StoreError>, StoreError>;
  /** The account is among `unfinishedRemovals` from then until `endRemoval`. */
  readonly remove: (id: string, revision: string) => Effect.Effect<void, StoreError>;
  readonly unfinishedRemovals: Effect.Effect<ReadonlyArray<string>, StoreError>;
  readonly endRemoval: (id: string) => Effect.Effect<void, StoreError>;
}

export const makeAccountRows = (values: ValuesService, secrets: SecretsService): AccountRows => {
  const commit = (revision: string, changes: Changes): Effect.Effect<void, StoreError> =>
    Effect.catchTag(values.commit([Revisions.put("all", revision), ...changes]), "Conflict", Effect.die);
  return {
    revision: Revisions.get(values, "all"),
    list: Effect.map(
      Records.list(values, Number.MAX_SAFE_INTEGER),
      (rows) => new Map(rows.map(({ key, value }) => [key, value])),
    ),
    record: (id) => Records.get(values, id),
    config: (id) => readSecret(secrets, values, configAt(id), Keys),
    prepare: (id, keys) =>
      Effect.map(
        secrets.encrypt(configAt(id), keys),
        (value) => (record) =>
          commit(record.revision, [Records.put(id, record), { _tag: "PutValue", ...configAt(id), value }]),
      ),
    remove: (id, revision) =>
      commit(revision, [Records.remove(id), { _tag: "RemoveValue", ...configAt(id) }, Removals.put(id, true)]),
    unfinishedRemovals: Effect.map(Removals.list(values, Number.MAX_SAFE_INTEGER), (rows) =>
      rows.map(({ key }) => key),
    ),
    endRemoval: (id) => Removals.delete(values, id),
  };
};
