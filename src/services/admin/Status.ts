import * as Arr from "effect/Array";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import { InvalidRequest } from "../../domain/admin/Errors.js";
import { counted, type Finding, findingInWords } from "../../domain/admin/Finding.js";
import type { GetSeries } from "../../domain/admin/Requests.js";
import { type AccountHealth, NO_BACKLOG, type Series, type Status } from "../../domain/admin/Results.js";
import { StoredAccounts } from "../account/StoredAccounts.js";
import { AccountStore } from "../ports/store/AccountStore.js";
import { configuredAccounts, runningAccounts } from "./AccountLookup.js";
import { type AdminEffect, type AdminReturn, accountFilter, canSeeAccount, requireQueries } from "./AdminContext.js";
import { checkCallbacks } from "./Callbacks.js";
import type { StatusCheck, StatusFacts } from "./status/Check.js";
import { checkAccountStates, checkQuarantine, checkReported, checkStore, checkTasks } from "./status/GatewayChecks.js";
import { checkDelayedSends, checkUnsent } from "./status/SendChecks.js";
import { checkDelayedTurns, checkUnanswered } from "./status/TurnChecks.js";

/** Whatever these find is shown in status, and raises an alert. */
const CHECKS: ReadonlyArray<StatusCheck> = [
  checkTasks,
  checkAccountStates,
  checkDelayedSends,
  checkUnsent,
  checkCallbacks,
  checkDelayedTurns,
  checkUnanswered,
  checkReported,
];

/** A blocked bot is the recipient's choice, which no operator can fix, so it is a warning and not a problem. */
const blockedWarnings = (count: number): ReadonlyArray<string> =>
  count === 0 ? [] : [`${counted(count, "send")} failed because the recipient has blocked the bot or left`];

const gatherFacts: AdminEffect<StatusFacts> = Effect.gen(function* () {
  const queries = yield* requireQueries;
  const visible = yield* accountFilter();
  const statuses = yield* runningAccounts;
  const running = statuses !== undefined;
  const configured = yield* configuredAccounts;
  const live = new Map(statuses?.map((status) => [status.id, status]));
  const paused = new Set(yield* (yield* AccountStore).paused);
  const backlogs = yield* queries.backlogs(visible);
  const lastReceives = yield* queries.lastReceives(visible);
  const stored = Option.getOrUndefined(yield* Effect.serviceOption(StoredAccounts));
  const idleState = (id: string): AccountHealth["state"] => {
    if (!configured.has(id)) return "removed";
    if (paused.has(id)) return "paused";
    return running ? (stored?.stateBeforeBuild(id) ?? "standby") : "stopped";
  };
  const accounts = [...new Set([...configured.keys(), ...live.keys(), ...backlogs.keys()])].map((id): AccountHealth => {
    const reason = running ? stored?.failures().get(id) : undefined;
    const state = reason === undefined ? idleState(id) : "parked";
    const status = live.get(id) ?? { id, channel: configured.get(id), state, reason, warnings: [] };
    const lastReceiveAt = Math.max(live.get(id)?.lastReceiveAt ?? 0, lastReceives.get(id) ?? 0) || undefined;
    const backlog = backlogs.get(id) ?? NO_BACKLOG;
    const warnings = [...status.warnings, ...blockedWarnings(backlog.sends.blocked)];
    return { ...status, warnings, lastReceiveAt, ...backlog };
  });
  return { running, accounts, now: yield* Clock.currentTimeMillis };
});

const runChecks = Effect.fnUntraced(function* (
  checks: ReadonlyArray<StatusCheck>,
  facts: StatusFacts,
): AdminReturn<ReadonlyArray<Finding>> {
  const canSee = yield* canSeeAccount;
  const findings = yield* Effect.forEach(checks, (check) => check(facts));
  return findings.flat().filter(({ account }) => account === undefined || canSee(account));
});

/** What status would show, without the write that tests the store. */
export const findProblems: AdminEffect<ReadonlyArray<Finding>> = Effect.flatMap(gatherFacts, (facts) =>
  runChecks(CHECKS, facts),
);

type Inspection = StatusFacts & Pick<Status, "warnings"> & { readonly findings: ReadonlyArray<Finding> };

/** `findings` are the problems. Warnings are given in words, each with its account if it has one. */
export const inspect: AdminEffect<Inspection> = Effect.gen(function* () {
  const facts = yield* gatherFacts;
  const all = yield* runChecks([checkStore, checkQuarantine, ...CHECKS], facts);
  const [findings, harmless] = Arr.partition(all, ({ warning }) => warning === true);
  if (harmless.length === 0) return { ...facts, findings };
  const byAccount = Arr.groupBy(harmless, ({ account }) => `:${account ?? ""}`);
  const warningsOf = (account = ""): ReadonlyArray<string> => byAccount[`:${account}`]?.map(findingInWords) ?? [];
  const accounts = facts.accounts.map((one) => ({ ...one, warnings: [...one.warnings, ...warningsOf(one.id)] }));
  return { ...facts, accounts, findings, warnings: warningsOf() };
});

export const getStatus: AdminEffect<Status> = Effect.gen(function* () {
  const { findings, ...facts } = yield* inspect;
  const problems = findings.map((finding) => {
    const { kind, account, cause, remedy } = finding;
    return { kind, account, message: findingInWords(finding), cause, remedy };
  });
  return { ok: problems.length === 0, problems, ...facts };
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
