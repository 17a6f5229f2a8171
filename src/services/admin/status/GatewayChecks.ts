// The health of the process, its store and its accounts' connections.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { counted, type Finding } from "../../../domain/admin/Finding.js";
import type { AccountHealth } from "../../../domain/admin/Results.js";
import { Values } from "../../ports/store/Values.js";
import { valueTable } from "../../ports/store/ValueTable.js";
import { reportedProblems } from "../../runtime/ReportedProblems.js";
import { Supervisor } from "../../runtime/Supervisor.js";
import { requireQueries, VisibleAccounts } from "../AdminContext.js";
import { countQuarantined } from "../QuarantinedRows.js";
import type { StatusCheck } from "./Check.js";

/** The cause of a shared task's failure may name any account, so a caller who is limited to some is not told it. */
export const checkTasks: StatusCheck = Effect.fnUntraced(function* () {
  const supervisor = yield* Supervisor;
  const limited = (yield* VisibleAccounts) !== undefined;
  const fatal = supervisor.fatal();
  const failures = supervisor.failures().map(({ name, account, cause, restarts, at }): Finding => {
    const times = restarts === 1 ? "" : ` ${restarts} times`;
    return {
      kind: "task",
      account,
      summary: account ? `had its ${name} fail and restart${times}` : `The ${name} failed and was restarted${times}`,
      cause: limited && account === undefined ? undefined : cause,
      remedy: "See the gateway's log",
      at: restarts > 1 ? at : undefined,
    };
  });
  if (fatal === undefined) return failures;
  const cause = limited ? undefined : fatal.message;
  return [{ kind: "fatal", summary: "The gateway has failed", cause, remedy: "Start it again" }, ...failures];
});

const Probes = valueTable("status", Schema.Boolean);
const PROBE_LASTS_MS = 5000;

/** A full disk can still be read, so only a write shows it. A successful write is trusted for a few seconds. */
export const checkStore: StatusCheck = Effect.fnUntraced(
  function* ({ now, running }) {
    if (!running) return [{ kind: "stopped", summary: "No gateway is running", remedy: "Run: waybill start" }];
    // After a fatal failure the store's writer may be gone.
    if ((yield* Supervisor).fatal() !== undefined) return [];
    if (yield* (yield* requireQueries).isFull) {
      const remedy = "Free some space, or run: waybill prune --older-than <age>";
      return [{ kind: "store", summary: "New work is refused", cause: "the store's disk is full", remedy }];
    }
    const values = yield* Values;
    if (!(yield* Probes.get(values, "probe"))) yield* Probes.set(values, "probe", true, now + PROBE_LASTS_MS);
    return [];
  },
  Effect.catchAll(({ message }) =>
    Effect.succeed([{ kind: "store", summary: "New work is refused", cause: message, remedy: "See: waybill doctor" }]),
  ),
);

export const checkQuarantine: StatusCheck = () =>
  Effect.map(countQuarantined, (count) => {
    const summary = `The store has set aside ${counted(count, "unreadable row")}`;
    return count === 0 ? [] : [{ kind: "quarantine", summary, remedy: "See: waybill quarantine list" }];
  });

/** A problem of a notify endpoint or a callback may name any account, so a caller who is limited to some is not shown it. */
export const checkReported: StatusCheck = Effect.fnUntraced(function* () {
  const problems = yield* reportedProblems(yield* Values);
  return (yield* VisibleAccounts) ? problems.filter(({ account }) => account !== undefined) : problems;
});

/** Connections drop and come back all the time, so only a long outage raises an alert. */
const ALERT_OFFLINE_AFTER_MS = 5 * 60_000;

const stateFinding = ({ id, state, reason, since }: AccountHealth, now: number): Omit<Finding, "kind"> | undefined => {
  switch (state) {
    case "parked":
      return { summary: "is parked, and its work waits", cause: reason, remedy: "See: waybill doctor", at: since };
    case "reconnecting": {
      const at = now - (since ?? now) >= ALERT_OFFLINE_AFTER_MS ? since : undefined;
      return { summary: "is reconnecting", cause: reason, remedy: "See: waybill doctor", at };
    }
    case "standby":
      return { summary: "runs on no gateway", remedy: "Check that every node has it in its config" };
    case "paused":
      return { summary: "is paused", remedy: `Run: waybill accounts resume ${id}` };
    case "removed":
      return { summary: "has work, and is not in the config", remedy: "Add it again, or cancel its work" };
    default:
      return undefined;
  }
};

export const checkAccountStates: StatusCheck = ({ accounts, now }) =>
  Effect.succeed(
    accounts.flatMap((account) => {
      const found = stateFinding(account, now);
      return found ? { kind: account.state, account: account.id, ...found } : [];
    }),
  );
