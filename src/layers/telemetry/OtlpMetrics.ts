import * as OtelMetrics from "@effect/opentelemetry/Metrics";
import { Resource } from "@effect/opentelemetry/Resource";
import { OTLPMetricExporter as JsonExporter } from "@opentelemetry/exporter-metrics-otlp-http";
import { OTLPMetricExporter as ProtobufExporter } from "@opentelemetry/exporter-metrics-otlp-proto";
import { PeriodicExportingMetricReader } from "@opentelemetry/sdk-metrics";
import * as Config from "effect/Config";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Runtime from "effect/Runtime";
import { ConfigError } from "../config/decode.js";
import type { GatewayServices } from "../Gateway.js";
import { updateGauges } from "./Gauges.js";
import { chooseProtocol, exporterOptions, flushOnClose, serviceResource, warnOfOutages } from "./Otlp.js";

/** The SDK's reader does not read this standard setting by itself. */
const exportInterval = Config.integer("OTEL_METRIC_EXPORT_INTERVAL").pipe(
  Config.withDefault(60_000),
  Effect.filterOrFail((ms) => ms > 0),
  Effect.mapError(() => new ConfigError({ message: "OTEL_METRIC_EXPORT_INTERVAL: expected a number of milliseconds" })),
);

export const OtlpMetrics: Layer.Layer<never, ConfigError, GatewayServices> = Layer.scopedDiscard(
  Effect.gen(function* () {
    const Exporter = yield* chooseProtocol("METRICS", ProtobufExporter, JsonExporter);
    const exporter = new Exporter(yield* exporterOptions("METRICS"));
    const onResult = yield* warnOfOutages("Metrics");
    const run = Runtime.runPromise(yield* Effect.runtime<GatewayServices>());
    const registry = yield* Effect.provideService(OtelMetrics.makeProducer, Resource, serviceResource());
    const reader = new PeriodicExportingMetricReader({
      exportIntervalMillis: yield* exportInterval,
      exporter: {
        forceFlush: () => exporter.forceFlush(),
        shutdown: () => exporter.shutdown(),
        export: (metrics, done) =>
          exporter.export(metrics, (result) => {
            onResult(result.error);
            done(result);
          }),
      },
    });
    // While the store is down, the counters are still exported.
    reader.setMetricProducer({ collect: () => run(Effect.ignore(updateGauges)).then(() => registry.collect()) });
    yield* flushOnClose(reader);
  }),
);
