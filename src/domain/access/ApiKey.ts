import * as Schema from "effect/Schema";
import { ACCOUNT_NAME, ACCOUNT_NAME_EXPECTED } from "../settings/AccountName.js";
import { Choice, Int, List, Text } from "../settings/Setting.js";
import { AccessScope, type Principal } from "./Principal.js";

const { optional } = Schema;
const Names = Schema.Array(Schema.String);

const EVERY_ACCOUNT = "*";
export const DEFAULT_RATE_LIMIT = 6000;
const MAX_ACCOUNTS = 10_000;

const KeyAccounts = List(Text).pipe(
  Schema.filter((names) => {
    if (names.length === 0 || names.length > MAX_ACCOUNTS) return `expected 1 to ${MAX_ACCOUNTS} account names`;
    if (names.length === 1 && names[0] === EVERY_ACCOUNT) return true;
    return names.every((name) => ACCOUNT_NAME.test(name)) || `${ACCOUNT_NAME_EXPECTED}, or "*" alone for every account`;
  }),
);

export const NewApiKey = Schema.Struct({
  name: Text.pipe(Schema.filter((name) => /^\P{C}{1,100}$/u.test(name) || "expected one line of up to 100 characters")),
  accounts: KeyAccounts.annotations({ description: 'Account names, which need not exist yet, or "*" for all' }),
  scopes: List(Choice(...AccessScope.literals)).pipe(
    Schema.filter((scopes) => scopes.length > 0 || "expected at least one scope"),
  ),
  agents: optional(List(Text)).annotations({ description: "The agents that it may choose. Only main unless given" }),
  rateLimit: optional(Int(1, 10_000_000)).annotations({
    description: `Requests a minute, on each node. ${DEFAULT_RATE_LIMIT} unless given`,
  }),
});
export type NewApiKey = typeof NewApiKey.Type;

export const ApiKeyChanges = Schema.Struct({
  id: Text,
  ...NewApiKey.fields,
  name: optional(NewApiKey.fields.name),
  accounts: optional(NewApiKey.fields.accounts),
  scopes: optional(NewApiKey.fields.scopes),
});
export type ApiKeyChanges = typeof ApiKeyChanges.Type;

/** An API key without its secret. */
export const ApiKey = Schema.Struct({
  id: Schema.String,
  name: Schema.String,
  accounts: Names,
  scopes: Schema.Array(AccessScope),
  agents: Names,
  rateLimit: Schema.Number,
  createdAt: Schema.Number,
  /** Up to a minute behind. */
  lastUsedAt: optional(Schema.Number),
}).annotations({ identifier: "ApiKey" });
export type ApiKey = typeof ApiKey.Type;

/** The only answer that holds the secret, `key`. */
export const CreatedApiKey = Schema.Struct({ ...ApiKey.fields, key: Schema.String });
export type CreatedApiKey = typeof CreatedApiKey.Type;

export const ApiKeyList = Schema.Struct({ items: Schema.Array(ApiKey) });
export type ApiKeyList = typeof ApiKeyList.Type;

export const principalOf = ({ id, name, scopes, accounts, agents }: ApiKey): Principal => ({
  id,
  name,
  scopes,
  accounts: accounts[0] === EVERY_ACCOUNT ? undefined : accounts,
  agents,
});
