import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { Choice, Id, Text } from "../../../../domain/settings/Setting.js";
import { Accounts } from "../../../../services/account/Accounts.js";
import * as Pairings from "../../../../services/inbound/Pairings.js";
import { AccountStore } from "../../../../services/ports/store/AccountStore.js";
import { type ApiServices, type OperationError, operation } from "../Operation.js";
import { requireAccount, requireKnownAccount } from "./Shared.js";

const { optional } = Schema;

const Pause = Schema.Struct({ id: Schema.String, paused: Schema.Boolean });

const setPaused = Effect.fnUntraced(function* (
  id: string,
  paused: boolean,
): Effect.fn.Return<typeof Pause.Type, OperationError, ApiServices> {
  yield* requireAccount(id);
  const accounts = yield* Accounts;
  yield* (accounts.find(id) ? accounts : yield* AccountStore).setPaused(id, paused);
  return { id, paused };
});

export const pauseAccount = operation({
  name: "pauseAccount",
  summary: "Disconnect an account until it is resumed, across restarts too. It still accepts sends.",
  method: "POST",
  path: "/v1/accounts/:id/pause",
  input: Schema.Struct({ id: Text }),
  output: Pause,
  run: ({ id }) => setPaused(id, true),
});

export const resumeAccount = operation({
  name: "resumeAccount",
  summary: "Let a paused account work again.",
  method: "POST",
  path: "/v1/accounts/:id/resume",
  input: Schema.Struct({ id: Text }),
  output: Pause,
  run: ({ id }) => setPaused(id, false),
});

const PairingList = Schema.Struct({ items: Schema.Array(Pairings.Pairing) });

export const listPairings = operation({
  name: "listPairings",
  summary: "Open pairing requests, and then the senders who are paired.",
  method: "GET",
  path: "/v1/pairings",
  input: Schema.Struct({ account: optional(Text), status: optional(Choice("requested", "approved")) }),
  output: PairingList,
  run: Effect.fnUntraced(function* ({ account, status }) {
    const all = yield* Pairings.listPairings;
    const items = all.filter(
      (one) => one.account === (account ?? one.account) && one.status === (status ?? one.status),
    );
    if (account !== undefined && items.length === 0) yield* requireKnownAccount(account);
    return { items };
  }),
});

export const approvePairing = operation({
  name: "approvePairing",
  summary: "Let the sender who was given this code speak to the account.",
  method: "POST",
  path: "/v1/pairings/:code/approve",
  input: Schema.Struct({ code: Text }),
  output: Pairings.Pairing,
  run: ({ code }) => Pairings.approvePairing(code),
});

export const revokePairing = operation({
  name: "revokePairing",
  summary: "End the pairings and requests of a sender, or with a code, on one account or on all.",
  method: "DELETE",
  path: "/v1/pairings/:who",
  input: Schema.Struct({ who: Id, account: optional(Text) }),
  output: PairingList,
  run: ({ who, account }) => Effect.map(Pairings.revokePairing(who, account), (items) => ({ items })),
});
