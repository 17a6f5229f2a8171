// GET /metrics, in Prometheus's text format.
import * as Arr from "effect/Array";
import * as Effect from "effect/Effect";
import * as Metric from "effect/Metric";
import type * as MetricPair from "effect/MetricPair";
import * as MetricState from "effect/MetricState";
import * as Option from "effect/Option";
import { ACCOUNT_METRIC_NAMES, type Labels } from "../../services/runtime/Metrics.js";
import { type ApiError, asApiError } from "../http/ApiError.js";
import type { ApiServices } from "../http/v1/Handlers.js";
import { readGauges } from "./Gauges.js";

type Pair = MetricPair.MetricPair.Untyped;

const header = (name: string, type: string, help: string): string => `# HELP ${name} ${help}\n# TYPE ${name} ${type}\n`;

const line = (name: string, labels: Labels, value: number | bigint): string => {
  const pairs = Object.entries(labels).map(([label, text]) => `${label}=${JSON.stringify(text)}`);
  return `${name}${pairs.length === 0 ? "" : `{${pairs}}`} ${value}\n`;
};

const labelsIn = ({ metricKey }: Pair): Labels =>
  Object.fromEntries(metricKey.tags.map(({ key, value }) => [key, value]));

const linesOf = (pair: Pair): string => {
  const { metricKey, metricState: state } = pair;
  const labels = labelsIn(pair);
  if (MetricState.isCounterState(state)) return line(metricKey.name, labels, state.count);
  if (!MetricState.isHistogramState(state)) return "";
  const bucket = ([bound, count]: readonly [number, number]): string =>
    line(`${metricKey.name}_bucket`, { ...labels, le: Number.isFinite(bound) ? String(bound) : "+Inf" }, count);
  return (
    state.buckets.map(bucket).join("") +
    line(`${metricKey.name}_sum`, labels, state.sum) +
    line(`${metricKey.name}_count`, labels, state.count)
  );
};

const familyOf = (pairs: Arr.NonEmptyReadonlyArray<Pair>): string => {
  const { metricKey, metricState } = pairs[0];
  const type = MetricState.isHistogramState(metricState) ? "histogram" : "counter";
  return (
    header(
      metricKey.name,
      type,
      Option.getOrElse(metricKey.description, () => ""),
    ) + pairs.map(linesOf).join("")
  );
};

export const metricsText = Effect.fnUntraced(function* (): Effect.fn.Return<string, ApiError, ApiServices> {
  const { accounts, families } = yield* Effect.mapError(readGauges, asApiError);
  const shown = new Set<string | undefined>(accounts);
  // The registry belongs to the process, so it may also hold an embedding program's metrics, and removed accounts'.
  const counted = (yield* Metric.snapshot).filter(
    (pair) => ACCOUNT_METRIC_NAMES.includes(pair.metricKey.name) && shown.has(labelsIn(pair).account),
  );
  return [
    ...families.map(
      ({ name, type, description, samples }) =>
        header(name, type, description) + samples.map(({ labels, value }) => line(name, labels, value)).join(""),
    ),
    ...Object.values(Arr.groupBy(counted, ({ metricKey }) => metricKey.name)).map(familyOf),
  ].join("");
});
