import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import type { AccountStatus } from "../../domain/AccountStatus.js";
import type { Check, Diagnosis } from "../../domain/admin/Results.js";
import type { DeliveryFailure } from "../../domain/message/Failure.js";
import { parseProxy, proxyName } from "../../domain/settings/Proxy.js";
import { Accounts } from "../account/Accounts.js";
import { StoredAccounts } from "../account/StoredAccounts.js";
import { Values } from "../ports/store/Values.js";
import { valueTable } from "../ports/store/ValueTable.js";
import { runningAccounts } from "./AccountLookup.js";
import { type AdminEffect, AdminHost } from "./AdminContext.js";

const Probes = valueTable("doctor", Schema.Number);

const checkStore: Effect.Effect<Check, never, Values> = Effect.match(
  Effect.zip(Values, Clock.currentTimeMillis).pipe(
    Effect.flatMap(([values, now]) => Probes.set(values, "probe", now, now)),
  ),
  {
    onSuccess: () => ({ subject: "store", result: "ok", message: "It can be written" }),
    onFailure: ({ message }) => ({
      subject: "store",
      result: "failed",
      message,
      remedy: "Check its disk or its server",
    }),
  },
);

/** A second login could end the first one, so an account that runs `elsewhere` is judged by its reported status. */
const checkAccount = Effect.fnUntraced(function* (
  status: AccountStatus,
  elsewhere: boolean,
): Effect.fn.Return<ReadonlyArray<Check>, never, Accounts> {
  const { id, state, reason } = status;
  const subject = `account ${id}`;
  const failed = ({ kind, message }: Pick<DeliveryFailure, "kind" | "message">): ReadonlyArray<Check> => {
    const remedy =
      kind === "auth"
        ? `Fix the credentials under accounts.${id}, and run waybill reload`
        : `Check the addresses under accounts.${id}, and that this machine can reach them`;
    return [{ subject, result: "failed", message, remedy }];
  };
  if (state === "parked" || state === "reconnecting")
    return failed({ kind: state === "parked" ? "auth" : "transient", message: `It is ${state}: ${reason}` });
  if (elsewhere && state !== "connected") return [{ subject, result: "warning", message: `It is ${state}` }];
  const handle =
    state === "connected" ? undefined : yield* Effect.orElseSucceed((yield* Accounts).load(id), () => undefined);
  const connection = handle?.account.connection;
  const refusal =
    state === "connected" || !connection ? undefined : yield* Effect.merge(Effect.as(connection.login, undefined));
  if (refusal) return failed(refusal);
  const { identity, guarantee, warnings } = state === "connected" || !connection ? status : connection.status();
  return [
    { subject, result: "ok", message: `Logged in as ${identity}; sends arrive ${guarantee}` },
    // A channel's warning names its own remedy.
    ...warnings.map((message): Check => ({ subject, result: "warning", message })),
  ];
});

const checkAccountProxies: AdminEffect<ReadonlyArray<Check>> = Effect.map(Accounts, (accounts) =>
  accounts.statuses().flatMap(({ id }): Check | [] => {
    const own = accounts.settingsOf(id)?.proxy;
    if (own === undefined) return [];
    const proxy = parseProxy(Redacted.value(own));
    const message = `Account ${id} connects ${proxy ? `through ${proxyName(proxy)}` : "directly"}`;
    return { subject: "proxy", result: "ok", message };
  }),
);

export const doctor: AdminEffect<Diagnosis> = Effect.gen(function* () {
  const host = yield* AdminHost;
  const accounts = yield* Accounts;
  yield* Option.getOrUndefined(yield* Effect.serviceOption(StoredAccounts))?.buildAll ?? Effect.void;
  const running = yield* runningAccounts;
  const runsElsewhere = ({ id, state }: AccountStatus): boolean =>
    running !== undefined &&
    (!host.running || (accounts.find(id)?.account.connection.status().state ?? state) !== state);
  const accountChecks = Effect.forEach(
    running ?? accounts.statuses(),
    (status) => checkAccount(status, runsElsewhere(status)),
    { concurrency: 16 },
  );
  const checks = [
    yield* checkStore,
    ...(yield* host.checkMachine),
    ...(yield* checkAccountProxies),
    ...(yield* accountChecks).flat(),
  ];
  return { ok: checks.every(({ result }) => result !== "failed"), checks };
});
