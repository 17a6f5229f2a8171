// The gateway's counters. They are Effect metrics, so an embedding program finds them in `Metric.snapshot`.
import * as Metric from "effect/Metric";
import * as MetricBoundaries from "effect/MetricBoundaries";
import * as MetricKey from "effect/MetricKey";
import * as MetricLabel from "effect/MetricLabel";
import * as Record from "effect/Record";
import { type InboxRecord, isWork } from "../../domain/inbox/InboxRecord.js";
import { type DurableSendIntent, isNoLongerNeeded, isSettled } from "../../domain/intent/Intent.js";

export type Labels = Readonly<Record<string, string>>;

export const labelsOf = (labels: Labels): Array<MetricLabel.MetricLabel> =>
  Record.collect(labels, (name, value) => MetricLabel.make(name, value));

const counterKey = (name: string, description: string): MetricKey.MetricKey.Counter<number> =>
  MetricKey.counter(name, { description, incremental: true });

const SENDS = counterKey("waybill_sends_total", "Sends that ended or were held.");
const EVENTS = counterKey("waybill_events_total", "Inbound events that ended.");
const DUPLICATES = counterKey("waybill_possible_duplicates_total", "Sends that may have arrived twice.");
const DELAY = MetricKey.histogram(
  "waybill_send_delay_seconds",
  MetricBoundaries.fromIterable([0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 60, 600]),
  "From acceptance to the last receipt.",
);

export const ACCOUNT_METRIC_NAMES: ReadonlyArray<string> = [SENDS, EVENTS, DUPLICATES, DELAY].map(({ name }) => name);

const SEND_ENDINGS = ["sent", "failed", "cancelled", "held"];
const EVENT_ENDINGS = ["done", "dropped", "context", "held", "failed", "dead"];

type Counter = Metric.Metric.Counter<number>;

interface AccountMetrics {
  readonly sends: Readonly<Record<string, Counter>>;
  readonly events: Readonly<Record<string, Counter>>;
  readonly duplicates: Counter;
  readonly delay: Metric.Metric.Histogram<number>;
}

/** Labelled once for each account: `Metric.tagged` would look the labels up again at every update. */
const byAccount = new Map<string, AccountMetrics>();

const metricsOf = (account: string): AccountMetrics => {
  const known = byAccount.get(account);
  if (known) return known;
  const counter = (key: MetricKey.MetricKey.Counter<number>, labels?: Labels): Counter =>
    Metric.fromMetricKey(MetricKey.taggedWithLabels(key, labelsOf({ account, ...labels })));
  const made: AccountMetrics = {
    sends: Object.fromEntries(SEND_ENDINGS.map((status) => [status, counter(SENDS, { status })])),
    events: Object.fromEntries(EVENT_ENDINGS.map((status) => [status, counter(EVENTS, { status })])),
    duplicates: counter(DUPLICATES),
    delay: Metric.fromMetricKey(MetricKey.taggedWithLabels(DELAY, labelsOf({ account }))),
  };
  byAccount.set(account, made);
  return made;
};

/** Makes an account's counters exist at zero, so that a rate over them sees the first increase. */
export const registerAccountMetrics = (account: string): void => {
  const { sends, events, duplicates, delay } = metricsOf(account);
  for (const metric of [...Object.values(sends), ...Object.values(events), duplicates, delay]) metric.unsafeValue([]);
};

export const countSend = (intent: DurableSendIntent): void => {
  // A chain is counted by the steps that were tried, each on its own account.
  if (!isSettled(intent) || intent.chain || (intent.step && isNoLongerNeeded(intent))) return;
  const { sends, duplicates, delay } = metricsOf(intent.accountId);
  sends[intent.held ? "held" : intent.status]?.unsafeUpdate(1, []);
  if (intent.status !== "sent") return;
  // A scheduled send is late only from the time that it asked for.
  const dueAt = intent.trail[0]?.until ?? intent.createdAt;
  delay.unsafeUpdate(Math.max(0, intent.updatedAt - dueAt) / 1000, []);
  if (intent.possibleDuplicate) duplicates.unsafeUpdate(1, []);
};

export const countInboundEvent = (record: InboxRecord): void => {
  if (!isWork(record)) metricsOf(record.accountId).events[record.status]?.unsafeUpdate(1, []);
};
