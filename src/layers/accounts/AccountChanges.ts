// Adds, replaces and removes stored accounts for the `Caller`. Loaded by the first such request.
import { randomUUID } from "node:crypto";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Record from "effect/Record";
import { canUseAccount, isRoot } from "../../domain/access/Principal.js";
import { REDACTED } from "../../domain/admin/AccountRequests.js";
import { InvalidRequest, InvalidState, NotRunning } from "../../domain/admin/Errors.js";
import { NotFound } from "../../domain/intent/SendRequest.js";
import type { DeliveryError } from "../../domain/message/Failure.js";
import type { Account } from "../../services/account/Account.js";
import { clearLogin } from "../../services/account/AccountHost.js";
import { Accounts } from "../../services/account/Accounts.js";
import type {
  AccountChangeError,
  AccountKeys,
  PutOptions,
  StoredAccount,
} from "../../services/account/StoredAccounts.js";
import { AccountStore } from "../../services/ports/store/AccountStore.js";
import type { StoreError } from "../../services/ports/store/StoreError.js";
import { Values } from "../../services/ports/store/Values.js";
import { Caller, callerName } from "../../services/runtime/Caller.js";
import { ConfigService } from "../config/ConfigService.js";
import { configToStore, redactConfig, settingsIn } from "./AccountPolicy.js";
import type { AccountRows } from "./AccountRows.js";
import { storedSpec } from "./StoredSpec.js";

type Services = Accounts | ConfigService | Values | AccountStore;
type Change = Effect.Effect<void, AccountChangeError, Services>;

export interface AccountChanges {
  readonly put: (id: string, keys: AccountKeys, options: PutOptions) => Change;
  readonly remove: (id: string) => Change;
  /** Completes a removal that a crash or a failed commit cut short. Gives whether there was one. */
  readonly finishRemoval: (id: string) => Effect.Effect<boolean, StoreError, Services>;
  readonly redactedConfig: (id: string) => Effect.Effect<AccountKeys | undefined, never, Services>;
}

interface Parts {
  readonly rows: AccountRows;
  readonly inFile: (id: string) => boolean;
  /** Notes what this node now runs. */
  readonly remember: (id: string, record: StoredAccount | undefined) => void;
}

/** Two accounts that name each other, put at the same moment, would otherwise wait for each other. */
const STAFF_LOAD_MS = 5000;

const noAccount = (id: string): NotFound => new NotFound({ message: `There is no account "${id.slice(0, 100)}"` });
const invalid = ({ message }: { readonly message: string }): InvalidRequest => new InvalidRequest({ message });

const loginRefusal = (channel: string, { kind, message }: DeliveryError): AccountChangeError => {
  const cause = message.replace(/\.?\s*$/, ".");
  return kind === "transient" || kind === "rate_limit"
    ? new NotRunning({
        message: `The credentials could not be checked: ${cause} Nothing was changed. Try again, or store them unchecked with check=false.`,
      })
    : new InvalidRequest({
        message: `The login was refused: ${cause} Nothing was changed. Check the credentials against docs/channels/${channel}.md, and try again.`,
      });
};

/** A personal account logs in by a code that is scanned later, so it has no credentials to check. */
const checkLogin = ({ channel, connection }: Account): Effect.Effect<void, AccountChangeError> =>
  connection.capabilities().personal
    ? Effect.void
    : Effect.mapError(Effect.interruptible(connection.login), (error) => loginRefusal(channel, error));

