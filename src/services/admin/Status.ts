import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { InvalidRequest } from "../../domain/admin/Errors.js";
import type { GetSeries } from "../../domain/admin/Requests.js";
import { type AccountHealth, type Backlog, NO_BACKLOG, type Series, type Status } from "../../domain/admin/Results.js";
import { AccountStore } from "../ports/store/AccountStore.js";
import { Values } from "../ports/store/Values.js";
import { valueTable } from "../ports/store/ValueTable.js";
import { Supervisor } from "../runtime/Supervisor.js";
import { configuredAccounts, runningAccounts } from "./AccountLookup.js";
import { type AdminEffect, type AdminReturn, accountFilter, requireQueries, VisibleAccounts } from "./AdminContext.js";
import { countQuarantined } from "./QuarantinedRows.js";

type Problems = Status["problems"];

const STUCK_AFTER_MINUTES = 15;

const accountProblems = ({ id, state, reason, sends, events }: AccountHealth, now: number): Problems => {
  const stuck = ({ oldest }: Backlog[keyof Backlog]): boolean =>
    oldest !== undefined && now - oldest.updatedAt > STUCK_AFTER_MINUTES * 60_000;
  const counted = (count: number, what: string, command: string, status: string): string | false =>
    count > 0 && `${count} ${status} ${what}${count === 1 ? "" : "s"}: waybill ${command} list --status ${status}`;
  return [
    (state === "parked" || state === "reconnecting") && `it is ${state}: ${reason}`,
    state === "standby" && "no gateway is running it",
    state === "paused" && `it is paused: waybill accounts resume ${id}`,
    state === "removed" && "it has work, and is not in the config",
    stuck(sends) && `a send has waited over ${STUCK_AFTER_MINUTES} minutes: waybill trace ${sends.oldest?.id}`,
    stuck(events) && `an event has waited over ${STUCK_AFTER_MINUTES} minutes: waybill trace ${events.oldest?.id}`,
    counted(sends.held, "send", "intents", "held"),
    counted(sends.failed, "send", "intents", "failed"),
    counted(events.held, "event", "inbox", "held"),
    counted(events.failed, "event", "inbox", "failed"),
    counted(events.dead, "event", "inbox", "dead"),
  ].flatMap((message) => (message === false ? [] : { account: id, message }));
};

const Probes = valueTable("status", Schema.Boolean);
const PROBE_LASTS_MS = 5000;

/** A full disk can still be read, so only a write shows it. A successful write is trusted for a few seconds. */
const storeProblems = (now: number): AdminEffect<Problems> =>
  Effect.gen(function* () {
    const values = yield* Values;
    if (!(yield* Probes.get(values, "probe"))) yield* Probes.set(values, "probe", true, now + PROBE_LASTS_MS);
    return [];
  }).pipe(
    Effect.catchAll(({ message }) => Effect.succeed([{ message: `${message}. New work is refused: waybill doctor` }])),
  );

/** The cause of a shared task's failure may name any account, so a caller who is limited to some is not told it. */
const taskProblems: AdminEffect<Problems> = Effect.gen(function* () {
  const supervisor = yield* Supervisor;
  const visible = yield* VisibleAccounts;
  const fatal = supervisor.fatal();
  const failures = supervisor.failures().flatMap(({ name, account, cause, restarts }) => {
    const summary = `the ${name} failed and was restarted${restarts === 1 ? "" : ` ${restarts} times`}`;
    if (account === undefined) return { message: visible ? summary : `${summary}: ${cause}` };
    return (visible?.has(account) ?? true) ? { account, message: `${summary}: ${cause}` } : [];
  });
  return [...(fatal ? [{ message: visible ? "The gateway has failed" : fatal.message }] : []), ...failures];
});

const quarantineProblems: AdminEffect<Problems> = Effect.map(countQuarantined, (count) =>
  count === 0
    ? []
    : [{ message: `${count} unreadable row${count === 1 ? "" : "s"} set aside: waybill quarantine list` }],
);

export const getStatus: AdminEffect<Status> = Effect.gen(function* () {
  const queries = yield* requireQueries;
  const visible = yield* accountFilter();
  const statuses = yield* runningAccounts;
  const running = statuses !== undefined;
  const configured = yield* configuredAccounts;
  const live = new Map(statuses?.map((status) => [status.id, status]));
  const paused = new Set(yield* (yield* AccountStore).paused);
  const backlogs = yield* queries.backlogs(visible);
  const lastReceives = yield* queries.lastReceives(visible);
  const now = yield* Clock.currentTimeMillis;
  const idleState = (id: string): AccountHealth["state"] => {
    if (!configured.has(id)) return "removed";
    if (paused.has(id)) return "paused";
    return running ? "standby" : "stopped";
  };
  const accounts = [...new Set([...configured.keys(), ...live.keys(), ...backlogs.keys()])].map((id): AccountHealth => {
    const status = live.get(id) ?? { id, channel: configured.get(id), state: idleState(id), warnings: [] };
    const lastReceiveAt = Math.max(live.get(id)?.lastReceiveAt ?? 0, lastReceives.get(id) ?? 0) || undefined;
    return { ...status, lastReceiveAt, ...(backlogs.get(id) ?? NO_BACKLOG) };
  });
  // After a fatal failure the store's writer may be gone, so the store is not probed.
  const failed = (yield* Supervisor).fatal() !== undefined;
  const problems = [
    ...(yield* taskProblems),
    ...(running ? [] : [{ message: "No gateway is running: waybill start" }]),
    ...(running && !failed ? yield* storeProblems(now) : []),
    ...(yield* quarantineProblems),
    ...accounts.flatMap((account) => accountProblems(account, now)),
  ];
  return { ok: problems.length === 0, running, now, problems, accounts };
});

export const getSeries = Effect.fnUntraced(function* ({
  window = 60 * 60_000,
  points = 60,
}: typeof GetSeries.Type): AdminReturn<Series> {
  if (window < points) return yield* new InvalidRequest({ message: '"window" is too short' });
  const queries = yield* requireQueries;
  const visible = yield* accountFilter();
  const stepMs = Math.ceil(window / points);
  // Steps begin on round times, so that a chart does not shift from one request to the next.
  const last = Math.floor((yield* Clock.currentTimeMillis) / stepMs);
  const starts = Array.from({ length: points }, (_, index) => (last - points + 1 + index) * stepMs);
  return { stepMs, points: yield* Effect.forEach(starts, (at) => queries.point(visible, at, stepMs)) };
});
