// OpenTelemetry's exporters are loaded only if its standard environment variables ask for them.
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import type { ConfigError } from "../config/decode.js";
import type { GatewayServices } from "../Gateway.js";

export type Signal = "TRACES" | "METRICS";

const isWanted = (signal: Signal): boolean => {
  const { env } = process;
  if (env.OTEL_SDK_DISABLED?.toLowerCase() === "true") return false;
  const exporters = env[`OTEL_${signal}_EXPORTER`];
  if (exporters) return exporters.includes("otlp");
  return Boolean(env[`OTEL_EXPORTER_OTLP_${signal}_ENDPOINT`] || env.OTEL_EXPORTER_OTLP_ENDPOINT);
};

const ifWanted = <R>(
  signal: Signal,
  load: () => Promise<Layer.Layer<never, ConfigError, R>>,
): Layer.Layer<never, ConfigError, R> =>
  Layer.suspend(() => (isWanted(signal) ? Layer.unwrapEffect(Effect.promise(load)) : Layer.empty));

/** Without it, no span is made. */
export const TracesFromEnvironment: Layer.Layer<never, ConfigError> = ifWanted(
  "TRACES",
  async () => (await import("./OtlpTraces.js")).OtlpTraces,
);

export const MetricsFromEnvironment: Layer.Layer<never, ConfigError, GatewayServices> = ifWanted(
  "METRICS",
  async () => (await import("./OtlpMetrics.js")).OtlpMetrics,
);
