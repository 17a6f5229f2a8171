// Removes what is stored about one sender or one account.
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import type { Erase, Erased, ErasedCounts } from "../../domain/admin/Erase.js";
import { InvalidRequest, InvalidState } from "../../domain/admin/Errors.js";
import { Accounts } from "../account/Accounts.js";
import { StoredAccounts } from "../account/StoredAccounts.js";
import { inBackground } from "../ports/store/BackgroundReads.js";
import { configuredAccounts, requireKnownAccount } from "./AccountLookup.js";
import { type AdminEffect, AdminHost, type AdminReturn } from "./AdminContext.js";
import { whileDeleting } from "./Retention.js";

export interface Erasure {
  readonly account: string;
  /** Left out, it is the whole account. */
  readonly sender: string | undefined;
  /** The account still exists, so it keeps what it needs to run. */
  readonly isConfigured: boolean;
  /** The address of a sender's direct chat, where the channel can tell it from their id. */
  readonly directChatOf?: (senderId: string) => string | undefined;
}

/** The built-in stores provide this. */
export class Eraser extends Context.Tag("waybill/Eraser")<Eraser, (erasure: Erasure) => AdminEffect<ErasedCounts>>() {}

const whatIsKept = ({ sender, isConfigured }: Erasure): ReadonlyArray<string> =>
  [
    isConfigured && "Hashes of the events' dedupe keys, until retention, so that a redelivery starts nothing",
    isConfigured && !sender && "The account's login and its position on the platform, as it is still configured",
    !sender && "The record of what operators did to the account",
    "Earlier backups, and whatever the platform, an agent or a callback's receiver holds",
  ].filter((line) => line !== false);

export const erase = Effect.fnUntraced(function* ({ account, sender, all = false }: Erase): AdminReturn<Erased> {
  if (all === (sender !== undefined))
    return yield* new InvalidRequest({ message: 'Give either "sender", or "all" for everything of the account' });
  yield* requireKnownAccount(account);
  const eraser = Option.getOrUndefined(yield* Effect.serviceOption(Eraser));
  if (eraser === undefined) return yield* new InvalidState({ message: "Erasing needs the SQLite or Postgres store" });
  const isStored = Option.exists(yield* Effect.serviceOption(StoredAccounts), (stored) => stored.all().has(account));
  const erasure = { account, sender, isConfigured: isStored || (yield* configuredAccounts).has(account) };
  const handle = yield* Effect.orElseSucceed((yield* Accounts).load(account), () => undefined);
  const forget = handle?.account.adapter.forget;
  if (handle && forget) {
    const forgotten = handle.account.call(() => forget({ senderId: sender }));
    yield* Effect.mapError(forgotten, ({ message }) => new InvalidState({ message }));
  }
  if (all && !erasure.isConfigured) yield* (yield* AdminHost).removeAccountFiles(account);
  const directChatOf = (id: string): string | undefined => {
    const direct = handle?.account.adapter.directTarget?.(id);
    return typeof direct === "object" ? direct.id : undefined;
  };
  const removed = yield* whileDeleting(inBackground(eraser({ ...erasure, directChatOf })));
  return { removed, kept: whatIsKept(erasure) };
});
