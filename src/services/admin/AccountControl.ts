// Pausing accounts, and managing who is paired with them.
import * as Effect from "effect/Effect";
import type { Pairing } from "../../domain/access/Pairing.js";
import type { ListPairings, RevokePairing } from "../../domain/admin/Requests.js";
import type { PairingList, Pause } from "../../domain/admin/Results.js";
import { NotFound } from "../../domain/intent/SendRequest.js";
import { Accounts } from "../account/Accounts.js";
import * as Pairings from "../inbound/Pairings.js";
import { AccountStore } from "../ports/store/AccountStore.js";
import { requireConfiguredAccount, requireKnownAccount } from "./AccountLookup.js";
import { type AdminEffect, type AdminReturn, canSeeAccount, VisibleAccounts } from "./AdminContext.js";

export const setPaused = Effect.fnUntraced(function* (id: string, paused: boolean): AdminReturn<Pause> {
  yield* requireConfiguredAccount(id);
  const accounts = yield* Accounts;
  const isBuilt = yield* Effect.orElseSucceed(accounts.load(id), () => undefined);
  yield* (isBuilt ? accounts : yield* AccountStore).setPaused(id, paused);
  return { id, paused };
});

const visiblePairings: AdminEffect<ReadonlyArray<Pairing>> = Effect.zipWith(
  Pairings.listPairings,
  canSeeAccount,
  (all, canSee) => all.filter(({ account }) => canSee(account)),
);

export const listPairings = Effect.fnUntraced(function* ({
  account,
  status,
}: typeof ListPairings.Type): AdminReturn<PairingList> {
  const items = (yield* visiblePairings).filter(
    (one) => one.account === (account ?? one.account) && one.status === (status ?? one.status),
  );
  if (account !== undefined && items.length === 0) yield* requireKnownAccount(account);
  return { items };
});

export const approvePairing = Effect.fnUntraced(function* (code: string): AdminReturn<Pairing> {
  const isOurs = (yield* visiblePairings).some((one) => one.code === code.trim().toUpperCase());
  if (!isOurs) return yield* new NotFound({ message: `No open pairing request has the code "${code.slice(0, 40)}"` });
  return yield* Pairings.approvePairing(code);
});

export const revokePairing = Effect.fnUntraced(function* ({
  who,
  account,
}: typeof RevokePairing.Type): AdminReturn<PairingList> {
  if ((yield* VisibleAccounts) === undefined) return { items: yield* Pairings.revokePairing(who, account) };
  const { items: candidates } = yield* listPairings({ account });
  const accounts = new Set(
    candidates.filter(({ sender, code }) => sender === who || code === who.toUpperCase()).map((one) => one.account),
  );
  if (accounts.size === 0) {
    return yield* new NotFound({ message: `No pairing has the sender or code "${who.slice(0, 100)}"` });
  }
  return { items: (yield* Effect.forEach(accounts, (id) => Pairings.revokePairing(who, id))).flat() };
});
