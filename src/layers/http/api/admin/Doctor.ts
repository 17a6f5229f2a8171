import { stat, statfs } from "node:fs/promises";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { AccountStatus } from "../../../../domain/AccountStatus.js";
import type { DeliveryFailure } from "../../../../domain/message/Failure.js";
import { Accounts } from "../../../../services/account/Accounts.js";
import { scopeOf, Values } from "../../../../services/ports/store/Values.js";
import { operation } from "../Operation.js";
import { runningAccounts } from "../Running.js";
import { installed, Nothing } from "./Shared.js";

export const Check = Schema.Struct({
  subject: Schema.String,
  result: Schema.Literal("ok", "warning", "failed"),
  message: Schema.String,
  remedy: Schema.optional(Schema.String),
}).annotations({ identifier: "Check" });
export type Check = typeof Check.Type;

const MEGABYTE = 1_000_000;
/** Less than the largest attachment and a write-ahead log. */
const TOO_LITTLE_MB = 200;
const LITTLE_MB = 1000;

const checkDisk = (data: string): Effect.Effect<ReadonlyArray<Check>> =>
  Effect.match(
    Effect.tryPromise(() => Promise.all([statfs(data), stat(data)])),
    {
      onFailure: ({ cause }) => [
        { subject: "disk", result: "warning", message: String(cause), remedy: `Make ${data}, or change "data"` },
      ],
      onSuccess: ([{ bavail, bsize }, { mode }]) => {
        const free = Math.floor((bavail * bsize) / MEGABYTE);
        const result = free < TOO_LITTLE_MB ? "failed" : free < LITTLE_MB ? "warning" : "ok";
        const remedy = result === "ok" ? undefined : 'Free some space, or shorten "retention" and run waybill prune';
        const space: Check = {
          subject: "disk",
          result,
          message: `${free.toLocaleString("en")} MB free in ${data}`,
          remedy,
        };
        const exposed = process.platform !== "win32" && (mode & 0o077) !== 0;
        const message = `Other users can look into ${data}`;
        return exposed
          ? [space, { subject: "disk", result: "warning", message, remedy: `chmod 700 ${data}` }]
          : [space];
      },
    },
  );

const checkStore: Effect.Effect<Check, never, Values> = Effect.match(
  Effect.zip(Values, Clock.currentTimeMillis).pipe(
    Effect.flatMap(([values, now]) => values.put({ scope: scopeOf("doctor"), key: "probe" }, now, now)),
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

/** A second login could put out the first, so an account that runs `elsewhere` is taken at its word. */
const checkAccount = Effect.fnUntraced(function* (
  status: AccountStatus,
  elsewhere: boolean,
): Effect.fn.Return<ReadonlyArray<Check>, never, Accounts> {
  const { id, state, reason } = status;
  const subject = `account ${id}`;
  const failed = ({ kind, message }: Pick<DeliveryFailure, "kind" | "message">): ReadonlyArray<Check> => {
    const remedy =
      kind === "auth"
        ? `Mend the credentials under accounts.${id}, and run waybill reload`
        : `Check the addresses under accounts.${id}, and that this machine can reach them`;
    return [{ subject, result: "failed", message, remedy }];
  };
  if (state === "parked" || state === "reconnecting")
    return failed({ kind: state === "parked" ? "auth" : "transient", message: `It is ${state}: ${reason}` });
  if (elsewhere && state !== "connected") return [{ subject, result: "warning", message: `It is ${state}` }];
  const connection = (yield* Accounts).find(id)?.account.connection;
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

export const doctor = operation({
  name: "doctor",
  summary: "Check the store, the disk, and each account's credentials and scopes.",
  method: "POST",
  path: "/v1/doctor",
  input: Nothing,
  output: Schema.Struct({ ok: Schema.Boolean, checks: Schema.Array(Check) }),
  run: Effect.fnUntraced(function* () {
    const configService = yield* installed;
    const accounts = yield* Accounts;
    const running = yield* runningAccounts;
    const check = (status: AccountStatus): Effect.Effect<ReadonlyArray<Check>, never, Accounts> =>
      checkAccount(
        status,
        running !== undefined &&
          (configService?.running === false ||
            accounts.find(status.id)?.account.connection.status().state !== status.state),
      );
    const checks = [
      yield* checkStore,
      ...(configService ? yield* checkDisk(configService.config().data) : []),
      ...(yield* Effect.forEach(running ?? accounts.statuses(), check, { concurrency: 16 })).flat(),
    ];
    return { ok: checks.every(({ result }) => result !== "failed"), checks };
  }),
});
