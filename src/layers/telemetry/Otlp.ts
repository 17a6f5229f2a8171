// What the exporters of spans and metrics share. OpenTelemetry's SDK reads the other OTEL_* settings by itself.
import { readFileSync } from "node:fs";
import type { Agent } from "node:http";
import {
  defaultResource,
  detectResources,
  envDetector,
  type Resource,
  resourceFromAttributes,
} from "@opentelemetry/resources";
import * as Effect from "effect/Effect";
import * as Runtime from "effect/Runtime";
import type * as Scope from "effect/Scope";
import { ConfigError } from "../config/decode.js";
import { packageVersion } from "../http/Pages.js";
import { currentProxyChoice, destinationOf } from "../transport/proxyChoice.js";
import type { Signal } from "./FromEnvironment.js";

/** A collector that is down must not hold up a shutdown. */
const FLUSH_WITHIN = "3 seconds";

export const chooseProtocol = <P, J>(signal: Signal, protobuf: P, json: J): Effect.Effect<P | J, ConfigError> => {
  const { env } = process;
  const protocol = env[`OTEL_EXPORTER_OTLP_${signal}_PROTOCOL`] || env.OTEL_EXPORTER_OTLP_PROTOCOL || "http/protobuf";
  if (protocol === "http/protobuf") return Effect.succeed(protobuf);
  if (protocol === "http/json") return Effect.succeed(json);
  return new ConfigError({ message: "OTEL_EXPORTER_OTLP_PROTOCOL: expected http/protobuf or http/json" });
};

/** Sends the exporter through the environment's proxy, if one applies to its endpoint. */
export const exporterOptions = Effect.fnUntraced(function* (
  signal: Signal,
): Effect.fn.Return<{ readonly httpAgentOptions?: () => Agent }, ConfigError> {
  const setting = (name: string): string | undefined =>
    process.env[`OTEL_EXPORTER_OTLP_${signal}_${name}`] || process.env[`OTEL_EXPORTER_OTLP_${name}`];
  const endpoint = URL.parse(setting("ENDPOINT") ?? "");
  if (endpoint === null) return {};
  const chosen = (yield* currentProxyChoice).proxyFor(destinationOf(endpoint), undefined);
  const proxy = yield* Effect.mapError(chosen, ({ message }) => new ConfigError({ message }));
  if (proxy === undefined) return {};
  const { nodeAgentThrough } = yield* Effect.promise(() => import("../transport/tunnel.js"));
  const caFile = setting("CERTIFICATE");
  const ca = yield* Effect.try({
    try: () => caFile && readFileSync(caFile, "utf8"),
    catch: (cause) => new ConfigError({ message: `OTEL_EXPORTER_OTLP_CERTIFICATE: ${cause}` }),
  });
  return { httpAgentOptions: () => nodeAgentThrough(() => proxy, ca) };
});

export const serviceResource = (): Resource =>
  defaultResource()
    .merge(resourceFromAttributes({ "service.name": "waybill", "service.version": packageVersion() }))
    .merge(detectResources({ detectors: [envDetector] }));

/** Gives a function to call with each export's error, if any. It warns once for each outage. */
export const warnOfOutages = (what: string): Effect.Effect<(error: Error | undefined) => void> =>
  Effect.map(Effect.runtime<never>(), (runtime) => {
    let failing = false;
    return (error) => {
      if (error && !failing)
        Runtime.runFork(runtime, Effect.logWarning(`${what} are not being exported: ${error.message}`));
      failing = error !== undefined;
    };
  });

export const flushOnClose = (provider: { shutdown(): Promise<void> }): Effect.Effect<void, never, Scope.Scope> =>
  Effect.addFinalizer(() =>
    Effect.tryPromise(() => provider.shutdown()).pipe(
      Effect.interruptible,
      Effect.timeout(FLUSH_WITHIN),
      Effect.ignore,
    ),
  );
