// Metrics that are read when someone asks, from the store and the process. Counters that follow events are in
// services/runtime/Metrics.ts.

import * as Effect from "effect/Effect";
import * as Metric from "effect/Metric";
import { AccountState } from "../../domain/AccountStatus.js";
import type { AccountHealth } from "../../domain/admin/Results.js";
import { Admin, type AdminError } from "../../services/admin/Admin.js";
import { VisibleAccounts } from "../../services/runtime/Caller.js";
import { type Labels, labelsOf, registerAccountMetrics } from "../../services/runtime/Metrics.js";
import { Journal } from "../storage/Journal.js";

export interface Sample {
  readonly value: number;
  readonly labels: Labels;
}

export interface MetricFamily {
  readonly name: string;
  readonly type: "gauge" | "counter";
  readonly description: string;
  readonly samples: ReadonlyArray<Sample>;
}

export interface Readings {
  readonly accounts: ReadonlyArray<string>;
  readonly families: ReadonlyArray<MetricFamily>;
}

const family =
  (type: MetricFamily["type"]) =>
  (name: string, description: string, samples: ReadonlyArray<Sample> | number): MetricFamily => ({
    name,
    type,
    description,
    samples: typeof samples === "number" ? [{ value: samples, labels: {} }] : samples,
  });
const [gauge, counter] = [family("gauge"), family("counter")];

const byStatus = (counts: Readonly<Record<string, unknown>>): ReadonlyArray<Sample> =>
  Object.entries(counts).flatMap(([status, value]) => (typeof value === "number" ? { value, labels: { status } } : []));

export const readGauges: Effect.Effect<Readings, AdminError, Admin | Journal> = Effect.gen(function* () {
  const { ok, now, accounts } = yield* (yield* Admin).getStatus();
  const { writes, commits } = (yield* Journal).counts();
  const { user, system } = process.cpuUsage();
  const perAccount = (samplesOf: (health: AccountHealth) => ReadonlyArray<Sample>): ReadonlyArray<Sample> =>
    accounts.flatMap((health) =>
      samplesOf(health).map(({ value, labels }) => ({ value, labels: { account: health.id, ...labels } })),
    );
  const age = ({ oldest }: AccountHealth["sends" | "events"]): number => (now - (oldest?.createdAt ?? now)) / 1000;
  for (const { id } of accounts) registerAccountMetrics(id);
  const families = [
    gauge("waybill_ok", "1 when nothing needs an operator.", Number(ok)),
    gauge(
      "waybill_account_state",
      "1 for the state that an account is in.",
      perAccount((health) =>
        AccountState.literals.map((state) => ({ value: Number(state === health.state), labels: { state } })),
      ),
    ),
    gauge(
      "waybill_last_receive_timestamp_seconds",
      "When an account last had an event.",
      perAccount(({ lastReceiveAt: at }) => (at === undefined ? [] : [{ value: at / 1000, labels: {} }])),
    ),
    gauge(
      "waybill_send_backlog",
      "Stored sends that are unfinished or failed.",
      perAccount(({ sends }) => byStatus(sends)),
    ),
    gauge(
      "waybill_event_backlog",
      "Stored events that are unfinished or failed.",
      perAccount(({ events }) => byStatus(events)),
    ),
    gauge(
      "waybill_oldest_waiting_seconds",
      "The age of the oldest waiting item.",
      perAccount(({ sends, events }) => [
        { value: age(sends), labels: { kind: "send" } },
        { value: age(events), labels: { kind: "event" } },
      ]),
    ),
  ];
  const wholeProcess = [
    counter("waybill_store_writes_total", "Writes asked of the store.", writes),
    counter("waybill_store_commits_total", "Synced transactions that carried them.", commits),
    counter("process_cpu_seconds_total", "User and system CPU time.", (user + system) / 1e6),
    gauge("process_resident_memory_bytes", "Resident memory.", process.memoryUsage.rss()),
  ];
  // These would show a tenant how busy the others are.
  if ((yield* VisibleAccounts) === undefined) families.push(...wholeProcess);
  return { accounts: accounts.map(({ id }) => id), families };
});

/** Effect cannot remove a metric, so the gauges of the last update are zeroed in case their account has gone. */
let gaugesSet: Array<Metric.Metric.Gauge<number>> = [];

/** Brings the gauges in Effect's registry up to date. Run it before `Metric.snapshot`, or an exporter, reads them. */
export const updateGauges: Effect.Effect<void, AdminError, Admin | Journal> = Effect.map(readGauges, ({ families }) => {
  for (const metric of gaugesSet) metric.unsafeUpdate(0, []);
  gaugesSet = [];
  for (const { name, type, description, samples } of families) {
    for (const { value, labels } of samples) {
      if (type === "counter") {
        const metric = Metric.counter(name, { description, incremental: true });
        metric.unsafeUpdate(value - metric.unsafeValue([]).count, []);
      } else {
        const metric = Metric.taggedWithLabels(Metric.gauge(name, { description }), labelsOf(labels));
        metric.unsafeUpdate(value, []);
        gaugesSet.push(metric);
      }
    }
  }
});
