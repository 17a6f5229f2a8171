import * as Effect from "effect/Effect";
import { canUseAccount } from "../../domain/access/Principal.js";
import type { NotFound } from "../../domain/intent/SendRequest.js";
import { Caller } from "../runtime/Caller.js";
import { type AccountsService, noSuchAccount } from "./Accounts.js";

type Get<A> = (id: string) => Effect.Effect<A, NotFound>;

/** To a caller who is limited to some accounts, another's account looks the same as one that does not exist. */
export const limitedToCaller =
  <A>(get: Get<A>, find: AccountsService["find"]): Get<A> =>
  (id) =>
    Effect.flatMap(Caller, (caller) =>
      caller.accounts === undefined || (canUseAccount(caller, id) && find(id))
        ? get(id)
        : noSuchAccount(id, caller.accounts.filter(find)),
    );
