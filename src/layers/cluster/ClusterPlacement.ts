import * as Effect from "effect/Effect";
import * as FiberMap from "effect/FiberMap";
import * as Schedule from "effect/Schedule";
import type * as Scope from "effect/Scope";
import type { AccountStatus } from "../../domain/AccountStatus.js";
import type { PlacedAccount, PlacementService } from "../../services/ports/Placement.js";
import type { EventsService } from "../../services/runtime/Events.js";
import { supervise } from "../../services/runtime/Supervisor.js";
import type { Bus } from "./Bus.js";
import type { RunOnce } from "./Singletons.js";

const REPORT_EVERY_MS = 1000;
/** After this, an account whose node has sent no report is shown as running nowhere. */
const REPORT_LASTS_MS = 5000;

const differs = (before: AccountStatus | undefined, after: AccountStatus): boolean =>
  before?.state !== after.state || before.reason !== after.reason || before.node !== after.node;

export const makeClusterPlacement = Effect.fnUntraced(function* (
  node: string,
  runOnce: RunOnce,
  bus: Bus,
  events: EventsService,
): Effect.fn.Return<PlacementService, never, Scope.Scope> {
  const clock = yield* Effect.clock;
  const fork = yield* Effect.interruptible(FiberMap.makeRuntime<never, string>());
  const accounts = new Map<string, PlacedAccount>();
  const reports = new Map<string, { readonly status: AccountStatus; readonly until: number }>();
  let relaying = false;

  const reportOn = (id: string): AccountStatus | undefined => {
    const report = reports.get(id);
    return report && clock.unsafeCurrentTimeMillis() < report.until ? report.status : undefined;
  };

  const refresh = (id: string): void => void fork(id, Effect.ignore(accounts.get(id)?.refresh ?? Effect.void));

  const onStatus = (status: AccountStatus): void => {
    const before = reportOn(status.id);
    if (status.state === "standby") {
      if (before?.node !== status.node) return;
      reports.delete(status.id);
    } else reports.set(status.id, { status, until: clock.unsafeCurrentTimeMillis() + REPORT_LASTS_MS });
    if (status.identity !== undefined && status.identity !== accounts.get(status.id)?.status().identity)
      refresh(status.id);
    if (differs(before, status)) events.signalLog();
  };

  bus.hear((message) => {
    if (message.type === "status") onStatus(message.status);
    if (message.type === "changed") refresh(message.account);
    if (message.type !== "work") return;
    // A lane that is not open here would pass the signal on, and every node has had it already.
    relaying = true;
    accounts.get(message.account)?.wake(message.lane, message.conversation, message.priority);
    relaying = false;
  });

  const report = (status: AccountStatus): void => bus.tell({ type: "status", status: { ...status, node } });
  yield* events.observe((event) => event.type === "account" && report(event.status));
  const reportAll = Effect.sync(() => {
    for (const status of Array.from(accounts.values(), (account) => account.status())) {
      if (status.state !== "standby") report(status);
    }
  });
  yield* supervise("cluster's status report", Effect.repeat(reportAll, Schedule.spaced(REPORT_EVERY_MS)));

  return {
    place: (name, run, account) =>
      Effect.acquireRelease(
        Effect.sync(() => account && accounts.set(name, account)),
        () => Effect.sync(() => accounts.delete(name)),
      ).pipe(Effect.zipRight(runOnce(name, run))),
    signal: (account, lane, conversation, priority) => {
      if (!relaying) bus.tell({ type: "work", account, lane, conversation, priority });
    },
    peers: {
      changed: (account) => bus.tell({ type: "changed", account }),
      // The first wait is longer than a lease. If this node has lost the account's, it is interrupted before that ends.
      untilUnowned: (id) =>
        Effect.asVoid(Effect.repeat(Effect.sleep(REPORT_LASTS_MS), { until: () => reportOn(id) === undefined })),
      statusOf: (here) => (here.state === "standby" ? (reportOn(here.id) ?? here) : { ...here, node }),
    },
  };
});
