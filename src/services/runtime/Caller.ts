// Who the running fiber works for. Looking up an account or a record checks this, so an operation need not.
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import { canUseAccount, isRoot, nameInHistory, type Principal, ROOT } from "../../domain/access/Principal.js";
import { inNamespace } from "../../domain/intent/IdempotencyKey.js";

/** The gateway's own work, and a program that embeds it, run as root. */
export class Caller extends Context.Reference<Caller>()("waybill/Caller", { defaultValue: (): Principal => ROOT }) {}

export const asCaller = <A, E, R>(principal: Principal, effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.provideService(effect, Caller, principal);

/** The accounts that the caller is limited to, or `undefined` if it has all of them. */
export const VisibleAccounts: Effect.Effect<ReadonlySet<string> | undefined> = Effect.map(
  Caller,
  ({ accounts }) => accounts && new Set(accounts),
);

export const canSeeAccount: Effect.Effect<(id: string) => boolean> = Effect.map(
  Caller,
  (caller) => (id) => canUseAccount(caller, id),
);

/** For a record's history: who asked for a change. */
export const callerName: Effect.Effect<string> = Effect.map(Caller, nameInHistory);

/** A name that the caller chose, such as an idempotency key, made distinct from the same name of any other API key. */
export const inCallerNamespace = (name: string): Effect.Effect<string> =>
  Effect.map(Caller, (caller) => (isRoot(caller) ? name : inNamespace(caller.id, name)));
