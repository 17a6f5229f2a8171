// What a caller may put in the config of an account that is added at run time, and what it may read back.
import { isDeepStrictEqual } from "node:util";
import * as Either from "effect/Either";
import * as Predicate from "effect/Predicate";
import * as Record from "effect/Record";
import * as Redacted from "effect/Redacted";
import { canUseAccount, isRoot, type Principal } from "../../domain/access/Principal.js";
import { REDACTED } from "../../domain/admin/AccountRequests.js";
import { Forbidden, InvalidRequest } from "../../domain/admin/Errors.js";
import type { NotFound } from "../../domain/intent/SendRequest.js";
import { suggestion } from "../../domain/Problems.js";
import { AccountSettings } from "../../domain/settings/Settings.js";
import { noSuchAccount } from "../../services/account/Accounts.js";
import type { AccountSpec } from "../../services/account/RuntimeConfig.js";
import type { AccountKeys } from "../../services/account/StoredAccounts.js";
import { BUILT_IN_CHANNELS } from "../config/Channels.js";

type Refusal = InvalidRequest | Forbidden | NotFound;

/** Keys that name a server, a proxy, a program or a path. */
export const ROOT_ONLY_KEY = /Url$|^(host|port|relays|lookupRelays|fileServers|daemon|proxy|program|chatDb|configDir)$/;
/** These run a program on the gateway's machine, and read that machine's own messages. */
const ROOT_ONLY_CHANNELS: ReadonlyArray<string> = ["signal", "imessage"];

const VARIABLE = /\$\{[A-Za-z_]/;
const PASSWORD_IN_URL = /^[a-z\d]+:\/\/[^/]*@/i;
/** No account's config comes near this, and it bounds the work of all that follows. */
const MAX_CONFIG_BYTES = 256 * 1024;

const isUnlimited = (caller: Principal): boolean => isRoot(caller) && caller.accounts === undefined;

const refusalToSet = (caller: Principal, key: string, value: unknown): Refusal | undefined => {
  if (isUnlimited(caller)) return undefined;
  if (ROOT_ONLY_KEY.test(key))
    return new Forbidden({
      message: `"${key}" names a server, a proxy, a program or a path, and needs the root token`,
    });
  if (key === "agent" && caller.agents?.includes(String(value).trim()) === false)
    return new Forbidden({ message: `"agent" must be one that this key may use: ${caller.agents.join(", ")}` });
  const staffAccount = key === "staff" && Predicate.hasProperty(value, "account") ? value.account : undefined;
  const name = staffAccount === undefined ? undefined : String(staffAccount).trim();
  return name === undefined || canUseAccount(caller, name) ? undefined : noSuchAccount(name, caller.accounts ?? []);
};

const builtInChannel = (caller: Principal, given: unknown): Either.Either<string, Refusal> => {
  const name = String(given).trim().toLowerCase();
  if (!BUILT_IN_CHANNELS.has(name)) {
    const message = `"channel" must be built in, for an account that is added at run time. ${suggestion(name, [...BUILT_IN_CHANNELS.keys()])}`;
    return Either.left(new InvalidRequest({ message }));
  }
  return ROOT_ONLY_CHANNELS.includes(name) && !isUnlimited(caller)
    ? Either.left(new Forbidden({ message: `"channel" ${name} runs a program, and needs the root token` }))
    : Either.right(name);
};

const valueProblem = (key: string, json: string): InvalidRequest | undefined => {
  if (json.includes(REDACTED))
    return new InvalidRequest({ message: `"${key}" is ${REDACTED}, and has no stored value to keep. Give its value` });
  return VARIABLE.test(json)
    ? new InvalidRequest({ message: `"${key}" has a \${VARIABLE}, which only the config file may use. Give its value` })
    : undefined;
};

export const settingsIn = (keys: AccountKeys): AccountKeys =>
  Record.filter(keys, (_, key) => Object.hasOwn(AccountSettings.fields, key));

/**
 * The config to store. `<redacted>` keeps a stored value. A stored value that the caller could not have set, such as a
 * proxy, is kept too: the caller may repeat it or leave it out, but not change it.
 */
export const configToStore = (
  caller: Principal,
  given: AccountKeys,
  stored: AccountKeys | undefined,
): Either.Either<AccountKeys, Refusal> =>
  Either.flatMap(builtInChannel(caller, given.channel), (channel) => {
    if (
      Either.getOrElse(
        Either.try(() => JSON.stringify(given).length > MAX_CONFIG_BYTES),
        () => true,
      )
    )
      return Either.left(new InvalidRequest({ message: "An account's config is at most 256 KiB of JSON" }));
    const before = new Map(Object.entries(stored?.channel === channel ? stored : settingsIn(stored ?? {})));
    const keys = new Map([...before].filter(([key, value]) => refusalToSet(caller, key, value)));
    for (const [key, written] of Object.entries({ ...given, channel })) {
      if (written === undefined) continue;
      const value = written === REDACTED ? (before.get(key) ?? written) : written;
      const isNew = !isDeepStrictEqual(value, before.get(key));
      const refusal = isNew && (refusalToSet(caller, key, value) ?? valueProblem(key, JSON.stringify(value) ?? ""));
      if (refusal) return Either.left(refusal);
      keys.set(key, value);
    }
    const defaultAgent =
      stored === undefined || before.has("agent") ? refusalToSet(caller, "agent", "main") : undefined;
    return defaultAgent && !keys.has("agent") ? Either.left(defaultAgent) : Either.right(Object.fromEntries(keys));
  });

const holdsSecret = (value: unknown): boolean =>
  Redacted.isRedacted(value) ||
  (Predicate.isString(value)
    ? PASSWORD_IN_URL.test(value)
    : Predicate.isObject(value) && Object.values(value).some(holdsSecret));

/** The keys as they were given. The account as it was decoded tells which of them are secrets. */
export const redactConfig = (caller: Principal, keys: AccountKeys, { config, settings }: AccountSpec): AccountKeys => {
  const decoded: AccountKeys = { ...(config as AccountKeys), ...settings };
  return Record.map(keys, (value, key) =>
    holdsSecret(decoded[key]) || refusalToSet(caller, key, value) ? REDACTED : value,
  );
};
