// Lists, shows and changes accounts, for a gateway that may have thousands.
import * as Arr from "effect/Array";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import type {
  AccountDetail,
  AccountPage,
  AccountSummary,
  ListAccounts,
  PutAccount,
} from "../../domain/admin/AccountRequests.js";
import { InvalidState } from "../../domain/admin/Errors.js";
import type { Resolved, Status } from "../../domain/admin/Results.js";
import { NotFound } from "../../domain/intent/SendRequest.js";
import { StoredAccounts, type StoredAccountsService } from "../account/StoredAccounts.js";
import { asCaller, Caller } from "../runtime/Caller.js";
import { requireKnownAccount } from "./AccountLookup.js";
import type { AdminEffect, AdminReturn } from "./AdminContext.js";
import { getStatus } from "./Status.js";

const DEFAULT_LIMIT = 50;

const storedAccounts = Effect.map(Effect.serviceOption(StoredAccounts), Option.getOrUndefined);

const requireStoredAccounts: AdminEffect<StoredAccountsService> = Effect.flatMap(
  Effect.serviceOption(StoredAccounts),
  Effect.mapError(() => new InvalidState({ message: "This gateway was built without a config" })),
);

const summariesOf = Effect.fnUntraced(function* (status: Status): AdminReturn<ReadonlyArray<AccountSummary>> {
  const stored = (yield* storedAccounts)?.all();
  const problems = new Map(Object.entries(Arr.groupBy(status.problems, ({ account }) => `:${account ?? ""}`)));
  return status.accounts.map((health) => {
    const { installation, updatedAt, updatedBy } = stored?.get(health.id) ?? {};
    const inFile = health.state === "removed" ? undefined : "file";
    const source = updatedAt === undefined ? inFile : installation ? "install" : "api";
    return { ...health, source, installation, updatedAt, updatedBy, problems: problems.get(`:${health.id}`) ?? [] };
  });
});

/** Accounts with problems sort first, and then by name. This is also the cursor. */
const positionOf = ({ id, problems }: AccountSummary): string => `${problems.length > 0 ? 0 : 1}:${id}`;

const matcherFor = ({
  search,
  channel,
  state,
  source,
  problems,
  problemKind,
}: ListAccounts): ((one: AccountSummary) => boolean) => {
  const part = search?.toLowerCase() ?? "";
  return (one) =>
    [one.id, one.identity, one.installation?.workspaceName].some((text) => text?.toLowerCase().includes(part)) &&
    one.channel === (channel ?? one.channel) &&
    one.state === (state ?? one.state) &&
    one.source === (source ?? one.source) &&
    (problemKind === undefined || one.problems.some(({ kind }) => kind === problemKind)) &&
    (problems === undefined || problems === one.problems.length > 0);
};

export const listAccounts = Effect.fnUntraced(function* (request: ListAccounts): AdminReturn<AccountPage> {
  const { cursor = "", limit = DEFAULT_LIMIT } = request;
  const status = yield* getStatus;
  const matches = (yield* summariesOf(status)).filter(matcherFor(request));
  const rest = matches
    .map((item) => ({ item, position: positionOf(item) }))
    .filter(({ position }) => position > cursor)
    .sort((a, b) => (a.position < b.position ? -1 : 1));
  return {
    items: rest.slice(0, limit).map(({ item }) => item),
    next: rest.length > limit ? rest[limit - 1]?.position : undefined,
    total: matches.length,
    withProblems: matches.filter(({ problems }) => problems.length > 0).length,
    gatewayProblems: status.problems.filter(({ account }) => account === undefined),
  };
});

export const getAccount = Effect.fnUntraced(function* (id: string): AdminReturn<AccountDetail> {
  yield* requireKnownAccount(id);
  // Status is then gathered for this account alone.
  const [summary] = yield* summariesOf(yield* asCaller({ ...(yield* Caller), accounts: [id] }, getStatus));
  if (summary === undefined) return yield* new NotFound({ message: `The account "${id}" has been removed` });
  return { ...summary, config: yield* (yield* storedAccounts)?.redactedConfig(id) ?? Effect.succeed(undefined) };
});

export const putAccount = Effect.fnUntraced(function* ({
  id,
  check = true,
  ...keys
}: PutAccount): AdminReturn<AccountDetail> {
  yield* (yield* requireStoredAccounts).put(id, keys, { check });
  const account = yield* getAccount(id);
  // The node that is to run it has not taken it yet.
  return account.state === "standby"
    ? { ...account, state: "starting", problems: account.problems.filter(({ kind }) => kind !== "standby") }
    : account;
});

export const removeAccount = (id: string): AdminEffect<Resolved> =>
  Effect.flatMap(requireStoredAccounts, (accounts) => Effect.as(accounts.remove(id), { id }));
