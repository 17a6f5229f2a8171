import * as Effect from "effect/Effect";
import type { AccountStatus } from "../../domain/AccountStatus.js";
import { Accounts, noSuchAccount } from "../account/Accounts.js";
import { lastLogin } from "../account/Identity.js";
import {
  type AdminEffect,
  AdminHost,
  type AdminReturn,
  canSeeAccount,
  requireQueries,
  VisibleAccounts,
} from "./AdminContext.js";

/** The channel of each configured account that the caller can see. */
export const configuredAccounts: AdminEffect<ReadonlyMap<string, string>> = Effect.gen(function* () {
  const visible = yield* VisibleAccounts;
  const inConfig = [...(yield* AdminHost).configuredAccounts(visible)].map(([id, { channel }]) => ({ id, channel }));
  const all = [...inConfig, ...(yield* Accounts).statuses(visible)];
  return new Map(all.map(({ id, channel }) => [id, channel]));
});

export const runningAccounts: AdminEffect<ReadonlyArray<AccountStatus> | undefined> = Effect.gen(function* () {
  const host = yield* AdminHost;
  const canSee = yield* canSeeAccount;
  const statuses = host.running ? (yield* Accounts).statuses(yield* VisibleAccounts) : yield* host.accountsElsewhere;
  return statuses?.filter(({ id }) => canSee(id));
});

export const requireConfiguredAccount = Effect.fnUntraced(function* (id: string): AdminReturn<void> {
  if ((yield* canSeeAccount)(id) && (yield* Accounts).find(id)) return;
  const known = yield* configuredAccounts;
  if (!known.has(id)) return yield* noSuchAccount(id, known.keys());
});

/** An account that was removed from the config still has its records. Any other unknown name is a typo. */
export const requireKnownAccount = (id: string): AdminEffect<void> =>
  Effect.catchTag(
    requireConfiguredAccount(id),
    "NotFound",
    Effect.fnUntraced(function* (notFound) {
      if (!(yield* canSeeAccount)(id)) return yield* notFound;
      if ((yield* lastLogin(id)) !== undefined) return;
      if (!(yield* (yield* requireQueries).backlogs([id])).has(id)) return yield* notFound;
    }),
  );