export const makeAccountChanges = ({ rows, inFile, remember }: Parts): AccountChanges => {
  const requireChangeable = Effect.fnUntraced(function* (id: string): Effect.fn.Return<void, AccountChangeError> {
    if (!canUseAccount(yield* Caller, id)) return yield* noAccount(id);
    if (inFile(id)) return yield* new InvalidState({ message: `Account ${id} is in the config file. Change it there` });
  });

  const finishRemoval: AccountChanges["finishRemoval"] = Effect.fnUntraced(function* (id) {
    if (!(yield* rows.unfinishedRemovals).includes(id)) return false;
    yield* cleanUp(id);
    return true;
  }, Effect.uninterruptible);

  const cleanUp = Effect.fnUntraced(function* (id: string): Effect.fn.Return<void, StoreError, Services> {
    const [accounts, accountStore] = [yield* Accounts, yield* AccountStore];
    remember(id, undefined);
    yield* accounts.remove(id);
    // Whoever has this name next must not inherit the login. The new epoch stops another node from storing it again.
    yield* accountStore.takeOver(id);
    yield* clearLogin(yield* Values, id);
    yield* accountStore.setPaused(id, false);
    yield* accounts.syncPaused;
    yield* rows.endRemoval(id);
  });

  const put: AccountChanges["put"] = Effect.fnUntraced(function* (id, given, options) {
    yield* requireChangeable(id);
    const accounts = yield* Accounts;
    const caller = yield* Caller;
    const before = yield* rows.record(id);
    if (before === undefined) yield* finishRemoval(id);
    // Root may replace a config that cannot be decrypted. A key may not, since it would drop what root has set.
    const stored = yield* Effect.catchAll(rows.config(id), (error) =>
      isRoot(caller) ? Effect.succeed(undefined) : error,
    );
    const keys = options.installation
      ? { ...(stored?.channel === given.channel && before?.installation ? stored : settingsIn(stored ?? {})), ...given }
      : yield* configToStore(caller, given, stored);
    // With a token of its own, an account is no longer the app's, and must not have the app's secrets.
    const keepsInstallation = keys.channel === stored?.channel && keys.token === stored?.token;
    const installation = options.installation ?? (keepsInstallation ? before?.installation : undefined);
    const { config } = yield* ConfigService;
    const spec = yield* Effect.mapError(storedSpec(id, keys, installation, config(), accounts.agentNames()), invalid);
    const staff = spec.settings.staff?.account ?? id;
    if (staff !== id && !inFile(staff) && !(yield* rows.record(staff))) return yield* noAccount(staff);
    if (staff !== id) yield* Effect.ignore(Effect.timeout(accounts.load(staff), STAFF_LOAD_MS));

    let record: StoredAccount = {
      channel: spec.channel.id,
      revision: randomUUID(),
      maxEventAge: spec.settings.maxEventAge,
      expiresIn: spec.settings.expiresIn,
      agent: spec.settings.agent,
      staffAccount: spec.settings.staff && staff,
      canBeIdle: before?.canBeIdle ?? false,
      updatedAt: yield* Clock.currentTimeMillis,
      updatedBy: yield* callerName,
      installation,
    };
    const store = yield* rows.prepare(id, keys);
    const confirm = (built: Account | undefined): Effect.Effect<void, AccountChangeError> => {
      if (built) record = { ...record, canBeIdle: !built.adapter.receive?.source && !built.adapter.forget };
      const stored = Effect.suspend(() => store(record));
      return built && options.check ? Effect.zipRight(checkLogin(built), stored) : stored;
    };
    yield* accounts.put(spec, confirm).pipe(
      Effect.catchTag("ChannelSetupError", invalid),
      Effect.map(() => remember(id, record)),
      Effect.uninterruptible,
    );
  });

  const remove: AccountChanges["remove"] = Effect.fnUntraced(function* (id) {
    yield* requireChangeable(id);
    if (yield* rows.record(id)) yield* Effect.zipRight(rows.remove(id, randomUUID()), cleanUp(id));
    else if (!(yield* finishRemoval(id))) return yield* noAccount(id);
  }, Effect.uninterruptible);

  const redactedConfig: AccountChanges["redactedConfig"] = Effect.fnUntraced(
    function* (id) {
      const [record, keys] = [yield* rows.record(id), yield* rows.config(id)];
      if (keys === undefined) return undefined;
      const { config } = yield* ConfigService;
      const spec = yield* Effect.option(
        storedSpec(id, keys, record?.installation, config(), (yield* Accounts).agentNames()),
      );
      // If it does not decode, nothing tells which values are secrets.
      return spec._tag === "Some"
        ? redactConfig(yield* Caller, keys, spec.value)
        : { ...Record.map(keys, () => REDACTED), channel: keys.channel };
    },
    Effect.orElseSucceed(() => undefined),
  );

  return { put, remove, finishRemoval, redactedConfig };
};
